package pbsout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// ID is a job's as qsub printed it.
func ID(j *job.View) string { return j.ID.PBS(j.Members != nil) }

// State is a job's letter. One that has run and waits again is S, since Nextflow takes it for dead as Q.
func State(j *job.View, now time.Time) string {
	switch {
	case j.State.Ended() && j.ID.Member:
		return "X"
	case j.State.Ended():
		return "F"
	case j.State == job.Held:
		return "H"
	case j.Members != nil && (j.State == job.Running || !j.Members.StartedAt.IsZero()):
		return "B"
	case j.State == job.Stopping && !j.Reason.Code.Requeues():
		return "E"
	case j.State.Placed():
		return "R"
	case j.Reason.Code == job.ReasonDependency:
		return "H"
	case slices.ContainsFunc(j.Attempts, func(a job.Attempt) bool { return !a.StartedAt.IsZero() }):
		return "S"
	case j.Request.Begin.After(now):
		return "W"
	}
	return "Q"
}

// ExitStatus is that of a job that has ended. It is below zero where PBS has a code of its own for the cause.
func ExitStatus(j *job.View) int {
	// PSI/J reads this one, 256 plus SIGKILL, as cancelled.
	const cancelled = 265
	own, hasOwn := map[job.ReasonCode]int{job.ReasonTimeout: -29, job.ReasonOutOfMemory: -27}[j.Reason.Code]
	switch last := j.Last(); {
	case j.State == job.Succeeded:
		return 0
	case j.State == job.Cancelled:
		return cancelled
	case j.Members != nil:
		return 1
	case hasOwn:
		return own
	case last != nil && last.Exit != nil && last.Exit.Code != nil && *last.Exit.Code != 0:
		return int(*last.Exit.Code)
	}
	return -1
}

// elapsed is how long the latest attempt has run, and false if the job has yet to start.
func elapsed(j *job.View, now time.Time) (time.Duration, bool) {
	last := j.Last()
	if last == nil || last.StartedAt.IsZero() || j.State.Waiting() {
		return 0, false
	}
	if last.Exit != nil {
		now = last.Exit.At
	}
	return now.Sub(last.StartedAt), true
}

func wholeCPUs(cpus inventory.MilliCPU) int {
	return max(cpus.Ceil(), 1)
}

func execHosts(j *job.View) (hosts, vnodes string) {
	if j.Last() == nil || j.State.Waiting() {
		return "", ""
	}
	for _, part := range j.Last().Parts {
		hosts += fmt.Sprintf("+%s/0*%d", part.Node, wholeCPUs(part.CPUs))
		vnodes += fmt.Sprintf("+(%s:ncpus=%d:ngpus=%d)", part.Node, wholeCPUs(part.CPUs), len(part.Devices))
	}
	return hosts[1:], vnodes[1:]
}

func comment(j *job.View) string {
	if j.State == job.Queued && j.Reason.Text != "" {
		return "Not Running: it " + j.Reason.Text
	}
	if _, vnodes := execHosts(j); j.State == job.Running && j.Reason.Text == "" && vnodes != "" {
		return fmt.Sprintf("Job run at %s on %s", j.Last().StartedAt.Local().Format("Mon Jan 02 at 15:04"), vnodes)
	}
	return j.Reason.Text
}

// Job gives what qstat -f shows.
func Job(j *job.View, now time.Time) *Object {
	o, r := &Object{name: ID(j)}, &j.Request
	hosts, vnodes := execHosts(j)
	o.text("Job_Name", r.Name)
	o.text("Job_Owner", j.Owner.Name+"@"+job.Server)
	o.addUse(j, now)
	o.text("job_state", State(j, now))
	o.text("queue", string(r.Queue))
	o.text("server", job.Server)
	o.text("Account_Name", r.Account)
	o.moment("ctime", j.SubmittedAt)
	o.text("depend", dependencies(r))
	o.text("exec_host", hosts)
	o.text("exec_vnode", vnodes)
	o.moment("Execution_Time", r.Begin)
	o.text("Hold_Types", holdTypes(j))
	if j.Files.Stdout != "" {
		o.text("Join_Path", map[bool]string{false: "n", true: "oe"}[j.Files.Stdout == j.Files.Stderr])
		o.text("Output_Path", job.Server+":"+string(j.Files.Stdout))
		o.text("Error_Path", job.Server+":"+string(j.Files.Stderr))
	}
	number(o, "Priority", j.Priority)
	o.moment("qtime", j.SubmittedAt)
	o.addResources(r)
	if last := j.Last(); last != nil {
		o.moment("stime", last.StartedAt)
		number(o, "run_count", last.Number)
	}
	o.moment("obittime", j.EndedAt)
	o.moment("estimated.start_time", j.ExpectedStart)
	o.text("jobdir", string(j.Files.Folder))
	o.text("euser", j.Owner.Name)
	o.text("comment", comment(j))
	if j.State.Ended() {
		number(o, "Exit_status", ExitStatus(j))
	}
	if r.Interactive {
		o.text("interactive", "True")
	}
	o.addArray(j)
	return o
}

func holdTypes(j *job.View) string {
	switch {
	case j.State == job.Held:
		return "u"
	case j.State == job.Queued && j.Reason.Code == job.ReasonDependency:
		return "s"
	}
	return "n"
}

func dependencies(r *job.Request) string {
	items := make([]string, len(r.After))
	for i, d := range r.After {
		items[i] = cmp.Or(map[job.Condition]string{job.OnAny: "afterany:", job.OnFailure: "afternotok:"}[d.On], "afterok:") + d.Job.PBS(false)
	}
	return strings.Join(items, ",")
}

func (o *Object) addUse(j *job.View, now time.Time) {
	ran, started := elapsed(j, now)
	if !started {
		return
	}
	for _, record := range j.Usage {
		if record.GPU == "" && job.AttemptNumber(record.Attempt) == j.Last().Number {
			if record.CPU != nil {
				o.text("resources_used.cput", clock(*record.CPU))
			}
			if record.Peak != nil {
				o.size("resources_used.mem", *record.Peak)
			}
		}
	}
	number(o, "resources_used.ncpus", wholeCPUs(j.Last().Parts[0].CPUs)*len(j.Last().Parts))
	o.text("resources_used.walltime", clock(ran))
}

func (o *Object) addResources(r *job.Request) {
	chunk := fmt.Sprintf("%d:ncpus=%d", r.Nodes, wholeCPUs(r.CPUs))
	o.size("Resource_List.mem", r.Memory*inventory.Bytes(r.Nodes))
	if r.Memory > 0 {
		chunk += ":mem=" + formatSize(r.Memory)
	}
	number(o, "Resource_List.ncpus", wholeCPUs(r.CPUs)*r.Nodes)
	if r.GPUs > 0 {
		chunk += ":ngpus=" + r.GPUs.String()
		number(o, "Resource_List.ngpus", r.GPUs.Float()*float64(r.Nodes))
	}
	if r.Shards > 0 {
		number(o, "Resource_List.shards", r.Shards)
	}
	o.text("Resource_List.mig", string(r.MIG))
	o.size("Resource_List.gpu_mem", r.GPUMemory)
	o.text("Resource_List.gpu_model", strings.Join(r.Models, "|"))
	number(o, "Resource_List.nodect", r.Nodes)
	o.text("Resource_List.place", map[bool]string{false: "scatter", true: "scatter:excl"}[r.Exclusive])
	o.text("Resource_List.select", chunk)
	if r.Time > 0 {
		o.text("Resource_List.walltime", clock(r.Time))
	}
}

func (o *Object) addArray(j *job.View) {
	if j.ID.Member {
		o.text("array_id", j.ID.Array().PBS(true))
		number(o, "array_index", j.ID.Index)
	}
	if m := j.Members; m != nil {
		o.text("array", "True")
		o.text("array_state_count", fmt.Sprintf("Queued:%d Running:%d Exiting:0 Expired:%d", m.Waiting, m.Running, m.Succeeded+m.Failed+m.Cancelled))
		o.text("array_indices_submitted", j.Request.Array.Text())
	}
}
