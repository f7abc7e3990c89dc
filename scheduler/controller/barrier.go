package controller

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// An attempt with several nodes starts in two steps. Each node prepares and says that it is ready; once all
// have, that is stored and they are told to go. Until then the program has run nowhere, so the attempt can be
// given up without hearing from every node. Who is ready is kept only in memory, since reports repeat it.

const (
	// absentTimeout is how long the others wait for a node that is not connected.
	absentTimeout = 30 * time.Second
	// readyTimeout is how long they wait for one that is, whose prolog may be slow.
	readyTimeout = 10 * time.Minute
)

// barrier knows which nodes of each such attempt are ready. A failed commit leaves it as it is, like the nodes themselves.
type barrier struct {
	ready map[job.AttemptID]map[inventory.NodeName]link.Progress
	// since is when this controller took over. Each node gets its time anew from then.
	since time.Time
}

func newBarrier(now time.Time) barrier {
	return barrier{map[job.AttemptID]map[inventory.NodeName]link.Progress{}, now}
}

func (b *barrier) markReady(id job.AttemptID, name inventory.NodeName, progress link.Progress) {
	if b.ready[id] == nil {
		b.ready[id] = map[inventory.NodeName]link.Progress{}
	}
	b.ready[id][name] = progress
}

// releaseBarrier lets an attempt go if all its nodes are ready, or gives it up if one is overdue.
func (t *attemptTracker) releaseBarrier(now time.Time, j *job.Job) {
	attempt, ready := j.Last(), t.barrier.ready[j.AttemptID()]
	waited, all := min(now.Sub(attempt.AssignedAt), now.Sub(t.barrier.since)), true
	for _, part := range attempt.Parts {
		_, isReady := ready[part.Node]
		timeout := readyTimeout
		if !t.Connected(part.Node) {
			isReady, timeout = false, absentTimeout
		}
		all = all && isReady
		if !isReady && waited >= timeout {
			text := fmt.Sprintf("node %s was not ready within %s", part.Node, job.FormatDuration(timeout))
			t.stop(job.Notice{At: now, Job: j.ID, Node: part.Node}, job.Reason{Code: job.ReasonDeclined, Text: text, Node: part.Node})
			return
		}
	}
	if !all {
		return
	}
	first := attempt.Parts[0].Node
	event := &job.Event{
		Notice:     job.Notice{At: now, Kind: job.EventReady, Job: j.ID, Text: "on all " + job.Count(len(attempt.Parts), "node")},
		Rendezvous: job.Rendezvous{Address: cmp.Or(t.Node(first).Address, string(first)), Port: ready[first].ReadyPort},
	}
	for _, part := range attempt.Parts {
		event.Grants = append(event.Grants, ready[part.Node].Grant)
	}
	j = t.apply(event)
	for _, part := range slices.Backward(attempt.Parts) { // The script may call on the others at once.
		t.orderGo(j, part.Node)
	}
}

func (t *attemptTracker) orderGo(j *job.Job, name inventory.NodeName) {
	t.outbox.add(name, link.Order{Go: &link.Go{Attempt: j.AttemptID(), Rendezvous: j.Last().Rendezvous}})
}

// reviewBarrier moves on a job whose nodes have not been told to go. One that is stopping does not wait
// for a silent node: nothing is placed there before its next report, in which what is left shows as a stray.
func (t *attemptTracker) reviewBarrier(now time.Time, id job.ID) {
	if t.state.IsAtBarrier(id) && t.Live(id).State == job.Starting {
		t.releaseBarrier(now, t.Live(id))
	}
	if !t.state.IsAtBarrier(id) || t.Live(id).State != job.Stopping {
		return
	}
	for _, part := range t.Live(id).Last().Holding() {
		if j := t.Live(id); !t.Connected(part.Node) {
			t.endPart(now, j, job.PartEnd{Node: part.Node, Exit: job.Exit{At: now, Reason: j.Reason}})
		}
	}
}

// reviewBarriers is for the jobs whose nodes are all silent.
func (t *attemptTracker) reviewBarriers(now time.Time) {
	for _, id := range t.state.AtBarrier() {
		t.reviewBarrier(now, id)
	}
}
