package replay_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/replay"
)

// studio is a week of a made-up farm of 8-GPU machines. Each still takes 1 to 4 hours on 8 GPUs, and saves every 5 minutes.
// Each shot has 1 to so many chunks of about 10 minutes on 2 GPUs. Stills bring two thirds of the load, and shots the rest.
func studio(seed uint64, machines, chunks int, load float64, sizes string) *replay.Workload {
	w, chance := &replay.Workload{}, rand.New(rand.NewPCG(seed, 0))
	for i := range machines {
		node := plan.Node{Name: inventory.NodeName(fmt.Sprint("n", i))}
		node.CPUs, node.Memory = 64*inventory.OneCPU, 512*inventory.GiB
		for gpu := range 8 {
			node.GPUs = append(node.GPUs, inventory.GPU{UUID: inventory.UUID(fmt.Sprint(i, ":", gpu)), Index: gpu, Model: "RTX4090"})
		}
		w.Nodes = append(w.Nodes, node)
	}
	arrivals := func(gpuHoursEach, part float64, add func(at time.Duration)) {
		gap := gpuHoursEach / (part * load * float64(8*machines)) * float64(time.Hour)
		for at := time.Duration(0); at < 7*job.Day; at += time.Duration(chance.ExpFloat64() * gap).Round(time.Second) {
			add(at)
		}
	}
	between := func(least, most time.Duration) time.Duration {
		return (least + time.Duration(chance.Int64N(int64(most-least)))).Round(time.Second)
	}
	arrivals(8*2.5, 2.0/3, func(at time.Duration) {
		still := replay.Job{User: "stills", Submit: at, Runtime: between(time.Hour, 4*time.Hour), Checkpoint: 5 * time.Minute}
		still.Request = job.Request{Name: "still", Nodes: 1}
		if err := still.Request.SetGPUs(sizes); err != nil {
			panic(err)
		}
		w.Jobs = append(w.Jobs, still)
	})
	arrivals(float64(1+chunks)/2*2/6, 1.0/3, func(at time.Duration) {
		for range 1 + chance.IntN(chunks) {
			request := job.Request{Name: "frames", Nodes: 1, GPUNeed: job.GPUNeed{GPUs: inventory.GPUs(2)}}
			w.Jobs = append(w.Jobs, replay.Job{User: "frames", Submit: at, Runtime: between(5*time.Minute, 15*time.Minute), Request: request})
		}
	})
	return w
}

// farmRules are the queues of configs/render-farm.toml.
func farmRules(w *replay.Workload) policy.Policy {
	rules := policy.Default()
	rules.GrowAfter = policy.Duration(2 * time.Minute)
	rules.Queues = []policy.Queue{
		{Name: job.DefaultQueue, Preemptible: job.PreemptBetween, Preempts: []job.QueueName{"stills"}},
		{Name: "stills", Preemptible: job.PreemptNow, MinRun: policy.Duration(2 * time.Minute), Turn: policy.Duration(time.Hour)},
	}
	for i := range w.Jobs {
		if w.Jobs[i].User == "stills" {
			w.Jobs[i].Request.Queue = "stills"
		}
	}
	return rules
}

type studioFigures struct{ use, stillHours, frameMinutes float64 }

// replayStudio gives the means over some seeds. The use of the GPUs is over the week in which work arrives, and leaves out lost work.
func replayStudio(tb testing.TB, seeds uint64, machines, chunks int, load float64, sizes string, asFarm bool) (mean studioFigures) {
	for seed := range seeds {
		w, rules := studio(seed, machines, chunks, load, sizes), policy.Default()
		if asFarm {
			rules = farmRules(w)
		}
		schedule, err := replay.Replay(tb.Context(), w, rules, func(int) {})
		if err != nil {
			tb.Fatal(err)
		}
		var used time.Duration
		took, count := map[string]time.Duration{}, map[string]float64{}
		for i, run := range append(schedule.Runs, schedule.Preempted...) {
			if i < len(schedule.Runs) {
				took[run.User] += run.End - run.Submit
				count[run.User]++
			} else {
				run.End = run.Start + (run.End - run.Start).Truncate(run.Checkpoint)
			}
			used += max(min(run.End, 7*job.Day)-run.Start, 0) * time.Duration(len(run.Parts[0].Devices))
		}
		mean.use += 100 * used.Hours() / float64(8*machines*7*24) / float64(seeds)
		mean.stillHours += took["stills"].Hours() / count["stills"] / float64(seeds)
		mean.frameMinutes += took["frames"].Minutes() / count["frames"] / float64(seeds)
	}
	return mean
}

func TestFlexibleStillsUseMoreOfABusyFarm(t *testing.T) {
	fixed, flexible := replayStudio(t, 1, 2, 2, 1, "8", true), replayStudio(t, 1, 2, 2, 1, "8,4,2", true)
	if flexible.use <= fixed.use || max(fixed.frameMinutes, flexible.frameMinutes) > 60 {
		t.Errorf("fixed: %+v, flexible: %+v", fixed, flexible)
	}
}

func BenchmarkStudio(b *testing.B) {
	for _, c := range []struct {
		machines, chunks int
		load             float64
	}{{1, 2, 1}, {4, 2, 0.7}, {4, 2, 1}, {4, 12, 0.7}, {4, 12, 1}} {
		for _, rules := range []string{"farm", "default"} {
			for _, sizes := range []string{"8", "8,4,2"} {
				b.Run(fmt.Sprintf("%s/machines=%d/chunks=%d/load=%g/gpus=%s", rules, c.machines, c.chunks, c.load, sizes), func(b *testing.B) {
					var figures studioFigures
					for b.Loop() {
						figures = replayStudio(b, 5, c.machines, c.chunks, c.load, sizes, rules == "farm")
					}
					b.ReportMetric(figures.use, "%used")
					b.ReportMetric(figures.stillHours, "h/still")
					b.ReportMetric(figures.frameMinutes, "min/chunk")
				})
			}
		}
	}
}
