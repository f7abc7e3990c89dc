// Package forecast learns how long jobs run from those that have ended. It is pure.
//
// Runs are kept in groups, from narrow to wide: an array's members; a user's jobs with one name and shape; with one
// shape; with one time limit; and everyone's with one shape, and with one time limit. Jobs with no limit count as having
// the same one. Last come the user's jobs of the shape, whatever their limits.
// A forecast is the mean of the latest runs in the narrowest group that has any.
package forecast

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// runsPerGroup is few, so that a forecast soon follows a change in what a user runs.
const runsPerGroup = 16

// Run is one attempt that ended by itself, or that its owner ended.
type Run struct {
	EndedAt time.Time     `json:"ended_at"`
	Length  time.Duration `json:"length"`
	Waited  time.Duration `json:"waited,omitempty"`
}

// Record is the latest runs of one kind of job, and is what the store keeps. One with no runs is to be deleted.
type Record struct {
	Kind Kind  `json:"kind"`
	Runs []Run `json:"runs"`
}

// History is never changed once made, so snapshots share it freely. A nil History knows nothing.
type History struct {
	users map[string]*table
	site  *table
	// learnt counts the runs, and dates each group's latest.
	learnt   int64
	informed bool
}

// Restore rebuilds a history from its records.
func Restore(records []Record) *History {
	type keyedRun struct {
		kind *Kind
		Run
	}
	var runs []keyedRun
	for i := range records {
		for _, run := range records[i].Runs {
			runs = append(runs, keyedRun{&records[i].Kind, run})
		}
	}
	if len(runs) == 0 {
		return nil
	}
	slices.SortStableFunc(runs, func(a, b keyedRun) int { return a.EndedAt.Compare(b.EndedAt) })
	h := &History{users: map[string]*table{}, site: &table{groups: map[groupKey]*group{}}}
	for _, one := range runs {
		if h.users[one.kind.User] == nil {
			h.users[one.kind.User] = &table{groups: map[groupKey]*group{}}
		}
		h.add(one.kind, one.Run)
	}
	return h
}

// Learn takes a job whose attempt has just ended. It gives the history with that run, and the records that have changed.
func (h *History) Learn(j *job.Job) (*History, []Record) {
	run, teaches := runOf(j)
	if !teaches {
		return h, nil
	}
	next := *cmp.Or(h, &History{users: map[string]*table{}})
	next.users, next.site = maps.Clone(next.users), next.site.clone()
	next.users[j.Owner.Name] = next.users[j.Owner.Name].clone()
	changed := next.add(new(kindOf(j)), run)
	return &next, changed
}

// runOf reports false for an attempt that the cluster cut short, for one that may have resumed from a checkpoint,
// and for one of only a few of its frames.
func runOf(j *job.Job) (Run, bool) {
	last := j.Last()
	cutShort := func(a job.Attempt) bool {
		code := a.Exit.Reason.Code
		return !a.StartedAt.IsZero() && code != job.ReasonRequeued && (code.Requeues() || code == job.ReasonNodeLost || code == job.ReasonSupervisorLost)
	}
	if code := last.Exit.Reason.Code; last.StartedAt.IsZero() || code.Requeues() || code == job.ReasonLaunchFailed || slices.ContainsFunc(j.Attempts, cutShort) {
		return Run{}, false
	}
	length := scaled(max(last.Exit.At.Sub(last.StartedAt), 0), 1/j.Request.Slowdown(j.Request.Size()))
	return Run{EndedAt: last.Exit.At, Length: length, Waited: j.Waited()}, j.Redo == job.Redo{}
}

// add changes the site's table and that of the kind's user, which no other history may share.
func (h *History) add(kind *Kind, run Run) (changed []Record) {
	own, keys := h.users[kind.User], keysOf(kind)
	h.learnt++
	narrowest := ByName
	if kind.Array != 0 {
		narrowest = ByArray
	}
	for basis := narrowest; basis < groupCount; basis++ {
		t := own
		if basis.isSiteWide() {
			t = h.site
		}
		g := t.groups[keys[basis]].with(run.Length, basis, keys[narrowest], h.learnt)
		t.groups[keys[basis]] = g
		h.informed = h.informed || g.trusted
		if basis == narrowest {
			g.record = &Record{*kind, latest(cmp.Or(g.record, &Record{}).Runs, run)}
			changed = append(changed, *g.record)
		}
	}
	if until := run.EndedAt.Add(run.Waited); until.After(own.backlogUntil) {
		own.backlogUntil = until
	}
	return slices.Concat(changed, own.trim(), h.site.trim())
}

// Informed reports whether enough jobs have ended for any forecast to be trusted.
func (h *History) Informed() bool { return h != nil && h.informed }

// RecentWait is about how long a user's latest jobs had waited. It fades as time passes since they ended.
func (h *History) RecentWait(user string, now time.Time) time.Duration {
	if h == nil || h.users[user] == nil {
		return 0
	}
	return max(h.users[user].backlogUntil.Sub(now), 0)
}
