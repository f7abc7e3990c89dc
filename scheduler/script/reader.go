package script

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Reader holds what has been read of a script so far. A dialect's parser fills it in.
type Reader struct {
	Directives
	Now time.Time
	// Line and text are those of the option that is being read.
	Line int
	Text string
}

// Result gives the directives that were read.
func (r *Reader) Result() *Directives {
	// The API's strings must be UTF-8.
	r.Request.Name, r.Request.Queue = job.Printable(r.Request.Name), job.QueueName(job.Printable(r.Request.Queue))
	r.Request.Origin.Queue = r.Request.Queue
	slices.SortStableFunc(r.Ignored, func(a, b Note) int { return cmp.Compare(a.Line, b.Line) })
	return &r.Directives
}

// ReadAll gives a parser the directives of its dialect, and warns of the others.
func (r *Reader) ReadAll(found []Directive, dialect *Dialect, parser Parser) error {
	r.Request.Origin.Dialects = []job.Dialect{dialect.Name}
	for _, next := range found {
		r.Line, r.Text = next.Line, next.Text
		if next.Dialect != dialect {
			r.Warn(r.Text, "the script is read by its "+dialect.Prefix+" lines")
			continue
		}
		words, err := next.Words()
		if err == nil {
			err = parser.Parse(words)
		}
		if err == nil {
			r.Text, err = next.Text, r.CheckSoFar()
		}
		if err != nil {
			return r.Fail(err)
		}
	}
	if err := parser.Finish(); err != nil {
		return r.Fail(err)
	}
	r.fitWarning()
	return nil
}

// CheckSoFar finds the faults that no later option can mend, while their line is known.
func (r *Reader) CheckSoFar() error {
	from := &r.Request
	probe := job.Request{
		Name: job.Printable(from.Name), Account: from.Account, QOS: from.QOS, Nodes: 1, Begin: from.Begin, Grace: from.Grace, Retries: from.Retries,
		GPUNeed: job.GPUNeed{MIG: cmp.Or(from.MIG, "1g")}, Models: from.Models, On: from.On, NotOn: from.NotOn,
		Origin: job.Origin{Queue: job.QueueName(job.Printable(from.Queue)), Features: from.Origin.Features, AfterNames: from.Origin.AfterNames},
	}
	return probe.Check()
}

// Fail makes an error about the current option.
func (r *Reader) Fail(cause error) error { return &Error{r.Line, job.Printable(r.Text), cause} }

// Position gives that of the current option.
type Position struct {
	Line int
	Text string
}

// Position gives that of the current option.
func (r *Reader) Position() Position { return Position{r.Line, r.Text} }

// MoveTo makes an earlier option the current one, so that errors and notes are about it.
func (r *Reader) MoveTo(p Position) { r.Line, r.Text = p.Line, p.Text }

// SetOutput names the job's files. The function is kept, since a flag may yet make the job an array.
func (r *Reader) SetOutput(name func(array bool) OutputNames) {
	named := name(r.IsArray())
	r.output, r.Files.Stdout, r.Files.Stderr, r.InFolder = name, named.Paths[0], named.Paths[1], named.InFolder
}

// Input is the option that names a job's standard input, given the dialect's way to turn a path into a pattern.
func (r *Reader) Input(pattern func(path string) job.Raw) Option {
	return Valued(func(path string) error {
		r.Files.Stdin = pattern(path)
		if path == "/dev/null" {
			r.Files.Stdin = ""
		}
		return nil
	})
}
