package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// License is a [[license]] table.
type License struct {
	Name  job.LicenseName `toml:"name"`
	Count *Seats          `toml:"count"`
	Per   LicenseUnit     `toml:"per"`
}

// Seats is how many of a license the cluster has.
type Seats int

// UnmarshalTOML takes 0 too, which keeps a license's jobs waiting, as while its server is down.
func (s *Seats) UnmarshalTOML(value any) error {
	count, ok := value.(int64)
	*s = Seats(count)
	if !ok || count < 0 || count > job.MaxLicenseCount {
		return fmt.Errorf("%#v is not a whole number from 0 to %d", value, job.MaxLicenseCount)
	}
	return nil
}

// LicenseUnit is what takes one license. The zero value is a job.
type LicenseUnit string

// The units.
const (
	PerJob  LicenseUnit = "job"
	PerNode LicenseUnit = "node"
)

// UnmarshalText refuses an unknown unit.
func (u *LicenseUnit) UnmarshalText(text []byte) error {
	*u = LicenseUnit(strings.ToLower(string(text)))
	if *u != PerJob && *u != PerNode {
		return fmt.Errorf("%q is not a way to count a license; use %q or %q", text, PerJob, PerNode)
	}
	return nil
}

// Takes is how many a job takes if it shares none: one for each of its nodes, or the count that it asks for.
func (l *License) Takes(asked, nodes int) int {
	if l.Per == PerNode {
		return nodes
	}
	return asked
}

// LicenseIndex gives a license's position among the site's, or -1.
func (s *Site) LicenseIndex(name job.LicenseName) int {
	return slices.IndexFunc(s.Licenses, func(l License) bool { return l.Name == name })
}

func (s *Site) checkLicenseTable(i int) (string, error) {
	if key, err := checkName(s.Licenses, i, func(l License) string { return string(l.Name) }); err != nil {
		return key, err
	}
	if s.Licenses[i].Count == nil {
		return "", errors.New("the table has no count; add how many the cluster has, as in count = 4")
	}
	return "", nil
}

// checkLicenses refuses a request that could never have its licenses. One whose count is 0 for now is let wait.
func (s *Site) checkLicenses(r *job.Request) error {
	for _, asked := range r.Licenses {
		i := s.LicenseIndex(asked.Name)
		if i < 0 {
			return s.noSuchLicense(asked.Name)
		}
		switch license := &s.Licenses[i]; {
		case license.Per == PerNode && asked.Count > 1:
			return fmt.Errorf("one %s license serves all the jobs on a node; ask for --license %[1]s, with no count", asked.Name)
		case *license.Count > 0 && license.Takes(asked.Count, r.Nodes) > int(*license.Count):
			return fmt.Errorf("the job needs %d %s licenses, but the cluster has %d; ask for less", license.Takes(asked.Count, r.Nodes), asked.Name, *license.Count)
		}
	}
	return nil
}

func (s *Site) noSuchLicense(name job.LicenseName) error {
	if len(s.Licenses) == 0 {
		return fmt.Errorf("there is no license named %q, and the cluster counts none; leave it out, or ask an operator to add a [[license]] table", name)
	}
	names := make([]job.LicenseName, len(s.Licenses))
	for i := range s.Licenses {
		names[i] = s.Licenses[i].Name
	}
	return fmt.Errorf("there is no license named %q; the licenses are: %s", name, job.List(names))
}

// LicenseSeconds is time for which one license was taken.
type LicenseSeconds float64

// LicenseHistory is a license's use over a period.
type LicenseHistory struct {
	Held   LicenseSeconds
	Peak   int
	ByUser map[string]LicenseSeconds
}

// LicenseUse is a license with who has it now, and with its history.
type LicenseUse struct {
	Name  job.LicenseName
	Per   LicenseUnit
	Count Seats
	// Waiting counts the jobs and members that ask for it, whatever they wait for.
	InUse, Waiting int
	Jobs           []job.ID
	LicenseHistory
}
