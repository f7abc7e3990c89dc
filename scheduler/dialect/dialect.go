// Package dialect lists the other schedulers whose job scripts Tessel reads. Each has a package beneath this one.
package dialect

import (
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/dialect/lsf"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/pbs"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/sge"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// All gives every dialect.
func All() []*script.Dialect {
	return []*script.Dialect{pbs.Dialect, slurm.Dialect, lsf.Dialect, sge.Dialect}
}

// Of gives a request's dialects, of which the first is that of its script.
func Of(request *job.Request) (dialects []*script.Dialect) {
	for _, name := range request.Origin.Dialects {
		for _, dialect := range All() {
			if dialect.Name == name {
				dialects = append(dialects, dialect)
			}
		}
	}
	return dialects
}

// AtSubmission gives the variables of a request's dialects that are known before it has an id.
func AtSubmission(request *job.Request, caller script.Caller) []string {
	var v script.Variables
	for _, dialect := range Of(request) {
		if dialect.AtSubmission != nil {
			dialect.AtSubmission(&v, request, caller)
		}
	}
	return v
}

// AtLaunch gives the variables of an attempt's dialects that only its node knows.
func AtLaunch(start *link.Start, nodeFile string) []string {
	var v script.Variables
	for _, dialect := range Of(&start.Request) {
		if dialect.AtLaunch != nil {
			dialect.AtLaunch(&v, script.NewLaunch(start, nodeFile))
		}
	}
	return v
}

// IsOwnVariable holds for a variable of the environment by which some dialect describes the job that it is in.
func IsOwnVariable(name string, env job.Environment) bool {
	return slices.ContainsFunc(All(), func(d *script.Dialect) bool { return d.IsOwnVariable != nil && d.IsOwnVariable(name, env) })
}

// NodeFile is the text of the file that lists a job's nodes, or "" if its dialects have none.
func NodeFile(start *link.Start) string {
	if !slices.ContainsFunc(Of(&start.Request), func(d *script.Dialect) bool { return d.HasNodeFile }) {
		return ""
	}
	return strings.Join(script.NewLaunch(start, "").Hosts(), "\n") + "\n"
}

// HasScratchFolder reports whether a job gets a TMPDIR of its own.
func HasScratchFolder(request *job.Request) bool {
	return slices.ContainsFunc(Of(request), func(d *script.Dialect) bool { return d.HasScratchFolder })
}
