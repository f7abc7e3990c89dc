// Package theme turns lines of toned text into what a terminal takes. All text passes through it, so none can
// drive the terminal or overrun its line.
package theme

import (
	"hash/fnv"
	"strings"
	"unicode"
	"unicode/utf8"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Tone is what a piece of text means, and so how it looks.
type Tone int

// The tones. Those of owners follow them.
const (
	Plain Tone = iota
	Strong
	Faint
	Accent
	Good
	Busy
	Waiting
	Bad
	Carved
	Shared
	// Selected is a row under the cursor, and Alarm a notice that must not be missed.
	Selected
	Alarm
	firstOwner
)

// The colours are middle tones of the fixed 256, which read on light and dark backgrounds alike.
var ownerColours = [...]ansi.IndexedColor{32, 172, 35, 170, 37, 104, 167, 106}

// Owner is the tone of the n-th owner's text, and Filled that of a bar of theirs.
func Owner(n int) Tone { return firstOwner + 2*Tone(n%len(ownerColours)) }

// Filled is the bar that goes with an owner's tone.
func (t Tone) Filled() Tone { return t + 1 }

// Owners gives names their tones. A name keeps its own, and the first eight differ.
type Owners map[string]Tone

// Of gives a name's tone.
func (o Owners) Of(name string) Tone {
	if tone, known := o[name]; known {
		return tone
	}
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(name)) // It cannot fail.
	n, taken := int(hash.Sum32()%uint32(len(ownerColours))), map[Tone]bool{}
	for _, tone := range o {
		taken[tone] = true
		if len(taken) == len(ownerColours) {
			break
		}
	}
	for len(taken) < len(ownerColours) && taken[Owner(n)] {
		n++
	}
	o[name] = Owner(n)
	return Owner(n)
}

// Theme is what a terminal can show.
type Theme struct {
	// Colour false leaves bold, faint and reverse, unless Bare leaves nothing.
	Colour, ASCII, Bare bool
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
	block := func(ink, paper ansi.IndexedColor) lipgloss.Style {
		if !t.Colour {
			return plain.Reverse(true)
		}
		return plain.Foreground(ink).Background(paper)
	}
	styles := []lipgloss.Style{
		Plain: plain, Strong: plain.Bold(true), Faint: ink(244).Faint(!t.Colour), Accent: ink(33).Bold(true), Good: ink(34), Busy: ink(37),
		Waiting: ink(172), Bad: ink(167).Bold(true), Carved: ink(69), Shared: ink(170), Selected: block(231, 25), Alarm: block(231, 124).Bold(true),
	}
	for _, colour := range ownerColours {
		styles = append(styles, ink(colour), block(16, colour))
		if !t.Colour {
			styles[len(styles)-1] = plain
		}
	}
	for _, style := range styles {
		before, after, _ := strings.Cut(style.Render("~"), "~")
		t.codes = append(t.codes, [2]string{before, after})
	}
	return t
}

// The glyphs that the screens draw with, each above the character that stands for it in ASCII.
const (
	glyphs   = "█▓▒░·─│╭╮╰╯┬┼▁▂▃▄▅▆▇…→←↑↓●▸▾✓━■"
	inASCII  = "#%=:.-|+++++|_.,-~*^~><^v*>v*=#"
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
		for _, span := range lines[row].Cut(width).trimmed(t.Bare) {
			if t.ASCII {
				span.text = toASCII(span.text)
			}
			if t.Bare {
				out.WriteString(span.text)
			} else {
				out.WriteString(t.codes[span.tone][0] + span.text + t.codes[span.tone][1])
			}
		}
	}
	return out.String()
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
