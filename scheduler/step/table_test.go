package step_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/step"
)

// newTable has two nodes, each with four CPUs, two GPUs and 8G.
func newTable() *step.Table {
	part := func(node inventory.NodeName) job.Part {
		return job.Part{Node: node, CPUs: 4 * inventory.OneCPU, Devices: []job.Device{{Index: 5}, {Index: 2}}}
	}
	return step.NewTable(&job.Request{Memory: 8 * inventory.GiB}, []job.Part{part("a"), part("b")})
}

func TestNothingIsHeldTwiceAndAllComesBack(t *testing.T) {
	random, table := rand.New(rand.NewPCG(1, 2)), newTable()
	holders, memory, running := map[string]job.StepID{}, map[inventory.NodeName]inventory.Bytes{}, map[job.StepID]func(){}
	granted := 0
	for id := range job.StepID(5000) {
		need := step.Need{Tasks: 1, CPUs: random.IntN(5) - 1, GPUs: random.IntN(4) - 1, Memory: inventory.Bytes(random.IntN(6)) * inventory.GiB}
		request := &step.Request{Needs: []step.Need{need, need}[:1+random.IntN(2)]}
		if err := table.Check(request); err != nil {
			t.Fatal(err)
		}
		grant := table.Take(id, request)
		if grant == nil {
			if len(running) == 0 {
				t.Fatalf("%+v waits, though nothing runs", request)
			}
			oldest := slices.Min(slices.Collect(maps.Keys(running)))
			running[oldest]()
			continue
		}
		granted++
		for _, share := range grant.Shares {
			if memory[share.Node] += need.Memory; memory[share.Node] > 8*inventory.GiB {
				t.Fatalf("step %d overdraws the memory of %s", id, share.Node)
			}
			for kind, places := range map[string][]int{"CPU": share.CPUs, "GPU": share.GPUs} {
				for _, place := range places {
					name := fmt.Sprint(share.Node, kind, place)
					if other, held := holders[name]; held && running[other] != nil {
						t.Fatalf("steps %d and %d both have %s", other, id, name)
					}
					holders[name] = id
				}
			}
		}
		running[id] = func() {
			table.Release(id)
			delete(running, id)
			for _, share := range grant.Shares {
				memory[share.Node] -= need.Memory
			}
		}
	}
	if granted < 1000 {
		t.Errorf("only %d steps started", granted)
	}
}

func TestStepsInsideAStepShareWhatItHolds(t *testing.T) {
	table, on := newTable(), []inventory.NodeName{"a"}
	table.Take(0, &step.Request{On: on, Needs: []step.Need{{Tasks: 1, GPUs: step.All}}})
	child := &step.Request{On: on, Parent: new(job.StepID(0)), Needs: []step.Need{{Tasks: 1, GPUs: 1}}}
	if first, second := table.Take(1, child), table.Take(2, child); fmt.Sprint(first.Shares[0].Indices, second.Shares[0].Indices) != "[2] [5]" {
		t.Errorf("two children got %+v and %+v", first, second)
	}
	if third := table.Take(3, child); third != nil {
		t.Errorf("a third child got %+v", third)
	}
}

func TestWhatCouldNeverStartIsRefused(t *testing.T) {
	one := step.Need{Tasks: 1}
	for want, request := range map[string]step.Request{
		"needs 3 GPUs": {Needs: []step.Need{{Tasks: 1, GPUs: 3}}}, "needs 9G": {Needs: []step.Need{{Tasks: 1, Memory: 9 * inventory.GiB}}},
		"needs 3 nodes": {Needs: []step.Need{one, one, one}}, "no node c": {Needs: []step.Need{one}, On: []inventory.NodeName{"c"}},
		"malformed": {Needs: []step.Need{{Tasks: 1, GPUs: -2}}},
	} {
		if err := newTable().Check(&request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStepGetsOnlyTheModelThatItNames(t *testing.T) {
	devices := []job.Device{{Index: 0, Model: "T4"}, {Index: 1, Model: "A100"}}
	table := step.NewTable(&job.Request{Models: []string{"Tesla"}}, []job.Part{{Node: "a", Devices: devices}})
	asking := func(model string, count int) *step.Request {
		return &step.Request{Needs: []step.Need{{Tasks: 1, GPUs: count}}, Models: []string{model}}
	}
	if grant := table.Take(0, asking("a100", 1)); grant == nil || !slices.Equal(grant.Shares[0].Indices, []int{1}) {
		t.Errorf("a step that names the A100 got %+v", grant)
	}
	if grant := table.Take(1, asking("a100", 1)); grant != nil {
		t.Errorf("a second such step did not wait, and got %+v", grant)
	}
	if err := table.Check(asking("a100", 2)); err == nil || !strings.Contains(err.Error(), "2 GPUs of the type a100, and the job has 1 on a") {
		t.Errorf("two of the one A100 gave %v", err)
	}
	if err := table.Check(asking("tesla", 2)); err != nil {
		t.Errorf("the job's own name for its GPUs gave %v", err)
	}
}
