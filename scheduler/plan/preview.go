package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// previewDepth is how many jobs a preview gives a start time, as if they all held reservations.
const previewDepth policy.Depth = 200

// outlook is what the planner expects of a snapshot.
type outlook struct {
	order     []*job.Job
	prospects map[job.ID]rank.Prospect
	victims   []job.ID
}

func makeOutlook(snapshot Snapshot, rules policy.Policy, now time.Time) outlook {
	made := Make(snapshot, rules, now)
	ranker := made.explainer.pass.jobs.ranking()
	o := outlook{order: ranker.Waiting(snapshot.Jobs), prospects: map[job.ID]rank.Prospect{}}
	starts := map[job.ID]time.Time{}
	note := func(id job.ID, start time.Time) {
		// An array starts with its first member.
		for _, id := range []job.ID{id, id.Array()} {
			if _, known := starts[id]; !known {
				starts[id] = start
			}
		}
	}
	rules.Reservations = max(rules.Reservations, previewDepth)
	for _, start := range made.Starts {
		note(start.Job.ID, now)
	}
	for _, plan := range []*Plan{made, Make(snapshot, rules, now)} {
		for _, prospect := range plan.Prospects() {
			note(prospect.Job, prospect.Start)
		}
		for _, reservation := range plan.Reservations {
			note(reservation.Job, reservation.Start)
		}
	}
	for i, j := range o.order {
		o.prospects[j.ID] = rank.Prospect{Position: i + 1, Priority: ranker.Terms(j).Total(), Start: starts[j.ID]}
	}
	for _, eviction := range made.Evictions {
		for _, victim := range eviction.Victims {
			o.victims = append(o.victims, victim.ID)
		}
	}
	return o
}

// Preview plans with and without a change, and gives the jobs whose position or start it moves.
func Preview(before, after Snapshot, rulesBefore, rulesAfter policy.Policy, now time.Time) (preview rank.Preview) {
	const mostListed = 500
	old, changed := makeOutlook(before, rulesBefore, now), makeOutlook(after, rulesAfter, now)
	preview.At = now
	for _, j := range changed.order {
		from, to := old.prospects[j.ID], changed.prospects[j.ID]
		if from.Position == to.Position && from.Start.Equal(to.Start) {
			continue
		}
		preview.Moved++
		if len(preview.Effects) < mostListed {
			preview.Effects = append(preview.Effects, rank.Effect{Job: j.ID, Name: j.Request.Name, User: j.Owner.Name, Before: from, After: to})
		}
	}
	preview.Preempted = slices.DeleteFunc(changed.victims, func(id job.ID) bool { return slices.Contains(old.victims, id) })
	return preview
}
