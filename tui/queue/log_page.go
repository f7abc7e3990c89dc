package queue

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/tessel-scheduler/tessel/tui/theme"
)

const (
	keptLines   = 5000
	longestLine = 1000
)

// character is one place of a page.
type character struct {
	rune
	tone theme.Tone
}

// page follows what progress bars do with the cursor, and the colours of text. It drops every other escape code.
type page struct {
	lines       [][]character
	tone        theme.Tone
	row, column int
	state       escapeState
	// arguments are those of the control sequence that is being read.
	arguments []int
	partial   []byte
	// dropped counts the lines that are no longer kept.
	dropped int
}

type escapeState int

const (
	inText escapeState = iota
	afterEscape
	inControlSequence
	inString
)

func (p *page) put(b byte) {
	if p.lines == nil {
		p.lines = [][]character{nil}
	}
	switch {
	case b == '\n':
		p.state, p.partial = inText, nil
		p.down()
	case b == '\x1b':
		p.state, p.arguments = afterEscape, append(p.arguments[:0], 0)
	case p.state != inText:
		p.escape(b)
	case b == '\r':
		p.column = 0
	case b == '\b':
		p.column = max(p.column-1, 0)
	case b == '\t':
		p.column = min(p.column/8*8+8, longestLine)
	case b < ' ' || b == 0x7f:
	case b < utf8.RuneSelf:
		p.partial = nil
		p.print(rune(b))
	default:
		p.partial = append(p.partial, b)
		if utf8.FullRune(p.partial) {
			r, _ := utf8.DecodeRune(p.partial)
			p.partial = p.partial[:0]
			if r == utf8.RuneError {
				r = '?'
			}
			p.print(r)
		}
	}
}

func (p *page) down() {
	p.row, p.column = p.row+1, 0
	if p.row < len(p.lines) {
		return
	}
	p.lines = append(p.lines, nil)
	if len(p.lines) > keptLines {
		p.lines, p.row, p.dropped = p.lines[1:], p.row-1, p.dropped+1
	}
}

func (p *page) print(r rune) {
	if p.column >= longestLine {
		return
	}
	line := p.lines[p.row]
	for len(line) <= p.column {
		line = append(line, character{rune: ' '})
	}
	line[p.column], p.lines[p.row], p.column = character{r, p.tone}, line, p.column+1
}

func (p *page) escape(b byte) {
	switch {
	case p.state == afterEscape && b == '[':
		p.state = inControlSequence
	case p.state == afterEscape && (b == ']' || b == 'P' || b == '_' || b == '^' || b == 'X'):
		p.state = inString
	case p.state == inString && b != '\a', p.state == afterEscape && b < '0':
	case p.state == inControlSequence && b < '@':
		const mostArguments = 16
		if last := &p.arguments[len(p.arguments)-1]; b >= '0' && b <= '9' {
			*last = min(*last*10+int(b-'0'), keptLines)
		} else if (b == ';' || b == ':') && len(p.arguments) < mostArguments {
			p.arguments = append(p.arguments, 0)
		}
	case p.state == inControlSequence:
		p.state = inText
		p.control(b)
	default:
		p.state = inText
	}
}

func (p *page) control(final byte) {
	switch count := max(p.arguments[0], 1); final {
	case 'm':
		p.restyle(p.arguments)
	case 'A':
		p.row = max(p.row-count, 0)
	case 'F':
		p.row, p.column = max(p.row-count, 0), 0
	case 'B':
		p.row = min(p.row+count, len(p.lines)-1)
	case 'G':
		p.column = min(count-1, longestLine)
	case 'K':
		if line := p.lines[p.row]; p.arguments[0] == 0 {
			p.lines[p.row] = line[:min(p.column, len(line))]
		} else {
			p.lines[p.row] = line[:0]
		}
	}
}

// restyle takes bold and the colours of text. It leaves out backgrounds, black and white, which might make text unreadable.
func (p *page) restyle(codes []int) {
	const reset, bold, normal, dark, bright, extended, usual, extendedPaper, indexed = 0, 1, 22, 30, 90, 38, 39, 48, 5
	ink := func(colour ansi.IndexedColor) {
		if p.tone = theme.Ink(colour); slices.Contains([]ansi.IndexedColor{0, 7, 15, 16, 231}, colour) {
			p.tone = theme.Plain
		}
	}
	for ; len(codes) > 0; codes = codes[1:] {
		switch code := codes[0]; {
		case code == reset || code == usual || code == normal && p.tone == theme.Strong:
			p.tone = theme.Plain
		case code == bold && p.tone == theme.Plain:
			p.tone = theme.Strong
		case code >= dark && code < dark+8:
			ink(ansi.IndexedColor(code - dark))
		case code >= bright && code < bright+8:
			ink(ansi.IndexedColor(code - bright + 8))
		case code != extended && code != extendedPaper:
		case len(codes) > 2 && codes[1] == indexed:
			if codes = codes[2:]; code == extended {
				ink(ansi.IndexedColor(codes[0]))
			}
		case len(codes) > 4:
			if code == extended {
				ink(ansi.Convert256(ansi.RGBColor{R: uint8(codes[2]), G: uint8(codes[3]), B: uint8(codes[4])}))
			}
			codes = codes[4:]
		}
	}
}

func lowerText(line []character) []rune {
	letters := make([]rune, len(line))
	for i, c := range line {
		letters[i] = unicode.ToLower(c.rune)
	}
	return letters
}

// toLine marks each place that has the text which is sought, in any case.
func toLine(characters []character, sought string) (line theme.Line) {
	if letters, wanted := lowerText(characters), []rune(strings.ToLower(sought)); len(wanted) > 0 {
		characters = slices.Clone(characters)
		for i := 0; i+len(wanted) <= len(letters); i++ {
			for k := 0; k < len(wanted) && slices.Equal(letters[i:i+len(wanted)], wanted); k++ {
				characters[i+k].tone = theme.Found
			}
		}
	}
	var text []rune
	for i, c := range characters {
		if text = append(text, c.rune); i+1 == len(characters) || characters[i+1].tone != c.tone {
			line, text = append(line, theme.Text(c.tone, string(text))...), text[:0]
		}
	}
	return line
}
