package job

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// LicenseName is in lower case.
type LicenseName string

// Bounds on licenses.
const (
	MaxLicenseCount = 1_000_000
	maxLicenses     = 16
)

var licenseName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9][a-z0-9_.@+-]{0,63}$`) })

// ParseLicenseName takes a name in any case.
func ParseLicenseName(text string) (LicenseName, error) {
	if name := strings.ToLower(text); licenseName().MatchString(name) {
		return LicenseName(name), nil
	}
	return "", fmt.Errorf("%.40q is not a license's name; use up to 64 letters, digits and the marks _ . @ + -", text)
}

// UnmarshalText refuses a bad name.
func (n *LicenseName) UnmarshalText(text []byte) (err error) {
	*n, err = ParseLicenseName(string(text))
	return err
}

// License is how many of a license a job needs, whatever its number of nodes.
type License struct {
	Name  LicenseName `json:"name"`
	Count int         `json:"count"`
}

// ParseLicense reads NAME or NAME:COUNT.
func ParseLicense(text string) (license License, err error) {
	name, count, counted := strings.Cut(text, ":")
	if license.Name, err = ParseLicenseName(name); err != nil || !counted {
		return License{license.Name, 1}, err
	}
	if license.Count, err = strconv.Atoi(count); err != nil || license.Count < 1 || license.Count > MaxLicenseCount {
		return license, fmt.Errorf("%.40q is not a count of licenses; write it like %s:2", count, license.Name)
	}
	return license, nil
}

func (l License) String() string {
	if l.Count == 1 {
		return string(l.Name)
	}
	return fmt.Sprint(l.Name, ":", l.Count)
}

// LicenseList gives the licenses as --license takes them.
func (r *Request) LicenseList() string {
	items := make([]string, len(r.Licenses))
	for i, license := range r.Licenses {
		items[i] = license.String()
	}
	return strings.Join(items, ",")
}

// LicenseCount is how many of a license the job needs, or 0.
func (r *Request) LicenseCount(name LicenseName) int {
	if i := slices.IndexFunc(r.Licenses, func(l License) bool { return l.Name == name }); i >= 0 {
		return r.Licenses[i].Count
	}
	return 0
}

func checkLicenses(licenses []License) error {
	if len(licenses) > maxLicenses {
		return fmt.Errorf("a job may name at most %d licenses", maxLicenses)
	}
	for i, license := range licenses {
		if !licenseName().MatchString(string(license.Name)) || license.Count < 1 || license.Count > MaxLicenseCount {
			return errors.New("a license needs a name in lower case, and a count of 1 or more")
		}
		if slices.ContainsFunc(licenses[:i], func(other License) bool { return other.Name == license.Name }) {
			return fmt.Errorf("the license %s is named twice; to ask for two, write %[1]s:2", license.Name)
		}
	}
	return nil
}
