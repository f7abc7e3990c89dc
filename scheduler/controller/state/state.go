// Package state holds what the controller knows in memory, and changes it in transactions.
//
// One goroutine, the writer, changes a State. Commit publishes the result as a View for all others to read, and
// Rollback undoes all since the last Commit. No list of things to undo is kept by hand: a View is copied on write,
// so the last published one is simply taken up again, and all that is changed in place goes through the UndoLog.
package state

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// State is for the writer alone, but for Published. A transaction is always open.
type State struct {
	// View has the changes of the open transaction.
	View
	published   atomic.Pointer[View]
	transaction transactionID
	undo        UndoLog
	// ownsNodes and ownsConnections mean that the open transaction has copied that map, and may change it.
	ownsNodes, ownsConnections bool

	// The rest are indexes of the live jobs, which PutJob keeps true.
	liveOf  map[job.UID]int
	waiting WaitingCounts
	// placedOn has the jobs that hold a part on each node.
	placedOn map[inventory.NodeName]map[job.ID]bool
	// atBarrier has the jobs on several nodes that have yet to be told to go.
	atBarrier map[job.ID]bool
	Children  ChildIndex
}

// New gives an empty state. It has no published View until its first Commit.
func New() *State {
	s := &State{
		transaction: 1, liveOf: map[job.UID]int{}, waiting: WaitingCounts{}, Children: newChildIndex(),
		placedOn: map[inventory.NodeName]map[job.ID]bool{}, atBarrier: map[job.ID]bool{},
	}
	s.nodes, s.connections = map[inventory.NodeName]*Node{}, map[inventory.NodeName]link.Connection{}
	s.invalidatePlanNodes()
	return s
}

// Published gives the state as of the last commit. It is safe for concurrent use.
func (s *State) Published() *View { return s.published.Load() }

// Commit publishes the open transaction, and opens the next.
func (s *State) Commit() {
	s.published.Store(new(s.View))
	s.undo.discard()
	s.transaction++
	s.ownsNodes, s.ownsConnections = false, false
}

// Rollback undoes the open transaction, but for what is Volatile, and opens the next.
func (s *State) Rollback() {
	s.undo.revert()
	volatile := s.Volatile
	s.View = *s.Published()
	s.Volatile = volatile
	s.invalidatePlanNodes()
	s.Commit()
}

// PutJob adds or replaces a job, or drops one that has ended.
func (s *State) PutJob(j *job.Job) {
	before, after := s.Live(j.ID), j
	if j.State.Ended() {
		after = nil
		s.jobs.remove(j.ID, s.transaction)
	} else {
		s.jobs.put(j, s.transaction)
	}
	if j.State.Placed() {
		s.placed.put(j, s.transaction)
	} else if before != nil && before.State.Placed() {
		s.placed.remove(j.ID, s.transaction)
	}
	s.reindex(j.ID, before, after)
	s.undo.record(func() { s.reindex(j.ID, after, before) })
}

// reindex takes nil for a job that is not live.
func (s *State) reindex(id job.ID, before, after *job.Job) {
	var parentsBefore, parentsAfter []job.Dependency
	if before != nil {
		s.index(before, -1)
		parentsBefore = before.Upcoming().After
	}
	if after != nil {
		s.index(after, +1)
		parentsAfter = after.Upcoming().After
	}
	s.Children.replace(id, parentsBefore, parentsAfter)
}

// index adds a job to the indexes with the sign +1, and takes it out with -1.
func (s *State) index(j *job.Job, sign int) {
	s.liveOf[j.Owner.UID] += sign
	s.waiting.add(j, sign)
	if !j.State.Placed() {
		return
	}
	if sign > 0 && j.Last().AwaitingBarrier() {
		s.atBarrier[j.ID] = true
	} else {
		delete(s.atBarrier, j.ID)
	}
	for _, part := range j.Last().Holding() {
		if sign > 0 {
			addTo(s.placedOn, part.Node, j.ID)
		} else {
			removeFrom(s.placedOn, part.Node, j.ID)
		}
	}
}

func addTo[K comparable](sets map[K]map[job.ID]bool, key K, id job.ID) {
	if sets[key] == nil {
		sets[key] = map[job.ID]bool{}
	}
	sets[key][id] = true
}

func removeFrom[K comparable](sets map[K]map[job.ID]bool, key K, id job.ID) {
	delete(sets[key], id)
	if len(sets[key]) == 0 {
		delete(sets, key)
	}
}

func sortedIDs[V any](byID map[job.ID]V) []job.ID {
	return slices.SortedFunc(maps.Keys(byID), job.ID.Compare)
}

// LiveOf counts a user's live jobs.
func (s *State) LiveOf(owner job.UID) int { return s.liveOf[owner] }

// Waiting counts the jobs that wait. The caller must not change it.
func (s *State) Waiting() WaitingCounts { return s.waiting }

// PlacedOn gives the jobs that hold a part on a node, in the order of their ids.
func (s *State) PlacedOn(name inventory.NodeName) []*job.Job {
	var jobs []*job.Job
	for _, id := range sortedIDs(s.placedOn[name]) {
		jobs = append(jobs, s.Live(id))
	}
	return jobs
}

// JobOfAttempt gives the job whose current attempt this is, if that holds a part on the node; or nil.
func (s *State) JobOfAttempt(name inventory.NodeName, attempt job.AttemptID) *job.Job {
	if j := s.Live(attempt.Job); s.placedOn[name][attempt.Job] && j.AttemptID() == attempt {
		return j
	}
	return nil
}

// BusyNodes names those on which a job is placed, in order.
func (s *State) BusyNodes() []inventory.NodeName { return slices.Sorted(maps.Keys(s.placedOn)) }

// AtBarrier lists the jobs on several nodes that have yet to be told to go.
func (s *State) AtBarrier() []job.ID { return sortedIDs(s.atBarrier) }

// IsAtBarrier reports whether a job is one of those.
func (s *State) IsAtBarrier(id job.ID) bool { return s.atBarrier[id] }

// SetNode adds or replaces a node, or with nil removes it.
func (s *State) SetNode(name inventory.NodeName, n *Node) {
	if !s.ownsNodes {
		s.nodes, s.ownsNodes = maps.Clone(s.nodes), true
	}
	if n == nil {
		delete(s.nodes, name)
	} else {
		s.nodes[name] = n
	}
	s.invalidatePlanNodes()
}

// SetConnection sets the lowest that a node may still use.
func (s *State) SetConnection(name inventory.NodeName, lowest link.Connection) {
	if !s.ownsConnections {
		s.connections, s.ownsConnections = maps.Clone(s.connections), true
	}
	s.connections[name] = lowest
	s.invalidatePlanNodes()
}

func (s *State) invalidatePlanNodes() {
	now := View{nodes: s.nodes, Volatile: Volatile{connections: s.connections}}
	s.planNodes = sync.OnceValue(now.listPlanNodes)
}

// WaitingCounts has the jobs that wait, and an array as its members, by their user, account and queue.
type WaitingCounts map[policy.Scope]int

// add counts a member with a record for itself, since it may be in another queue than its array.
func (w WaitingCounts) add(j *job.Job, sign int) {
	count := 1
	if j.Members != nil {
		count = j.Members.Unstarted.Count()
	}
	if count == 0 || !j.State.Waiting() {
		return
	}
	scope := policy.Scope{User: j.Owner.Name, Account: j.Request.Account, Queue: j.Request.Queue}
	w[scope] += sign * count
	if w[scope] == 0 {
		delete(w, scope)
	}
}
