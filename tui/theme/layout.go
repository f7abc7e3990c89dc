package theme

import (
	"strings"

	"charm.land/lipgloss/v2"

	"github.com/tessel-scheduler/tessel/tui/fit"
)

// BoxMargin is what a box takes of the width, and BoxRows of the height.
const (
	BoxMargin = 4
	BoxRows   = 2
)

// Drawn takes back what Lip Gloss or Bubbles has made of the theme's own text and styles.
func Drawn(block string) (lines []Line) {
	for row := range strings.SplitSeq(block, "\n") {
		lines = append(lines, Line{{row, Plain, fit.Width(row)}})
	}
	return lines
}

// block gives lines as Lip Gloss takes them, each exactly so wide.
func (t *Theme) block(lines []Line, width int) string {
	var out strings.Builder
	for i, line := range lines {
		if i > 0 {
			out.WriteByte('\n')
		}
		t.write(&out, line.Left(width))
	}
	return out.String()
}

// sized is Drawn for a block whose width is known.
func sized(block string, width int) (lines []Line) {
	for row := range strings.SplitSeq(block, "\n") {
		lines = append(lines, Line{{row, Plain, width}})
	}
	return lines
}

// Box puts a border around some lines, with a title in its top edge.
func (t *Theme) Box(tone Tone, title Line, body []Line, width, height int) []Line {
	border, inner := lipgloss.RoundedBorder(), max(width-BoxMargin, 1)
	top := Join(Text(tone, border.TopLeft), ruleIn(tone, title, inner+2), Text(tone, border.TopRight))
	style := lipgloss.NewStyle().Border(border).BorderTop(false).BorderForeground(t.Style(tone).GetForeground()).Padding(0, 1)
	return append([]Line{top}, sized(style.Render(t.block(Rows(body, max(height-BoxRows, 1)), inner)), inner+BoxMargin)...)
}

// Beside puts blocks side by side. Each is as wide as its widest line.
func (t *Theme) Beside(blocks ...[]Line) []Line {
	texts, total := make([]string, len(blocks)), 0
	for i, lines := range blocks {
		width := 0
		for _, line := range lines {
			width = max(width, line.Width())
		}
		texts[i], total = t.block(lines, width), total+width
	}
	return sized(lipgloss.JoinHorizontal(lipgloss.Top, texts...), total)
}

// Rule is a heading across the screen.
func Rule(title Line, width int) Line { return ruleIn(Faint, title, width) }

func ruleIn(tone Tone, title Line, width int) Line {
	if title.Width() > 0 {
		title = Join(Fill(tone, "─", 1), Gap(1), title.Cut(width-4), Gap(1))
	}
	return Join(title, Fill(tone, "─", width-title.Width()))
}

// Rows cuts or pads to a height.
func Rows(lines []Line, height int) []Line {
	rows := make([]Line, max(height, 0))
	copy(rows, lines)
	return rows
}
