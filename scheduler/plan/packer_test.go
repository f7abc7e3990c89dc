package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// In each, the jobs before the last set the scene, and those that wait for --begin only teach the mix.
func TestPacking(t *testing.T) {
	later := func(flags string) []string { return slices.Repeat([]string{flags + " --begin 9h"}, 8) }
	for name, scenario := range map[string]struct {
		nodes, before []string
		job, want     string
	}{
		"a shard leaves alone the room that the usual shard needs": {
			nodes:  []string{"a=1xT4", "b=1xT4"},
			before: append(later("-g 0.4"), "-g 0.6 --on a", "-g 0.4 --on b"), job: "-g 0.2", want: "b:0",
		},
		"and where the usual shard is another, it goes the other way": {
			nodes:  []string{"a=1xT4", "b=1xT4"},
			before: append(later("-g 0.6"), "-g 0.6 --on a", "-g 0.4 --on b"), job: "-g 0.2", want: "a:0",
		},
		"a shard picks so among the GPUs of one node too": {
			nodes:  []string{"a=3xT4"},
			before: append(later("-g 0.4"), "-g 0.6", "-g 0.41"), job: "-g 0.19", want: "a:1",
		},
		"a job with many CPUs goes where it strands no GPU": {
			nodes:  []string{"a=4xT4,cpus=16", "b=8xT4,cpus=96"},
			before: []string{"-g 1 -c 4 --on a", "-g 1 -c 4 --on b"}, job: "-g 1 -c 12", want: "b:1",
		},
		"so does one with much memory": {
			nodes:  []string{"a=4xT4,mem=64G", "b=8xT4"},
			before: []string{"-g 1 --mem 16G --on a", "-g 1 --mem 16G --on b"}, job: "-g 1 --mem 48G", want: "b:1",
		},
		"it takes an empty node only for that": {
			nodes:  []string{"a=4xT4,cpus=16", "b=8xT4,cpus=96"},
			before: append(later("-g 1 -c 4"), "-g 1 -c 4 --on a"), job: "-g 1 -c 12", want: "b:0",
		},
		"and not to keep a gap for wider jobs, though every CPU is spoken for": {
			nodes:  []string{"a=8xT4", "b=8xT4"},
			before: append(later("-g 4 -c 32"), "-g 4 -c 32 --on a"), job: "-g 1 -c 8", want: "a:4",
		},
		"a job that takes any model leaves the one that others ask for": {
			nodes:  []string{"a=2xH100", "b=4xT4"},
			before: append(later("-g 1 --model H100"), "-g 1 --on a", "-g 1 --on b"), job: "-g 1", want: "b:1",
		},
		"a gap before a reservation still comes first": {
			nodes:  []string{"a=2xH100", "b=4xT4"},
			before: append(later("-g 1 --model H100"), "-g 1 --on a -t 1h", "-g 1 --on b", "-g 2 --on a"), job: "-g 1 -t 30m", want: "a:1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(scenario.nodes...)
			for _, flags := range scenario.before {
				w.submit(flags)
				w.settle()
			}
			w.submit(scenario.job)
			w.expect(t, map[job.Number]string{w.last: scenario.want})
		})
	}
}

func TestPackingForgetsAllButTheLatestJobs(t *testing.T) {
	w := newWorld("a=1xT4", "b=1xT4")
	w.submit("-g 0.6 --on a", "-g 0.4 --on b")
	w.settle()
	w.submit(slices.Repeat([]string{"-g 0.6 --begin 9h"}, 5000)...)
	w.submit(slices.Repeat([]string{"-g 0.4 --begin 9h"}, 1100)...)
	w.submit("-g 0.2")
	w.expect(t, map[job.Number]string{w.last: "b:0"})
}

func TestPackingKeepsWholeGPUsAndNodesFree(t *testing.T) {
	for seed := range uint64(10) {
		w, chance := newWorld("a=8xT4", "b=4xT4", "c=8xT4", "d=2xT4", "e=8xT4"), rand.New(rand.NewPCG(seed, 0))
		held := map[inventory.UUID]inventory.Share{}
		for range 30 {
			r := request(fmt.Sprint("--now -g ", []string{"0.15", "0.3", "0.45", "0.8", "1", "2", "4"}[chance.IntN(7)]))
			var usedGPUFits, usedNodeFits bool
			used := map[inventory.NodeName]bool{}
			for _, n := range w.Nodes {
				fitting := 0
				for _, gpu := range n.GPUs {
					used[n.Name] = used[n.Name] || held[gpu.UUID] > 0
					if held[gpu.UUID]+r.GPUs.Each() <= inventory.WholeGPU {
						fitting, usedGPUFits = fitting+1, usedGPUFits || held[gpu.UUID] > 0
					}
				}
				usedNodeFits = usedNodeFits || used[n.Name] && fitting >= r.Devices()
			}
			w.add(r)
			made := w.plan()
			w.adopt(made)
			if len(made.Starts) == 0 {
				continue
			}
			part := made.Starts[0].Parts[0]
			if usedGPUFits && held[part.Devices[0].GPU] == 0 || usedNodeFits && !used[part.Node] {
				t.Fatalf("seed %d: a job of %s went to %s, with these held: %v", seed, r.GPUs, part.Place(), held)
			}
			for _, device := range part.Devices {
				held[device.GPU] += device.Share
			}
		}
	}
}
