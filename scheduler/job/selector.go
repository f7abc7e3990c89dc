package job

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Selector picks jobs by id, by filters, or by both.
type Selector struct {
	IDs []ID
	// User is a name or a uid.
	User string
	Mine bool
	// Name is a glob.
	Name   string
	States []State
	Queue  QueueName
	Search Search
	// Ended adds jobs that have ended. Naming a final state does so too.
	Ended bool
	// LatestEnded, unless it is 0, looks at only that many of the newest jobs that have ended.
	LatestEnded int
	// Members lists an array's members in its place.
	Members bool
	// Recorded leaves out the members that have never been placed or changed.
	Recorded bool
	// Records lists what is stored, for commands that lay arrays out themselves: each job or array, and then those of its
	// members that have a record. It passes over ids that no job has. In an action with States, it has an array's id stand
	// only for the members with no record.
	Records bool
	// Period narrows Records to the ended jobs that waited or ran in it. It does not apply to ids.
	Period Period
	Detail Detail
}

// Search has the filters that only a list takes. Those on what is private keep to the caller's own jobs.
type Search struct {
	// Since leaves out the jobs that ended before it.
	Since   time.Time
	Account string
	// Node is one that a job has run on.
	Node inventory.NodeName
	// Text is in a job's name or command, or among its members' values.
	Text Raw
	// Folder is a job's own, or above that.
	Folder Raw
}

// IsPrivate reports whether it looks at what only an owner may see.
func (s *Search) IsPrivate() bool { return s.Text != "" || s.Folder != "" }

// Admits applies all but Text. An array runs on no node, so it passes that filter.
func (s *Search) Admits(j *Job, caller UID) bool {
	return (!s.IsPrivate() || j.Owner.UID == caller) && (!j.State.Ended() || !j.EndedAt.Before(s.Since)) &&
		(s.Account == "" || s.Account == j.Request.Account) && (s.Folder == "" || IsWithin(j.Files.Folder, s.Folder)) &&
		(s.Node == "" || j.Members != nil || j.RanOn(s.Node))
}

// RanOn takes only the present attempt of a job that has not ended.
func (j *Job) RanOn(node inventory.NodeName) bool {
	if !j.State.Ended() {
		return j.State.Placed() && j.Last().Rank(node) >= 0
	}
	return slices.ContainsFunc(j.Attempts, func(a Attempt) bool { return a.Rank(node) >= 0 })
}

// Period has no end if To is zero.
type Period struct{ From, To time.Time }

// Detail says how much a list tells of each job. The zero Detail is the usual amount.
type Detail struct {
	// Files and Usage add what is otherwise given only for a single job.
	Files, Usage bool
	// Steps adds those of all its attempts.
	Steps bool
	// Brief leaves only what View.Brief keeps.
	Brief bool
}

// Filtered reports whether anything but ids narrows the choice.
func (s *Selector) Filtered() bool {
	return s.User != "" || s.Mine || s.Name != "" || len(s.States) > 0 || s.Queue != ""
}

// WantsEnded reports whether a job that has ended could be picked.
func (s *Selector) WantsEnded() bool {
	if len(s.States) > 0 {
		return slices.ContainsFunc(s.States, State.Ended)
	}
	return s.Ended
}

// Check refuses filters that could only be mistakes.
func (s *Selector) Check() error {
	if _, err := path.Match(s.Name, ""); err != nil {
		return fmt.Errorf("%q is not a valid pattern; put \\ before a bracket that is part of the name", s.Name)
	}
	for _, state := range s.States {
		if !slices.Contains(States(), state) {
			return fmt.Errorf("there is no state %q; there are %s", state, strings.Join(Texts[string](States()), ", "))
		}
	}
	return nil
}

// Admits applies the filters, but not the ids, for a caller.
func (s *Selector) Admits(j *Job, caller UID) bool {
	return (s.User == "" || s.User == j.Owner.Name || s.User == strconv.FormatUint(uint64(j.Owner.UID), 10)) &&
		(!s.Mine || j.Owner.UID == caller) &&
		(len(s.States) == 0 || slices.Contains(s.States, j.Shown()) || j.Members != nil && j.Members.Waiting > 0 && slices.Contains(s.States, j.State)) &&
		s.Search.Admits(j, caller) && (s.Queue == "" || s.Queue == j.Request.Queue) &&
		s.AdmitsName(j.Request.Name)
}

// AdmitsName applies that filter alone.
func (s *Selector) AdmitsName(name string) bool {
	return s.Name == "" || s.Name == name || MatchName(s.Name, name)
}

// MatchName lets * cross a slash, which is nothing special in a name.
func MatchName(pattern, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

// Action is something that a user does to a job.
type Action string

// The actions.
const (
	Cancel     Action = "cancel"
	Hold       Action = "hold"
	Release    Action = "release"
	SendSignal Action = "signal"
	Requeue    Action = "requeue"
	// RequeueFailed passes over what has not failed.
	RequeueFailed Action = "requeue_failed"
	EditRequest   Action = "edit"
)

// CountsAsFailed holds for what RequeueFailed takes: also a job that never had its chance, since one that it waited for failed.
func CountsAsFailed(state State, code ReasonCode) bool {
	return state == Failed || state == Cancelled && code == ReasonDependency
}

// Outcome is an action's result for one job.
type Outcome struct {
	Job   ID
	State State
	// Refusal says why nothing was done, and is empty if the job is now as asked.
	Refusal string
	// Forbidden means that the refusal is for want of a right.
	Forbidden bool
	// Note is what the caller should know of an action that was done.
	Note string
}
