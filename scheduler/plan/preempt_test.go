package plan_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestPreemptionAcrossInstances(t *testing.T) {
	simulatedWorld(t, "n=1xH100,mig=dynamic").play(t, `
		-g 1 --yield now
		--mig 3g.40gb -t 1h
		leave 1
		is 2 n:0/3g.40gb
		end 1
		--mig 2g.20gb --yield now; --mig 1g.10gb --yield now
		--mig 1g.10gb
		is 4 stopping; 3 n:0/2g.20gb
		leave 4
		end 5
		end 2
		-g 0.5
		is 3 stopping; 4 stopping
		leave 3 4
		is 6 n:0`)
}

func TestAVictimOnSeveralNodesIsPaidForOnce(t *testing.T) {
	w := newWorld("a=1xT4", "b=1xT4", "c=1xT4", "d=1xT4")
	w.play(t, `
		-g 1 --on b --yield now; -g 1 --on d --yield now
		after 10m
		-g 1 --nodes 2 --yield now
		-g 1 --nodes 2
		is 1 b:0; 2 d:0; 3 stopping`)
}

func TestTheCheapestOfManyNodesIsFound(t *testing.T) {
	w := newWorld()
	for i := range 100 {
		w.Nodes = append(w.Nodes, newNode(fmt.Sprint("n", i), 2, "T4"))
	}
	// Each node but the last has one job that is dear, and one that is cheaper than any on the last.
	for i := range 101 {
		if i == 99 {
			w.now = w.now.Add(time.Hour)
		}
		w.submit(fmt.Sprint("-g 1 --yield now --on n", min(i, 99)))
		w.settle()
	}
	w.now = w.now.Add(time.Minute)
	w.submit(slices.Repeat([]string{"-g 1 --yield now"}, 99)...)
	w.settle()
	w.submit("-g 2")
	w.expect(t, map[job.Number]string{w.last: "n99:0,1 in 30s"})
}

func TestThePlanWakesWhenMinRunEnds(t *testing.T) {
	w := newWorld("n=1xT4")
	w.play(t, "-g 1 -q spot\n-g 1")
	if !w.plan().Wake.Equal(noon.Add(20 * time.Minute)) {
		t.Error(w.plan().Wake)
	}
}

func TestVictimsAreTheCheapestSet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(rapid.SampledFrom([]string{"n=8xT4,cpus=24", "n=8xT4", "n=14xT4"}).Draw(t, "node"))
		cards := len(w.Nodes[0].GPUs)
		for range cards {
			w.submit(fmt.Sprint("-g ", rapid.SampledFrom([]int{1, 1, 1, 2, 3}).Draw(t, "gpus"), " -c ", rapid.IntRange(1, 6).Draw(t, "cpus"), " --yield now"))
			w.settle()
			if !w.job(w.last).State.Placed() {
				w.end(w.last)
			} else if rapid.IntRange(0, 7).Draw(t, "firm") == 7 {
				w.job(w.last).Request.Preemptible = ""
			}
			w.now = w.now.Add(time.Duration(rapid.IntRange(0, 30).Draw(t, "pause")) * time.Minute)
		}
		running, wanted := w.Jobs, request(fmt.Sprint("-g ", rapid.IntRange(1, cards).Draw(t, "wants"), " -c ", rapid.IntRange(1, 20).Draw(t, "cores")))
		cost := func(j *job.Job) float64 {
			return j.Request.GPUs.Float() * (w.now.Sub(j.Last().AssignedAt).Minutes() + 10)
		}
		least := math.Inf(1)
		for set := range 1 << len(running) {
			gpus, cpus, lost := wanted.GPUs, wanted.CPUs, 0.0
			for i, j := range running {
				if set>>i&1 == 1 && j.Request.Preemptible != "" {
					lost += cost(j)
				} else {
					gpus, cpus = gpus+j.Request.GPUs, cpus+j.Request.CPUs
				}
			}
			if gpus <= inventory.GPUs(cards) && cpus <= w.Nodes[0].CPUs {
				least = min(least, lost)
			}
		}
		w.add(wanted)
		var got float64
		for _, eviction := range w.plan().Evictions {
			for _, victim := range eviction.Victims {
				got += cost(victim)
			}
		}
		if got != least && (got != 0 || !math.IsInf(least, 1)) {
			t.Fatalf("the victims cost %v, and the cheapest %v", got, least)
		}
	})
}
