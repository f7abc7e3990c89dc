package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func nodeState(n *link.NodeView) cell {
	tones := map[link.NodeState]tone{link.NodeUnknown: bad, link.NodeDrained: waiting, link.NodeDown: bad, link.NodeMaintenance: waiting, link.NodeUp: good}
	return cell{string(n.State()), tones[n.State()]}
}

// tenantsOf gives the jobs on a GPU, and how much of it they hold.
func tenantsOf(n *link.NodeView, gpu inventory.UUID) (jobs []job.ID, held inventory.Share) {
	for _, tenant := range slices.Concat(n.Tenants, n.Strays) {
		if tenant.GPU == gpu {
			jobs, held = append(jobs, tenant.Job), held+tenant.Share
		}
	}
	return jobs, min(held, inventory.WholeGPU) // A stray counts as a whole GPU, since its share is not known.
}

// tenantOn gives the zero ID for an instance that is free.
func tenantOn(n *link.NodeView, gpu inventory.UUID, instance *inventory.Instance) job.ID {
	for _, tenant := range n.Tenants {
		if tenant.GPU == gpu && tenant.Positions == instance.Positions {
			return tenant.Job
		}
	}
	return job.ID{}
}

func instanceRows(n *link.NodeView, gpu *inventory.GPU) (rows [][]cell) {
	if gpu.MIG == nil {
		return nil
	}
	for _, instance := range gpu.MIG.Instances {
		state, holder := cell{"idle", good}, ""
		if id := tenantOn(n, gpu.UUID, &instance); id != (job.ID{}) {
			state, holder = cell{"busy", busy}, id.String()
		} else if instance.Problem != "" {
			state = cell{string(inventory.Foreign), waiting}
		} else if gpu.Problem != "" || nodeState(n).tone != good {
			state = gpuState(n, gpu)
		}
		rows = append(rows, []cell{{}, {text: "  " + string(instance.Profile)}, {text: instance.Memory.String()}, state, {}, {}, {text: holder}, {string(instance.UUID), faint}})
	}
	return rows
}

// StillOut says why a target is not in service, or is empty. An outsider is no fault of the card's.
func StillOut(nodes []link.NodeView, target link.Target) string {
	for _, n := range nodes {
		if n.Name != target.Node {
			continue
		}
		if !n.Connected {
			return fmt.Sprintf("%s is resumed, but is not connected; if it has a fault, resume it again when it is", target)
		}
		if problem := n.Reason(); problem != "" {
			return fmt.Sprintf("node %s is still out of service: %s", n.Name, problem)
		}
		for _, gpu := range n.Hardware.GPUs {
			if target.Covers(&gpu) && gpu.Problem != "" && gpu.Outage != inventory.Foreign && gpu.Outage != inventory.Testing {
				return fmt.Sprintf("%s:%d is still out of service: %s", n.Name, gpu.Index, gpu.Problem)
			}
		}
	}
	return ""
}

func gpuState(n *link.NodeView, gpu *inventory.GPU) cell {
	switch _, held := tenantsOf(n, gpu.UUID); {
	case !n.Connected:
		return cell{"unknown", bad}
	case gpu.Outage != "":
		return cell{string(gpu.Outage), waiting}
	case gpu.Problem == "" && n.Drained("") != "":
		return cell{string(inventory.Drained), waiting}
	case gpu.Problem != "" || n.Problem != "" && held == 0:
		return cell{"down", bad}
	case held == 0 && slices.ContainsFunc(gpu.Outsiders, func(o inventory.Outsider) bool { return !o.Desktop }):
		return cell{string(inventory.Foreign), waiting}
	case held == 0 && n.Maintenance != "":
		return cell{string(link.NodeMaintenance), waiting}
	case held == 0:
		return cell{"idle", good}
	case held.Partial():
		return cell{"shared", busy}
	default:
		return cell{"busy", busy}
	}
}

func temperatureCell(n *link.NodeView, gpu *inventory.GPU) cell {
	if degrees, read := n.Temperatures[gpu.UUID]; read {
		return cell{text: fmt.Sprint(degrees, "C")}
	}
	return cell{"-", faint}
}

func errorsCell(gpu *inventory.GPU) cell {
	if total := gpu.Errors.Total(); total > 0 {
		return cell{fmt.Sprint(total), waiting}
	}
	return cell{"0", faint}
}

// Hardware sums up a node's GPUs, such as 4xT4.
func Hardware(n *link.NodeView) string {
	var models []inventory.Model
	counts := map[inventory.Model]int{}
	for _, gpu := range n.Hardware.GPUs {
		counts[gpu.Model]++
		if !slices.Contains(models, gpu.Model) {
			models = append(models, gpu.Model)
		}
	}
	if len(models) == 0 {
		return "no GPUs"
	}
	groups := make([]string, len(models))
	for i, model := range models {
		groups[i] = fmt.Sprintf("%dx%s", counts[model], model)
	}
	return strings.Join(groups, "+")
}

// Nodes prints a row for each node, then one for each GPU if asked, then what is amiss.
func (s *Screen) Nodes(nodes []link.NodeView, eachGPU bool) error {
	var rows, gpuRows [][]cell
	for i := range nodes {
		n := &nodes[i]
		var held inventory.Share
		for g := range n.Hardware.GPUs {
			gpu := &n.Hardware.GPUs[g]
			jobs, share := tenantsOf(n, gpu.UUID)
			held += share
			gpuRows = append(gpuRows, []cell{
				{text: fmt.Sprintf("%s:%d", n.Name, gpu.Index)}, {text: string(gpu.Model)}, {text: gpu.Memory.String()},
				gpuState(n, gpu), temperatureCell(n, gpu), errorsCell(gpu), {text: strings.Join(idTexts(jobs), ",")}, {string(gpu.UUID), faint},
			})
			gpuRows = append(gpuRows, instanceRows(n, gpu)...)
		}
		fence, hardware := cell{text: string(n.Fence)}, Hardware(n)
		if n.Fence != link.FenceHard {
			fence.tone = waiting
		}
		if n.Simulated {
			hardware += " (simulated)"
		}
		if n.Hardware.Runtime != "" {
			hardware += ", " + job.Printable(n.Hardware.Runtime)
		}
		rows = append(rows, []cell{
			{text: string(n.Name)}, nodeState(n), fence, {text: fmt.Sprint(held, "/", len(n.Hardware.GPUs))},
			{text: fmt.Sprint(n.BookedCPUs, "/", n.Hardware.CPUs)}, {text: fmt.Sprint(n.BookedMemory, "/", n.Hardware.Memory)},
			{text: cmp.Or(n.Driver, "-")}, {text: hardware},
		})
	}
	err := s.table([]column{
		{title: "NODE", least: 10}, {title: "STATE"}, {title: "FENCE"}, {title: "GPUS", right: true},
		{title: "CPUS", right: true}, {title: "MEMORY", right: true}, {title: "DRIVER"}, {title: "HARDWARE", least: 10},
	}, rows)
	if err == nil && eachGPU && len(gpuRows) > 0 {
		s.Paragraph("", "")
		err = s.table([]column{
			{title: "GPU", least: 16}, {title: "MODEL", least: 12}, {title: "MEMORY", right: true}, {title: "STATE"},
			{title: "TEMP", right: true}, {title: "ERRORS", right: true}, {title: "JOBS", least: 14}, {title: "UUID", least: 8},
		}, gpuRows)
	}
	s.Notes(nodes, true)
	return err
}

// Notes prints what an operator should know of some nodes. What several share is said once.
func (s *Screen) Notes(nodes []link.NodeView, spaced bool) {
	var order []string
	about := map[string][]string{}
	add := func(where, note string) {
		if note != "" {
			about[note] = append(about[note], where)
			if len(about[note]) == 1 {
				order = append(order, note)
			}
		}
	}
	for _, n := range nodes {
		if !n.Connected {
			add(string(n.Name), "not connected; jobs there keep what they hold, and `tessel up` starts a local shim again")
		}
		for _, note := range append([]string{n.Drained(""), n.Problem, n.Maintenance}, n.Notes...) {
			add(string(n.Name), note)
		}
		for _, gpu := range n.Hardware.GPUs {
			for _, note := range gpuNotes(&gpu) {
				add(fmt.Sprintf("%s:%d", n.Name, gpu.Index), note)
			}
		}
	}
	if spaced && len(order) > 0 {
		s.Paragraph("", "")
	}
	for _, note := range order {
		s.Paragraph("", s.paint(waiting, job.List(about[note])+":")+" "+job.Printable(note))
	}
}

func gpuNotes(gpu *inventory.GPU) (notes []string) {
	if gpu.Outage != inventory.Foreign {
		notes = append(notes, gpu.Problem)
	}
	if gpu.ExclusiveMode {
		notes = append(notes, "its compute mode is exclusive, so it takes no shards")
	}
	var desktop []string
	for _, o := range gpu.Outsiders {
		if o.Desktop {
			desktop = append(desktop, fmt.Sprintf("%s (%d, %s)", o.Command, o.PID, o.User))
		} else {
			notes = append(notes, fmt.Sprintf("process %d (%s, %s) uses it outside any job", o.PID, o.User, o.Command))
		}
	}
	if len(desktop) > 0 {
		notes = append(notes, "it also drives a desktop: "+job.List(desktop))
	}
	switch mig := gpu.MIG; {
	case mig == nil:
	case mig.Stuck != "":
		notes = append(notes, mig.Stuck)
	case mig.Dynamic && !mig.Enabled && !mig.Switchable:
		notes = append(notes, "MIG is off, and turning it on resets the GPU; mig_reset = true allows that")
	case mig.Enabled && !mig.Dynamic && len(mig.Instances) == 0:
		notes = append(notes, `it is in MIG mode with no instances, so no job can use it; make some, or set mig = "dynamic"`)
	}
	return notes
}

func idTexts(ids []job.ID) []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = id.String()
	}
	return texts
}
