// Package render prints jobs, nodes and events, for people and as JSON.
package render

import (
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Screen prints to standard output.
type Screen struct {
	Out io.Writer
	// Width is 0 for no limit.
	Width  int
	Colour bool
	Now    time.Time
}

const usualWidth = 80

// NewScreen takes a terminal's own width. Colour is only for a terminal, and not under NO_COLOR.
func NewScreen(out *os.File) *Screen {
	s := &Screen{Out: out, Width: usualWidth, Now: time.Now()}
	if width, _, err := term.GetSize(int(out.Fd())); err == nil {
		s.Colour = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width > 0 {
			s.Width = width
		}
	} else if width, err := strconv.Atoi(os.Getenv("COLUMNS")); err == nil && width > 0 {
		s.Width = width
	}
	return s
}

// tone is what a piece of text means, and so its colour.
type tone int

const (
	plain tone = iota
	heading
	faint
	good
	busy
	waiting
	bad
	carved
	shared
)

// paint uses the terminal's own palette, which suits both light and dark backgrounds.
func (s *Screen) paint(t tone, text string) string {
	if !s.Colour || t == plain || text == "" {
		return text
	}
	style := lipgloss.NewStyle()
	switch t {
	case heading:
		style = style.Bold(true)
	case faint:
		style = style.Faint(true)
	case good:
		style = style.Foreground(lipgloss.Green)
	case busy:
		style = style.Foreground(lipgloss.Cyan)
	case carved:
		style = style.Foreground(lipgloss.Blue)
	case shared:
		style = style.Foreground(lipgloss.Magenta)
	case waiting:
		style = style.Foreground(lipgloss.Yellow)
	default:
		style = style.Foreground(lipgloss.Red)
	}
	return style.Render(text)
}

// Paragraph prints text wrapped to the screen, after a label that its other lines are indented by.
func (s *Screen) Paragraph(label, text string) {
	indent := ansi.StringWidth(label)
	if s.Width > 0 {
		text = wrap(text, max(s.Width-indent, 20))
	}
	_, _ = io.WriteString(s.Out, label+strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", indent))+"\n")
}

// wrap breaks only at spaces where it can, since a flag or a path that is split cannot be copied.
func wrap(text string, width int) string {
	var out strings.Builder
	column := 0
	for i, word := range strings.Split(text, " ") {
		length := ansi.StringWidth(word)
		if i > 0 && column+1+length > width {
			out.WriteByte('\n')
			column = 0
		} else if i > 0 {
			out.WriteByte(' ')
			column++
		}
		out.WriteString(ansi.Hardwrap(word, width, true))
		column += length
	}
	return out.String()
}

// clock gives a time as briefly as is clear today.
func (s *Screen) clock(t time.Time) string {
	t, now := t.Local(), s.Now.Local()
	if t.Year() == now.Year() && t.YearDay() == now.YearDay() {
		return t.Format(time.TimeOnly)
	}
	return t.Format(time.DateTime)
}
