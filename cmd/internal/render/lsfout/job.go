// Package lsfout words jobs as LSF's commands do.
package lsfout

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Job is a job or a member, at one moment.
type Job struct {
	*job.View
	Now time.Time
}

// The states that a job can be shown in.
const (
	Pending = "PEND"
	Held    = "PSUSP"
	Running = "RUN"
	Done    = "DONE"
	Exited  = "EXIT"
)

// Status is the job's word.
func (j Job) Status() string {
	switch {
	case j.State == job.Held:
		return Held
	case j.State.Waiting():
		return Pending
	case j.State.Placed():
		return Running
	case j.State == job.Succeeded:
		return Done
	}
	return Exited
}

// Name has a member's index, as in sweep[3].
func (j Job) Name() string {
	if j.ID.Member {
		return fmt.Sprintf("%s[%d]", j.Request.Name, j.ID.Index)
	}
	return j.Request.Name
}

// Project is the job's account.
func (j Job) Project() string { return cmp.Or(j.Request.Account, "default") }

// attempt is empty for a job that waits, also if it has run before.
func (j Job) attempt() *job.Attempt {
	if j.State.Waiting() || j.Last() == nil {
		return &job.Attempt{}
	}
	return j.Last()
}

// Started is zero for a job that has not.
func (j Job) Started() time.Time { return cmp.Or(j.attempt().StartedAt, j.attempt().AssignedAt) }

// Parts are what it holds, or held.
func (j Job) Parts() []job.Part { return j.attempt().Parts }

func (j Job) runTime() time.Duration {
	if j.Started().IsZero() {
		return 0
	}
	return max(cmp.Or(j.EndedAt, j.Now).Sub(j.Started()), 0)
}

func (j Job) waitTime() time.Duration {
	return max(cmp.Or(j.Started(), j.EndedAt, j.Now).Sub(j.SubmittedAt), 0)
}

func (j Job) turnaround() time.Duration { return j.waitTime() + j.runTime() }

func (j Job) slotsPerHost() int { return max(j.Request.Origin.Slots, 1) }

func (j Job) hosts() string {
	var hosts []string
	for _, part := range j.Parts() {
		hosts = append(hosts, strings.TrimPrefix(fmt.Sprint(j.slotsPerHost(), "*", part.Node), "1*"))
	}
	return strings.Join(hosts, ":")
}

func (j Job) firstHost() string {
	if len(j.Parts()) == 0 {
		return ""
	}
	return string(j.Parts()[0].Node)
}

func (j Job) exitCode() string {
	if exit := j.attempt().Exit; exit != nil && exit.Code != nil && *exit.Code != 0 {
		return fmt.Sprint(*exit.Code)
	}
	return ""
}

// record is what its latest attempt used of a GPU, or with "" of its hosts.
func (j Job) record(gpu inventory.UUID) usage.Record {
	for _, record := range j.Usage {
		if job.AttemptNumber(record.Attempt) == j.attempt().Number && record.GPU == gpu {
			return record
		}
	}
	return usage.Record{}
}

func (j Job) cpuTime() time.Duration { return *cmp.Or(j.record("").CPU, new(time.Duration)) }

func (j Job) peakMemory(unit string) string {
	if peak := j.record("").Peak; peak != nil {
		return fmt.Sprint(int64((*peak+inventory.MiB-1)/inventory.MiB), unit)
	}
	return ""
}

func (j Job) command() string { return strings.Join(job.Texts[string](j.Args), " ") }

// PendingReason is empty unless the job waits.
func (j Job) PendingReason() string {
	if j.State.Waiting() {
		return j.Reason.Text
	}
	return ""
}

func moment(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format("Jan _2 15:04")
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.0f second(s)", d.Seconds()) }

func field(names string, value func(Job) string) *fields.Field[Job] {
	title, _, _ := strings.Cut(names, " ")
	return &fields.Field[Job]{Names: names, Title: strings.ToUpper(title), Value: value}
}

func needing(detail job.Detail, f *fields.Field[Job]) *fields.Field[Job] {
	f.Needs = detail
	return f
}

// Fields are those of bjobs -o. The reasons for an end are empty, since PSI/J fails on any.
func Fields() fields.Table[Job] {
	files, used, none := job.Detail{Files: true}, job.Detail{Usage: true}, fields.Constant[Job]("")
	return fields.Table[Job]{
		field("jobid id", func(j Job) string { return j.ID.Array().String() }),
		field("jobindex", func(j Job) string { return fmt.Sprint(j.ID.Index) }),
		field("stat", Job.Status),
		field("user", func(j Job) string { return j.Owner.Name }),
		field("queue", func(j Job) string { return string(j.Request.Queue) }),
		field("job_name name", Job.Name),
		field("job_description description", func(j Job) string { return j.Request.Comment }),
		field("proj_name proj project", Job.Project),
		field("from_host", fields.Constant[Job](job.Server)),
		field("exec_host", Job.hosts),
		field("first_host", Job.firstHost),
		field("nexec_host", func(j Job) string { return fmt.Sprint(len(j.Parts())) }),
		field("slots nalloc_slot min_req_proc max_req_proc nreq_slot", func(j Job) string { return fmt.Sprint(j.slotsPerHost() * j.Request.Nodes) }),
		field("gpu_num", func(j Job) string { return fmt.Sprint(j.Request.Devices()) }),
		field("submit_time", func(j Job) string { return moment(j.SubmittedAt) }),
		field("start_time", func(j Job) string { return moment(j.Started()) }),
		field("estimated_start_time estart_time", func(j Job) string { return moment(j.ExpectedStart) }),
		field("finish_time", func(j Job) string { return moment(j.EndedAt) }),
		field("run_time", func(j Job) string { return seconds(j.runTime()) }),
		field("pend_time", func(j Job) string { return fmt.Sprintf("%.0f", j.waitTime().Seconds()) }),
		field("runtimelimit rtlimit", func(j Job) string { return strings.TrimPrefix(fmt.Sprintf("%.1f", j.Request.Time.Minutes()), "0.0") }),
		field("exit_code", Job.exitCode),
		field("pend_reason", Job.PendingReason),
		field("exit_reason", none), field("kill_reason", none), field("suspend_reason", none),
		needing(used, field("cpu_used", func(j Job) string { return fmt.Sprintf("%.1f second(s)", j.cpuTime().Seconds()) })),
		needing(used, field("max_mem", func(j Job) string { return j.peakMemory(" Mbytes") })),
		needing(files, field("command cmd", Job.command)),
		needing(files, field("exec_cwd", func(j Job) string { return string(j.Files.Folder) })),
		needing(files, field("sub_cwd", func(j Job) string { return string(j.Files.Folder) })),
		needing(files, field("output_file", func(j Job) string { return string(j.Files.Stdout) })),
		needing(files, field("error_file", func(j Job) string { return string(j.Files.Stderr) })),
	}
}
