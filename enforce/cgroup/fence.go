package cgroup

import (
	"slices"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

// Fence says which character devices a job may not open. All others are left alone.
type Fence struct {
	// Closed are whole majors, so that devices made after the job starts are covered too.
	Closed []devfs.Major
	// Denied are single devices, for a major that other makers' hardware shares.
	Denied []devfs.Number
	// Allowed are the job's own, and outweigh both.
	Allowed []devfs.Number
}

const wildcard = -1

func rule(allow bool, kind string, major, minor int64) specs.LinuxDeviceCgroup {
	// The library panics on a nil number, ignores an empty access, and on v2 takes "r" for "rw".
	return specs.LinuxDeviceCgroup{Allow: allow, Type: kind, Major: &major, Minor: &minor, Access: "rwm"}
}

func rulesFor(allow bool, numbers []devfs.Number) (rules []specs.LinuxDeviceCgroup) {
	for _, number := range numbers {
		rules = append(rules, rule(allow, "c", int64(number.Major), int64(number.Minor)))
	}
	return rules
}

// unifiedRules relies on v2, where the last rule that matches decides.
func (f *Fence) unifiedRules() []specs.LinuxDeviceCgroup {
	rules := []specs.LinuxDeviceCgroup{rule(true, "a", wildcard, wildcard)}
	for _, major := range f.Closed {
		rules = append(rules, rule(false, "c", int64(major), wildcard))
	}
	return slices.Concat(rules, rulesFor(false, f.Denied), rulesFor(true, f.Allowed))
}

const (
	// majorCount is the kernel's CHRDEV_MAJOR_MAX.
	majorCount = 512
	// sharedMinors covers DRM's card and render nodes.
	sharedMinors = 256
)

// legacyRules lists all that is open, since on v1 no rule can make an exception to a wider one.
func (f *Fence) legacyRules() []specs.LinuxDeviceCgroup {
	rules := []specs.LinuxDeviceCgroup{rule(false, "a", wildcard, wildcard), rule(true, "b", wildcard, wildcard)}
	for major := range devfs.Major(majorCount) {
		switch {
		case slices.Contains(f.Closed, major):
		case slices.ContainsFunc(f.Denied, func(n devfs.Number) bool { return n.Major == major }):
			for minor := range devfs.Minor(sharedMinors) {
				if !slices.Contains(f.Denied, devfs.Number{Major: major, Minor: minor}) {
					rules = append(rules, rule(true, "c", int64(major), int64(minor)))
				}
			}
		default:
			rules = append(rules, rule(true, "c", int64(major), wildcard))
		}
	}
	return append(rules, rulesFor(true, f.Allowed)...)
}
