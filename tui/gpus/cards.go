package gpus

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// The widths of a card's columns. The bar has what they leave.
const (
	nameWidth, useWidth, memoryWidth, powerWidth, stateWidth = 11, 5, 12, 6, 9
	sparkWidth, roomForSparks, widestBar                     = 21, 120, 100
)

// View draws only the rows that are in sight, and beneath them what there is to say of the selected one.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	if len(s.rows) == 0 {
		return []theme.Line{nil, theme.Text(theme.Faint, "  No node matches. Esc clears the filter, and `tessel up` starts a node.")}
	}
	notes := s.notes(s.current(), frame)
	notes = append([]theme.Line{theme.Rule(pane.Legend(s.env.Owners, s.cluster.Placed).Add(theme.Accent, s.filter), frame.Width)}, notes...)
	// Its height is fixed, or the list would jump as the cursor moves.
	beneath := max(min(frame.Height/5, 8), 3)
	frame.Height -= beneath
	if s.isDense() {
		return append(theme.Rows(s.viewDense(frame), frame.Height), notes...)
	}
	lines := s.viewCards(frame)
	return append(theme.Rows(lines, min(len(lines)+1, frame.Height)), notes...)
}

func (s *Screen) viewCards(frame pane.Frame) []theme.Line {
	spark := 0
	if frame.Width >= roomForSparks {
		spark = sparkWidth
	}
	bar := min(frame.Width-2-nameWidth-useWidth-memoryWidth-powerWidth-stateWidth-spark, widestBar)
	columns := func(name, held, use, history, memory, power, state theme.Line) theme.Line {
		return theme.Join(name.Left(nameWidth), held.Left(bar), use.Right(useWidth), theme.Join(theme.Gap(1), history).Left(spark),
			memory.Right(memoryWidth), power.Right(powerWidth), theme.Gap(1), state)
	}
	title := func(text string) theme.Line { return theme.Text(theme.Faint, text) }
	lines := []theme.Line{pane.Row(columns(title("GPU"), title("HELD BY"), title("UTIL"), nil, title("MEMORY"), title("POWER"), title("STATE")), false, false, 0)}
	from, to := s.cursor.Window(frame.Height - 1)
	for i := from; i < to; i++ {
		r, selected := s.rows[i], i == s.cursor.At
		_, marked := s.marked[r.target().String()]
		if r.gpu == nil {
			lines = append(lines, pane.Row(nodeLine(r), selected, marked, frame.Width))
			continue
		}
		gauge, name := s.gaugeOf(r.gpu), theme.Textf(theme.Faint, "%d ", r.gpu.Index).Add(theme.Plain, string(r.gpu.Model))
		used, power := theme.Text(theme.Faint, "-"), theme.Text(theme.Faint, "-")
		if gauge.Memory != nil {
			used = theme.Text(theme.Plain, wholeSize(*gauge.Memory))
		}
		if gauge.Watts != nil {
			power = theme.Textf(theme.Plain, "%.0fW", *gauge.Watts)
		}
		if selected { // A bar across it would hide the owners' colours.
			name = name.Left(nameWidth - 1).In(theme.Selected)
		}
		lines = append(lines, theme.Join(pane.Gutter(selected, marked), columns(name, s.bar(r, bar), pane.Percent(gauge),
			theme.Spark(theme.Busy, gauge.Recent, spark-1), used.Add(theme.Faint, "/"+wholeSize(r.gpu.Memory)), power, s.state(r, frame.Now))))
	}
	return lines
}

// gaugeOf adds up a card's instances where the driver has no utilisation for the card, as in MIG mode.
func (s *Screen) gaugeOf(gpu *inventory.GPU) *link.Gauge {
	card, tenants := *s.cluster.Gauge(gpu.UUID, job.ID{}), s.cluster.Tenants[gpu.UUID]
	if len(tenants) == 0 || slices.ContainsFunc(card.Recent, func(percent int32) bool { return percent >= 0 }) {
		return &card
	}
	sums := make([]float64, len(card.Recent))
	for _, b := range tenants {
		recent := s.cluster.Gauge(gpu.UUID, b.Job.ID).Recent
		for len(recent) > len(sums) || slices.Contains(recent, -1) {
			recent = recent[1:]
		}
		sums = sums[len(sums)-len(recent):]
		for i, percent := range recent {
			sums[i] += float64(percent) * b.Device.Share.Float()
		}
	}
	card.Recent = make([]int32, len(sums))
	for i, sum := range sums {
		card.Recent[i] = int32(math.Round(sum))
	}
	return &card
}

func wholeSize(size inventory.Bytes) string {
	return fmt.Sprintf("%.0fG", float64(size)/float64(inventory.GiB))
}

func nodeLine(r row) theme.Line {
	n := r.node
	line := theme.Text(theme.Strong, string(n.Name))
	line = theme.Join(line, theme.Gap(max(nameWidth-line.Width(), 2)))
	if trouble := pane.NodeTrouble(n); trouble != "" {
		return line.Add(theme.Bad, trouble)
	}
	line = line.Add(theme.Faint, fmt.Sprintf("%.3g/%s CPUs, %s/%s, %s fence", n.BookedCPUs.Float(), n.Hardware.CPUs, wholeSize(n.BookedMemory), wholeSize(n.Hardware.Memory), n.Fence))
	if n.Simulated {
		line = line.Add(theme.Faint, ", simulated")
	}
	return line
}

func hasOutsiders(gpu *inventory.GPU) bool {
	return slices.ContainsFunc(gpu.Outsiders, func(o inventory.Outsider) bool { return !o.Desktop })
}

func (s *Screen) state(r row, now time.Time) theme.Line {
	switch held := s.cluster.HeldOf(r.gpu.UUID); {
	case !r.node.Connected:
		return theme.Text(theme.Bad, "unknown")
	case r.gpu.Outage == inventory.Drained || r.gpu.Problem == "" && r.node.Drained("") != "":
		return theme.Text(theme.Waiting, "drained")
	case r.gpu.Outage == inventory.Testing:
		return theme.Text(theme.Waiting, "testing")
	case hasOutsiders(r.gpu):
		return theme.Text(theme.Waiting, "foreign")
	case pane.Trouble(r.node, r.gpu) != "":
		return theme.Text(theme.Bad, "down")
	case held.Partial():
		return theme.Text(theme.Busy, "shared")
	case held > 0:
		return theme.Text(theme.Busy, "busy")
	case len(s.cluster.Reservations[r.gpu.UUID]) > 0 || slices.ContainsFunc(s.cluster.Asides[r.gpu.UUID], func(a *job.SetAside) bool { return !a.From.After(now) }):
		return theme.Text(theme.Waiting, "reserved")
	}
	return theme.Text(theme.Good, "idle")
}

// piece is a part of a card, from 0 to 1. One with no job is an instance that is free.
type piece struct {
	from, to float64
	label    string
	job      *job.View
}

// pieces puts an instance where it lies in the card's memory, and shards side by side.
func (s *Screen) pieces(gpu *inventory.GPU) (pieces []piece) {
	positions := float64(max(gpu.MIG.Width(), 1))
	at := func(p inventory.Positions, label string, j *job.View) piece {
		p &^= inventory.MediaEngines
		return piece{float64(p.Start()) / positions, float64(p.Start()+bits.OnesCount16(uint16(p))) / positions, label, j}
	}
	tenants, edge := s.cluster.Tenants[gpu.UUID], 0.0
	for _, b := range tenants {
		if b.Device.Positions != 0 {
			pieces = append(pieces, at(b.Device.Positions, pane.Label(b.Job)+" "+string(b.Device.Profile), b.Job))
		} else {
			pieces, edge = append(pieces, piece{edge, edge + b.Device.Share.Float(), pane.Label(b.Job), b.Job}), edge+b.Device.Share.Float()
		}
	}
	for i := 0; gpu.MIG != nil && i < len(gpu.MIG.Instances) && edge == 0; i++ {
		instance := &gpu.MIG.Instances[i]
		if !slices.ContainsFunc(tenants, func(b pane.Booking) bool { return b.Device.Positions&instance.Positions != 0 }) {
			pieces = append(pieces, at(instance.Positions, string(instance.Profile), nil))
		}
	}
	slices.SortFunc(pieces, func(a, b piece) int { return cmp.Compare(a.from, b.from) })
	return pieces
}

func (s *Screen) bar(r row, width int) (bar theme.Line) {
	pieces, free := s.pieces(r.gpu), theme.Faint
	if len(pieces) == 0 && hasOutsiders(r.gpu) {
		o := r.gpu.Outsiders[0]
		return theme.Textf(theme.Waiting, "outside: %s (%d, %s)", o.Command, o.PID, o.User)
	} else if len(pieces) == 0 && r.gpu.Problem != "" {
		return theme.Text(theme.Bad, r.gpu.Problem)
	}
	cell := func(part float64) int { return min(int(math.Round(part*float64(width))), width) }
	for _, p := range pieces {
		bar = theme.Join(bar, theme.Fill(free, "·", cell(p.from)-bar.Width()))
		if cells := cell(p.to) - bar.Width(); p.job != nil {
			bar = theme.Join(bar, s.env.Theme.Block(s.env.Owners.Of(p.job.Owner.Name), p.label, cells))
		} else if label := theme.Text(free, "│"+p.label).Cut(cells); cells > 0 {
			bar = theme.Join(bar, label, theme.Fill(free, "·", cells-label.Width()))
		}
	}
	return theme.Join(bar, theme.Fill(free, "·", width-1-bar.Width()))
}

// notes says what is amiss first, and then who is there.
func (s *Screen) notes(r row, frame pane.Frame) (lines []theme.Line) {
	add := func(tone theme.Tone, text string) {
		if text != "" {
			lines = append(lines, theme.Indent(theme.Gap(2), theme.Wrap(tone, text, frame.Width-3))...)
		}
	}
	if r.gpu == nil {
		lines = append(lines, theme.Join(theme.Gap(2), nodeLine(r)))
		for _, note := range r.node.Notes {
			add(theme.Waiting, note)
		}
	}
	for i := range r.node.Hardware.GPUs {
		gpu := &r.node.Hardware.GPUs[i]
		if r.gpu != nil && r.gpu != gpu {
			continue
		}
		if gpu.Problem != "" && gpu.Outage != inventory.Foreign {
			add(theme.Bad, fmt.Sprintf("GPU %d: %s", gpu.Index, gpu.Problem))
		}
		for _, o := range gpu.Outsiders {
			add(theme.Waiting, fmt.Sprintf("GPU %d: process %d (%s, %s) uses it outside any job", gpu.Index, o.PID, o.User, o.Command))
		}
	}
	if r.gpu == nil {
		return lines
	}
	for _, b := range s.cluster.Tenants[r.gpu.UUID] {
		gauge, used := s.cluster.Gauge(r.gpu.UUID, b.Job.ID), "-"
		if gauge.Memory != nil {
			used = gauge.Memory.String()
		}
		lines = append(lines, theme.Join(theme.Gap(2), theme.Text(theme.Plain, pane.Label(b.Job)).Left(20), theme.Text(s.env.Owners.Of(b.Job.Owner.Name), " "+b.Job.Owner.Name).Left(10),
			theme.Text(theme.Plain, " "+cmp.Or(string(b.Device.Profile), b.Device.Share.String()+" GPU")).Left(10), pane.Percent(gauge).Right(5),
			theme.Textf(theme.Plain, "  %s of %s", used, b.Device.Memory), theme.Textf(theme.Faint, " (%s)", b.Device.Limit)))
	}
	add(theme.Faint, r.gpu.Product+", "+string(r.gpu.UUID))
	return lines
}
