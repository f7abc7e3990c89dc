package queue

import "unicode/utf8"

const (
	keptLines   = 5000
	longestLine = 1000
)

// page follows what progress bars do with the cursor, and drops every other escape code.
type page struct {
	lines       [][]rune
	row, column int
	state       escapeState
	argument    int
	partial     []byte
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
		p.lines = [][]rune{nil}
	}
	switch {
	case b == '\n':
		p.state, p.partial = inText, nil
		p.down()
	case b == '\x1b':
		p.state, p.argument = afterEscape, 0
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
		line = append(line, ' ')
	}
	line[p.column], p.lines[p.row], p.column = r, line, p.column+1
}

func (p *page) escape(b byte) {
	switch {
	case p.state == afterEscape && b == '[':
		p.state = inControlSequence
	case p.state == afterEscape && (b == ']' || b == 'P' || b == '_' || b == '^' || b == 'X'):
		p.state = inString
	case p.state == inString && b != '\a', p.state == afterEscape && b < '0':
	case p.state == inControlSequence && b < '@':
		if b >= '0' && b <= '9' {
			p.argument = min(p.argument*10+int(b-'0'), keptLines)
		}
	case p.state == inControlSequence:
		p.state = inText
		p.control(b)
	default:
		p.state = inText
	}
}

func (p *page) control(final byte) {
	switch count := max(p.argument, 1); final {
	case 'A':
		p.row = max(p.row-count, 0)
	case 'F':
		p.row, p.column = max(p.row-count, 0), 0
	case 'B':
		p.row = min(p.row+count, len(p.lines)-1)
	case 'G':
		p.column = min(count-1, longestLine)
	case 'K':
		if line := p.lines[p.row]; p.argument == 0 {
			p.lines[p.row] = line[:min(p.column, len(line))]
		} else {
			p.lines[p.row] = line[:0]
		}
	}
}
