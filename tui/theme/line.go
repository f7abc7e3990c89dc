package theme

import (
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/tessel-scheduler/tessel/tui/fit"
)

type span struct {
	text  string
	tone  Tone
	width int
}

// Line is one row of the screen, or a part of one. Its methods leave it as it is.
type Line []span

// Text takes any text at all.
func Text(tone Tone, text string) Line {
	text = clean(text)
	if text == "" {
		return nil
	}
	return Line{{text, tone, fit.Width(text)}}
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
			s.width = fit.Width(s.text)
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

// Fold breaks a line at the edge, as a terminal does.
func (l Line) Fold(width int) []Line {
	rows, room := []Line{nil}, max(width, 2)
	for _, s := range l {
		for s.width > room {
			head := ansi.Truncate(s.text, room, "")
			rows[len(rows)-1] = append(rows[len(rows)-1], span{head, s.tone, fit.Width(head)})
			s.text, rows, room = s.text[len(head):], append(rows, nil), max(width, 2)
			s.width = fit.Width(s.text)
		}
		rows[len(rows)-1], room = append(rows[len(rows)-1], s), room-s.width
	}
	return rows
}
