package tui

import (
	"context"
	"fmt"
	"os/exec"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/cache"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// site makes up what a controller would send for nodes of 8 GPUs. Jobs of one GPU take them in turn, the next
// ones reserve them, and the rest wait.
func site(nodes, jobs int, name string) *update {
	overview, now := &link.Overview{Operator: true}, time.Now()
	var places []job.Part
	for n := range nodes {
		node := link.NodeView{Connected: true}
		node.Name = inventory.NodeName(fmt.Sprint("n", n))
		for index := range 8 {
			gpu := inventory.GPU{UUID: inventory.UUID(fmt.Sprint("GPU-", n, "-", index)), Index: index, Model: "H100", Memory: 80 * inventory.GiB}
			node.Hardware.GPUs = append(node.Hardware.GPUs, gpu)
			places = append(places, job.Part{Node: node.Name, Devices: []job.Device{{GPU: gpu.UUID, Index: index, Share: inventory.WholeGPU}}})
		}
		overview.Nodes = append(overview.Nodes, node)
	}
	snapshot := &link.Changes{EndsSnapshot: true}
	for i := range jobs {
		j := &job.View{Priority: job.Points(jobs - i)}
		j.ID.Number, j.State, j.SubmittedAt, j.Owner.Name = job.Number(i+1), job.Queued, now, fmt.Sprint("user", i%50)
		j.Request = job.Request{Name: name, Queue: job.DefaultQueue, Nodes: 1, GPUNeed: job.GPUNeed{GPUs: inventory.WholeGPU}, Time: time.Hour}
		if i < len(places) {
			j.State, j.Attempts = job.Running, []job.Attempt{{Number: 1, Parts: places[i : i+1], StartedAt: now}}
			overview.Placed = append(overview.Placed, j)
		} else if next := i - len(places); next < len(places) {
			j.ExpectedStart = now.Add(time.Hour)
			overview.Reserved = append(overview.Reserved, link.Reserved{Job: j, Parts: places[next : next+1]})
		}
		snapshot.Rows = append(snapshot.Rows, link.Row{Line: new(j.Line()), Priority: j.Priority, Place: link.PlaceAt(i)})
	}
	queue := cache.NewQueue()
	queue.Apply(snapshot)
	return &update{queue: queue, cluster: pane.NewCluster(overview)}
}

// offline has no controller, so the commands that its keys give must not be run.
func offline(look *theme.Theme, width, height int, snapshot *update) *model {
	options := Options{Theme: look, Width: width, Height: height}
	options.ParseEdit = func(string) (*job.Edit, error) { return &job.Edit{}, nil }
	options.SaveColumns = func([]string) error { return nil }
	options.Command = func(...string) *exec.Cmd { return &exec.Cmd{} }
	m := options.model(context.Background(), true)
	// A long list is arranged by a command.
	if _, arrange := m.Update(snapshot); len(snapshot.queue.Rows) > 10_000 {
		m.Update(arrange())
	}
	return m
}

func press(m *model, keys string) string {
	for _, r := range keys {
		m.Update(typed(r))
	}
	return m.View().Content
}

func typed(r rune) tea.KeyPressMsg { return tea.KeyPressMsg{Code: r, Text: string(r)} }
