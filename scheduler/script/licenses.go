package script

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

var aboutLicenses = Regexp(`^lic($|[_e])|_lic($|[_e])|licen[cs]e|^(matlab|abaqus|ansys)$`)

// SetLicenses reads a list such as redshift,nuke:2.
func (r *Reader) SetLicenses(list string) (err error) {
	if strings.Contains(list, "|") {
		return Unsupported("name the licenses that the job needs, with commas")(list)
	}
	r.Request.Licenses, err = job.AppendList(nil, strings.ReplaceAll(list, "*", ":"), job.ParseLicense)
	return err
}

// licenseIn reads a site's own resource as a license. As in software=ansys, its value may be the license's name.
func licenseIn(name, value string) (job.License, bool) {
	if IsOneOf(strings.ToLower(name), "software lic license licenses licence") && value != "" && IsLetter(value[0]) {
		name, value, _ = strings.Cut(strings.Replace(value, "+", ":", 1), ":")
	}
	license, err := job.ParseLicense(name + ":" + cmp.Or(strings.TrimSuffix(strings.TrimSuffix(value, ".00"), ".0"), "1"))
	return license, err == nil
}

// AddIfLicense takes a site's own resource whose name says that it is a license, and reports whether it did.
func (r *Reader) AddIfLicense(name, value string) bool {
	lower := strings.ToLower(name)
	return (aboutLicenses().MatchString(lower) || lower == "software") && r.RequireLicense(name, value)
}

// RequireLicense takes a site's own resource that the job cannot do without. It reports false if that can be no license.
func (r *Reader) RequireLicense(name, value string) bool {
	license, possible := licenseIn(name, value)
	if possible {
		r.Request.Licenses = append(slices.DeleteFunc(r.Request.Licenses, func(old job.License) bool { return old.Name == license.Name }), license)
	}
	return possible
}

// AddOtherResource takes a site's own resource, which only the controller can tell to be a license or not.
func (r *Reader) AddOtherResource(text, name, value, otherwise string) {
	license, possible := licenseIn(name, value)
	if !possible || value == "" {
		r.Warn(text, otherwise)
		return
	}
	r.Request.Origin.Resources = append(r.Request.Origin.Resources, license)
	r.Warn(text, AsLicense)
}
