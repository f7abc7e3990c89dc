package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/tui/dialog"
	"github.com/tessel-scheduler/tessel/tui/pane"
)

// action is one of the commands that act on jobs, with the jobs that it is for.
type action struct {
	job.Action
	ids  []job.ID
	what string
	// ofMarked means that it uses up the marks.
	ofMarked bool
}

func (s *Screen) actionBindings() []pane.Binding {
	on := func(kind job.Action, do func(action) tea.Cmd) func() tea.Cmd {
		return func() tea.Cmd {
			j := s.current()
			if j == nil {
				return nil
			}
			if len(s.marked) == 0 || s.focus != onList {
				return do(action{kind, []job.ID{j.ID}, "job " + labelOf(j), false})
			}
			return do(action{kind, slices.SortedFunc(maps.Keys(s.marked), job.ID.Compare), job.Count(len(s.marked), "marked job"), true})
		}
	}
	atOnce := func(a action) tea.Cmd { return s.perform(a, &job.Edit{}, "") }
	return pane.Group(acting,
		pane.Bind("c", "cancel", "cancel", on(job.Cancel, s.confirm("Cancel", "What runs is told to end, and is killed after its grace time.")), "c", "x", "delete"),
		pane.Bind("h", "hold", "hold", on(job.Hold, atOnce)),
		pane.Bind("r", "release", "release", on(job.Release, atOnce)),
		pane.Bind("e", "edit", "edit what it asks for", on(job.EditRequest, s.askEdit)),
		pane.Bind("R", "", "requeue", on(job.Requeue, s.confirm("Requeue", "What runs is stopped. It starts again from the back of the queue."))),
		pane.Bind("F", "", "requeue only what failed", on(job.RequeueFailed, s.confirm("Rerun the failures of", "They start again from the back of the queue."))),
	)
}

// acting is the group of the keys that act on jobs.
const acting = "Act on jobs"

// runBindings run a command of Tessel's on the selected job, so that they do exactly what it does.
func (s *Screen) runBindings() []pane.Binding {
	on := func(do func(*link.Row) tea.Cmd) func() tea.Cmd {
		return func() tea.Cmd {
			if s.current() == nil {
				return nil
			}
			return do(s.current())
		}
	}
	return pane.Group(acting, pane.Bind("!", "shell", "open a shell in it", on(s.openShell)), pane.Bind("N", "resubmit", "resubmit it as a new job", on(s.askResubmit)))
}

func (s *Screen) openShell(row *link.Row) tea.Cmd {
	switch caller := s.env.Cluster; {
	case row.Array:
		return pane.Refuse("A shell opens in one member. → lists them.")
	case row.State != job.Running:
		return pane.Refuse(fmt.Sprintf("Job %s is %s, and a shell opens only in a job that runs.", row.ID, row.State))
	case caller != nil && caller.Caller.UID != row.UID && caller.Caller.UID != 0:
		return pane.Refuse(fmt.Sprintf("Job %s belongs to %s, and only its owner can open a shell in it.", row.ID, row.User))
	}
	return tea.ExecProcess(s.env.Command("exec", row.ID.Word()), func(err error) tea.Msg {
		// Any other status is that of the shell's last command.
		const ownFailure = 125
		if exit, is := errors.AsType[*exec.ExitError](err); is && exit.ExitCode() != ownFailure {
			err = nil
		} else if is {
			err = errors.New("the shell could not be opened, or was cut off; this command says why")
		}
		return pane.Outcome("The shell has ended.", "tessel exec "+row.ID.Word(), err)
	})
}

func (s *Screen) askResubmit(row *link.Row) tea.Cmd {
	command := "tessel resubmit " + row.ID.Word()
	resubmit := func() tea.Msg {
		id, err := s.env.Command("resubmit", row.ID.Word()).Output()
		if exit, is := errors.AsType[*exec.ExitError](err); is {
			err = errors.New(strings.TrimPrefix(strings.Join(strings.Fields(string(exit.Stderr)), " "), "tessel: "))
		}
		return pane.Outcome(fmt.Sprintf("Submitted job %s.", bytes.TrimSpace(id)), command, err)
	}
	s.env.Open(&dialog.Confirm{
		Question: "Resubmit job " + labelOf(row) + "?", Warning: "A new job runs the same command, and may write to the same files.", Command: command,
		Do: func() tea.Cmd { return resubmit },
	})
	return nil
}

func (a action) command(flags string) string {
	words := []string{"tessel", strings.Replace(string(a.Action), "_", " --", 1)}
	for _, id := range a.ids {
		words = append(words, id.Word())
	}
	return strings.TrimSpace(strings.Join(append(words, flags), " "))
}

func (s *Screen) confirm(verb, warning string) func(action) tea.Cmd {
	return func(a action) tea.Cmd {
		do := func() tea.Cmd { return s.perform(a, &job.Edit{}, "") }
		s.env.Open(&dialog.Confirm{Question: verb + " " + a.what + "?", Warning: warning, Command: a.command(""), Do: do})
		return nil
	}
}

func (s *Screen) askEdit(a action) tea.Cmd {
	return (&dialog.Input{
		Title: "Edit " + a.what, Prompt: "> ", Help: "Give submit's flags, such as --time 2h -g 2 -q devel.", Command: a.command,
		Enter: func(flags string) (tea.Cmd, error) {
			edit, err := s.env.ParseEdit(flags)
			if err != nil {
				return nil, err
			}
			return s.perform(a, edit, flags), nil
		},
	}).Ask(s.env, "")
}

func (s *Screen) perform(a action, edit *job.Edit, flags string) tea.Cmd {
	done := map[job.Action]string{job.Cancel: "Cancelled", job.Hold: "Held", job.Release: "Released", job.EditRequest: "Changed"}[a.Action]
	if done == "" {
		done = "Requeued"
	}
	if a.ofMarked {
		clear(s.marked)
	}
	return s.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		outcomes, err := client.Edit(ctx, &job.Selector{IDs: a.ids}, a.Action, edit)
		refused := slices.DeleteFunc(outcomes, func(o job.Outcome) bool { return o.Refusal == "" })
		if len(refused) > 0 && len(a.ids) > 1 {
			err = fmt.Errorf("%d of %d were refused: %s", len(refused), len(a.ids), refused[0].Refusal)
		} else if len(refused) > 0 {
			err = errors.New(refused[0].Refusal)
		}
		return pane.Outcome(done+" "+a.what+".", a.command(flags), err)
	})
}
