// Package script reads the directives in a job script into a request. It has what all dialects share, and knows none of them.
//
// A directive that would change what a job gets, and is not understood, is an error with its line. One
// that has no effect is listed as ignored, and gets a warning unless that is harmless.
package script

import (
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Directives are what a script asks for. What it does not say is zero.
type Directives struct {
	Request job.Request
	// Files has Tessel's own patterns, and a folder that may be relative.
	Files job.Files
	// InFolder is the file name for an output path that turns out to be a folder, for each of the two streams.
	InFolder [2]job.Raw
	// UsualErrors means that the file for standard error is the dialect's default one.
	UsualErrors bool
	Hold        bool
	Export      Export
	// Variables are NAME=VALUE, or a NAME to take from the caller. They outrank those of Derive.
	Variables []string
	// Derive gives the variables that the dialect works out from the final request, as NAME=VALUE. It may be nil.
	Derive func(final *job.Request) []string
	// Shell runs a script that has no #! line.
	Shell string
	// Own are the #TESSEL lines, which take submit's flags.
	Own     []Directive
	Ignored []Note
	// Unmet are understood, but ask for what the job cannot do without and Tessel cannot give. It must not be submitted.
	Unmet []Note
	// Qsub is set by #PBS lines too.
	Qsub

	// output names the files, by whether the job is an array.
	output func(array bool) OutputNames
	// spareModels were named for a job with no GPUs, which a flag may yet ask for.
	spareModels []string
	// MemoryByCPU and memoryByGPU mean that the script gave its memory for each of those.
	MemoryByCPU, MemoryByGPU bool
	// SlotsAreTasks means that a flag which adds CPUs gives each slot more of them, and adds no slots.
	SlotsAreTasks bool
	// FlagVariables is how many at the end of Variables are from qsub's flags.
	FlagVariables int
}

// OutputNames is a dialect's patterns for the two streams.
type OutputNames struct{ Paths, InFolder [2]job.Raw }

// Export is how much of the caller's environment a job gets. The zero value leaves that to the command.
type Export int

// The choices.
const (
	ExportAll Export = iota + 1
	ExportNone
)

// fitWarning moves one that is due before the job starts. The other schedulers send it at once, which would be of no use.
func (r *Directives) fitWarning() {
	if request := &r.Request; request.Time > 0 && request.Warning.Before >= request.Time {
		request.Warning.Before = request.Time / 2
	}
}

// Qsub is what the PBS options say of how to submit.
type Qsub struct {
	Interactive, Block, Silent bool
	// Args are for the script.
	Args  []string
	Umask *uint32
}

// Derived gives the variables that the dialect works out from the request as it now stands.
func (r *Directives) Derived() []string {
	if r.Derive == nil {
		return nil
	}
	return r.Derive(&r.Request)
}
