package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Line is a job as a row of a table, which costs a long queue far less to send than the whole job.
type Line struct {
	ID         ID
	Array      bool
	Name, User string
	Queue      QueueName
	State      State
	// GPUs is its request, in brief.
	GPUs string
	// Parameters are a member's values, for a caller who may see them.
	Parameters string
	// These are of its last attempt, or of all an array's members. A job that ended without one has only its end.
	StartedAt, EndedAt time.Time
	Limit              time.Duration
	// Where has its places, or an array's progress. If that is empty, Why says why it waits or how it ended.
	Where, Why      string
	ExpectedStart   time.Time
	StartIsForecast bool
	// Forecast is as in View.
	Forecast time.Duration
	UID      UID
	Account  string
	Code     ReasonCode
	// Size is the GPUs that it asks for on all of its nodes, and Members is zero unless it is an array.
	Size    float32
	Members Tally
	// Frames is 0 unless it is an array with chunks.
	Frames, FramesDone int32
}

// Line gives the view's row.
func (v *View) Line() Line {
	line := Line{
		ID: v.ID, Array: v.Members != nil, Name: v.Request.Name, User: v.Owner.Name, Queue: v.Request.Queue, State: v.State,
		GPUs: v.BriefGPUs(), Limit: v.Request.Time, Parameters: v.Parameters.String(), EndedAt: v.EndedAt, Forecast: v.Forecast,
		UID: v.Owner.UID, Account: v.Request.Account, Code: v.Reason.Code, Size: float32(v.Request.GPUs.Float()) * float32(v.Request.Nodes),
	}
	if line.Array {
		line.Members = v.Members.Tally
	}
	if all := &v.Request.Array; line.Array && all.Chunked() {
		line.Frames, line.FramesDone = int32(all.Frames()), int32(v.FramesDone())
	}
	if last := v.Last(); last != nil && !last.StartedAt.IsZero() {
		line.StartedAt = last.StartedAt
		if last.Exit != nil {
			line.EndedAt = last.Exit.At
		}
	} else if line.Array && !v.Members.StartedAt.IsZero() { // The limit is each member's, so it is left out.
		line.StartedAt, line.EndedAt, line.Limit = v.Members.StartedAt, v.EndedAt, 0
	}
	switch m := v.Members; {
	case m != nil && m.Running > 0 && v.Reason.Code == ReasonResources && v.Reason.Node == "": // That the rest wait for room is no news.
		line.Where = v.progress()
	case m != nil && !v.State.Ended() && (v.State == Running || m.Waiting < v.Request.Array.Count()):
		line.Where = strings.TrimSuffix(v.progress()+": "+v.Reason.Text, ": ")
	case m == nil && (v.State == Starting && v.Reason.Code != ReasonLaunching || v.State == Running && v.Reason.Code != ReasonIdle || v.State == Succeeded):
		line.Where = Places(v.Last().Parts)
	default:
		line.Why, line.ExpectedStart, line.StartIsForecast = v.Reason.Text, v.ExpectedStart, v.StartIsForecast
		if status, exited := strings.CutPrefix(line.Why, "exited with status"); exited { // A narrow column must not cut off the number.
			line.Why = "exit status" + status
		}
		if v.WasPreempted() {
			line.Why = "preempted, " + line.Why
		}
	}
	return line
}

// Waits is true of an array with any member that does.
func (l *Line) Waits() bool { return l.State.Waiting() || l.Members.Waiting > 0 }

// Counts gives how many jobs of the line run and wait.
func (l *Line) Counts() (running, waiting int) {
	switch {
	case l.Array:
		return l.Members.Running, l.Members.Waiting
	case l.State.Placed():
		return 1, 0
	case l.State.Waiting():
		return 0, 1
	}
	return 0, 0
}

// BriefGPUs is Request.Brief, but for a flexible job that has yet to get a size it lists the counts.
func (j *Job) BriefGPUs() string {
	r := &j.Request
	if !r.Flexible() || j.Members == nil && j.Last() != nil && !j.State.Waiting() || r.Devices() == 0 {
		return r.Brief()
	}
	span := func(counts []int) string {
		if len(counts) > 3 {
			return fmt.Sprint(slices.Min(counts), "-", slices.Max(counts))
		}
		return joinCounts(counts)
	}
	one := *r
	one.Nodes = 1
	text := cmp.Or(span(r.GPUCounts()), one.Brief())
	if r.Nodes > 1 {
		text = cmp.Or(span(r.NodeCounts()), fmt.Sprint(r.Nodes)) + "x" + text
	}
	return text
}

// WasPreempted holds while a job waits after it gave way.
func (j *Job) WasPreempted() bool {
	return j.State.Waiting() && j.Last() != nil && j.Last().Exit.Reason.Code == ReasonPreempted
}

func (j *Job) progress() string {
	m := j.Members
	text := fmt.Sprintf("%d/%d done", m.Succeeded+m.Failed+m.Cancelled, j.Request.Array.Count())
	if all := &j.Request.Array; all.Chunked() {
		text = fmt.Sprintf("%d/%d frames done", j.FramesDone(), all.Frames())
	}
	if m.Failed > 0 {
		text += fmt.Sprintf(", %d failed", m.Failed)
	}
	if m.Running > 0 {
		text += fmt.Sprintf(", %d running", m.Running)
	}
	return text
}

// Places names where an attempt runs, such as a:0,1 b:0,1.
func Places(parts []Part) string {
	places := make([]string, len(parts))
	for i, part := range parts {
		places[i] = part.Place()
	}
	return strings.Join(places, " ")
}

// DescribeForecast says how long a job is expected to run, and on what basis. It is empty if there is no forecast.
func (v *View) DescribeForecast(now time.Time) string {
	if v.Forecast == 0 {
		return ""
	}
	text := "runs for about " + FormatForecast(v.Forecast)
	if v.Members != nil {
		text = "each member " + text
	} else if v.Ran(now) > 0 {
		text = FormatTimeLeft(v.Forecast, v.Last().StartedAt, now)
	}
	return strings.TrimSuffix(text+", "+v.ForecastBasis, ", ")
}

// Brief drops all but what the shortest lists show: who, what name, queue and limit, what state and why, since when and where.
func (v *View) Brief() {
	r, last := &v.Request, v.Last()
	brief := View{Job: Job{ID: v.ID, State: v.State, Reason: Reason{Code: v.Reason.Code}, Members: v.Members, Alias: v.Alias}}
	brief.Owner, brief.Request = v.Owner, Request{Name: r.Name, Queue: r.Queue, Nodes: r.Nodes, Time: r.Time, Array: r.Array, Grace: DefaultGrace}
	if r.Origin.Queue != r.Queue {
		brief.Request.Origin.Queue = r.Origin.Queue
	}
	if v.State == Held || v.Reason.Code == ReasonLimit { // Slurm has several reasons for each of these.
		brief.Reason.Text = v.Reason.Text
	}
	if last != nil && !v.State.Waiting() {
		brief.Attempts = []Attempt{{Number: last.Number, AssignedAt: last.AssignedAt, StartedAt: last.StartedAt, Exit: last.Exit, Parts: last.Parts}}
	}
	*v = brief
}
