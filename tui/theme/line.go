package theme

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

type span struct {
	text  string
	tone  Tone
	width int
}

// Line is one row of the screen, or a part of one. Its methods leave it as it is.
type Line []span

// Width counts the cells that clean text takes.
func Width(text string) int {
	for i := range len(text) {
		if text[i] >= 0x80 {
			return ansi.StringWidth(text)
		}
	}
	return len(text)
}

// Text takes any text at all.
func Text(tone Tone, text string) Line {
	text = clean(text)
	if text == "" {
		return nil
	}
	return Line{{text, tone, Width(text)}}
}

// Textf is Text with a format.
func Textf(tone Tone, format string, values ...any) Line {
	return Text(tone, fmt.Sprintf(format, values...))
}

// Fill repeats a glyph.
func Fill(tone Tone, glyph string, count int) Line {
	if count <= 0 {
		return nil
	}
	return Line{{strings.Repeat(glyph, count), tone, count}}
}

// Gap is blank.
func Gap(width int) Line { return Fill(Plain, " ", width) }

// Join puts parts side by side.
func Join(parts ...Line) Line { return slices.Concat(parts...) }

// Add puts more text at the end.
func (l Line) Add(tone Tone, text string) Line { return Join(l, Text(tone, text)) }

// Width counts its cells.
func (l Line) Width() (width int) {
	for _, s := range l {
		width += s.width
	}
	return width
}

func (l Line) String() string {
	var text strings.Builder
	for _, s := range l {
		text.WriteString(s.text)
	}
	return text.String()
}

// Cut ends a line that is too wide with an ellipsis.
func (l Line) Cut(width int) Line {
	if l.Width() <= width {
		return l
	}
	var cut Line
	for _, s := range l {
		if s.width >= width && width > 0 {
			s.text = ansi.Truncate(s.text, width-1, "") + "…"
			s.width = Width(s.text)
			return append(cut, s)
		}
		width -= s.width
		if width <= 0 {
			break
		}
		cut = append(cut, s)
	}
	return cut
}

// Left makes it exactly so wide, with any room after it.
func (l Line) Left(width int) Line {
	l = l.Cut(width)
	return Join(l, Gap(width-l.Width()))
}

// Right is Left with the room before it.
func (l Line) Right(width int) Line {
	l = l.Cut(width)
	return Join(Gap(width-l.Width()), l)
}

// Apart puts another line at the far end, if there is room for it.
func (l Line) Apart(other Line, width int) Line {
	if room := width - l.Width() - other.Width(); room > 0 {
		return Join(l, Gap(room), other)
	}
	return l
}

// In gives all of it one tone.
func (l Line) In(tone Tone) Line { return Line{{l.String(), tone, l.Width()}} }

// trimmed drops the blank end, unless that shows as a bar.
func (l Line) trimmed(bare bool) Line {
	l = slices.Clone(l)
	for ; len(l) > 0 && (bare || l[len(l)-1].tone == Plain); l = l[:len(l)-1] {
		if last := &l[len(l)-1]; strings.TrimRight(last.text, " ") != "" {
			last.text = strings.TrimRight(last.text, " ")
			break
		}
	}
	return l
}

// Wrap breaks text at spaces.
func Wrap(tone Tone, text string, width int) (lines []Line) {
	for part := range strings.SplitSeq(ansi.Wrap(clean(text), max(width, 8), ""), "\n") {
		lines = append(lines, Text(tone, part))
	}
	return lines
}

// Fold breaks text at the edge, as a terminal does.
func Fold(tone Tone, text string, width int) (lines []Line) {
	for part := range strings.SplitSeq(ansi.Hardwrap(clean(text), max(width, 2), true), "\n") {
		lines = append(lines, Text(tone, part))
	}
	return lines
}

// Indent puts a label before the first line, and as much room before the rest.
func Indent(label Line, lines []Line) []Line {
	for i := range lines {
		lines[i] = Join(label, lines[i])
		if i == 0 {
			label = Gap(label.Width())
		}
	}
	return lines
}

// Rule is a heading across the screen.
func Rule(title Line, width int) Line {
	title = Join(Fill(Faint, "─", 1), Gap(1), title.Cut(width-4), Gap(1))
	return Join(title, Fill(Faint, "─", width-title.Width()))
}

// Beside puts two columns of lines side by side, with a rule between them.
func Beside(left, right []Line, leftWidth, height int) []Line {
	lines := make([]Line, height)
	for i := range lines {
		lines[i] = Join(At(left, i).Left(leftWidth), Text(Faint, " │ "), At(right, i))
	}
	return lines
}

// At is blank past the last line.
func At(lines []Line, i int) Line {
	if i < len(lines) {
		return lines[i]
	}
	return nil
}

// Rows cuts or pads to a height.
func Rows(lines []Line, height int) []Line {
	rows := make([]Line, max(height, 0))
	copy(rows, lines)
	return rows
}

// Band is one part of a stacked bar. Each has its own glyph, so that a bar reads without colour.
type Band struct {
	Tone   Tone
	Glyph  string
	Amount float64
}

// Stack rounds each band's far edge, so that the bands fill their part of the bar exactly.
func Stack(bands []Band, full float64, width int) (bar Line) {
	sum, drawn := 0.0, 0
	for _, band := range bands {
		sum += band.Amount
		if full > 0 {
			edge := min(int(math.Round(sum/full*float64(width))), width)
			bar, drawn = Join(bar, Fill(band.Tone, band.Glyph, edge-drawn)), max(edge, drawn)
		}
	}
	return bar.Left(width)
}

// Meter shows a part of a whole.
func Meter(tone Tone, part, whole float64, width int) Line {
	return Stack([]Band{{tone, "■", part}, {Faint, "·", max(whole, 1e-9) - part}}, max(whole, 1e-9), width)
}

// Spark draws the last of some percentages. One below zero is unknown.
func Spark(tone Tone, percents []int32, width int) Line {
	var text strings.Builder
	levels := []rune(sparkles)
	for _, percent := range percents[max(len(percents)-max(width, 0), 0):] {
		if percent < 0 {
			text.WriteByte(' ')
		} else {
			text.WriteRune(levels[min(int(percent)*len(levels)/100, len(levels)-1)])
		}
	}
	return Text(tone, text.String())
}

// Block is a bar with a label in it, and a cell's gap from the next. Without colour it has brackets.
func (t *Theme) Block(owner Tone, label string, width int) Line {
	switch text := Text(owner.Filled(), label); {
	case width < 3:
		return Fill(owner, "█", width)
	case t.Colour:
		return Join(Join(Gap(min(width/6, 1)), text).Left(width-1).In(owner.Filled()), Gap(1))
	default:
		text = text.Cut(width - 2)
		return Join(Text(Plain, "["), text, Fill(Plain, "=", width-2-text.Width()), Text(Plain, "]"))
	}
}
