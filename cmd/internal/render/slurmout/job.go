package slurmout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Job is one row: a job, a member, or those of an array's members that are alike and have never started.
type Job struct {
	*job.View
	*Listing
	State State
	// some is set for such members. throttled means that their array runs as many as it may.
	some      job.Set
	throttled bool
	// isBatchStep marks sacct's second row for a job, which has what it used. step is set in each row after that.
	isBatchStep bool
	step        *job.Step
}

// Listing is what the rows of one answer share.
type Listing struct {
	Now time.Time
	// EachMember gives every member a row of its own.
	EachMember bool
	Units      Units
	groups     groupNames
	madeUp     int
}

// NewListing begins one.
func NewListing() *Listing { return &Listing{Now: time.Now(), groups: groupNames{}} }

// maxMadeUp bounds the rows for members that have never run, which cost nothing to submit.
const maxMadeUp = 1_000_000

// Rows gives those of one record that pass a test. An array's are for its members that have no record.
func (l *Listing) Rows(record *job.View, wanted func(*Job) bool) (rows []*Job, err error) {
	if record.Members == nil {
		if row := (&Job{View: record, Listing: l, State: stateOf(record)}); wanted(row) {
			return []*Job{row}, nil
		}
		return nil, nil
	}
	m, waiting, dropped := record.Members, *record, *record
	waiting.State = job.Queued
	dropped.State, dropped.Reason, dropped.EndedAt = job.Cancelled, m.DropReason, m.DroppedAt
	throttle := record.Request.Array.Throttle
	for _, row := range []*Job{
		{View: &waiting, Listing: l, State: Pending, some: m.Unstarted, throttled: throttle > 0 && m.Running >= throttle},
		{View: &dropped, Listing: l, State: cancelled, some: m.Dropped},
	} {
		switch count := row.some.Count(); {
		case count == 0 || !wanted(row):
		case l.EachMember && l.madeUp+count > maxMadeUp:
			return nil, fmt.Errorf("over %d members have not run, which are too many for a row each; leave out --array, or pick fewer jobs", maxMadeUp)
		case l.EachMember || count == 1 && row.State == cancelled:
			l.madeUp += count
			rows = append(rows, row.eachMember()...)
		default:
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (j *Job) eachMember() (rows []*Job) {
	for ordinal := range j.some.All() {
		row := *j
		row.View, row.some = j.MemberView(ordinal), nil
		rows = append(rows, &row)
	}
	return rows
}

func (j *Job) id() string {
	if j.some != nil {
		return fmt.Sprintf("%d_[%s]", j.ID.Number, j.indices())
	}
	return j.ID.Word()
}

// rawID is a number, but for a member that has run with no alias. Members that wait share their array's, as in Slurm.
func (j *Job) rawID() string {
	if j.ID.Member && j.Alias == 0 && j.HasRun() {
		return j.ID.Word()
	}
	return strconv.FormatInt(int64(cmp.Or(j.Alias, j.ID.Number)), 10)
}

// indices writes a step only for a long range that stands alone, as Slurm does. Some tools cannot read one.
func (j *Job) indices() string {
	if j.some == nil && j.ID.Member {
		return fmt.Sprint(j.ID.Index)
	} else if j.some == nil {
		return "N/A"
	}
	const mostListed, mostListedAmongOthers = 10, 1000
	ranges, array := j.Request.Array.IndicesOf(j.some), job.Array{}
	for _, r := range ranges {
		if count := (r.Last-r.First)/r.Step + 1; r.Step == 1 || count > mostListed && len(ranges) == 1 || count > mostListedAmongOthers {
			array.Ranges = append(array.Ranges, r)
			continue
		}
		for index := int(r.First); index <= int(r.Last); index += int(r.Step) {
			array.Ranges = append(array.Ranges, job.Range{First: job.Index(index), Last: job.Index(index)})
		}
	}
	if j.State == Pending {
		array.Throttle = j.Request.Array.Throttle
	}
	return array.Text()
}

// attempt is nil for a job that waits, also if it has run before.
func (j *Job) attempt() *job.Attempt {
	if j.State == Pending {
		return nil
	}
	return j.Last()
}

// Nodes are those that it has, or had.
func (j *Job) Nodes() (nodes []inventory.NodeName) {
	if j.step != nil {
		return j.step.Nodes
	}
	for _, part := range j.parts() {
		nodes = append(nodes, part.Node)
	}
	return nodes
}

func (j *Job) parts() []job.Part {
	if last := j.attempt(); last != nil {
		return last.Parts
	}
	return nil
}

func (j *Job) nodeList() string {
	return slurm.HostRanges(slices.SortedFunc(slices.Values(j.Nodes()), slurm.CompareHosts))
}

func (j *Job) firstNode() string {
	if parts := j.parts(); parts != nil {
		return string(parts[0].Node)
	}
	return "n/a"
}

func (j *Job) nodesOrReason() string {
	if j.State == Pending || j.State == failed || j.State == timedOut || j.State == outOfMemory {
		return "(" + j.reason() + ")"
	}
	return j.nodeList()
}

// Started is zero for a job that has not.
func (j *Job) Started() time.Time {
	if j.step != nil {
		return j.step.StartedAt
	}
	if last := j.attempt(); last != nil {
		return cmp.Or(last.StartedAt, last.AssignedAt)
	}
	return time.Time{}
}

func (j *Job) startOrExpected() time.Time { return cmp.Or(j.Started(), j.ExpectedStart) }

func (j *Job) endOrExpected() time.Time {
	if start := j.startOrExpected(); !j.State.Ended() && !start.IsZero() && j.Request.Time > 0 {
		return start.Add(j.Request.Time)
	}
	return j.Ended()
}

// Ended is zero for a job that has not.
func (j *Job) Ended() time.Time {
	if j.step != nil {
		return j.step.EndedAt
	}
	if j.State.Ended() {
		return j.EndedAt
	}
	return time.Time{}
}

func (j *Job) elapsed() time.Duration {
	if j.Started().IsZero() {
		return 0
	}
	until := j.Now
	if j.step != nil {
		until = cmp.Or(j.step.EndedAt, j.Now)
	} else if exit := j.attempt().Exit; exit != nil {
		until = exit.At
	}
	return until.Truncate(time.Second).Sub(j.Started().Truncate(time.Second))
}

func (j *Job) waited() time.Duration { return cmp.Or(j.Started(), j.Ended(), j.Now).Sub(j.eligible()) }

func (j *Job) eligible() time.Time {
	if j.Request.Begin.After(j.SubmittedAt) {
		return j.Request.Begin
	}
	return j.SubmittedAt
}

func (j *Job) timeLeft() string {
	return limit(j.Request.Time, func(d time.Duration) string { return shortClock(d - j.elapsed()) }, "UNLIMITED")
}

func (j *Job) tasksPerNode() int { return max(j.Request.Origin.Slots, 1) }

func (j *Job) askedCPUsPerNode() int { return max(j.Request.CPUs.Ceil(), 1) }

func (j *Job) cpusPerTask() int { return max(j.askedCPUsPerNode()/j.tasksPerNode(), 1) }

// cpus are those that it has booked, or else those that it asks for.
func (j *Job) cpus() (total int) {
	if j.step != nil {
		return j.step.CPUs
	}
	for _, part := range j.parts() {
		total += max(part.CPUs.Ceil(), 1)
	}
	return cmp.Or(total, j.askedCPUsPerNode()*j.Request.Nodes)
}

func (j *Job) restarts() job.AttemptNumber {
	if j.attempt() != nil {
		return j.attempt().Number - 1
	}
	return j.AttemptID().Number
}

func (j *Job) qos() string { return cmp.Or(j.Request.QOS, "normal") }

func (j *Job) dependency() string {
	var items []string
	for _, d := range j.Request.After {
		kind := map[job.Condition]string{job.OnSuccess: "afterok", job.OnAny: "afterany", job.OnFailure: "afternotok", job.OnEach: "aftercorr"}[d.On]
		items = append(items, fmt.Sprintf("%s:%s(unfulfilled)", kind, d.Job.Word()))
	}
	if j.State != Pending || j.Reason.Code != job.ReasonDependency && j.Reason.Code != job.ReasonHeld {
		return null
	}
	return orNull(strings.Join(items, ","))
}

// command is the script's path, or else the command line. Other users' are not told.
func (j *Job) command() string {
	return orNull(cmp.Or(string(j.Files.Source), strings.Join(job.Texts[string](j.Args), " ")))
}

// path fills in the index of a member that has no record.
func (j *Job) path(pattern job.Raw) string {
	if j.ID.Member && !j.HasRun() && pattern != "" {
		return strings.ReplaceAll(string(pattern), "%a", fmt.Sprint(j.ID.Index))
	}
	return orNull(string(pattern))
}

func (j *Job) input() string {
	if j.Files.Stdin == "" {
		return "/dev/null"
	}
	return j.path(j.Files.Stdin)
}
