package steps

import (
	"math"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func (r *rig) hear(message link.Message) {
	r.t.Helper()
	r.core.Receive(r.now, "n", r.connection, message)
	if err := r.commit(); err != nil {
		r.t.Errorf("the message spoiled its commit: %v", err)
	}
}

func TestAbsurdJobNumberHarmsNoLaterJob(t *testing.T) {
	for _, number := range []job.Number{1 << 40, math.MaxInt64} {
		r := newRig(t)
		status := link.Status{Attempt: job.AttemptID{Job: job.ID{Number: number}, Number: 1}, Progress: link.Progress{Exit: &job.Exit{At: r.now}}}
		r.hear(link.Message{Report: &link.Report{Node: r.node, Attempts: []link.Status{status}}})
		id := r.running()
		r.shim.Report()
		r.flow()
		r.expect(id, job.Running, "", 1)
	}
}

func TestNodeCannotDateAnEndAheadOrBlameAnother(t *testing.T) {
	r := newRig(t)
	id := r.running()
	r.now = r.now.Add(time.Minute)
	r.hear(link.Message{Status: &link.Status{Attempt: job.AttemptID{Job: id, Number: 1}, Progress: link.Progress{
		Exit: &job.Exit{At: r.now.AddDate(10_000, 0, 0), Code: new(job.ExitCode(1)), Reason: job.Reason{Code: job.ReasonExit, Node: "other"}},
	}}})
	if j := must(r.store.Job(t.Context(), id)); !j.EndedAt.Equal(r.now) || j.Reason.Node != "" {
		t.Errorf("it ended at %s, on %q", j.EndedAt, j.Reason.Node)
	}
}

func TestOnlySoundReadingsOfItsOwnGPUsCount(t *testing.T) {
	r := newRig(t)
	attempt := job.AttemptID{Job: r.running(), Number: 1}
	reading := func(number link.ReadingNumber, gpu inventory.UUID, energy float64) link.UsageSample {
		return link.UsageSample{Number: number, Attempt: attempt, GPU: gpu, End: r.now, Length: time.Second, Measured: usage.Measured{Energy: new(usage.Joules(energy))}}
	}
	r.hear(link.Message{UsageSamples: link.UsageSamples{Spool: "s", List: []link.UsageSample{
		reading(1, "GPU-0", 5), reading(2, "GPU-0", math.NaN()), reading(3, "GPU-0", math.Inf(1)), reading(4, "GPU-0", -1), reading(5, "GPU-made-up", 7),
	}}})
	if records := must(r.store.Usage(t.Context(), attempt.Job)); len(records) != 1 || *records[0].Energy != 5 {
		t.Errorf("stored %+v", records)
	}
}

func TestAbsurdGPUIsLeftOutAndSaidSo(t *testing.T) {
	r := newRig(t)
	r.node.Hardware.GPUs = []inventory.GPU{
		{UUID: "GPU-0"}, {UUID: "GPU-0"}, {UUID: "GPU-1", Memory: math.MaxInt64},
		{UUID: "GPU-2", MIG: &inventory.MIG{Enabled: true, Slices: 7, Instances: []inventory.Instance{{Compute: -1, Positions: 1}}}},
	}
	r.hear(link.Message{Report: &link.Report{Node: r.node}})
	if n := r.core.Nodes()[0]; len(n.Hardware.GPUs) != 1 || len(n.Notes) != 3 {
		t.Errorf("got %+v", n)
	}
}
