package simulation

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

type invariant string

const (
	notOverbooked invariant = "nothing is overbooked"
	noneLost      invariant = "no acknowledged job is lost"
	startedOnce   invariant = "no attempt starts twice"
	countedOnce   invariant = "usage is counted once"
	storedIsLive  invariant = "stored state equals live state"
	keptWhileRuns invariant = "no attempt is given up while it runs"
	resultsTrue   invariant = "results are true"
	cancelsHold   invariant = "a cancelled job does not start"
	allOrNone     invariant = "an attempt starts only once all its nodes are ready"
	allEnd        invariant = "every job ends once faults stop"
	noPanic       invariant = "nothing panics"

	childrenWait    invariant = "no child starts while a parent's latest run is unfinished"
	onlyAllowedRuns invariant = "no job runs more often than was allowed"
	editsHold       invariant = "an acknowledged edit is in force"
	requeuesHappen  invariant = "a promised requeue happens"
	keysHold        invariant = "a key stands for one submission"
)

type violation struct {
	broken invariant
	text   string
}

func (w *world) fail(broken invariant, format string, values ...any) {
	panic(&violation{broken, fmt.Sprintf("at %s, %s", w.now, fmt.Sprintf(format, values...))})
}

func (w *world) stored(id job.ID) *job.Job {
	return must(w.controllerHost.Job(context.Background(), id))
}

// checkFit shares no code with the planner, nor with the shim's own check.
func (w *world) checkFit(h *host, where string, parts []job.Part) {
	var cpus inventory.MilliCPU
	var memory inventory.Bytes
	var held []job.Device
	for _, part := range parts {
		cpus, memory, held = cpus+part.CPUs, memory+part.Memory, append(held, part.Devices...)
	}
	if cpus > h.node.Hardware.CPUs || memory > h.node.Hardware.Memory {
		w.fail(notOverbooked, "%s has %s CPUs and %s taken %s", h.node.Name, cpus, memory, where)
	}
	for i, device := range held {
		share := device.Share
		for _, other := range held[:i] {
			if other.GPU != device.GPU {
				continue
			}
			share += other.Share
			if share > inventory.WholeGPU || other.Kind != device.Kind || other.Positions&device.Positions != 0 {
				w.fail(notOverbooked, "%s is taken %s as %+v and as %+v", device.GPU, where, device, other)
			}
		}
	}
}

// checkRoom looks at what a node really runs. An attempt that was given up keeps only its GPUs, until it is stopped.
func (w *world) checkRoom(h *host) {
	var parts []job.Part
	for _, a := range h.attempts {
		if a.Exit == nil {
			parts = append(parts, job.Part{Devices: a.Part().Devices})
		}
	}
	w.checkFit(h, "on the node", parts)
}

func (w *world) checkBeginning(a *attempt) {
	if w.began[a.attemptOnNode()] {
		w.fail(startedOnce, "%s begins again", a.attemptOnNode())
	}
	w.began[a.attemptOnNode()] = true
	if a.Runs() {
		w.checkRun(a)
	}
	for _, part := range a.Parts {
		if other := (attemptOnNode{a.Attempt, part.Node}); a.MultiNode() && !w.ready[other] {
			w.fail(allOrNone, "%s begins, and %s was never ready", a.attemptOnNode(), other)
		}
	}
}

// checkNodes follows every step.
func (w *world) checkNodes() {
	for _, h := range w.hosts {
		for _, a := range h.attempts {
			if a.running() && !w.booked(a.attemptOnNode()) && !w.declaredDead[a.attemptOnNode()] && w.controllerHost.daemon != nil {
				w.fail(keptWhileRuns, "%s runs, and the controller has let go of it", a.attemptOnNode())
			}
		}
	}
}

func (w *world) booked(p attemptOnNode) bool {
	i, found := job.Find(w.live, p.attempt.Job)
	return found && w.live[i].AttemptID() == p.attempt && w.live[i].Last().EndOn(p.node) == nil
}

func (w *world) checkAcknowledgement(key job.Key, id job.ID) {
	if j := w.stored(id); j == nil || j.Key != key {
		w.fail(noneLost, "%s was acknowledged as job %s, and the store has %+v", key, id, j)
	}
	w.acknowledged = append(w.acknowledged, id)
}

// checkController follows each of its commits, failed or not. A job is never changed in place, so one that
// is the same as last time need not be read again.
func (w *world) checkController(core *controller.Core) {
	before := w.live
	w.live = core.Snapshot().Jobs
	if slices.Equal(before, w.live) {
		return
	}
	for _, j := range before {
		if _, found := job.Find(w.live, j.ID); !found {
			if stored := w.stored(j.ID); stored == nil || !stored.State.Ended() {
				w.fail(noneLost, "job %s is gone, and has not ended", j.ID)
			}
		}
	}
	booked := map[inventory.NodeName][]job.Part{}
	for _, j := range w.live {
		if !slices.Contains(before, j) {
			w.checkStored(j)
		}
		if j.State.Placed() {
			for _, part := range j.Last().Holding() {
				booked[part.Node] = append(booked[part.Node], part)
			}
		}
	}
	for _, h := range w.hosts {
		w.checkFit(h, "in the controller's books", booked[h.node.Name])
	}
	w.checkLicenses()
}

var licenses = []policy.License{{Name: "seat", Count: new(policy.Seats(2))}, {Name: "host", Count: new(policy.Seats(2)), Per: policy.PerNode}}

// checkLicenses also holds each attempt to the size that its job has.
func (w *world) checkLicenses() {
	seats, hosts := 0, map[inventory.NodeName]bool{}
	for _, j := range w.live {
		if !j.State.Placed() {
			continue
		}
		if got := len(j.Last().Parts[0].Devices); got != j.Request.Devices() {
			w.fail(notOverbooked, "job %s has %d GPUs, and is told of %d", j.ID, got, j.Request.Devices())
		}
		if j.Reason.Code == job.ReasonResized {
			w.seen["job resized"]++
		}
		seats += j.Request.LicenseCount("seat")
		for _, part := range j.Last().Holding() {
			if j.Request.LicenseCount("host") > 0 {
				hosts[part.Node] = true
			}
		}
	}
	if seats > int(*licenses[0].Count) || len(hosts) > int(*licenses[1].Count) {
		w.fail(notOverbooked, "%d seats and %d hosts have licenses", seats, len(hosts))
	}
}

func (w *world) checkStored(j *job.Job) {
	if stored := w.stored(j.ID); stored != j {
		if live, kept := must(json.Marshal(j)), must(json.Marshal(stored)); !bytes.Equal(live, kept) {
			w.fail(storedIsLive, "the controller has %s, and the store %s", live, kept)
		}
	}
}

func (w *world) checkNodeRecords(core *controller.Core) {
	views := core.Nodes()
	if len(views) != len(w.controllerHost.nodes) {
		w.fail(storedIsLive, "the controller has %d nodes, and the store %d", len(views), len(w.controllerHost.nodes))
	}
	for _, live := range views {
		if kept := w.controllerHost.nodes[live.Name]; kept.Incarnation != live.Incarnation || kept.Problem != live.Problem || !slices.Equal(kept.Drains, live.Drains) {
			w.fail(storedIsLive, "the controller has %+v, and the store %+v", live.Node, kept)
		}
	}
}

// checkBatch follows each write.
func (w *world) checkBatch(batch *controller.Batch) {
	for _, event := range batch.Events {
		w.note("stored: %s %s %s %s %s", event.Kind, event.Job, event.Node, event.Reason.Code, event.Text)
		w.count(event)
		if event.Kind == job.EventAssigned && w.cancels[event.Job.Number] == cancelGranted {
			w.fail(cancelsHold, "job %s is placed", event.Job)
		}
		for _, part := range event.Parts {
			w.devicesGiven += len(part.Devices)
		}
		if event.Kind == job.EventSubmitted {
			if first, repeated := w.jobOfKey[event.Submission.Key]; repeated {
				w.fail(startedOnce, "one submission made jobs %s and %s", first, event.Job)
			}
			w.jobOfKey[event.Submission.Key] = event.Job
		}
	}
	w.checkGuarantees(batch)
	for _, j := range batch.Jobs {
		if last := j.Last(); last != nil && last.Exit != nil {
			w.checkResult(j, last)
		}
	}
	var read []job.ID
	for _, readings := range batch.Readings {
		for i := range readings.List {
			if id := readings.List[i].Attempt.Job; !slices.Contains(read, id) {
				read = append(read, id)
				w.checkUsage(id)
			}
		}
	}
}

func (w *world) count(event *job.Event) {
	switch event.Kind {
	case job.EventAssigned:
		for _, device := range event.Parts[0].Devices {
			w.seen[string(device.Kind)]++
		}
		if event.Job.Member {
			w.seen["array"]++
		}
	case job.EventRequeued:
		w.seen["rerun after "+string(event.Reason.Code)]++
	default:
		w.seen[string(event.Kind)]++
	}
}

func (w *world) checkResult(j *job.Job, last *job.Attempt) {
	excused := last.Lease > 0
	for rank, part := range last.Parts {
		if p := (attemptOnNode{j.AttemptID(), part.Node}); last.Exit.Succeeded() && j.Request.RunsOn(rank) && !w.succeeded[p] {
			w.fail(resultsTrue, "%s did not succeed, and is recorded so", p)
		}
		excused = excused || slices.ContainsFunc(w.hosts, func(h *host) bool { return h.node.Name == part.Node && h.mayLoseJobs })
	}
	if last.Exit.Reason.Code == job.ReasonNodeLost && !excused {
		w.fail(resultsTrue, "attempt %s is recorded as lost, and its nodes were only silent", j.AttemptID())
	}
	if j.Request.RerunIfLost && j.State == job.Failed && j.Reason.Code == job.ReasonNodeLost {
		w.fail(noneLost, "job %s was to run again if lost, and has failed", j.ID)
	}
}

// checkUsage gives what is counted for a job.
func (w *world) checkUsage(id job.ID) map[attemptOnGPU]time.Duration {
	counted := map[attemptOnGPU]time.Duration{}
	for _, record := range must(w.controllerHost.Usage(context.Background(), id)) {
		key := attemptOnGPU{job.AttemptID{Job: id, Number: job.AttemptNumber(record.Attempt)}, record.GPU}
		counted[key] = record.SM.Known
		if counted[key] > w.measured[key] {
			w.fail(countedOnce, "attempt %s used %s for %s, and %s is counted", key.attempt, key.gpu, w.measured[key], counted[key])
		}
	}
	return counted
}

func (w *world) checkEnd() {
	for _, id := range w.acknowledged {
		if j := w.stored(id); j == nil || !j.State.Ended() {
			w.fail(noneLost, "job %s is stored as %+v", id, j)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(w.measured), attemptOnGPU.compare) {
		if counted := w.checkUsage(key.attempt.Job)[key]; counted < w.measured[key]-w.mayBeLost[key] {
			w.fail(countedOnce, "attempt %s used %s for %s, and only %s is counted", key.attempt, key.gpu, w.measured[key], counted)
		}
	}
}

// checkHolds is about allocated time, which only the real database keeps.
func (w *world) checkHolds(ledger report.Source) {
	always := report.Period{To: report.Millis(w.controllerHost.clock.now().Add(job.Day).UnixMilli())}
	holds := must(ledger.Spans(context.Background(), always)).Holds
	if len(holds) != w.devicesGiven || slices.ContainsFunc(holds, func(h report.Hold) bool { return h.To > always.To }) {
		w.fail(countedOnce, "%d devices were given out and given back, and the ledger has %+v", w.devicesGiven, holds)
	}
}
