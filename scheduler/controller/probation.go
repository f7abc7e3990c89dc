package controller

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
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

func (k streakKey) compare(other streakKey) int {
	return cmp.Or(cmp.Compare(k.node, other.node), cmp.Compare(k.owner, other.owner), cmp.Compare(k.array, other.array))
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

// trial is how long a job must last to show that the node does not fail it as it did the others.
func (s *streak) trial() time.Duration { return min(max(4*s.slowest, shortestTrial), quickFailure) }

// setStreak replaces one, or with nil removes it.
func (c *Core) setStreak(key streakKey, s *streak) {
	if c.streaks[key] == s {
		return
	}
	if _, touched := c.streaksBefore[key]; !touched {
		c.streaksBefore[key] = c.streaks[key]
	}
	c.streaks[key], c.stale = s, true
	if s == nil {
		delete(c.streaks, key)
	}
}

// failedQuickly holds for an attempt that failed by no doing of Tessel's, and soon after it was placed.
func failedQuickly(attempt *job.Attempt) bool {
	exit := attempt.Exit
	failed := exit.Reason.Code == job.ReasonLaunchFailed || exit.Reason.Code == job.ReasonExit && !exit.Succeeded()
	return failed && exit.At.Sub(attempt.AssignedAt) < quickFailure
}

// learn takes a job whose attempt has just ended.
func (c *Core) learn(j *job.Job, now time.Time) {
	last := j.Last()
	if j.ID.Member && failedQuickly(last) {
		c.addFailure(j, last, now)
	}
	if j.State != job.Succeeded {
		return
	}
	for _, part := range last.Parts {
		c.setStreak(streakKeyOf(j, part.Node), nil)
	}
	// Only a retry ran the same thing. Before a requeue, its owner may have mended it.
	if !j.ID.Member && j.Retried > 0 {
		if failed := &j.Attempts[len(j.Attempts)-2]; failedQuickly(failed) && last.Rank(failed.Blamed()) < 0 {
			c.addFailure(j, failed, now)
		}
	}
}

func (c *Core) addFailure(j *job.Job, failed *job.Attempt, now time.Time) {
	key := streakKeyOf(j, failed.Blamed())
	before := cmp.Or(c.streaks[key], &streak{})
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
		if !before.until.After(now) { // A plan that is under way may put more there.
			c.generation++
		}
	}
	c.setStreak(key, &s)
	if before.pause == 0 && s.pause > 0 {
		c.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventNodeAvoided, Node: key.node, Text: "by " + s.whose + ": " + s.evidence}})
	}
}

// beginTrials keeps more jobs off a node on probation that has just been given one. It reports whether there was such a node.
func (c *Core) beginTrials(placed *job.Job, now time.Time) (begun bool) {
	for _, part := range placed.Last().Parts {
		key := streakKeyOf(placed, part.Node)
		if s := c.streaks[key]; s != nil && s.pause > 0 && !s.until.After(now) {
			onTrial := *s
			onTrial.until = now.Add(s.trial())
			c.setStreak(key, &onTrial)
			begun = true
		}
	}
	return begun
}

// reviewTrials clears each node on probation where a job has outlasted its trial.
func (c *Core) reviewTrials(now time.Time) {
	for key, s := range c.streaks {
		if s.pause > 0 && slices.ContainsFunc(c.placedOn(key.node), func(j *job.Job) bool {
			placedAt := j.Last().AssignedAt
			return streakKeyOf(j, key.node) == key && !placedAt.Before(s.pausedAt) && now.Sub(placedAt) >= s.trial()
		}) {
			c.setStreak(key, nil)
		}
	}
}

func (c *Core) onProbation() []streakKey {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(c.streaks)), func(key streakKey) bool { return c.streaks[key].pause == 0 })
	slices.SortFunc(keys, streakKey.compare)
	return keys
}

// avoidances are the probations as the planner takes them.
func (c *Core) avoidances() (list []plan.Avoidance) {
	for _, key := range c.onProbation() {
		s := c.streaks[key]
		list = append(list, plan.Avoidance{Owner: key.owner, Array: key.array, Node: key.node, Until: s.until, Evidence: s.evidence})
	}
	return list
}

// probationNotes are for the list of nodes.
func (c *Core) probationNotes(now time.Time) map[inventory.NodeName][]string {
	notes := map[inventory.NodeName][]string{}
	for _, key := range c.onProbation() {
		if s := c.streaks[key]; s.until.After(now) {
			notes[key.node] = append(notes[key.node], fmt.Sprintf("it is avoided by %s for %s more, since %s; `tessel resume %s` ends that",
				s.whose, job.FormatDuration(s.until.Sub(now).Truncate(time.Second)+time.Second), s.evidence, key.node))
		}
	}
	return notes
}

func (c *Core) forgive(which func(streakKey) bool) {
	for key := range c.streaks {
		if which(key) {
			c.setStreak(key, nil)
		}
	}
}

// forgiveArray is for one that has ended, or that its owner has taken in hand.
func (c *Core) forgiveArray(array job.Number) {
	c.forgive(func(key streakKey) bool { return key.array == array })
}

// forgiveNode takes an operator's word that a node is well.
func (c *Core) forgiveNode(name inventory.NodeName) {
	c.forgive(func(key streakKey) bool { return key.node == name })
}
