package controller

import (
	"fmt"
	"maps"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// awaited is what children are indexed under: the end of a job, or with each the ends of its members.
type awaited struct {
	job.ID
	each bool
}

// childIndex finds the live jobs that depend on a job. It has those whose dependency is met too, since a parent can run again.
type childIndex struct {
	// conditions are those that each child puts on the parent.
	conditions map[awaited]map[job.ID][]job.Condition
	// namedMembers has, for each array, the members that are parents by themselves.
	namedMembers map[job.Number]map[job.ID]bool
	// forward counts the dependencies on later jobs. Only an edit makes one, and without one there is no cycle.
	forward int
	// cursors has where in a child's dependencies an unmet one was last found. It is only a hint.
	cursors map[job.ID]int
}

func newChildIndex() childIndex {
	return childIndex{conditions: map[awaited]map[job.ID][]job.Condition{}, namedMembers: map[job.Number]map[job.ID]bool{}, cursors: map[job.ID]int{}}
}

// replace takes a child's dependencies before and after a change. Most changes leave them the very same list.
func (x *childIndex) replace(child job.ID, before, after []job.Dependency) {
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

func (x *childIndex) add(child job.ID, d job.Dependency) {
	key := awaited{d.Job, d.On == job.OnEach}
	if x.conditions[key] == nil {
		x.conditions[key] = map[job.ID][]job.Condition{}
	}
	x.conditions[key][child] = append(x.conditions[key][child], d.On)
	if d.Job.Member {
		mark(x.namedMembers, d.Job.Number, d.Job, true)
	}
	if d.Job.Number >= child.Number {
		x.forward++
	}
}

func (x *childIndex) remove(child job.ID, d job.Dependency) {
	key := awaited{d.Job, d.On == job.OnEach}
	delete(x.conditions[key], child)
	if len(x.conditions[key]) == 0 {
		delete(x.conditions, key)
		mark(x.namedMembers, d.Job.Number, d.Job, false)
	}
	if d.Job.Number >= child.Number {
		x.forward--
	}
}

func (x *childIndex) of(parent awaited) []job.ID {
	return slices.SortedFunc(maps.Keys(x.conditions[parent]), job.ID.Compare)
}

func (x *childIndex) parentsIn(array job.Number) []job.ID {
	return slices.SortedFunc(maps.Keys(x.namedMembers[array]), job.ID.Compare)
}

func (x *childIndex) anyOf(parent job.ID) bool {
	whole := parent.Array()
	return len(x.conditions[awaited{ID: whole}])+len(x.conditions[awaited{whole, true}])+len(x.namedMembers[parent.Number]) > 0
}

// awaitsParent reports whether a job that a child awaits as a whole has yet to end. It goes on from where it last
// found one, so the ends of all the parents take one look at each.
func (c *Core) awaitsParent(child *job.Job) bool {
	parents, from := child.Request.After, c.children.cursors[child.ID]
	for i := range parents {
		at := (from + i) % len(parents)
		if parents[at].On != job.OnEach && job.Unfinished(c.jobs, parents[at].Job) {
			c.children.cursors[child.ID] = at
			return true
		}
	}
	return false
}

// checkNoCycle takes an array and its members as one job. A dependency that is met counts, since its parent may
// be what is to run again.
func (c *Core) checkNoCycle(of job.ID, parents []job.Dependency) error {
	if slices.ContainsFunc(parents, func(d job.Dependency) bool { return d.Job.Number == of.Number }) {
		return fmt.Errorf("job %s cannot wait for itself; name another job", of)
	}
	allEarlier := !slices.ContainsFunc(parents, func(d job.Dependency) bool { return d.Job.Number > of.Number })
	if allEarlier && c.children.forward == 0 || !c.children.anyOf(of) {
		return nil
	}
	cameFrom, queue := map[job.Number]job.Number{}, []job.Number{}
	reach := func(from job.Number, parents []job.Dependency) {
		for _, parent := range parents {
			if _, seen := cameFrom[parent.Job.Number]; !seen {
				cameFrom[parent.Job.Number], queue = from, append(queue, parent.Job.Number)
			}
		}
	}
	for reach(of.Number, parents); len(queue) > 0; queue = queue[1:] {
		if queue[0] == of.Number {
			var between []job.Number
			for n := cameFrom[of.Number]; n != of.Number; n = cameFrom[n] {
				between = append(between, n)
			}
			slices.Reverse(between)
			return fmt.Errorf("that would make a cycle, in which job %s waits for itself by way of %s; drop one of those dependencies", of, job.List(between))
		}
		if j := c.live(job.ID{Number: queue[0]}); j != nil {
			for _, one := range append(c.liveMembers(j), j) {
				reach(queue[0], one.Upcoming().After)
			}
		}
	}
	return nil
}
