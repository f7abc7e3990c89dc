// Package nodehealth has the detectors that watch what jobs do on nodes. Each owns its data, takes part in the
// state's transactions, and gives decisions for the controller to carry out.
package nodehealth

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

// A node that fails jobs at once is always free, so it can swallow a whole array. After a streak of such failures it is
// on probation: it gets one job at a time, with a growing pause, until one does well. That binds only the array or the
// user that showed it, so nobody can take a node from others by failing on purpose. A restart forgets it.

const (
	// memberStrikes is high enough for a few neighbouring members with bad input.
	memberStrikes = 5
	// retryStrikes is for jobs whose retry succeeded elsewhere, which is better evidence.
	retryStrikes = 3
	// quickFailure is the longest that a job can run and still have its failure put down to the node.
	quickFailure             = time.Minute
	firstPause, longestPause = time.Second, 30 * time.Minute
	// shortestTrial is how long a job must last, at the least, to clear its node.
	shortestTrial = 5 * time.Second
)

// streakKey has the array 0 for a user's jobs that are no arrays.
type streakKey struct {
	owner job.UID
	array job.Number
	node  inventory.NodeName
}

func streakKeyOf(j *job.Job, node inventory.NodeName) streakKey {
	key := streakKey{owner: j.Owner.UID, node: node}
	if j.ID.Member {
		key.array = j.ID.Number
	}
	return key
}

// streak is the quick failures on a node since a job last did well there. It is never changed once made.
type streak struct {
	failures int
	// slowest is how long the slowest of them took to fail.
	slowest time.Duration
	// pause is 0 until the node is on probation. The latest began at pausedAt.
	pause    time.Duration
	pausedAt time.Time
	// until is when the node may have its next job.
	until time.Time
	// whose names the jobs, and evidence says what they did.
	whose, evidence string
}

// onProbation may be called on nil.
func (s *streak) onProbation() bool { return s != nil && s.pause > 0 }

// trial is how long a job must last to show that the node does not fail it as it did the others.
func (s *streak) trial() time.Duration { return min(max(4*s.slowest, shortestTrial), quickFailure) }

// Probation keeps jobs off the nodes that fail them, through the state's Avoided.
type Probation struct {
	state   *state.State
	streaks state.Map[streakKey, *streak]
}

// NewProbation has no node on probation.
func NewProbation(of *state.State) *Probation {
	return &Probation{of, state.NewMap[streakKey, *streak](of)}
}

// Verdict is what follows from the end of an attempt.
type Verdict struct {
	// Paused means that a node has begun a pause, which a plan that is under way does not know of.
	Paused bool
	// Notice is set if that node is new to probation.
	Notice *job.Notice
}

// failedQuickly holds for an attempt that failed by no doing of Tessel's, and soon after it was placed.
func failedQuickly(attempt *job.Attempt) bool {
	exit := attempt.Exit
	failed := exit.Reason.Code == job.ReasonLaunchFailed || exit.Reason.Code == job.ReasonExit && !exit.Succeeded()
	return failed && exit.At.Sub(attempt.AssignedAt) < quickFailure
}

// Record takes a job whose attempt has just ended.
func (p *Probation) Record(j *job.Job, now time.Time) Verdict {
	last := j.Last()
	if j.ID.Member && failedQuickly(last) {
		return p.addFailure(j, last, now)
	}
	if j.State != job.Succeeded {
		return Verdict{}
	}
	for _, part := range last.Parts {
		p.set(streakKeyOf(j, part.Node), nil)
	}
	// Only a retry ran the same thing. Before a requeue, its owner may have mended it.
	if !j.ID.Member && j.Retried > 0 {
		if failed := &j.Attempts[len(j.Attempts)-2]; failedQuickly(failed) && last.Rank(failed.Blamed()) < 0 {
			return p.addFailure(j, failed, now)
		}
	}
	return Verdict{}
}

func (p *Probation) addFailure(j *job.Job, failed *job.Attempt, now time.Time) (verdict Verdict) {
	key := streakKeyOf(j, failed.Blamed())
	before := cmp.Or(p.streaks.Get(key), &streak{})
	s := *before
	s.failures++
	s.slowest = max(s.slowest, failed.Exit.At.Sub(failed.AssignedAt))
	strikes := memberStrikes
	s.whose, s.evidence = fmt.Sprint("job ", j.ID.Array()), job.Count(s.failures, "member")+" in a row failed at once"
	if !j.ID.Member {
		strikes = retryStrikes
		s.whose, s.evidence = "the jobs of "+j.Owner.Name, job.Count(s.failures, "job")+" failed at once and then succeeded elsewhere"
	}
	// Jobs that were already there when a pause began say nothing new.
	if s.failures >= strikes && !failed.AssignedAt.Before(s.pausedAt) {
		s.pause = min(max(2*s.pause, firstPause), longestPause)
		s.pausedAt, s.until = now, now.Add(s.pause)
		verdict.Paused = !before.until.After(now)
	}
	p.set(key, &s)
	if before.pause == 0 && s.pause > 0 {
		verdict.Notice = &job.Notice{At: now, Kind: job.EventNodeAvoided, Node: key.node, Text: "by " + s.whose + ": " + s.evidence}
	}
	return verdict
}

// BeginTrial keeps more jobs off a node on probation that has just been given one. It reports whether there was such a node.
func (p *Probation) BeginTrial(placed *job.Job, now time.Time) (begun bool) {
	for _, part := range placed.Last().Parts {
		key := streakKeyOf(placed, part.Node)
		if s := p.streaks.Get(key); s.onProbation() && !s.until.After(now) {
			onTrial := *s
			onTrial.until = now.Add(s.trial())
			p.set(key, &onTrial)
			begun = true
		}
	}
	return begun
}

// Evaluate clears each node on probation where a job has outlasted its trial, and reports whether there was one.
func (p *Probation) Evaluate(now time.Time) bool {
	return p.clear(func(key streakKey, s *streak) bool {
		return s.onProbation() && slices.ContainsFunc(p.state.PlacedOn(key.node), func(j *job.Job) bool {
			placedAt := j.Last().AssignedAt
			return streakKeyOf(j, key.node) == key && !placedAt.Before(s.pausedAt) && now.Sub(placedAt) >= s.trial()
		})
	})
}

// ClearArray is for an array that has ended, or that its owner has requeued.
func (p *Probation) ClearArray(array job.Number) {
	p.clear(func(key streakKey, _ *streak) bool { return key.array == array })
}

// ClearNode takes an operator's word that a node is well.
func (p *Probation) ClearNode(name inventory.NodeName) {
	p.clear(func(key streakKey, _ *streak) bool { return key.node == name })
}

func (p *Probation) clear(which func(streakKey, *streak) bool) (cleared bool) {
	for key, s := range p.streaks.All() {
		if which(key, s) {
			p.streaks.Delete(key)
			cleared = true
		}
	}
	if cleared {
		p.listAvoided()
	}
	return cleared
}

// set replaces a streak, or with nil removes it.
func (p *Probation) set(key streakKey, s *streak) {
	concernsPlanner := s.onProbation() || p.streaks.Get(key).onProbation()
	if s == nil {
		p.streaks.Delete(key)
	} else {
		p.streaks.Set(key, s)
	}
	if concernsPlanner {
		p.listAvoided()
	}
}

func (p *Probation) listAvoided() {
	var avoided []plan.Avoidance
	for key, s := range p.streaks.All() {
		if s.onProbation() {
			avoided = append(avoided, plan.Avoidance{Owner: key.owner, Array: key.array, Node: key.node, Until: s.until, Whose: s.whose, Evidence: s.evidence})
		}
	}
	slices.SortFunc(avoided, func(a, b plan.Avoidance) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Array, b.Array))
	})
	p.state.Avoided = avoided
}

// DescribeAvoidance is a note for the list of nodes.
func DescribeAvoidance(a *plan.Avoidance, now time.Time) string {
	left := a.Until.Sub(now).Truncate(time.Second) + time.Second
	return fmt.Sprintf("it is avoided by %s for %s more, since %s; `tessel resume %s` ends that", a.Whose, job.FormatDuration(left), a.Evidence, a.Node)
}
