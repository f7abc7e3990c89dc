package render

import (
	"cmp"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// DirectivesJSON is what parse gives. Paths are patterns.
type DirectivesJSON struct {
	Request requestJSON `json:"request"`
	Ignored []string    `json:"ignored"`
	// Refused are the directives that keep it from being submitted.
	Refused []string     `json:"refused"`
	Dialect *job.Dialect `json:"dialect"`
	Folder  *job.Raw     `json:"folder"`
	Stdout  *job.Raw     `json:"stdout"`
	Stderr  *job.Raw     `json:"stderr"`
	Hold    bool         `json:"hold"`
}

// DirectivesOf converts a script's reading.
func DirectivesOf(r *script.Directives) DirectivesJSON {
	out := DirectivesJSON{
		Request: requestOf(&r.Request), Ignored: list(r.Ignored, script.Note.String), Refused: list(r.Unmet, script.Note.String),
		Folder: known(r.Files.Folder), Stdout: known(r.Files.Stdout), Stderr: known(r.Files.Stderr), Hold: r.Hold,
	}
	if dialects := r.Request.Origin.Dialects; len(dialects) > 0 {
		out.Dialect = &dialects[0]
	}
	return out
}

// Directives prints what a script asks for, as the flags that would ask for the same.
func (s *Screen) Directives(r *script.Directives) {
	origin := &r.Request.Origin
	s.field("Dialect", strings.Join(job.Texts[string](origin.Dialects), ", "))
	s.field("Name", job.Printable(r.Request.Name))
	s.field("Queue", job.Printable(r.Request.Queue))
	s.field("Account", job.Printable(r.Request.Account))
	s.field("Asks for", r.Request.Flags())
	if origin.Packs {
		s.field("", "Its chunks go on as few nodes as will hold them.")
	}
	if origin.AllGPUs {
		s.field("", "It gets as many GPUs as a node can give.")
	}
	for _, d := range origin.AfterNames {
		s.field("After", "your jobs named "+job.Printable(cmp.Or(d.Name, "as this one is")))
	}
	if !r.Request.Begin.IsZero() {
		s.field("Not before", s.clock(r.Request.Begin))
	}
	if r.Hold {
		s.field("Held", "until it is released")
	}
	s.field("Folder", job.Printable(r.Files.Folder))
	s.field("Output", job.Printable(r.Files.Stdout))
	s.field("Errors", job.Printable(r.Files.Stderr))
	for _, note := range r.Ignored {
		s.field("Ignored", note.String())
	}
	for _, note := range r.Unmet {
		s.field("Refused", note.String())
	}
}
