package job

import (
	"errors"
	"fmt"
	"slices"
)

// Condition is how a job must end for another to start.
type Condition string

// The conditions.
const (
	OnSuccess Condition = "success"
	OnAny     Condition = "any"
	// OnFailure is met by any end but success.
	OnFailure Condition = "failure"
	// OnEach has each member of an array wait for the success of the same member of another.
	OnEach Condition = "each"
)

// Flag is the flag of submit that asks for the condition.
func (c Condition) Flag() string {
	if c == OnSuccess {
		return "after"
	}
	return "after-" + string(c)
}

// Conditions lists them all.
func Conditions() []Condition { return []Condition{OnSuccess, OnAny, OnFailure, OnEach} }

// Dependency keeps a job waiting until another has ended.
type Dependency struct {
	Job ID        `json:"job"`
	On  Condition `json:"on"`
}

// Await is a dependency that has yet to be met.
type Await struct {
	Dependency
	// Members are those that still wait, for OnEach.
	Members Set `json:"members,omitempty"`
}

// MaxDependencies bounds those of one job.
const MaxDependencies = 10_000

func (r *Request) checkDependencies() error {
	if len(r.After) > MaxDependencies {
		return fmt.Errorf("a job may wait for at most %d others; make those an array, and wait for that", MaxDependencies)
	}
	for _, d := range r.After {
		switch {
		case !slices.Contains(Conditions(), d.On) || d.Job == ID{}:
			return errors.New("a dependency needs a job's id, and one of the conditions success, any, failure and each")
		case r.Now:
			return fmt.Errorf("--now and --%s conflict; give one of them", d.On.Flag())
		case d.On == OnEach && len(r.Array.Ranges) == 0:
			return errors.New("--after-each pairs the members of two arrays; add --array, or use --after")
		}
	}
	return nil
}

// Judge gives the reason why a dependency on a job that has ended can never be met, or none.
func (d Dependency) Judge(ended *Job) Reason {
	if d.On == OnAny || (ended.State == Succeeded) == (d.On != OnFailure) {
		return Reason{}
	}
	needed, happened := "succeed", string(ended.State)
	if d.On == OnFailure {
		needed = "fail"
	} else if ended.State == Cancelled {
		happened = "was cancelled"
	}
	return Reason{Code: ReasonDependency, Text: fmt.Sprintf("needed job %s to %s, but that %s", ended.ID, needed, happened), BlockedBy: []ID{ended.ID}}
}

// Blocked reports whether the job, or each member of the array that has no record, awaits another.
func (j *Job) Blocked() bool {
	return len(j.Awaits) > 0 && (j.Members == nil || len(j.Members.Unstarted) > 0 && len(j.Ready()) == 0)
}

// HasUnstarted reports whether a member of the array waits with no record. It may be called on nil, or on a plain job.
func (j *Job) HasUnstarted(id ID) bool {
	if j == nil || j.Members == nil {
		return false
	}
	member, found := j.Request.Array.Find(id.Index)
	return found && j.Members.Unstarted.Has(member)
}

// unfinished reports whether a job, which may be a member with no record, is among those that have not ended.
func unfinished(live []*Job, id ID) bool {
	if _, found := Find(live, id); found || !id.Member {
		return found
	}
	i, found := Find(live, id.Array())
	return found && live[i].HasUnstarted(id)
}

// WithAllAwaits gives a copy of a job, for showing, whose Awaits has each dependency that is unmet.
func (j *Job) WithAllAwaits(live []*Job) *Job {
	var unmet []Await
	for _, d := range j.Request.After {
		if d.On != OnEach && unfinished(live, d.Job) {
			unmet = append(unmet, Await{Dependency: d})
		}
	}
	if len(unmet) == 0 {
		return j
	}
	shown := *j
	shown.Awaits = append(unmet, ByMember(j.Awaits)...)
	return &shown
}

// ByMember gives those of some awaits that pair the members of two arrays.
func ByMember(awaits []Await) (paired []Await) {
	for _, await := range awaits {
		if await.On == OnEach {
			paired = append(paired, await)
		}
	}
	return paired
}

// AwaitReason names what a blocked job waits for.
func (j *Job) AwaitReason() Reason {
	const mostListed = 32
	reason := Reason{Code: ReasonDependency}
	for _, await := range j.Awaits[:min(len(j.Awaits), mostListed)] {
		reason.BlockedBy = append(reason.BlockedBy, await.Job)
	}
	first := j.Awaits[0]
	reason.Text = fmt.Sprintf(map[Condition]string{
		OnSuccess: "needs job %s to succeed", OnAny: "needs job %s to end", OnFailure: "needs job %s to fail",
		OnEach: "needs the members of job %s to succeed, one by one",
	}[first.On], first.Job)
	if len(j.Awaits) > 1 {
		reason.Text += fmt.Sprint(", and waits for ", len(j.Awaits)-1, " more")
	}
	return reason
}
