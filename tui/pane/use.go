package pane

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Use is what some GPUs, or a job's parts of them, are doing now.
type Use struct {
	// percents is the sum over the devices that have a reading, of which there are measured.
	percents, measured int
	// Memory is in use, of Capacity. It is nil if that is unknown.
	Memory   *inventory.Bytes
	Capacity inventory.Bytes
	devices  int
	unused   int
}

// Unused reports whether all the readings of about the last minute show no use.
func Unused(g *link.Gauge) bool {
	const readings, mostPercent = 20, 1
	return len(g.Recent) >= readings && !slices.ContainsFunc(g.Recent[len(g.Recent)-readings:], func(percent int32) bool { return percent < 0 || percent > mostPercent })
}

// Add takes one more device.
func (u *Use) Add(g *link.Gauge, capacity inventory.Bytes) {
	u.devices, u.Capacity = u.devices+1, u.Capacity+capacity
	if percent, known := g.Percent(); known {
		u.percents, u.measured = u.percents+int(percent), u.measured+1
	}
	if g.Memory != nil {
		u.Memory = new(*g.Memory + *cmp.Or(u.Memory, new(inventory.Bytes)))
	}
	if Unused(g) {
		u.unused++
	}
}

// UseOf is that of one device.
func UseOf(g *link.Gauge, capacity inventory.Bytes) (u Use) {
	u.Add(g, capacity)
	return u
}

// JobUse is that of a job's devices, or of those of an array's members.
func (c *Cluster) JobUse(id job.ID) (u Use) {
	for _, j := range c.Members[id.Number] {
		if id.Member && j.ID != id {
			continue
		}
		for _, part := range j.Last().Holding() {
			for _, device := range part.Devices {
				u.Add(c.Gauge(device.GPU, j.ID), device.Memory)
			}
		}
	}
	return u
}

// Any reports whether there is a device.
func (u *Use) Any() bool { return u.devices > 0 }

// Unused counts the devices that have done nothing for a while. All of them may have.
func (u *Use) Unused() (count int, all bool) { return u.unused, u.unused > 0 && u.unused == u.devices }

// Percent is the mean utilisation, and theme.Unknown if no device has a reading.
func (u *Use) Percent() int {
	if u.measured == 0 {
		return theme.Unknown
	}
	return u.percents / u.measured
}

// Utilisation shows it in four cells, after a bar if that has any width. With held, a GPU that does nothing is marked.
func (u *Use) Utilisation(barWidth int, held bool) theme.Line {
	text := theme.Textf(theme.Plain, "%d%%", u.Percent())
	switch some, all := u.Unused(); {
	case u.measured == 0:
		text = theme.Text(theme.Faint, "-")
	case held && all:
		text = theme.Text(theme.Waiting, "idle")
	case held && some > 0:
		text = text.In(theme.Waiting)
	case u.Percent() == 0:
		text = text.In(theme.Faint)
	}
	if barWidth <= 0 {
		return text.Right(4)
	}
	return theme.Join(theme.Meter(theme.Good, float64(max(u.Percent(), 0)), 100, barWidth), text.Right(5))
}

// Size gives memory in at most four cells.
func Size(size inventory.Bytes) string {
	if gibs := float64(size) / float64(inventory.GiB); gibs < 1000 {
		return fmt.Sprintf("%.0fG", gibs)
	}
	return fmt.Sprintf("%.0fT", float64(size)/float64(1024*inventory.GiB))
}

// MemoryBar shows only the part that is in use.
func (u *Use) MemoryBar(width int) theme.Line {
	return theme.Meter(theme.Accent, float64(*cmp.Or(u.Memory, new(inventory.Bytes))), float64(u.Capacity), width)
}

// MemoryText shows what is in use, and of how much.
func (u *Use) MemoryText() theme.Line {
	used := theme.Text(theme.Faint, "-")
	if u.Memory != nil {
		used = theme.Text(theme.Plain, Size(*u.Memory))
	}
	return used.Add(theme.Faint, "/"+Size(u.Capacity))
}
