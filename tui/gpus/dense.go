package gpus

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// grid is the dense form as it was last drawn.
type grid struct {
	across, cellWidth, height int
	byNode                    bool
	rows                      pane.Cursor
}

func (g *grid) at(click pane.Click) (int, bool) {
	if g.cellWidth == 0 || click.X/g.cellWidth >= g.across || !g.rows.Click(click.Y-1) {
		return 0, false
	}
	return g.rows.At*g.across + click.X/g.cellWidth, true
}

// viewDense has a cell for each GPU. To keep all nodes in sight it leaves out their names, and then has one cell for each.
func (s *Screen) viewDense(frame pane.Frame) []theme.Line {
	const longestName = 12
	g, names, gpus := &s.grid, 0, 1
	for _, r := range s.rows {
		names, gpus = max(names, min(len(r.node.Name), longestName)+1), max(gpus, len(r.node.Hardware.GPUs))
	}
	g.height = frame.Height - 1
	if frame.Width/(2+names+gpus)*g.height < len(s.rows) {
		names = 0
	}
	g.cellWidth = 2 + names + gpus
	if names == 0 {
		g.cellWidth--
	}
	g.byNode = frame.Width/g.cellWidth*g.height < len(s.rows)
	if g.byNode {
		g.cellWidth = 2
	}
	g.across = max(frame.Width/g.cellWidth, 1)
	g.rows.Resize((len(s.rows)+g.across-1)/g.across, s.cursor.At/g.across)
	key := theme.Text(theme.Faint, "  █ held  ▒ in part  ▁ unused  ░ reserved  · free  x out of service  ! outside")
	lines := []theme.Line{key.Apart(theme.Textf(theme.Faint, "%d of %d ", s.cursor.At+1, len(s.rows)), frame.Width)}
	from, to := g.rows.Window(g.height)
	for first := from * g.across; first < to*g.across; first += g.across {
		var line theme.Line
		for i := first; i < min(first+g.across, len(s.rows)); i++ {
			line = append(line, s.cell(s.rows[i], i == s.cursor.At, names).Left(g.cellWidth)...)
		}
		lines = append(lines, line)
	}
	return lines
}

func (s *Screen) cell(r row, selected bool, nameWidth int) theme.Line {
	_, marked := s.marked[string(r.node.Name)]
	cell, name := pane.Gutter(selected, marked), theme.Text(theme.Faint, string(r.node.Name)).Left(nameWidth-1)
	switch {
	case nameWidth > 0 && selected:
		cell = theme.Join(cell, name.In(theme.Selected), theme.Gap(1))
	case nameWidth > 0:
		cell = theme.Join(cell, name, theme.Gap(1))
	case selected:
		cell = theme.Fill(theme.Selected, "▸", 1)
	case marked:
		cell = theme.Fill(theme.Accent, "✓", 1)
	default:
		cell = theme.Gap(1)
	}
	looks := make([]look, len(r.node.Hardware.GPUs))
	for i := range looks {
		looks[i] = s.lookOf(row{node: r.node, gpu: &r.node.Hardware.GPUs[i]})
	}
	if s.grid.byNode && len(looks) > 0 {
		looks = []look{summarise(looks)}
	}
	for _, l := range looks {
		cell = append(cell, l.cell()...)
	}
	return cell
}

// use is what a GPU is put to. Of those of a node, the greatest matters most.
type use int

const (
	idle use = iota
	reserved
	held
	partlyHeld
	unused
	outside
	outOfService
)

var glyphs = [...]string{idle: "·", reserved: "░", held: "█", partlyHeld: "▒", unused: "▁", outside: "!", outOfService: "x"}

type look struct {
	tone theme.Tone
	use  use
}

func (l look) cell() theme.Line { return theme.Fill(l.tone, glyphs[l.use], 1) }

func (s *Screen) lookOf(r row) look {
	switch tenants := s.env.Cluster.Tenants[r.gpu.UUID]; {
	case hasOutsiders(r.gpu):
		return look{theme.Waiting, outside}
	case r.gpu.Fault() != "":
		return look{theme.Bad, outOfService}
	case pane.Trouble(r.node, r.gpu) != "":
		return look{cmp.Or(toneOf(r.node.State()), theme.Waiting), outOfService}
	case len(tenants) > 0 && pane.Unused(s.env.Cluster.Gauge(r.gpu.UUID, job.ID{})):
		return look{s.env.Owners.Of(tenants[0].Job.Owner.Name), unused}
	case s.env.Cluster.HeldOf(r.gpu.UUID) >= inventory.WholeGPU:
		return look{s.env.Owners.Of(tenants[0].Job.Owner.Name), held}
	case len(tenants) > 0:
		return look{s.env.Owners.Of(tenants[0].Job.Owner.Name), partlyHeld}
	case len(s.env.Cluster.Reservations[r.gpu.UUID]) > 0:
		return look{theme.Faint, reserved}
	}
	return look{theme.Faint, idle}
}

func summarise(looks []look) look {
	most := slices.MaxFunc(looks, func(a, b look) int { return cmp.Compare(a.use, b.use) })
	if most.use == held && slices.ContainsFunc(looks, func(l look) bool { return l.use < held }) {
		most.use = partlyHeld
	}
	return most
}
