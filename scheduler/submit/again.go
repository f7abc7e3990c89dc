package submit

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Again changes an earlier submission by submit's flags. It waits for none of what that waited for, unless the flags say so.
// It reports whether they ask for a snapshot in place of any that it had.
func Again(s *api.Submission, flags *Flags, caller *Caller) (wantsSnapshot bool, err error) {
	switch {
	case s.Request.Interactive:
		return false, errors.New("the job was interactive; start it again with `tessel run`")
	case flags.Given("grid") || flags.Given("each-line") || flags.Given("chdir") || flags.Given("snapshot") && !flags.snapshot:
		return false, errors.New("a resubmitted job keeps its folder, its sweep and its use of a snapshot; to change those, use `tessel submit`")
	}
	s.Request.After, s.Request.Begin, s.Request.Now = nil, time.Time{}, false
	// Here one way to ask for a GPU takes the place of any other, and a list can be emptied.
	if flags.Given("gpu-mem") && !flags.Given("gpus") || flags.Given("gpus") && !flags.Given("gpu-mem") {
		s.Request.Fix(job.FieldGPUs)
		s.Request.GPUNeed = job.GPUNeed{Hard: s.Request.Hard}
	}
	if slices.Equal(flags.request.Models, []string{"none"}) {
		flags.request.Models = nil
	}
	d := &Draft{Directives: &script.Directives{Request: s.Request, Files: s.Files, SlotsAreTasks: true}}
	if err := d.PutOver(flags); err != nil {
		return false, err
	}
	if slices.ContainsFunc(d.Variables, func(variable string) bool { return strings.HasPrefix(variable, "CUDA_VISIBLE_DEVICES=") }) {
		return false, errOwnDevices
	}
	s.Request, s.Files, s.Hold = d.Request, d.Files, d.Hold
	if flags.Given("output") {
		s.Files.Stdout = caller.outputPath(s.Files.Folder, s.Files.Stdout, "")
	}
	s.Program.Env = job.Environment(s.Program.Env).With(d.Variables...)
	s.Program.Expands = append(s.Program.Expands, withPlaceholders(d.Variables)...)
	return d.WantsSnapshot, s.Request.Check()
}
