package pbsout

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// NodeState is a node's word.
func NodeState(n *link.NodeView) string {
	switch {
	case !n.Connected:
		return "state-unknown,down"
	case n.Drained("") != "" || n.Maintenance != "":
		return "offline"
	case n.Problem != "":
		return "down"
	case n.BookedCPUs >= n.Hardware.CPUs:
		return "job-busy"
	}
	return "free"
}

// InService reports whether a node takes jobs.
func InService(n *link.NodeView) bool { return n.Connected && NodeComment(n) == "" }

// NodeComment says why a node takes no jobs.
func NodeComment(n *link.NodeView) string { return job.Printable(n.Reason()) }

func jobsOn(n *link.NodeView, placed []*job.View) (ids []string) {
	for _, j := range placed {
		if j.Last() != nil && slices.ContainsFunc(j.Last().Holding(), func(part job.Part) bool { return part.Node == n.Name }) {
			ids = append(ids, ID(j))
		}
	}
	return ids
}

// gpusOf counts a GPU that has any tenant as assigned.
func gpusOf(n *link.NodeView) (sound, assigned int, models []string) {
	for _, gpu := range n.Hardware.GPUs {
		if slices.ContainsFunc(n.Tenants, func(t link.Tenant) bool { return t.GPU == gpu.UUID }) {
			assigned++
		} else if gpu.Problem != "" {
			continue
		}
		sound++
		if !slices.Contains(models, string(gpu.Model)) {
			models = append(models, string(gpu.Model))
		}
	}
	return sound, assigned, models
}

func floorCPUs(cpus inventory.MilliCPU) int { return int(max(cpus, 0) / inventory.OneCPU) }

// Node gives what pbsnodes shows.
func Node(n *link.NodeView, placed []*job.View) *Object {
	o, ids := &Object{name: string(n.Name)}, jobsOn(n, placed)
	sound, assigned, models := gpusOf(n)
	for i := range ids {
		ids[i] += fmt.Sprint("/", i)
	}
	o.text("Mom", string(n.Name))
	o.text("ntype", "PBS")
	o.text("state", NodeState(n))
	number(o, "pcpus", floorCPUs(n.Hardware.CPUs))
	o.text("jobs", strings.Join(ids, ", "))
	o.text("resources_available.arch", "linux")
	o.text("resources_available.gpu_model", strings.Join(models, ","))
	o.text("resources_available.host", string(n.Name))
	o.size("resources_available.mem", n.Hardware.Memory)
	number(o, "resources_available.ncpus", floorCPUs(n.Hardware.CPUs))
	number(o, "resources_available.ngpus", sound)
	o.text("resources_available.vnode", string(n.Name))
	o.text("resources_assigned.mem", formatSize(n.BookedMemory))
	number(o, "resources_assigned.ncpus", floorCPUs(n.Hardware.CPUs)-floorCPUs(n.Hardware.CPUs-n.BookedCPUs)) // Scripts read it as an integer.
	number(o, "resources_assigned.ngpus", assigned)
	o.text("comment", NodeComment(n))
	o.text("sharing", "default_shared")
	return o
}

// NodeTable prints what pbsnodes -S does, or with jobs what -Sj does.
func NodeTable(out io.Writer, nodes []link.NodeView, placed []*job.View, withJobs bool) error {
	columns := append(append([]column{{title: "vnode", width: 15}, {title: "state", width: 15}}, rightColumns("mem", "ncpus", "ngpus")...), column{title: "comment", width: 7})
	if withJobs {
		columns = append(append(columns[:2], rightColumns("njobs", "mem f/t", "ncpus f/t", "ngpus f/t")...), column{title: "jobs", width: 7})
	}
	gigabytes := func(size inventory.Bytes) string { return fmt.Sprint(int64(max(size, 0)/inventory.GiB), "gb") }
	rows := make([][]string, len(nodes))
	for i := range nodes {
		n := &nodes[i]
		sound, assigned, _ := gpusOf(n)
		memory, cpus, ids := n.Hardware.Memory, floorCPUs(n.Hardware.CPUs), jobsOn(n, placed)
		rows[i] = []string{string(n.Name), NodeState(n), gigabytes(memory), fmt.Sprint(cpus), fmt.Sprint(sound), cmp.Or(NodeComment(n), "--")}
		if withJobs {
			rows[i] = append(rows[i][:2], fmt.Sprint(len(ids)), gigabytes(memory-n.BookedMemory)+"/"+gigabytes(memory),
				fmt.Sprint(floorCPUs(n.Hardware.CPUs-n.BookedCPUs), "/", cpus), fmt.Sprint(sound-assigned, "/", sound), cmp.Or(strings.Join(ids, ","), "--"))
		}
	}
	return printTable(out, columns, rows, true, false, nothingAfter)
}
