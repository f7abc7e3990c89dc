package controller

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

// CheckNode refuses a record that the rest of the controller could not hold.
func CheckNode(record *link.Node) error {
	const maxCPUs = 1_000_000 * inventory.OneCPU
	if _, err := inventory.ParseNodeName(string(record.Name)); err != nil {
		return Invalid(err)
	}
	if hardware := record.Hardware; hardware.CPUs <= 0 || hardware.CPUs > maxCPUs || hardware.Memory <= 0 || hardware.Memory > inventory.PiB ||
		len(hardware.GPUs) > inventory.MaxGPUsPerNode {
		return Invalid(fmt.Errorf("node %s must have CPUs, memory and at most %d GPUs", record.Name, inventory.MaxGPUsPerNode))
	}
	return nil
}

// absorb takes in a node's record, and reports whether the node may have forgotten its attempts.
func (r *reconciler) absorb(now time.Time, from link.Connection, record *link.Node, strays []link.Status) (restarted bool) {
	before := r.Node(record.Name)
	after := &state.Node{Node: *record, Reported: from, Strays: strays}
	var hardwareBefore inventory.Hardware
	after.Drains = nil
	if before != nil {
		after.Drains, hardwareBefore = before.Drains, before.Hardware
	}
	notice := job.Notice{At: now, Node: record.Name}
	switch {
	case before == nil || before.Reported != from:
		notice.Kind, notice.Text = job.EventNodeUp, job.Count(len(record.Hardware.GPUs), "GPU")+", "+string(record.Fence)+" fence"
	case !reflect.DeepEqual(before.Node, after.Node):
		notice.Kind, notice.Text = job.EventNodeChanged, describeChange(&before.Node, record)
	case !slices.EqualFunc(before.Strays, strays, func(a, b link.Status) bool { return a.Attempt == b.Attempt }):
		notice.Kind, notice.Text = job.EventNodeChanged, job.Count(len(strays), "unknown job")
	default:
		return false
	}
	r.gpuStates.touch(now, record.Name)
	r.setNode(record.Name, after)
	r.recordGPUErrors(now, record.Name, hardwareBefore, record.Hardware)
	r.recordNodeChange(notice, record)
	r.recordGPUOutages(now, record.Name, hardwareBefore, record.Hardware)
	return before != nil && before.Incarnation != record.Incarnation
}

// describeChange is empty for what is routine, such as a new MIG layout.
func describeChange(before, after *link.Node) string {
	var changes []string
	if before.Problem != after.Problem {
		changes = append(changes, cmp.Or(after.Problem, "it is back in service"))
	}
	for _, gpu := range after.Hardware.GPUs {
		switch i := before.Hardware.Find(gpu.UUID); {
		case i < 0:
			changes = append(changes, fmt.Sprintf("GPU %d is new", gpu.Index))
		case before.Hardware.GPUs[i].Problem != gpu.Problem:
			changes = append(changes, fmt.Sprintf("GPU %d: %s", gpu.Index, cmp.Or(gpu.Problem, "it is back in service")))
		case gpu.MIG != nil && gpu.MIG.Stuck != "" && before.Hardware.GPUs[i].MIG != nil && before.Hardware.GPUs[i].MIG.Stuck == "":
			changes = append(changes, fmt.Sprintf("GPU %d: %s", gpu.Index, gpu.MIG.Stuck))
		}
	}
	return strings.Join(changes, "; ")
}

// Disconnected notes the end of a link. The node's jobs stay as they are: silent is not dead.
func (r *reconciler) Disconnected(now time.Time, name inventory.NodeName, from link.Connection) {
	if from < r.Connection(name) {
		return
	}
	if r.Connected(name) {
		r.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventNodeSilent, Node: name, Text: "its jobs keep what they hold"}})
		others := slices.DeleteFunc(slices.Clone(r.Absences), func(a plan.Absence) bool { return a.Node == name || !a.Until.After(now) })
		r.Absences = append(others, plan.Absence{Node: name, Until: now.Add(downAfter)})
	}
	r.state.SetConnection(name, from+1) // Its last messages may still be on their way here.
	r.passes.stale = true
}
