package plan

import "github.com/tessel-scheduler/tessel/scheduler/job"

// singletons finds the job that a job with the singleton dependency waits for.
type singletons struct {
	jobs []*job.Job
	// groups is nil until a singleton needs it.
	groups map[ownedName]sameNameJobs
}

type ownedName struct {
	owner job.UID
	name  string
}

// sameNameJobs are some of one user's live jobs with one name: the earliest, and up to two placed jobs with
// different numbers.
type sameNameJobs struct{ earliest, placed, alsoPlaced *job.Job }

// blocker gives a job that a singleton must wait for, or nil. An array's members do not wait for each other.
func (s *singletons) blocker(j *job.Job) *job.Job {
	if !j.Request.Origin.Singleton {
		return nil
	}
	if s.groups == nil {
		s.groups = groupByName(s.jobs)
	}
	switch group := s.groups[ownedName{j.Owner.UID, j.Request.Name}]; {
	case group.placed != nil && group.placed.ID.Number != j.ID.Number:
		return group.placed
	case group.earliest != nil && group.earliest.ID.Number < j.ID.Number:
		return group.earliest
	default:
		return group.alsoPlaced
	}
}

func groupByName(jobs []*job.Job) map[ownedName]sameNameJobs {
	groups := map[ownedName]sameNameJobs{}
	for _, j := range jobs {
		key := ownedName{j.Owner.UID, j.Request.Name}
		group := groups[key]
		if group.earliest == nil {
			group.earliest = j
		}
		switch {
		case !j.State.Placed():
		case group.placed == nil:
			group.placed = j
		case group.placed.ID.Number != j.ID.Number:
			group.alsoPlaced = j
		}
		groups[key] = group
	}
	return groups
}
