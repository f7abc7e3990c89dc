// Package script reads the directives in job scripts, each dialect by its own rules, into one request.
//
// A directive that would change what a job gets, and is not understood, is an error with its line. One
// that has no effect is listed as ignored, and gets a warning unless that is harmless.
package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Directives are what a script asks for. What it does not say is zero.
type Directives struct {
	Request job.Request
	// Files has Tessel's own patterns, and a folder that may be relative.
	Files job.Files
	// InFolder is the file name for an output path that turns out to be a folder, for each of the two streams.
	InFolder [2]job.Raw
	// UsualErrors means that the file for standard error is the dialect's default one.
	UsualErrors bool
	Hold        bool
	Export      Export
	// Variables are NAME=VALUE, or a NAME to take from the caller. The dialect's own come first.
	Variables []string
	// Defined are those of Variables that the dialect worked out from the request.
	Defined []string
	// Shell runs a script that has no #! line.
	Shell string
	// Own are the #TESSEL lines, which take submit's flags.
	Own     []Directive
	Ignored []Note
	// Unmet are understood, but ask for what the job cannot do without and Tessel cannot give. It must not be submitted.
	Unmet []Note
	// Qsub is set by #PBS lines too.
	Qsub

	// output names the files, by whether the job is an array.
	output func(array bool) output
	// spareModels were named for a job with no GPUs, which a flag may yet ask for.
	spareModels []string
	// memoryByCPU and memoryByGPU mean that the script gave its memory for each of those.
	memoryByCPU, memoryByGPU bool
	// flagVariables is how many at the end of Variables are from qsub's flags.
	flagVariables int
}

// output is a dialect's patterns for the two streams.
type output struct{ paths, inFolder [2]job.Raw }

func (r *reader) setOutput(name func(array bool) output) {
	named := name(r.isArray())
	r.output, r.Files.Stdout, r.Files.Stderr, r.InFolder = name, named.paths[0], named.paths[1], named.inFolder
}

// Export is how much of the caller's environment a job gets. The zero value leaves that to the command.
type Export int

// The choices.
const (
	ExportAll Export = iota + 1
	ExportNone
)

// Note is a directive that has no effect.
type Note struct {
	Line      int
	Text, Why string
	// Matters means that the job may do something else than its owner expects, so the submission gets a warning.
	Matters bool
}

func (n Note) String() string { return job.Printable(located(n.Line, n.Text+": "+n.Why)) }

// Error is a directive that cannot be followed. Line is 0 for a flag of the command.
type Error struct {
	Line  int
	Text  string
	Cause error
}

func (e *Error) Error() string { return located(e.Line, fmt.Sprintf("%.200s: %v", e.Text, e.Cause)) }
func (e *Error) Unwrap() error { return e.Cause }

func located(line int, text string) string {
	if line == 0 {
		return text
	}
	return fmt.Sprintf("line %d: %s", line, text)
}

// reader is the state that all dialects share.
type reader struct {
	Directives
	now time.Time
	// line and text are those of the option that is being read.
	line int
	text string
}

func (r *reader) ignore(why string) { r.ignoreText(r.text, why) }

func (r *reader) ignoreText(text, why string) {
	r.Ignored = append(r.Ignored, Note{Line: r.line, Text: text, Why: why})
}

func (r *reader) warnOf(text, why string) {
	r.Ignored = append(r.Ignored, Note{Line: r.line, Text: text, Why: why, Matters: true})
}

// harmless is the setter of an option that changes nothing here.
func (r *reader) harmless(why string) func(string) error {
	return func(string) error {
		r.ignore(why)
		return nil
	}
}

// dropped is the setter of an option whose lack the owner may notice, though the job can do its work.
func (r *reader) dropped(why string) func(string) error {
	return func(string) error {
		r.warnOf(r.text, why)
		return nil
	}
}

// mail is the setter of an option about mail, which is harmless if it asks for none.
func (r *reader) mail(value string) error {
	if isOneOf(strings.ToLower(value), "n none") {
		return r.harmless(noMail)(value)
	}
	return r.dropped(noMail)(value)
}

func (r *reader) allowReruns() {
	r.Request.NoRerun = false
	r.ignore("a job runs again after preemption anyway; for the loss of its node, add `#TESSEL --rerun-if-lost`")
}

func (r *reader) setRerunnable(value string) error {
	allowed, err := yes(value)
	r.Request.NoRerun = !allowed
	return err
}

// Why options are ignored.
const (
	noMail      = "Tessel sends no mail; an operator can set a notify command"
	noEffect    = "it has no effect here"
	noBinding   = "Tessel chooses the cores and GPUs that are closest"
	noPriority  = "use `tessel priority` and `tessel move`"
	notKept     = "Tessel does not book or limit that"
	byItself    = "a job uses what is reserved for it by itself"
	asFeature   = "it counts only if it names a GPU model"
	noSharing   = "a job's GPUs are its own"
	noGPUs      = "the job asks for no GPUs"
	noProfiles  = "Tessel has no application profiles; ask for what the job needs in the script"
	noDeadline  = "Tessel keeps no deadline, so the job may start or end after it"
	noDisplay   = "Tessel does not forward X11"
	noLogin     = "the job gets no login shell; begin the script with #!/bin/bash -l for one"
	ofOtherSite = "it is a setting of another site's"
	earlier     = "an earlier one counts"
)

// Why options are unmet.
const (
	noContainers = "Tessel has no containers, so the script would run on the host; start the container in the script, as with `apptainer exec --nv`"
	noLicences   = "Tessel counts no licences, so more jobs could start than there are; to run without that count, put another # before the line"
	noStaging    = "Tessel stages no files; copy the files in the script"
	noPrologue   = "Tessel runs no prologue or epilogue of a job's own; run that from the script"
)

var (
	aboutContainers = lazily(`container|docker|singularity|apptainer|shifter|enroot|podman`)
	aboutLicences   = lazily(`^lic($|[_e])|_lic($|[_e])|licen[cs]e|^(matlab|abaqus|ansys)$`)
)

// unmet is the setter of an option that keeps the job from being submitted.
func (r *reader) unmet(why string) func(string) error {
	return func(string) error {
		r.Unmet = append(r.Unmet, Note{Line: r.line, Text: r.text, Why: why})
		return nil
	}
}

// noteIfUnmet is for a site's own resource, whose name alone can say that the job cannot do without it. It reports whether so.
func (r *reader) noteIfUnmet(name string) bool {
	var why string
	switch name = strings.ToLower(name); {
	case aboutContainers().MatchString(name):
		why = noContainers
	case aboutLicences().MatchString(name):
		why = noLicences
	case isOneOf(name, "prologue epilogue"):
		why = noPrologue
	default:
		return false
	}
	r.Unmet = append(r.Unmet, Note{Line: r.line, Text: r.text, Why: why})
	return true
}

// CheckMet fails for a job that must not be submitted.
func (r *Directives) CheckMet() error {
	if len(r.Unmet) == 0 {
		return nil
	}
	first := r.Unmet[0]
	return &Error{first.Line, job.Printable(first.Text), errors.New(first.Why)}
}

func unsupported(remedy string) func(string) error {
	return func(string) error { return errors.New("Tessel cannot do that; " + remedy) }
}

// noInput takes only the input that every job has.
func noInput(path string) error {
	if path == "/dev/null" {
		return nil
	}
	return unsupported("redirect the input in the script")(path)
}

const orSkip = "or put another # before the line to skip it"

// dialect reads one scheduler's directives.
type dialect interface {
	read(words []string) error
	// finish works out the request, once all are read.
	finish() error
}

// Read takes a script with Unix line ends. Of several dialects, the first that appears counts.
func Read(script []byte, now time.Time) (*Directives, error) {
	r := &reader{now: now}
	found, err := r.scan(script, "#PBS")
	if err == nil && len(found) > 0 {
		err = r.readAll(found, found[0].dialect, r.dialectOf(found[0].dialect))
	}
	return r.done(), err
}

func (r *reader) done() *Directives {
	// The API's strings must be UTF-8.
	r.Request.Name, r.Request.Queue = job.Printable(r.Request.Name), job.QueueName(job.Printable(r.Request.Queue))
	r.Request.Origin.Queue = r.Request.Queue
	slices.SortStableFunc(r.Ignored, func(a, b Note) int { return cmp.Compare(a.Line, b.Line) })
	return &r.Directives
}

func (r *reader) dialectOf(name job.Dialect) dialect {
	switch name {
	case job.Slurm:
		return newSlurm(r)
	case job.LSF:
		return newLSF(r)
	case job.SGE:
		return newSGE(r)
	default:
		return newPBS(r)
	}
}

func (r *reader) readAll(found []Directive, name job.Dialect, d dialect) error {
	r.Request.Origin.Dialects = []job.Dialect{name}
	for _, next := range found {
		if r.line, r.text = next.Line, next.Text; next.dialect != name {
			r.warnOf(r.text, "the script is read by its "+prefixes[name]+" lines")
			continue
		}
		words, err := next.Words()
		if err == nil {
			err = d.read(words)
		}
		if err == nil {
			r.text, err = next.Text, r.checkSoFar()
		}
		if err != nil {
			return r.fail(err)
		}
	}
	if err := d.finish(); err != nil {
		return r.fail(err)
	}
	r.fitWarning()
	return nil
}

// checkSoFar finds the faults that no later option can mend, while their line is known.
func (r *reader) checkSoFar() error {
	from := &r.Request
	probe := job.Request{
		Name: job.Printable(from.Name), Account: from.Account, QOS: from.QOS, Nodes: 1, Begin: from.Begin, Grace: from.Grace, Retries: from.Retries,
		GPUNeed: job.GPUNeed{MIG: cmp.Or(from.MIG, "1g")}, Models: from.Models, On: from.On, NotOn: from.NotOn,
		Origin: job.Origin{Queue: job.QueueName(job.Printable(from.Queue)), Features: from.Origin.Features, AfterNames: from.Origin.AfterNames},
	}
	return probe.Check()
}

// fitWarning moves one that is due before the job starts. The other schedulers send it at once, which would be of no use.
func (r *Directives) fitWarning() {
	if request := &r.Request; request.Time > 0 && request.Warning.Before >= request.Time {
		request.Warning.Before = request.Time / 2
	}
}

func (r *reader) fail(cause error) error { return &Error{r.line, job.Printable(r.text), cause} }

// place is where an option stood, for a fault that shows only once all are read.
type place struct {
	line int
	text string
}

func (r *reader) here() place { return place{r.line, r.text} }

func (r *reader) at(p place) { r.line, r.text = p.line, p.text }
