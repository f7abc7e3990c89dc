package slurmout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Node is a machine.
type Node struct{ *link.NodeView }

func (n Node) busy() bool { return n.BookedCPUs > 0 || len(n.Tenants) > 0 }

func (n Node) inService() bool { return n.NodeView.State() == link.NodeUp }

func (n Node) cpus() int { return int(n.Hardware.CPUs / inventory.OneCPU) }

func (n Node) bookedCPUs() int { return min(n.BookedCPUs.Ceil(), n.cpus()) }

// State gives sinfo's long and short words. A star means that the node does not answer.
func (n Node) State() (long, short string) {
	switch {
	case !n.Connected:
		return "down*", "down*"
	case n.Drained("") != "" && n.busy():
		return "draining", "drng"
	case n.Drained("") != "":
		return "drained", "drain"
	case n.Problem != "":
		return "down", "down"
	case n.Maintenance != "":
		return "maint", "maint"
	}
	return n.load()
}

func (n Node) load() (long, short string) {
	switch {
	case !n.busy():
		return "idle", "idle"
	case n.bookedCPUs() == n.cpus():
		return "allocated", "alloc"
	}
	return "mixed", "mix"
}

// flags is the state as scontrol has it.
func (n Node) flags() string {
	state, _ := n.load()
	if !n.Connected || n.Problem != "" {
		state = "down"
	}
	if n.Drained("") != "" {
		state += "+drain"
	}
	if n.Maintenance != "" {
		state += "+maintenance"
	}
	if !n.Connected {
		state += "+not_responding"
	}
	return state
}

// IsIn reports whether a name in sinfo's --states fits the node.
func (n Node) IsIn(state string) bool {
	long, short := n.State()
	words := append(strings.Split(n.flags(), "+"), strings.TrimSuffix(long, "*"), short)
	state = strings.ToLower(state)
	return state == "all" || slices.Contains(words, strings.Replace(state, "no_respond", "not_responding", 1)) || n.busy() && strings.HasPrefix(state, "alloc")
}

// Reason says why it takes no jobs, and who drained it if someone did.
func (n Node) Reason() (reason, by string) {
	if drain := n.Drained(""); drain != "" {
		by, reason, _ = strings.Cut(strings.TrimPrefix(drain, "it was drained by "), ": ")
		return cmp.Or(reason, "drained"), by
	}
	if !n.Connected {
		return "Not responding", ""
	}
	return n.Problem, ""
}

// models lists those of its GPUs, each with the GPUs that are of it.
func (n Node) models() (names []string, gpus map[string][]*inventory.GPU) {
	gpus = map[string][]*inventory.GPU{}
	for i := range n.Hardware.GPUs {
		name := strings.ToLower(string(n.Hardware.GPUs[i].Model))
		if gpus[name] == nil {
			names = append(names, name)
		}
		gpus[name] = append(gpus[name], &n.Hardware.GPUs[i])
	}
	return names, gpus
}

func (n Node) features() string {
	names, _ := n.models()
	return orNull(strings.Join(names, ","))
}

// gres lists whole GPUs alone, since tools add up every count that they find there.
func (n Node) gres() string {
	names, gpus := n.models()
	for i, name := range names {
		names[i] = gres{"gpu", name, len(gpus[name])}.String()
	}
	return orNull(strings.Join(names, ","))
}

// usedGPUs gives the indices of some GPUs that have any tenant.
func (n Node) usedGPUs(among []*inventory.GPU) (indices []string) {
	for _, gpu := range among {
		if slices.ContainsFunc(n.Tenants, func(t link.Tenant) bool { return t.GPU == gpu.UUID }) {
			indices = append(indices, fmt.Sprint(gpu.Index))
		}
	}
	return indices
}

func indexRanges(indices []string) string {
	return cmp.Or(strings.Trim(slurm.HostRanges(indices), "[]"), "N/A")
}

func (n Node) usedGres() string {
	names, gpus := n.models()
	for i, name := range names {
		used := n.usedGPUs(gpus[name])
		names[i] = fmt.Sprintf("%s(IDX:%s)", gres{"gpu", name, len(used)}, indexRanges(used))
	}
	return cmp.Or(strings.Join(names, ","), "gpu:0")
}

func (n Node) addTRES(all, used *tres) {
	all.cpus, all.memory = all.cpus+n.cpus(), all.memory+n.Hardware.Memory/inventory.MiB*inventory.MiB
	used.cpus, used.memory = used.cpus+n.bookedCPUs(), used.memory+n.BookedMemory/inventory.MiB*inventory.MiB
	names, gpus := n.models()
	for _, name := range names {
		all.add(gres{"gpu", name, len(gpus[name])})
		used.add(gres{"gpu", name, len(n.usedGPUs(gpus[name]))})
	}
}

// Partition is a queue with its nodes.
type Partition struct {
	policy.Queue
	IsDefault bool
	Nodes     []Node
}

// Partitions leaves out the queue "default" at a site that sends all its jobs to another.
func Partitions(queues []policy.Queue, nodes []link.NodeView, outline policy.Outline) (partitions []*Partition) {
	slices.SortFunc(nodes, func(a, b link.NodeView) int { return slurm.CompareHosts(a.Name, b.Name) })
	for _, queue := range queues {
		if queue.Name == job.DefaultQueue && outline.DefaultQueue != job.DefaultQueue {
			continue
		}
		partition := &Partition{Queue: queue, IsDefault: queue.Name == outline.DefaultQueue}
		for i := range nodes {
			if queue.Uses(nodes[i].Name) {
				partition.Nodes = append(partition.Nodes, Node{&nodes[i]})
			}
		}
		partitions = append(partitions, partition)
	}
	return partitions
}

func nodeList(nodes []Node) string {
	names := make([]inventory.NodeName, len(nodes))
	for i, n := range nodes {
		names[i] = n.Name
	}
	return slurm.HostRanges(slices.SortedFunc(slices.Values(names), slurm.CompareHosts))
}

func (p *Partition) preemptMode() string {
	if p.Preemptible != "" {
		return "REQUEUE"
	}
	return "OFF"
}
