package gpus

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// Panel has a line for each card if they fit, in up to two columns, and otherwise one for each node.
func (s *Screen) Panel(frame pane.Frame) []theme.Line {
	const cardWidth, nodeWidth = 38, 20
	cluster := s.env.Cluster
	if cluster == nil || frame.Height < 1 {
		return nil
	}
	names := 0
	for i := range cluster.Nodes {
		names = max(names, min(len(cluster.Nodes[i].Name), 12))
	}
	var cells []theme.Line
	across := (cluster.GPUs + frame.Height - 1) / frame.Height
	if across > 0 && across <= frame.Width/cardWidth {
		for i := range cluster.Nodes {
			for _, gpu := range cardsOf(row{node: &cluster.Nodes[i]}) {
				cells = append(cells, s.briefCard(row{node: &cluster.Nodes[i], gpu: gpu}, names, frame.Sized(frame.Width/across-min(across-1, 1), 1)))
			}
		}
	} else {
		across = max(min((len(cluster.Nodes)+frame.Height-1)/frame.Height, frame.Width/nodeWidth), 1)
		for i := range min(len(cluster.Nodes), across*frame.Height) {
			cells = append(cells, s.briefNode(&cluster.Nodes[i], names, frame.Width/across))
		}
		if more := len(cluster.Nodes) - len(cells); more > 0 {
			cells[len(cells)-1] = theme.Textf(theme.Faint, "and %d more", more+1)
		}
	}
	lines := make([]theme.Line, (len(cells)+across-1)/across)
	for i, cell := range cells {
		lines[i%len(lines)] = theme.Join(lines[i%len(lines)], cell.Cut(frame.Width/across).Left(frame.Width/across))
	}
	return lines
}

func (s *Screen) briefCard(r row, names int, frame pane.Frame) theme.Line {
	const roomForJobs, roomForFigures = 48, 70
	use, owner := pane.UseOf(s.gaugeOf(r.gpu), r.gpu.Memory), s.holders(r, frame.Width >= roomForJobs)
	held, bar := len(s.env.Cluster.Tenants[r.gpu.UUID]) > 0, max(frame.Width/8, 4)
	memory := use.MemoryBar(bar)
	if frame.Width >= roomForFigures {
		memory = theme.Join(memory, use.MemoryText().Right(9), temperature(r).Right(4))
	}
	if !held {
		owner = s.state(r, frame.Now)
	}
	name := theme.Join(theme.Text(theme.Plain, string(r.node.Name)).Cut(names), theme.Textf(theme.Faint, ":%d", r.gpu.Index)).Left(names + 3)
	figures := theme.Join(theme.Gap(1), use.Utilisation(bar, held), theme.Gap(1), memory)
	return theme.Join(name, owner.Left(frame.Width-name.Width()-figures.Width()), figures)
}

// briefNode has a cell for each GPU, as high as that is busy, and then the node's trouble or its owners.
func (s *Screen) briefNode(n *link.NodeView, names, width int) theme.Line {
	line := theme.Text(theme.Plain, string(n.Name)).Left(names).Add(theme.Plain, " ")
	var owners []string
	cellWidth := max(min(width/24, 3), 1)
	for _, gpu := range cardsOf(row{node: n}) {
		look := s.lookOf(row{node: n, gpu: gpu})
		cell := look.cell()
		if percent, known := s.gaugeOf(gpu).Percent(); known && (look.use == held || look.use == partlyHeld) {
			cell = theme.Spark(look.tone, []int32{percent}, 1)
		}
		line = theme.Join(line, slices.Repeat(cell, max(cellWidth-1, 1)), theme.Gap(min(cellWidth-1, 1)))
		for _, b := range s.env.Cluster.Tenants[gpu.UUID] {
			if !slices.Contains(owners, b.Job.Owner.Name) {
				owners = append(owners, b.Job.Owner.Name)
			}
		}
	}
	if line = line.Left(max(line.Width(), names+1+8*cellWidth)); line.Width()+6 > width {
		return line
	}
	if state := n.State(); state != link.NodeUp {
		line = line.Add(toneOf(state), " "+string(state))
	}
	for _, owner := range owners {
		line = theme.Join(line, theme.Gap(1), s.env.Owners.Name(owner))
	}
	return line.Cut(width - 1)
}
