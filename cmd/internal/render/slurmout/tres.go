package slurmout

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// gres is an amount of one of Slurm's generic resources, such as gpu, gpu:t4 or shard.
type gres struct {
	name, kind string
	count      int
}

// askedGres is for each node. A fraction of a GPU is mps, which Slurm counts in percent.
func askedGres(r *job.Request) gres {
	kind := ""
	if len(r.Models) == 1 {
		kind = strings.ToLower(r.Models[0])
	}
	switch {
	case r.Shards > 0:
		return gres{"shard", kind, r.Shards}
	case r.MIG != "":
		return gres{"gpu", string(r.MIG), 1}
	case r.GPUs.Partial():
		return gres{"mps", kind, percent(r.GPUs)}
	}
	return gres{"gpu", kind, r.Devices()}
}

func percent(share inventory.Share) int { return int(math.Ceil(100 * share.Float())) }

func (g gres) String() string {
	return strings.Replace(fmt.Sprint(g.name, ":", g.kind, ":", g.count), "::", ":", 1)
}

func (j *Job) gresPerNode() string {
	if asked := askedGres(&j.Request); asked.count > 0 {
		return "gres:" + asked.String()
	}
	return "N/A"
}

// tres is Slurm's trackable resources, in all of a job's or a partition's nodes.
type tres struct {
	cpus, nodes int
	memory      inventory.Bytes
	gres        map[string]int
}

func (t *tres) add(g gres) {
	if g.count == 0 {
		return
	}
	if t.gres == nil {
		t.gres = map[string]int{}
	}
	t.gres["gres/"+g.name] += g.count
	if g.kind != "" {
		t.gres["gres/"+g.name+":"+g.kind] += g.count
	}
}

func (j *Job) askedTRES() tres {
	r := &j.Request
	t, each := tres{cpus: j.askedCPUsPerNode() * r.Nodes, nodes: r.Nodes, memory: r.Memory * inventory.Bytes(r.Nodes)}, askedGres(r)
	each.count *= r.Nodes
	t.add(each)
	return t
}

// heldTRES is zero for a job that has never been placed.
func (j *Job) heldTRES() (t tres) {
	if j.step != nil {
		t = tres{cpus: j.step.CPUs, nodes: len(j.step.Nodes)}
		t.add(gres{name: "gpu", count: j.step.GPUs})
		return t
	}
	for _, part := range j.parts() {
		t.cpus, t.nodes, t.memory = t.cpus+max(part.CPUs.Ceil(), 1), t.nodes+1, t.memory+part.Memory
		for _, device := range part.Devices {
			switch model := strings.ToLower(string(device.Model)); {
			case device.Kind == job.KindMIG:
				t.add(gres{"gpu", string(device.Profile), 1})
			case device.Kind == job.KindShard && j.Request.Shards > 0:
				t.add(gres{"shard", model, j.Request.Shards})
			case device.Kind == job.KindShard:
				t.add(gres{"mps", model, percent(device.Share)})
			default:
				t.add(gres{"gpu", model, 1})
			}
		}
	}
	return t
}

func (j *Job) heldOrAskedTRES() tres {
	if j.parts() == nil {
		return j.askedTRES()
	}
	return j.heldTRES()
}

// items are in the order of squeue and scontrol. Billing is by CPUs, as it is by default in Slurm.
func (t tres) items(units Units) (items []string) {
	if t.cpus > 0 {
		items = append(items, fmt.Sprint("cpu=", t.cpus))
	}
	if t.memory > 0 {
		items = append(items, "mem="+units.format(t.memory))
	}
	if t.nodes > 0 {
		items = append(items, fmt.Sprint("node=", t.nodes), fmt.Sprint("billing=", t.cpus))
	}
	for _, name := range slices.Sorted(maps.Keys(t.gres)) {
		items = append(items, fmt.Sprint(name, "=", t.gres[name]))
	}
	return items
}

func (t tres) format(units Units) string { return strings.Join(t.items(units), ",") }

// formatSorted is in the order of sacct.
func (t tres) formatSorted(units Units) string {
	return strings.Join(slices.Sorted(slices.Values(t.items(units))), ",")
}
