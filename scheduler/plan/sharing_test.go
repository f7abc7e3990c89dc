package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/inventory/sim"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// simulate gives a node as the adapter reads it from the simulated driver, and that adapter.
func simulate(t *testing.T, text string) (plan.Node, *nvml.Adapter) {
	t.Helper()
	spec := must(sim.ParseSpec(text))
	machine := must(sim.Build(devfs.Root(t.TempDir()), spec, 0))
	adapter := must(nvml.Open(machine.Library(), machine.Root))
	node := plan.Node{Name: spec.Name, Hardware: inventory.Hardware{CPUs: spec.CPUs, Memory: spec.Memory}}
	for _, card := range must(adapter.Discover(time.Minute, nil)).Cards {
		if spec.MIG == sim.Dynamic {
			card.MIG.Dynamic, card.MIG.Switchable = true, card.Arch != "ampere"
		}
		node.GPUs = append(node.GPUs, card.GPU)
	}
	return node, adapter
}

func simulatedWorld(t *testing.T, specs ...string) *world {
	t.Helper()
	w := newWorld()
	for _, spec := range specs {
		node, _ := simulate(t, spec)
		w.Nodes = append(w.Nodes, node)
	}
	return w
}

func TestSharingScenarios(t *testing.T) {
	for name, scenario := range map[string]struct {
		nodes []string
		jobs  [][2]string
	}{
		"a 3g goes at 4, so that a 4g still fits": {
			[]string{"n=1xA100-40,mig=dynamic"}, [][2]string{{"--mig 3g.20gb", "n:0/3g.20gb@4"}, {"--mig 4g.20gb", "n:0/4g.20gb@0"}},
		},
		"small instances leave room for the largest": {
			[]string{"n=1xH100,mig=dynamic"},
			[][2]string{{"--mig 1g.20gb", "n:0/1g.20gb@6"}, {"--mig 1g.10gb", "n:0/1g.10gb@4"}, {"--mig 4g.40gb", "n:0/4g.40gb@0"}},
		},
		"instances pack onto one card, and leave the other whole": {
			[]string{"n=2xH100,mig=dynamic"}, [][2]string{{"--mig 2g.20gb", "n:0/2g.20gb@4"}, {"--mig 2g.20gb", "n:0/2g.20gb@0"}, {"-g 1", "n:1"}},
		},
		"a large instance does not starve behind small ones": {
			[]string{"n=1xA100-40,mig=dynamic"},
			[][2]string{
				{"--mig 3g.20gb -t 1h", "n:0/3g.20gb@4"}, {"--mig 2g.10gb -t 2h", "n:0/2g.10gb@0"}, {"--mig 4g.20gb -t 1h", "n:0/4g.20gb in 2h"},
				{"--mig 1g.5gb -t 3h", "n:0/1g.5gb in 1h"}, {"--mig 1g.5gb -t 2h", "n:0/1g.5gb@2"},
			},
		},
		"a card has one set of media engines": {
			[]string{"n=1xA30,mig=dynamic"}, [][2]string{{"--mig 1g.6gb+me -t 1h", "n:0/1g.6gb+me@0"}, {"--mig 2g.12gb+me", "n:0/2g.12gb+me in 1h"}},
		},
		"instances and shards never share a card": {
			[]string{"n=1xH100,mig=dynamic"}, [][2]string{{"-g 0.1 -t 1h", "n:0"}, {"--mig 1g.10gb -t 1h", "n:0/1g.10gb in 1h"}, {"-g 0.1 -t 2h", "n:0 in 2h"}},
		},
		"memory alone takes a shard, then the smallest instance": {
			[]string{"a=1xA100-40,mig=3g.20gb/2g.10gb/1g.5gb", "t=1xT4"},
			[][2]string{{"--gpu-mem 8G", "t:0"}, {"--gpu-mem 8G", "a:0/2g.10gb@4"}, {"--gpu-mem 8G", "a:0/3g.20gb@0"}, {"--gpu-mem 4G", "t:0"}},
		},
		"hard isolation takes the smallest instance or whole GPU, with the fewest slices": {
			[]string{"a=1xA100-80,mig=dynamic", "t=1xT4"},
			[][2]string{
				{"--gpu-mem 5G --isolation hard", "a:0/1g.10gb@6"}, {"--gpu-mem 12G --isolation hard", "t:0"},
				{"--gpu-mem 12G --isolation hard", "a:0/1g.20gb@4"},
			},
		},
		"memory beside whole GPUs is a minimum": {
			[]string{"big=2xL40S", "small=2xT4"}, [][2]string{{"-g 1", "big:0"}, {"-g 1 --gpu-mem 16G", "big:1"}, {"-g 2 --gpu-mem 15G", "small:0,1"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, got := simulatedWorld(t, scenario.nodes...), slices.Clone(scenario.jobs)
			for i, next := range scenario.jobs {
				w.submit(next[0])
				w.settle()
				got[i][1] = w.outcome(w.last)
				if w.job(w.last).State.Placed() {
					if device := w.job(w.last).Last().Parts[0].Devices[0]; device.Kind == job.KindMIG {
						got[i][1] += fmt.Sprint("@", device.Positions.Start())
					}
				}
			}
			if diff := cmp.Diff(scenario.jobs, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAllOfAGPUsShardsFitAndNoMore(t *testing.T) {
	for _, count := range []policy.Shards{3, 7, 8, 24} {
		w := newWorld("n=1xT4")
		w.rules.ShardsPerGPU = count
		w.submit(append(slices.Repeat([]string{"--shards 1"}, int(count)), "-g 0.001")...)
		w.expect(t, map[job.Number]string{w.last - 1: "n:0", w.last: "n:0 open"})
	}
}

// The simulated driver is the judge: it has its own tables, and refuses what a card would.
func TestEveryLayoutIsLegalOnEveryModel(t *testing.T) {
	for _, model := range strings.Fields("A30 A100-40 A100-80 H100 H200 B200") {
		node, adapter := simulate(t, "n=1x"+model+",mig=dynamic")
		gpu, legal := node.GPUs[0], map[string]bool{}
		choices := []string{"--gpu-mem 3G --isolation hard", "--gpu-mem 11G --isolation hard", "--gpu-mem 11G", "-g 1", "-g 0.25"}
		for _, profile := range gpu.MIG.Profiles {
			choices = append(choices, "--mig "+string(profile.Name), "--mig "+string(profile.Name))
		}
		judge := func(t *rapid.T, devices []job.Device) {
			layout := fmt.Sprint(devices)
			if legal[layout] || !slices.ContainsFunc(devices, func(d job.Device) bool { return d.Kind == job.KindMIG }) {
				return
			}
			for _, slot := range must(adapter.Describe(gpu.UUID)).Slots {
				if err := adapter.DestroyInstance(gpu.UUID, slot.ID); err != nil {
					t.Fatal(err)
				}
			}
			for _, device := range devices {
				if err := adapter.CreateInstance(gpu.UUID, device.Profile, device.Positions.Start()); err != nil {
					t.Fatalf("%s: %v", layout, err)
				}
			}
			legal[layout] = true
		}
		t.Run(model, rapid.MakeCheck(func(t *rapid.T) {
			w := newWorld()
			w.Nodes = []plan.Node{node}
			for range rapid.IntRange(1, 12).Draw(t, "steps") {
				r := request(rapid.SampledFrom(choices).Draw(t, "asks") + rapid.SampledFrom([]string{"", " -t 10m", " -t 1h", " -t 5h"}).Draw(t, "time"))
				if plan.Check(&r, w.Nodes, &w.rules) == nil {
					w.add(r)
				}
				w.settle()
				for _, devices := range w.layouts() {
					judge(t, devices)
				}
				if len(w.Jobs) > 0 && rapid.IntRange(0, 2).Draw(t, "one ends") == 0 {
					w.end(rapid.SampledFrom(w.Jobs).Draw(t, "which").ID.Number)
				}
			}
		}))
	}
}

// layouts gives the devices of a one-GPU world at each moment at which a job or a reservation starts.
func (w *world) layouts() (layouts [][]job.Device) {
	m := w.model()
	for _, r := range w.Reservations {
		m.reserve(r)
	}
	for _, starting := range m.claims {
		var devices []job.Device
		for _, c := range m.claims {
			if c.from <= starting.from && starting.from < c.to {
				devices = append(devices, c.part.Devices[0])
			}
		}
		slices.SortFunc(devices, func(a, b job.Device) int { return int(a.Positions) - int(b.Positions) })
		layouts = append(layouts, devices)
	}
	return layouts
}
