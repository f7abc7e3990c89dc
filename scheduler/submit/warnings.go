package submit

import (
	"fmt"

	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Warnings are what the owner should know of a submission, on a terminal or off one.
func (d *Draft) Warnings() (lines []string) {
	const mostNotes = 8
	matters := 0
	for _, note := range d.Ignored {
		if !note.Matters {
			continue
		}
		matters++
		if matters <= mostNotes {
			lines = append(lines, fmt.Sprintf("ignored %.300s", note))
		}
	}
	if matters > mostNotes {
		lines = append(lines, fmt.Sprintf("ignored %d more; `tessel parse` lists them", matters-mostNotes))
	}
	if warning := d.ownPathWarning(); warning != "" {
		lines = append(lines, warning)
	}
	if r := &d.Request; len(r.UsableSizes()) < len(r.Sizes) {
		lines = append(lines, "a job takes the first count of --gpus that can start, so it never gets one that follows a smaller one; list the largest first")
	}
	return append(lines, d.sweepWarnings()...)
}

// AddPreface has the job's standard error begin with some lines, as many as fit.
func AddPreface(files *job.Files, lines ...string) {
	for _, line := range lines {
		line = job.Printable(line) + "\n"
		if len(files.Preface)+len(line) <= job.MaxPrefaceBytes {
			files.Preface += line
		}
	}
}

// noGPUsLine is for a script from a site that gives whole nodes, which has no need to name GPUs there. It is empty for any other.
func (d *Draft) noGPUsLine() string {
	request := &d.Request
	if len(request.Origin.Dialects) == 0 || request.Nodes < 2 || request.Devices() > 0 || request.Origin.AllGPUs || d.choseGPUs {
		return ""
	}
	how := dialect.Of(request)[0].AskForGPUs
	return "this job has no GPUs, since it asks for none; add " + how + ", or submit it with -g N"
}
