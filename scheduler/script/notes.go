package script

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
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

// Ignore notes that the current option has no effect, which does no harm.
func (r *Reader) Ignore(why string) { r.IgnoreText(r.Text, why) }

// IgnoreText is Ignore for a part of an option.
func (r *Reader) IgnoreText(text, why string) {
	r.Ignored = append(r.Ignored, Note{Line: r.Line, Text: text, Why: why})
}

// Warn notes that some text has no effect, and that the owner is to be warned of it.
func (r *Reader) Warn(text, why string) {
	r.Ignored = append(r.Ignored, Note{Line: r.Line, Text: text, Why: why, Matters: true})
}

// Harmless is the setter of an option that changes nothing here.
func (r *Reader) Harmless(why string) func(string) error {
	return func(string) error {
		r.Ignore(why)
		return nil
	}
}

// Dropped is the setter of an option whose lack the owner may notice, though the job can do its work.
func (r *Reader) Dropped(why string) func(string) error {
	return func(string) error {
		r.Warn(r.Text, why)
		return nil
	}
}

// Why options are ignored.
const (
	NoEffect      = "it has no effect here"
	NoBinding     = "Tessel chooses the cores and GPUs that are closest"
	NoPriority    = "use `tessel priority` and `tessel move`"
	NotKept       = "Tessel does not book or limit that"
	ByItself      = "a job uses what is reserved for it by itself"
	AsFeature     = "it counts only if it names a GPU model"
	NoSharing     = "a job's GPUs are its own"
	noGPUs        = "the job asks for no GPUs"
	NoProfiles    = "Tessel has no application profiles; ask for what the job needs in the script"
	NoDeadline    = "Tessel keeps no deadline, so the job may start or end after it"
	NoDisplay     = "Tessel does not forward X11"
	NoLogin       = "the job gets no login shell; begin the script with #!/bin/bash -l for one"
	OfOtherSite   = "it is a setting of another site's"
	EarlierCounts = "an earlier one counts"
)

// Why options are unmet.
const (
	NoContainers = "Tessel does not know this way to ask for a container, so the script would run on the host; use #TESSEL --image FILE in its place"
	AsLicense    = "it counts only if it names a license"
	NoStaging    = "Tessel stages no files; copy the files in the script"
	noPrologue   = "Tessel runs no prologue or epilogue of a job's own; run that from the script"
)

var (
	aboutContainers = Regexp(`container|docker|singularity|apptainer|shifter|enroot|podman`)
)

// Refused is the setter of an option that keeps the job from being submitted.
func (r *Reader) Refused(why string) func(string) error {
	return func(string) error {
		r.Unmet = append(r.Unmet, Note{Line: r.Line, Text: r.Text, Why: why})
		return nil
	}
}

// NoteIfUnmet is for a site's own resource, whose name alone can say that the job cannot do without it. It reports whether so.
func (r *Reader) NoteIfUnmet(name string) bool {
	var why string
	name = strings.ToLower(name)
	switch {
	case aboutContainers().MatchString(name):
		why = NoContainers
	case IsOneOf(name, "prologue epilogue"):
		why = noPrologue
	default:
		return false
	}
	r.Unmet = append(r.Unmet, Note{Line: r.Line, Text: r.Text, Why: why})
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

// Unsupported is the setter of an option that is always an error.
func Unsupported(remedy string) func(string) error {
	return func(string) error { return errors.New("Tessel cannot do that; " + remedy) }
}

// NoInput takes only the input that every job has.
func NoInput(path string) error {
	if path == "/dev/null" {
		return nil
	}
	return Unsupported("redirect the input in the script")(path)
}

// OrSkip ends the advice about an option that is not understood.
const OrSkip = "or put another # before the line to skip it"
