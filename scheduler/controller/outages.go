package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/alert"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// A node that is silent is said to be down only after some time, so that the restart of a daemon alarms nobody.
const (
	downAfter = 15 * time.Second
	// firstDownAfter is for a node that this controller has yet to hear from.
	firstDownAfter = time.Minute
)

// recordGPUOutages tells of each GPU that has broken, gone or recovered between two records of a node.
func (r *reconciler) recordGPUOutages(now time.Time, name inventory.NodeName, before, after inventory.Hardware) {
	tell := func(kind job.EventKind, gpu *inventory.GPU, what string) {
		label := fmt.Sprintf("%s:%d", name, gpu.Index)
		r.alarm(job.Notice{At: now, Kind: kind, Node: name, Text: fmt.Sprintf("GPU %d %s", gpu.Index, what)},
			alert.Message{Text: fmt.Sprintf("GPU %s (%s) %s.", label, gpu.Model, what), GPU: label})
	}
	for _, gpu := range after.GPUs {
		was := ""
		if i := before.Find(gpu.UUID); i >= 0 {
			was = before.GPUs[i].Fault()
		}
		if fault := gpu.Fault(); fault != "" && was == "" {
			tell(job.EventGPUDown, &gpu, "is down: "+fault)
		} else if fault == "" && was != "" {
			tell(job.EventGPUUp, &gpu, "is back in service")
		}
	}
	for _, gpu := range before.GPUs {
		if after.Find(gpu.UUID) < 0 && gpu.Fault() == "" {
			tell(job.EventGPUDown, &gpu, "is gone: its node no longer has it")
		}
	}
}

// markDown tells of a node that is down, unless that has been told already.
func (r *reconciler) markDown(now time.Time, name inventory.NodeName, why string) {
	if site := r.Site; !slices.Contains(site.Down, name) {
		site.Down = append(slices.Clip(site.Down), name)
		r.storeSite(site)
		r.alarm(job.Notice{At: now, Kind: job.EventNodeDown, Node: name, Text: why}, alert.Message{Text: fmt.Sprintf("Node %s is down: %s.", name, why)})
	}
}

// unmarkDown reports whether the node had been said to be down.
func (r *recorder) unmarkDown(name inventory.NodeName) bool {
	site := r.Site
	if site.Down = slices.DeleteFunc(slices.Clone(site.Down), func(other inventory.NodeName) bool { return other == name }); len(site.Down) == len(r.Site.Down) {
		return false
	}
	r.storeSite(site)
	return true
}

// recordNodeChange records the notice of a node's new record, and any fault or recovery of the whole node.
func (r *reconciler) recordNodeChange(notice job.Notice, record *link.Node) {
	recovered := record.Problem == "" && r.unmarkDown(record.Name)
	if notice.Text != "" && (!recovered || notice.Kind != job.EventNodeUp) {
		r.apply(&job.Event{Notice: notice})
	}
	if recovered {
		if notice.Kind != job.EventNodeUp {
			notice.Kind, notice.Text = job.EventNodeUp, "it is back in service"
		}
		r.alarm(notice, alert.Message{Text: fmt.Sprintf("Node %s is back.", record.Name)})
	} else if record.Problem != "" {
		r.markDown(notice.At, record.Name, record.Problem)
	}
}

// watchSilentNodes runs until ctx ends. It passes over a node that an operator has taken out of service.
func (c *Controller) watchSilentNodes(ctx context.Context) {
	due, ticks := map[inventory.NodeName]time.Time{}, time.Tick(time.Second)
	for patience := firstDownAfter; ; patience = downAfter {
		published, now := c.read(), time.Now()
		maps.DeleteFunc(due, func(name inventory.NodeName, _ time.Time) bool {
			return published.Connected(name) || published.Node(name) == nil
		})
		for n := range published.AllNodes() {
			if published.Connected(n.Name) || slices.Contains(published.Site.Down, n.Name) {
				continue
			}
			if due[n.Name] = cmp.Or(due[n.Name], now.Add(patience)); now.After(due[n.Name]) && n.Drained("") == "" && published.maintenanceOf(n.Name, now) == nil {
				_ = c.post(task{step: func(now time.Time) { c.core.noteSilence(now, n.Name) }}) // It fails only once the controller has stopped.
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

func (r *reconciler) noteSilence(now time.Time, name inventory.NodeName) {
	if r.Node(name) != nil && !r.Connected(name) {
		r.markDown(now, name, "it does not answer, and its jobs may still be running")
	}
}
