package state

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// parentKey is what children are indexed under: the end of a job, or with paired the ends of its members.
type parentKey struct {
	job.ID
	paired bool
}

// ChildIndex finds the live jobs that depend on a job. It has those whose dependency is met too, since a parent can run again.
type ChildIndex struct {
	// conditions are those that each child puts on the parent.
	conditions map[parentKey]map[job.ID][]job.Condition
	// namedMembers has, for each array, the members that are parents by themselves.
	namedMembers map[job.Number]map[job.ID]bool
	// forward counts the dependencies on later jobs. Only an edit makes one, and without one there is no cycle.
	forward int
	// cursors has where in a child's dependencies an unmet one was last found. It is only a hint.
	cursors map[job.ID]int
}

func newChildIndex() ChildIndex {
	return ChildIndex{conditions: map[parentKey]map[job.ID][]job.Condition{}, namedMembers: map[job.Number]map[job.ID]bool{}, cursors: map[job.ID]int{}}
}

// replace takes a child's dependencies before and after a change. Most changes leave them the very same list.
func (x *ChildIndex) replace(child job.ID, before, after []job.Dependency) {
	if len(before) == len(after) && (len(before) == 0 || &before[0] == &after[0]) {
		return
	}
	delete(x.cursors, child)
	for _, d := range before {
		x.remove(child, d)
	}
	for _, d := range after {
		x.add(child, d)
	}
}

func (x *ChildIndex) add(child job.ID, d job.Dependency) {
	key := parentKey{d.Job, d.On == job.OnEach}
	if x.conditions[key] == nil {
		x.conditions[key] = map[job.ID][]job.Condition{}
	}
	x.conditions[key][child] = append(x.conditions[key][child], d.On)
	if d.Job.Member {
		addTo(x.namedMembers, d.Job.Number, d.Job)
	}
	if d.Job.Number >= child.Number {
		x.forward++
	}
}

func (x *ChildIndex) remove(child job.ID, d job.Dependency) {
	key := parentKey{d.Job, d.On == job.OnEach}
	delete(x.conditions[key], child)
	if len(x.conditions[key]) == 0 {
		delete(x.conditions, key)
		removeFrom(x.namedMembers, d.Job.Number, d.Job)
	}
	if d.Job.Number >= child.Number {
		x.forward--
	}
}

// Of lists the jobs that depend on the end of a whole job.
func (x *ChildIndex) Of(parent job.ID) []job.ID {
	return sortedIDs(x.conditions[parentKey{ID: parent}])
}

// Any reports whether Of would list one.
func (x *ChildIndex) Any(parent job.ID) bool { return len(x.conditions[parentKey{ID: parent}]) > 0 }

// PairedWith lists the arrays that depend on another's members one by one.
func (x *ChildIndex) PairedWith(array job.ID) []job.ID {
	return sortedIDs(x.conditions[parentKey{array, true}])
}

// Conditions gives those that a child puts on the end of a whole job.
func (x *ChildIndex) Conditions(parent, child job.ID) []job.Condition {
	return x.conditions[parentKey{ID: parent}][child]
}

// ParentsIn lists the members of an array that some job depends on by themselves.
func (x *ChildIndex) ParentsIn(array job.Number) []job.ID { return sortedIDs(x.namedMembers[array]) }

func (x *ChildIndex) hasChildren(parent job.Number) bool {
	whole := job.ID{Number: parent}
	return len(x.conditions[parentKey{ID: whole}])+len(x.conditions[parentKey{whole, true}])+len(x.namedMembers[parent]) > 0
}

// AwaitsParent reports whether a job that a child awaits as a whole has yet to end. It goes on from where it last
// found one, so the ends of all the parents take one look at each.
func (s *State) AwaitsParent(child *job.Job) bool {
	parents, from := child.Request.After, s.Children.cursors[child.ID]
	for i := range parents {
		at := (from + i) % len(parents)
		if parents[at].On != job.OnEach && s.Unfinished(parents[at].Job) {
			s.Children.cursors[child.ID] = at
			return true
		}
	}
	return false
}

// FindCycle reports whether a job with some dependencies would wait for itself, and by way of which others. It takes
// an array and its members as one job. A dependency that is met counts, since its parent may be what is to run again.
func (s *State) FindCycle(of job.Number, parents []job.Dependency) (between []job.Number, found bool) {
	if slices.ContainsFunc(parents, func(d job.Dependency) bool { return d.Job.Number == of }) {
		return nil, true
	}
	allEarlier := !slices.ContainsFunc(parents, func(d job.Dependency) bool { return d.Job.Number > of })
	if allEarlier && s.Children.forward == 0 || !s.Children.hasChildren(of) {
		return nil, false
	}
	cameFrom, queue := map[job.Number]job.Number{}, []job.Number{}
	reach := func(from job.Number, parents []job.Dependency) {
		for _, parent := range parents {
			if _, seen := cameFrom[parent.Job.Number]; !seen {
				cameFrom[parent.Job.Number] = from
				queue = append(queue, parent.Job.Number)
			}
		}
	}
	reach(of, parents)
	for ; len(queue) > 0 && queue[0] != of; queue = queue[1:] {
		if j := s.Live(job.ID{Number: queue[0]}); j != nil {
			for _, one := range append(s.LiveMembers(j), j) {
				reach(queue[0], one.Upcoming().After)
			}
		}
	}
	if len(queue) == 0 {
		return nil, false
	}
	for n := cameFrom[of]; n != of; n = cameFrom[n] {
		between = append(between, n)
	}
	slices.Reverse(between)
	return between, true
}
