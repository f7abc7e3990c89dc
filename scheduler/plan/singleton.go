package plan

import "github.com/tessel-scheduler/tessel/scheduler/job"

type ownedName struct {
	owner job.UID
	name  string
}

// sameNameJobs are some of one user's live jobs of one name: the earliest, and up to two with different ids that are placed.
type sameNameJobs struct{ earliest, placed, alsoPlaced *job.Job }

// singletonBlocker gives a job that a singleton must wait for, or nil. An array's members do not wait for each other.
func (p *pass) singletonBlocker(j *job.Job) *job.Job {
	if !j.Request.Origin.Singleton {
		return nil
	}
	if p.sameName == nil {
		p.sameName = groupByName(p.snapshot.Jobs)
	}
	switch group := p.sameName[ownedName{j.Owner.UID, j.Request.Name}]; {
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
