package gpus

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// cardsOf gives the card of a row, or all those of a node.
func cardsOf(r row) (gpus []*inventory.GPU) {
	for i := range r.node.Hardware.GPUs {
		if gpu := &r.node.Hardware.GPUs[i]; r.gpu == nil || r.gpu == gpu {
			gpus = append(gpus, gpu)
		}
	}
	return gpus
}

// notes says what is amiss first, and then who is there.
func (s *Screen) notes(r row, frame pane.Frame) (lines []theme.Line) {
	add := func(tone theme.Tone, text string) {
		if text != "" {
			lines = append(lines, theme.Indent(theme.Gap(2), theme.Wrap(tone, text, frame.Width-3))...)
		}
	}
	add(toneOf(r.node.State()), pane.NodeTrouble(r.node))
	var tenants [][]theme.Line
	for _, gpu := range cardsOf(r) {
		if gpu.Problem != "" && gpu.Outage != inventory.Foreign {
			add(theme.Bad, fmt.Sprintf("GPU %d: %s", gpu.Index, gpu.Problem))
		}
		for _, o := range gpu.Outsiders {
			add(theme.Waiting, fmt.Sprintf("GPU %d: process %d (%s, %s) uses it outside any job", gpu.Index, o.PID, o.User, o.Command))
		}
		for _, b := range s.env.Cluster.Tenants[gpu.UUID] {
			use := pane.UseOf(s.env.Cluster.Gauge(gpu.UUID, b.Job.ID), b.Device.Memory)
			tenants = append(tenants, []theme.Line{
				theme.Textf(theme.Faint, "GPU %d", gpu.Index), s.holder(b.Job), theme.Text(theme.Plain, cmp.Or(string(b.Device.Profile), b.Device.Share.String()+" GPU")),
				use.Utilisation(0, true), use.MemoryText(), theme.Text(theme.Faint, string(b.Device.Limit)),
			})
		}
	}
	table := theme.Indent(theme.Gap(2), theme.Table([]theme.Column{{}, {Least: 16}, {}, {}, {Right: true}, {}}, tenants, frame.Width-2)[1:])
	if r.gpu != nil {
		lines = append(lines, table...)
		add(theme.Faint, r.gpu.Product+", "+string(r.gpu.UUID))
		return lines
	}
	for _, note := range r.node.Notes {
		add(theme.Waiting, note)
	}
	if !s.isDense() { // The list has each card's jobs.
		add(theme.Faint, fmt.Sprintf("%s, with driver %s", job.Count(len(r.node.Hardware.GPUs), "GPU"), cmp.Or(r.node.Driver, "unknown")))
		return lines
	}
	return append(lines, table...)
}

// chart draws the latest readings of the selected card or node, where there is room to spare.
func (s *Screen) chart(r row, frame pane.Frame) []theme.Line {
	const leastHeight, mostHeight, readings = 6, 30, 40
	gpus, means := cardsOf(r), slices.Repeat([]float64{theme.Unknown}, readings)
	if frame.Height < leastHeight || len(gpus) == 0 {
		return nil
	}
	for _, gpu := range gpus {
		recent := s.gaugeOf(gpu).Recent
		for back := 1; back <= min(len(recent), readings); back++ {
			if percent := recent[len(recent)-back]; percent >= 0 {
				means[readings-back] = max(means[readings-back], 0) + float64(percent)/float64(len(gpus))
			}
		}
	}
	for len(means) > readings/4 && means[0] < 0 {
		means = means[1:]
	}
	return slices.Concat([]theme.Line{nil}, theme.Chart(theme.Good, means, 100, "100%", frame.Width, min(frame.Height, mostHeight)-2),
		[]theme.Line{theme.Axis("utilisation, over the latest readings", "now", frame.Width)})
}
