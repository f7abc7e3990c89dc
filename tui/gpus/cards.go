package gpus

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// part is a shard or an instance. One that is free has no job.
type part struct{ pane.Booking }

func (p *part) key() string {
	if p.Job == nil || p.Device.Positions != 0 {
		return fmt.Sprint(p.Device.Positions)
	}
	return "job " + p.Job.ID.String()
}

// partsOf gives none for a card that is whole.
func (s *Screen) partsOf(gpu *inventory.GPU) (parts []part) {
	tenants := s.env.Cluster.Tenants[gpu.UUID]
	for _, b := range tenants {
		if b.Device.Kind != job.KindGPU && b.Device.Share.Partial() {
			parts = append(parts, part{b})
		}
	}
	for i := 0; gpu.MIG != nil && i < len(gpu.MIG.Instances) && len(parts) >= len(tenants); i++ {
		instance := &gpu.MIG.Instances[i]
		if !slices.ContainsFunc(tenants, func(b pane.Booking) bool { return b.Device.Positions&instance.Positions != 0 }) {
			parts = append(parts, part{pane.Booking{Device: job.Device{Profile: instance.Profile, Positions: instance.Positions, Memory: instance.Memory}}})
		}
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.Device.Positions.Start(), b.Device.Positions.Start()) })
	return parts
}

// View draws only the rows that are in sight, and beneath them what there is to say of the selected one.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	if len(s.rows) == 0 {
		return []theme.Line{nil, theme.Text(theme.Faint, "  No node matches. Esc clears the filter, and `tessel up` starts a node.")}
	}
	// The list's height does not depend on the selected row, or it would jump as the cursor moves.
	r, list := s.current(), frame.Sized(frame.Width, frame.Height-max(min(frame.Height/8, 6), 3))
	var lines []theme.Line
	if s.isDense() {
		lines = s.viewDense(list)
	} else {
		lines = s.viewCards(list)
	}
	title := theme.Text(theme.Strong, r.target().String())
	if s.filter != "" {
		title = title.Add(theme.Accent, "  /"+s.filter)
	}
	lines = append(append(theme.Rows(lines, min(len(lines)+1, list.Height)), theme.Rule(title, frame.Width)), s.notes(r, frame)...)
	return append(lines, s.chart(r, frame.Sized(frame.Width-2, frame.Height-len(lines)))...)
}

// cardLayout has the widths that depend on the screen's. With 0 a column is left out.
type cardLayout struct{ name, owner, bar, power, history int }

func layoutFor(width int) cardLayout {
	const fixed, roomForPower, roomForHistory = 2 + 6 + 9 + 5 + 12, 100, 140
	l := cardLayout{name: 11, bar: max(min((width-50)/5, 20), 3)}
	if width >= roomForPower {
		l.name, l.power = 14, 6
	}
	if width >= roomForHistory {
		l.history = min(width-roomForHistory+14, 42)
	}
	l.owner = max(width-fixed-l.name-2*l.bar-l.power-l.history, 8)
	return l
}

func (l cardLayout) line(name, owner, busy, memory, temperature, power, history, state theme.Line) theme.Line {
	return theme.Join(name.Left(l.name), owner.Cut(l.owner-1).Left(l.owner), busy.Left(l.bar+6), memory.Left(l.bar+9), temperature.Right(4), power.Right(l.power),
		theme.Gap(1), theme.Join(theme.Gap(1), history).Left(l.history), state)
}

func (s *Screen) viewCards(frame pane.Frame) []theme.Line {
	l, title := layoutFor(frame.Width), func(text string) theme.Line { return theme.Text(theme.Faint, text) }
	lines := []theme.Line{theme.Join(theme.Gap(2), l.line(title("GPU"), title("HELD BY"), title("UTIL"), title("MEMORY"), title("TEMP"), title("POWER"), title("LATELY"), title("STATE")))}
	for i, to := s.cursor.Window(frame.Height - 1); i < to; i++ {
		r, selected := s.rows[i], i == s.cursor.At
		_, marked := s.marked[r.target().String()]
		if r.gpu == nil {
			lines = append(lines, pane.Row(nodeLine(r.node), selected, marked, frame.Width))
		} else {
			lines = append(lines, theme.Join(pane.Gutter(selected, marked && r.part == nil), s.cardLine(r, l, selected, frame.Now)))
		}
	}
	return lines
}

func (s *Screen) cardLine(r row, l cardLayout, selected bool, now time.Time) theme.Line {
	gauge, capacity, held := s.gaugeOf(r.gpu), r.gpu.Memory, s.env.Cluster.HeldOf(r.gpu.UUID) > 0
	name, owner := theme.Textf(theme.Faint, "%d ", r.gpu.Index).Add(theme.Plain, string(r.gpu.Model)), s.holders(r, true)
	heat, state, power := temperature(r), s.state(r, now), theme.Line(nil)
	if gauge.Watts != nil {
		power = theme.Textf(theme.Faint, "%.0fW", *gauge.Watts)
	}
	if p := r.part; p != nil {
		name, heat, state, power = theme.Text(theme.Faint, "└ "+cmp.Or(string(p.Device.Profile), p.Device.Share.String())), nil, nil, nil
		gauge, capacity, held, owner = &link.Gauge{}, p.Device.Memory, p.Job != nil, theme.Text(theme.Faint, "free")
		if held {
			gauge, owner = s.env.Cluster.Gauge(r.gpu.UUID, p.Job.ID), s.holder(p.Job)
		}
	}
	if selected { // A bar across it would hide the colours.
		name = name.Left(l.name - 1).In(theme.Selected)
	}
	use := pane.UseOf(gauge, capacity)
	return l.line(name, owner, use.Utilisation(l.bar, held), theme.Join(use.MemoryBar(l.bar), use.MemoryText().Right(9)), heat, power, history(gauge, l.history-2), state)
}

// history is faint for a GPU that has done nothing.
func history(gauge *link.Gauge, width int) theme.Line {
	if slices.ContainsFunc(gauge.Recent, func(percent int32) bool { return percent > 1 }) {
		return theme.Spark(theme.Good, gauge.Recent, width)
	}
	return theme.Spark(theme.Faint, gauge.Recent, width)
}

func temperature(r row) theme.Line {
	const warm, hot = 80, 88
	switch degrees, known := r.node.Temperatures[r.gpu.UUID]; {
	case !known:
		return theme.Text(theme.Faint, "-")
	case degrees >= hot:
		return theme.Textf(theme.Bad, "%dC", degrees)
	case degrees >= warm:
		return theme.Textf(theme.Waiting, "%dC", degrees)
	default:
		return theme.Textf(theme.Plain, "%dC", degrees)
	}
}

func (s *Screen) holder(j *job.View) theme.Line {
	return s.env.Owners.Name(j.Owner.Name).Add(theme.Plain, " "+pane.Label(j))
}

// holders names the owners of a card, or says why it has none.
func (s *Screen) holders(r row, withJob bool) (line theme.Line) {
	switch tenants := s.env.Cluster.Tenants[r.gpu.UUID]; {
	case len(tenants) == 1 && withJob:
		return s.holder(tenants[0].Job)
	case len(tenants) > 0:
		for i, b := range tenants {
			if !slices.ContainsFunc(tenants[:i], func(other pane.Booking) bool { return other.Job.Owner.Name == b.Job.Owner.Name }) {
				line = theme.Join(line, s.env.Owners.Name(b.Job.Owner.Name), theme.Gap(1))
			}
		}
	case hasOutsiders(r.gpu):
		line = theme.Textf(theme.Waiting, "outside: %s (%s)", r.gpu.Outsiders[0].Command, r.gpu.Outsiders[0].User)
	case r.gpu.Fault() != "" && withJob:
		line = theme.Text(theme.Bad, r.gpu.Problem)
	}
	return line
}

// gaugeOf adds up a card's instances where the driver has no utilisation for the card, as in MIG mode.
func (s *Screen) gaugeOf(gpu *inventory.GPU) *link.Gauge {
	card, tenants := *s.env.Cluster.Gauge(gpu.UUID, job.ID{}), s.env.Cluster.Tenants[gpu.UUID]
	if len(tenants) == 0 || slices.ContainsFunc(card.Recent, func(percent int32) bool { return percent >= 0 }) {
		return &card
	}
	sums := make([]float64, len(card.Recent))
	for _, b := range tenants {
		recent := s.env.Cluster.Gauge(gpu.UUID, b.Job.ID).Recent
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

func nodeLine(n *link.NodeView) theme.Line {
	line := theme.Text(theme.Strong, string(n.Name))
	line = theme.Join(line, theme.Gap(max(11-line.Width(), 2)))
	if trouble := pane.NodeTrouble(n); trouble != "" {
		return line.Add(toneOf(n.State()), trouble)
	}
	line = line.Add(theme.Faint, fmt.Sprintf("%.3g/%s CPUs, %s/%s, %s fence", n.BookedCPUs.Float(), n.Hardware.CPUs, pane.Size(n.BookedMemory), pane.Size(n.Hardware.Memory), n.Fence))
	if n.Simulated {
		line = line.Add(theme.Faint, ", simulated")
	}
	return line
}

func toneOf(state link.NodeState) theme.Tone {
	return map[link.NodeState]theme.Tone{link.NodeUnknown: theme.Bad, link.NodeDown: theme.Bad, link.NodeDrained: theme.Waiting, link.NodeMaintenance: theme.Accent}[state]
}

func hasOutsiders(gpu *inventory.GPU) bool {
	return slices.ContainsFunc(gpu.Outsiders, func(o inventory.Outsider) bool { return !o.Desktop })
}

func (s *Screen) state(r row, now time.Time) theme.Line {
	switch held, node := s.env.Cluster.HeldOf(r.gpu.UUID), r.node.State(); {
	case r.gpu.Fault() != "" && node != link.NodeUnknown && node != link.NodeDown:
		return theme.Text(theme.Bad, "dead")
	case node != link.NodeUp:
		return theme.Text(toneOf(node), string(node))
	case r.gpu.Outage != "":
		return theme.Text(theme.Waiting, string(r.gpu.Outage))
	case hasOutsiders(r.gpu):
		return theme.Text(theme.Waiting, string(inventory.Foreign))
	case held > 0 && pane.Unused(s.gaugeOf(r.gpu)):
		return theme.Text(theme.Waiting, "held, idle")
	case held.Partial():
		return theme.Text(theme.Good, "shared")
	case held > 0:
		return theme.Text(theme.Good, "busy")
	case slices.ContainsFunc(s.env.Cluster.Asides[r.gpu.UUID], func(a *job.SetAside) bool { return a.Active(now) }):
		return theme.Text(theme.Faint, "reserved")
	case len(s.env.Cluster.Reservations[r.gpu.UUID]) > 0: // It is kept for a waiting job, which reports call planned too.
		return theme.Text(theme.Faint, "planned")
	}
	return theme.Text(theme.Faint, "free")
}
