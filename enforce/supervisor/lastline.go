package supervisor

import (
	"errors"
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// lastLineTimeout is how long a job's end waits for a file system that does not answer.
const lastLineTimeout = 2 * time.Second

// WriteLastLine ends a job's standard error with why Tessel stopped it. It writes nothing for one that ended by
// itself, and is safe to repeat.
func (h Helper) WriteLastLine(spec *Spec, state *State) error {
	reason := state.Exit.Reason
	byItself := reason.Code == job.ReasonExit && state.Stopping.Code == ""
	if state.StartedAt.IsZero() || !spec.Runs() || spec.Request.Interactive || byItself && !state.KilledLeftovers {
		return nil
	}
	verb := "was stopped:"
	if byItself {
		verb = "has ended:"
	}
	line := fmt.Sprintf("tessel: at %s job %s %s %s\n", state.Exit.At.Local().Format(time.DateTime), spec.Attempt.Job.Word(), verb, job.Printable(reason.Text))
	written := make(chan error, 1)
	go func() {
		written <- h.appendAs(spec.Owner, &launch.LastLine{Path: launch.Text(spec.Files.Stderr), Text: line})
	}()
	select {
	case err := <-written:
		return err
	case <-time.After(lastLineTimeout):
		return errors.New("its file system does not answer")
	}
}

func (h Helper) appendAs(owner job.User, line *launch.LastLine) error {
	identity, err := process.IdentityOf(owner)
	if err != nil {
		return err
	}
	return h.runOnce(cgroup.Group{}, func() *launch.Order {
		return &launch.Order{Process: &launch.Process{Identity: identity}, LastLine: line}
	})
}
