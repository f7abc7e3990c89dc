package hook

import (
	"context"
	"encoding/json"
	"slices"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Subscription is a command, and the events that it is run for.
type Subscription struct {
	Hook
	Events []job.EventKind
	// Members adds the events of each member to those of its array.
	Members bool
}

// Notifier runs a command for the events of jobs, one at a time and in order, so that a slow one holds up only the next.
type Notifier struct {
	subscription func() Subscription
	backlog      chan *notification
	log          *zap.Logger
}

type notification struct {
	job.Notice
	job *job.Job
}

const maxBacklog = 10_000

// StartNotifier serves until ctx ends.
func StartNotifier(ctx context.Context, subscription func() Subscription, log *zap.Logger) *Notifier {
	n := &Notifier{subscription, make(chan *notification, maxBacklog), log}
	go func() {
		for {
			select {
			case next := <-n.backlog:
				n.run(ctx, next)
			case <-ctx.Done():
				return
			}
		}
	}()
	return n
}

// Notify never blocks.
func (n *Notifier) Notify(notice job.Notice, j *job.Job) {
	s := n.subscription()
	// A warning is of no use unless it names the member that is about to be stopped.
	if len(s.Command) == 0 || !slices.Contains(s.Events, notice.Kind) || j.ID.Member && !s.Members && notice.Kind != job.EventIdle {
		return
	}
	select {
	case n.backlog <- &notification{notice, j}:
	default:
		n.log.Warn("the notify command does not keep up, so an event was dropped", zap.Stringer("job", j.ID))
	}
}

// message is a promise to operators' scripts: fields are only ever added.
type message struct {
	Event    job.EventKind   `json:"event"`
	At       string          `json:"at"`
	Text     string          `json:"text"`
	Job      job.ID          `json:"job"`
	Name     string          `json:"name"`
	User     string          `json:"user"`
	UID      job.UID         `json:"uid"`
	Queue    job.QueueName   `json:"queue"`
	Account  *string         `json:"account"`
	State    job.State       `json:"state"`
	Reason   *job.ReasonCode `json:"reason"`
	ExitCode *job.ExitCode   `json:"exit_code"`
}

func (n *Notifier) run(ctx context.Context, next *notification) {
	j, reason := next.job, next.job.Reason
	m := message{
		Event: next.Kind, At: next.At.Local().Format("2006-01-02T15:04:05.000-07:00"), Text: next.Text,
		Job: j.ID, Name: j.Request.Name, User: j.Owner.Name, UID: j.Owner.UID, Queue: j.Request.Queue, State: j.Shown(),
	}
	if last := j.Last(); last != nil && last.Exit != nil && last.Exit.At.Equal(next.At) {
		reason, m.ExitCode = last.Exit.Reason, last.Exit.Code
	}
	if reason.Code != "" {
		m.Reason = &reason.Code
	}
	if j.Request.Account != "" {
		m.Account = &j.Request.Account
	}
	input, _ := json.Marshal(m) // It has no value that could fail.
	variables := slices.Concat(Variables(j.ID, j.Owner, &j.Request), Outcome(reason, m.ExitCode),
		[]string{"TESSEL_EVENT=" + string(next.Kind), "TESSEL_STATE=" + string(m.State)})
	if failure := n.subscription().Run(ctx, variables, append(input, '\n')); failure != nil && ctx.Err() == nil {
		n.log.Warn("the notify command failed", zap.Stringer("job", j.ID), zap.Error(failure), zap.String("output", failure.Output))
	}
}
