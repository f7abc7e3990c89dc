package script

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"
)

// Directive is one line's options, without their prefix.
type Directive struct {
	Line    int
	Text    string
	Dialect *Dialect
}

// ownDialect is that of the lines that take submit's flags.
var ownDialect = &Dialect{Prefix: "#TESSEL"}

var hereDocument = Regexp(`(?:^|[^<])<<-?\s*['"\\]?([A-Za-z_]\w*)`)

// Bounds on what is read, which keep a mistaken file from taking long.
const (
	maxDirectives     = 1000
	maxDirectiveBytes = 32 << 10
)

// Scan finds the directives that their own schedulers would read.
func (r *Reader) Scan(script []byte, dialects []*Dialect) (found []Directive, err error) {
	if err := r.checkText(script); err != nil {
		return nil, err
	}
	lines, commandSeen := strings.Split(plainText(string(script)), "\n"), false
	dialects = append(slices.Clip(dialects), ownDialect)
	var ends map[string]int
	for i := 0; i < len(lines); i++ {
		text, indented := strings.TrimSpace(lines[i]), strings.HasPrefix(lines[i], " ")
		d := directiveOf(text, dialects)
		d.Line = i + 1
		for ; d.continues() && i+1 < len(lines); i++ {
			d.Text = strings.TrimSuffix(d.Text, `\`) + strings.TrimRight(strings.TrimPrefix(strings.TrimLeft(lines[i+1], " "), d.Dialect.Prefix), " ")
		}
		r.Line, r.Text = d.Line, d.Text
		switch {
		case d.Dialect == nil && text != "" && text[0] != '#':
			// A colon on the first line is an old way to name the shell.
			commandSeen = commandSeen || i > 0 || text != ":"
			if strings.Contains(text, "<<") {
				if ends == nil {
					ends = lastLines(lines)
				}
				i = pastHereDocument(lines, i, ends)
			}
		case d.Text == "":
		case commandSeen && !d.Dialect.BelowCommands:
			r.Warn(d.Text, d.Dialect.Prefix+" lines are read only above the first command")
		case indented && d.Dialect.Unindented:
			r.Warn(d.Text, d.Dialect.Prefix+" must start its line")
		case len(d.Text) > maxDirectiveBytes || len(found)+len(r.Own) == maxDirectives:
			return nil, r.Fail(errors.New("a script may have 1000 directives, of up to 32K each"))
		case d.Dialect == ownDialect:
			r.Own = append(r.Own, d)
		default:
			found = append(found, d)
		}
	}
	return found, nil
}

// checkText names the files in which every directive would go unseen.
func (r *Reader) checkText(script []byte) error {
	first, rest, _ := bytes.Cut(script, []byte("\n"))
	r.Line = 1
	switch {
	case bytes.HasPrefix(script, []byte("\xff\xfe")), bytes.HasPrefix(script, []byte("\xfe\xff")):
		r.Text = "the file"
		return r.Fail(errors.New("it is in UTF-16; save it in UTF-8"))
	case bytes.Contains(first, []byte("\r#")), len(rest) == 0 && bytes.HasSuffix(script, []byte("\r")),
		bytes.HasPrefix(first, []byte("#")) && bytes.Contains(bytes.TrimRight(first, "\r"), []byte("\r")):
		r.Text = "the file"
		return r.Fail(errors.New("its lines end in CR alone; save it with Unix line ends"))
	case bytes.HasPrefix(script, []byte(`{\rtf`)):
		r.Text = "the file"
		return r.Fail(errors.New("it is rich text; save it as plain text"))
	case bytes.HasPrefix(script, []byte("```")):
		r.Text = string(first)
		return r.Fail(errors.New("it is the fence around text that was pasted; delete it and the one at the end"))
	}
	return nil
}

// continues holds for a line that ends in a backslash, outside a comment.
func (d Directive) continues() bool {
	return d.Dialect != nil && d.Dialect.Continues && strings.HasSuffix(d.Text, `\`) && !strings.Contains(d.Text, " #") && len(d.Text) <= maxDirectiveBytes
}

func lastLines(lines []string) map[string]int {
	last := map[string]int{}
	for i, line := range lines {
		last[strings.TrimSpace(line)] = i
	}
	return last
}

// pastHereDocument skips what may be the script of another job. With no line to end it, << is a shift.
func pastHereDocument(lines []string, i int, ends map[string]int) int {
	if match := hereDocument().FindStringSubmatch(lines[i]); match != nil && ends[match[1]] > i {
		for strings.TrimSpace(lines[i]) != match[1] {
			i++
		}
	}
	return i
}

func directiveOf(line string, dialects []*Dialect) Directive {
	for _, dialect := range dialects {
		rest, found := strings.CutPrefix(line, dialect.Prefix)
		if !found || dialect.Prefix == "" || rest == "" {
			continue
		}
		// A line such as "#$HOME/bin/old" or "#$ make" is a comment. A dash or space in another encoding is not passed over.
		text := strings.TrimSpace(rest)
		first, size := utf8.DecodeRuneInString(text)
		if strings.HasPrefix(PlainDashes(text), "-") || first == utf8.RuneError && size == 1 || !dialect.NeedsDash && rest[0] == ' ' {
			return Directive{Text: text, Dialect: dialect}
		}
	}
	return Directive{}
}
