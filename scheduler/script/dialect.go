package script

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Dialect is all that Tessel knows of another scheduler's job scripts. Only Name, Prefix and NewParser are required.
type Dialect struct {
	Name job.Dialect
	// Prefix begins each directive. An empty one matches no line.
	Prefix string
	Syntax
	// NewParser gives a parser that fills in the reader's directives.
	NewParser func(*Reader) Parser
	// AtSubmission adds the variables that are known before the job has an id.
	AtSubmission func(*Variables, *job.Request, Caller)
	// AtLaunch adds the variables that only the job's node knows.
	AtLaunch func(*Variables, *Launch)
	// IsOwnVariable holds for a variable that describes one job, and that a job submitted from it must not inherit.
	IsOwnVariable func(name string, env job.Environment) bool
	// HasNodeFile means that a job gets a file that lists its nodes, once for each slot.
	HasNodeFile bool
	// HasScratchFolder means that a job gets a TMPDIR of its own.
	HasScratchFolder bool
	// ExportsEnvironment means that the dialect's command passes on the caller's variables unless it is told otherwise.
	ExportsEnvironment bool
	// Commands are on the PATH of a job in the dialect, in a folder that CommandsVariable names.
	Commands         []string
	CommandsVariable string
	// AskForGPUs completes the advice "add ...".
	AskForGPUs string
}

// Syntax says which lines a dialect takes for directives.
type Syntax struct {
	// BelowCommands means that directives count after the script's first command too.
	BelowCommands bool
	// Unindented means that a directive must start its line.
	Unindented bool
	// Continues means that a backslash at the end of a directive joins the next line to it.
	Continues bool
	// NeedsDash means that a line with the prefix is a comment unless an option follows.
	NeedsDash bool
}

// Parser reads one script's directives in one dialect.
type Parser interface {
	// Parse takes the words of one directive.
	Parse(words []string) error
	// Finish works out the request, once all directives are parsed.
	Finish() error
}

// Read takes a script with Unix line ends. Of several dialects, the first that appears in the script counts.
func Read(script []byte, dialects []*Dialect, now time.Time) (*Directives, error) {
	r := &Reader{Now: now}
	found, err := r.Scan(script, dialects)
	if err == nil && len(found) > 0 {
		first := found[0].Dialect
		err = r.ReadAll(found, first, first.NewParser(r))
	}
	return r.Result(), err
}
