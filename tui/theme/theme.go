// Package theme turns lines of toned text into what a terminal takes. All text passes through it, so none can
// drive the terminal or overrun its line.
package theme

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Tone is what a piece of text means, and so how it looks.
type Tone int

// The tones. Green, amber and red are for states alone. The tones of a log's own colours follow them, and then those of owners.
const (
	Plain Tone = iota
	Strong
	Faint
	Accent
	Good
	Waiting
	Bad
	// Selected is a row under the cursor, Alarm a notice that must not be missed, and Found a match of a search.
	Selected
	Alarm
	Found
	firstInk
	firstOwner = firstInk + 256
)

// The colours are middle tones of the fixed 256, which read on light and dark backgrounds alike.
const green, amber, red ansi.IndexedColor = 34, 172, 167

// Ink is the tone of a colour that a job has printed in.
func Ink(colour ansi.IndexedColor) Tone { return firstInk + Tone(colour) }

// Theme is what a terminal can show.
type Theme struct {
	// Colour false leaves bold, faint and reverse, unless Bare leaves nothing.
	Colour, ASCII, Bare bool
	styles              []lipgloss.Style
	// codes has what goes before and after the text of each tone. Styling each piece afresh would cost most of a frame.
	codes [][2]string
}

// New works out the codes of its tones.
func New(colour, ascii, bare bool) *Theme {
	t, plain := &Theme{Colour: colour && !bare, ASCII: ascii, Bare: bare}, lipgloss.NewStyle()
	ink := func(colour ansi.IndexedColor) lipgloss.Style {
		if !t.Colour {
			return plain
		}
		return plain.Foreground(colour)
	}
	block := func(text, paper ansi.IndexedColor) lipgloss.Style {
		if !t.Colour {
			return plain.Reverse(true)
		}
		return plain.Foreground(text).Background(paper)
	}
	t.styles = []lipgloss.Style{
		Plain: plain, Strong: plain.Bold(true), Faint: ink(244).Faint(!t.Colour), Accent: ink(33).Bold(true), Good: ink(green),
		Waiting: ink(amber), Bad: ink(red).Bold(true), Selected: block(231, 25), Alarm: block(231, 124).Bold(true), Found: block(16, 220),
	}
	for colour := range firstOwner - firstInk {
		t.styles = append(t.styles, ink(ansi.IndexedColor(colour)))
	}
	for _, colour := range ownerColours {
		t.styles = append(t.styles, ink(colour), block(textOn(colour), colour).Reverse(false))
	}
	for i := range t.styles {
		if bare {
			t.styles[i] = plain
		}
		before, after, _ := strings.Cut(t.styles[i].Render("~"), "~")
		t.codes = append(t.codes, [2]string{before, after})
	}
	return t
}

// Style gives a tone as Lip Gloss and Bubbles take it.
func (t *Theme) Style(tone Tone) lipgloss.Style { return t.styles[tone] }

// The glyphs that the screens draw with, each above the character that stands for it in ASCII.
const (
	glyphs   = "█▓▒░·─│╭╮╰╯┬┼▁▂▃▄▅▆▇…→←↑↓●▸▾✓━■▌╌┤└▴"
	inASCII  = "#%=:.-|+++++|_.,-~*^~><^v*>v*=#|~|`^"
	sparkles = "▁▂▃▄▅▆▇█"
)

// toASCII keeps the width.
func toASCII(text string) string {
	var out strings.Builder
	for text != "" {
		cluster, width := ansi.FirstGraphemeCluster(text, ansi.GraphemeWidth)
		switch i := strings.Index(glyphs, cluster); {
		case len(cluster) == 1:
			out.WriteString(cluster)
		case i >= 0:
			out.WriteByte(inASCII[utf8.RuneCountInString(glyphs[:i])])
		default:
			out.WriteString(strings.Repeat("?", width))
		}
		text = text[len(cluster):]
	}
	return out.String()
}

// Render gives exactly so many rows, none wider than the screen.
func (t *Theme) Render(lines []Line, width, height int) string {
	var out strings.Builder
	for row := range height {
		if row > 0 {
			out.WriteByte('\n')
		}
		if row >= len(lines) {
			continue
		}
		t.write(&out, lines[row].Cut(width).trimmed(t.Bare))
	}
	return out.String()
}

func (t *Theme) write(out *strings.Builder, line Line) {
	for _, span := range line {
		if t.ASCII {
			span.text = toASCII(span.text)
		}
		out.WriteString(t.codes[span.tone][0])
		out.WriteString(span.text)
		out.WriteString(t.codes[span.tone][1])
	}
}

// clean also drops what joins or restyles emoji, on whose widths terminals differ.
func clean(text string) string {
	const firstSkinTone, lastSkinTone = 0x1f3fb, 0x1f3ff
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxLatin1 && unicode.In(r, unicode.Cf, unicode.Variation_Selector) || r >= firstSkinTone && r <= lastSkinTone {
			return -1
		}
		return r
	}, job.Printable(text))
}
