package job

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Tally counts an array's members by state.
type Tally struct {
	Waiting   int `json:"waiting,omitempty"`
	Running   int `json:"running,omitempty"`
	Succeeded int `json:"succeeded,omitempty"`
	Failed    int `json:"failed,omitempty"`
	Cancelled int `json:"cancelled,omitempty"`
}

func (t *Tally) of(state State) *int {
	switch {
	case state.Waiting():
		return &t.Waiting
	case state.Placed():
		return &t.Running
	case state == Succeeded:
		return &t.Succeeded
	case state == Failed:
		return &t.Failed
	default:
		return &t.Cancelled
	}
}

// Describe gives a phrase such as "2 running, 40 waiting".
func (t Tally) Describe() string {
	var parts []string
	for i, count := range []int{t.Running, t.Waiting, t.Succeeded, t.Failed, t.Cancelled} {
		if count > 0 {
			parts = append(parts, fmt.Sprint(count, " ", []string{"running", "waiting", "succeeded", "failed", "cancelled"}[i]))
		}
	}
	return strings.Join(parts, ", ")
}

// Members is how far an array has come. A member gets a record of its own only when something
// happens to it alone, such as its start. The array itself is queued or held until all have ended.
type Members struct {
	Tally
	// Unstarted wait with no record, and Dropped were cancelled with none, for the reason given.
	Unstarted  Set       `json:"unstarted,omitempty"`
	Dropped    Set       `json:"dropped,omitempty"`
	DropReason Reason    `json:"drop_reason,omitzero"`
	DroppedAt  time.Time `json:"dropped_at,omitzero"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	// FramesShort is how many frames the members that have succeeded lack, from each having a full chunk.
	FramesShort int `json:"frames_short,omitempty"`
	// AssignedAt is when a member was last placed.
	AssignedAt time.Time `json:"assigned_at,omitzero"`
}

// Array is the id of the array that a member belongs to.
func (id ID) Array() ID { return ID{Number: id.Number} }

// MemberID names one of an array's members.
func (j *Job) MemberID(member Ordinal) ID {
	return ID{j.ID.Number, j.Request.Array.At(member).First, true}
}

// Member makes the job that an array stands for, in place of a member with no record.
func (j *Job) Member(member Ordinal) *Job {
	m := *j
	m.ID, m.Covers, m.Members, m.Awaits = j.MemberID(member), j.Request.Array.At(member), nil, nil
	m.Key, m.Digest = "", ""
	m.Request.Array, m.Request.After = Array{}, nil
	own := func(d Dependency) Dependency {
		if d.On == OnEach {
			return Dependency{ID{d.Job.Number, m.ID.Index, true}, OnSuccess}
		}
		return d
	}
	for _, d := range j.Request.After {
		m.Request.After = append(m.Request.After, own(d))
	}
	for _, await := range j.Awaits {
		if await.On != OnEach || await.Members.Has(member) {
			m.Awaits = append(m.Awaits, Await{Dependency: own(await.Dependency)})
		}
	}
	if j.Members.Dropped.Has(member) {
		m.State, m.Reason, m.EndedAt, m.Awaits = Cancelled, j.Members.DropReason, j.Members.DroppedAt, nil
	}
	return &m
}

// MemberView is Member for a view of an array, which shows as running while any member runs.
func (v *View) MemberView(member Ordinal) *View {
	view := *v
	view.ID, view.Members, view.State = v.MemberID(member), nil, Queued
	if v.Members.Dropped.Has(member) {
		view.State, view.Reason, view.EndedAt = Cancelled, v.Members.DropReason, v.Members.DroppedAt
	} else if v.Reason.Code == ReasonHeld {
		view.State = Held
	}
	return &view
}

// Unrecorded gives a member that has no record, or nil.
func (j *Job) Unrecorded(id ID) *Job {
	if member, found := j.Request.Array.Find(id.Index); found && (j.Members.Unstarted.Has(member) || j.Members.Dropped.Has(member)) {
		return j.Member(member)
	}
	return nil
}

// Ready gives the members with no record that await no other job.
func (j *Job) Ready() Set {
	ready := j.Members.Unstarted
	for _, await := range j.Awaits {
		if await.On != OnEach {
			return nil
		}
		ready = ready.Minus(await.Members)
	}
	return ready
}

// Count gives the array that follows from an event of one of its members.
func (j *Job) Count(before, after *Job) *Job {
	array, members := *j, *j.Members
	*members.of(before.State)--
	*members.of(after.State)++
	member, _ := j.Request.Array.Find(after.ID.Index)
	if short := j.Request.Array.Chunk - j.Request.Array.At(member).Count(); short > 0 && after.State != before.State {
		if after.State == Succeeded {
			members.FramesShort += short
		} else if before.State == Succeeded {
			members.FramesShort = max(members.FramesShort-short, 0)
		}
	}
	if members.Unstarted.Has(member) || members.Dropped.Has(member) {
		members.Unstarted, members.Dropped = members.Unstarted.Minus(Only(member)), members.Dropped.Minus(Only(member))
	}
	if last := after.Last(); last != nil && members.StartedAt.IsZero() {
		members.StartedAt = last.StartedAt
	}
	if after.State == Starting {
		members.AssignedAt = after.Last().AssignedAt
	}
	array.Members = &members
	return &array
}

func (m *Members) drop(some Set, reason Reason, at time.Time) *Members {
	some = some.Within(m.Unstarted)
	if len(some) == 0 {
		return m
	}
	after := *m
	after.DroppedAt = at
	after.Unstarted, after.Dropped, after.DropReason = m.Unstarted.Minus(some), m.Dropped.Plus(some), reason
	after.Waiting, after.Cancelled = m.Waiting-some.Count(), m.Cancelled+some.Count()
	return &after
}

func (m *Members) restore(some Set) *Members {
	after := *m
	some = some.Within(m.Dropped)
	after.Unstarted, after.Dropped = m.Unstarted.Plus(some), m.Dropped.Minus(some)
	if len(after.Dropped) == 0 {
		after.DropReason = Reason{}
	}
	after.Waiting, after.Cancelled = m.Waiting+some.Count(), m.Cancelled-some.Count()
	return &after
}

// Result is how an array ends once all its members have.
func (m *Members) Result() (Reason, *ExitCode) {
	switch {
	case m.Failed+m.Cancelled == 0:
		return Reason{Code: ReasonExit, Text: m.Describe()}, new(ExitCode(0))
	case m.DropReason.Code == ReasonCancelled && m.Cancelled > 0 || m.Failed == 0:
		text := strings.TrimSuffix(m.Describe()+"; "+m.DropReason.Text, "; ")
		return Reason{Code: cmp.Or(m.DropReason.Code, ReasonCancelled), Text: text, BlockedBy: m.DropReason.BlockedBy}, nil
	default:
		return Reason{Code: ReasonExit, Text: m.Describe()}, nil
	}
}
