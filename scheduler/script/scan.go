package script

import (
	"bytes"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Directive is one line's options, without their prefix.
type Directive struct {
	Line    int
	Text    string
	dialect job.Dialect
}

const ownDialect job.Dialect = "tessel"

var prefixes = map[job.Dialect]string{job.PBS: "#PBS", job.Slurm: "#SBATCH", job.LSF: "#BSUB", job.SGE: "#$", ownDialect: "#TESSEL"}

var hereDocument = lazily(`(?:^|[^<])<<-?\s*['"\\]?([A-Za-z_]\w*)`)

// Bounds on what is read, which keep a mistaken file from taking long.
const (
	maxDirectives     = 1000
	maxDirectiveBytes = 32 << 10
)

// scan finds the directives that their own schedulers would read. A PBS prefix of "" matches no line.
func (r *reader) scan(script []byte, pbsPrefix string) (found []Directive, err error) {
	if err := r.checkText(script); err != nil {
		return nil, err
	}
	lines, commandSeen := strings.Split(plainText(string(script)), "\n"), false
	var ends map[string]int
	for i := 0; i < len(lines); i++ {
		text, indented := strings.TrimSpace(lines[i]), strings.HasPrefix(lines[i], " ")
		d := directiveOf(text, pbsPrefix)
		for d.Line = i + 1; d.goesOn() && i+1 < len(lines); i++ {
			d.Text = strings.TrimSuffix(d.Text, `\`) + strings.TrimRight(strings.TrimPrefix(strings.TrimLeft(lines[i+1], " "), pbsPrefix), " ")
		}
		switch r.line, r.text = d.Line, d.Text; {
		case d.dialect == "" && text != "" && text[0] != '#':
			if commandSeen = commandSeen || i > 0 || text != ":"; strings.Contains(text, "<<") {
				if ends == nil {
					ends = lastLines(lines)
				}
				i = pastHereDocument(lines, i, ends)
			}
		case d.Text == "":
		case commandSeen && d.dialect != job.LSF && d.dialect != job.SGE:
			r.warnOf(d.Text, prefixes[d.dialect]+" lines are read only above the first command")
		case indented && d.dialect == job.Slurm:
			r.warnOf(d.Text, "#SBATCH must start its line")
		case len(d.Text) > maxDirectiveBytes || len(found)+len(r.Own) == maxDirectives:
			return nil, r.fail(errors.New("a script may have 1000 directives, of up to 32K each"))
		case d.dialect == ownDialect:
			r.Own = append(r.Own, d)
		default:
			found = append(found, d)
		}
	}
	return found, nil
}

// checkText names the files in which every directive would go unseen.
func (r *reader) checkText(script []byte) error {
	first, rest, _ := bytes.Cut(script, []byte("\n"))
	switch r.line = 1; {
	case bytes.HasPrefix(script, []byte("\xff\xfe")), bytes.HasPrefix(script, []byte("\xfe\xff")):
		r.text = "the file"
		return r.fail(errors.New("it is in UTF-16; save it in UTF-8"))
	case bytes.Contains(first, []byte("\r#")), len(rest) == 0 && bytes.HasSuffix(script, []byte("\r")),
		bytes.HasPrefix(first, []byte("#")) && bytes.Contains(bytes.TrimRight(first, "\r"), []byte("\r")):
		r.text = "the file"
		return r.fail(errors.New("its lines end in CR alone; save it with Unix line ends"))
	case bytes.HasPrefix(script, []byte(`{\rtf`)):
		r.text = "the file"
		return r.fail(errors.New("it is rich text; save it as plain text"))
	case bytes.HasPrefix(script, []byte("```")):
		r.text = string(first)
		return r.fail(errors.New("it is the fence around text that was pasted; delete it and the one at the end"))
	}
	return nil
}

// goesOn holds for a PBS line that ends in a backslash, outside a comment.
func (d Directive) goesOn() bool {
	return d.dialect == job.PBS && strings.HasSuffix(d.Text, `\`) && !strings.Contains(d.Text, " #") && len(d.Text) <= maxDirectiveBytes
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

func directiveOf(line, pbsPrefix string) Directive {
	for _, name := range []job.Dialect{job.PBS, job.Slurm, job.LSF, job.SGE, ownDialect} {
		prefix := prefixes[name]
		if name == job.PBS {
			prefix = pbsPrefix
		}
		rest, found := strings.CutPrefix(line, prefix)
		if !found || prefix == "" || rest == "" {
			continue
		}
		// A line such as "#$HOME/bin/old" or "#$ make" is a comment. A dash or space in another encoding is not passed over.
		text := strings.TrimSpace(rest)
		first, size := utf8.DecodeRuneInString(text)
		if strings.HasPrefix(plainDashes(text), "-") || first == utf8.RuneError && size == 1 || name != job.SGE && rest[0] == ' ' {
			return Directive{Text: text, dialect: name}
		}
	}
	return Directive{}
}
