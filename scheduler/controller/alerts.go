package controller

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/alert"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// alerts makes the messages that are stored with events.
type alerts struct {
	// settings is nil for a controller that sends none.
	settings func() *alert.Settings
	last     alert.ID
}

func (a *alerts) current() *alert.Settings {
	if a.settings == nil {
		return &alert.Settings{}
	}
	return a.settings()
}

// addressed gives a copy of a message for each recipient. Ids count from the clock, so they rise from one controller to the next.
func (a *alerts) addressed(message alert.Message, recipients []alert.Recipient) (copies []alert.Message) {
	for _, message.To = range recipients {
		a.last = max(a.last+1, alert.ID(time.Now().UnixMicro()))
		message.ID = a.last
		copies = append(copies, message)
	}
	return copies
}

// aboutJob takes an event with the job as that left it. Of a member, it takes the array as it was before.
func (a *alerts) aboutJob(event *job.Event, j, array *job.Job) []alert.Message {
	if j.ID.Member {
		if event.Kind != job.EventStarted || !array.Members.StartedAt.IsZero() {
			return nil
		}
		j = array
	}
	asked := func(moment job.Moment) bool { return slices.Contains(j.Request.Notify, moment) }
	message := alert.Message{Event: event.Kind, At: event.At, Job: j.ID, Name: j.Request.Name, User: j.Owner.Name}
	switch {
	case event.Kind == job.EventStarted && asked(job.AtStart) && j.Members != nil:
		message.Text = "has started."
	case event.Kind == job.EventStarted && asked(job.AtStart) && !slices.ContainsFunc(j.Attempts[:len(j.Attempts)-1], func(a job.Attempt) bool { return !a.StartedAt.IsZero() }):
		message.Text = "has started on " + job.Places(j.Last().Parts) + "."
	case event.Kind == job.EventEnded && (asked(job.AtEnd) || asked(job.AtFailure) && job.CountsAsFailed(j.State, j.Reason.Code)):
		message.Text = map[job.State]string{job.Succeeded: "succeeded", job.Failed: "failed", job.Cancelled: "was cancelled"}[j.State]
		if last := j.Last(); last != nil && !last.StartedAt.IsZero() {
			message.Text += " after " + job.FormatDuration(last.Exit.At.Sub(last.StartedAt))
		}
		message.Text += ": " + publicText(j.Reason) + "."
	default:
		return nil
	}
	return a.addressed(message, a.current().ForOwner(j))
}

// alarm records an event that operators are to hear of, and some users beside them.
func (r *recorder) alarm(notice job.Notice, message alert.Message, users ...string) {
	r.apply(&job.Event{Notice: notice})
	message.Event, message.At, message.Node = notice.Kind, notice.At, notice.Node
	r.batch.Alerts = append(r.batch.Alerts, r.alerts.addressed(message, r.alerts.current().ForOperators(users...))...)
}

// reviewBudgets tells once of each budget that has become low, and once more when it is spent.
func (a *adopter) reviewBudgets(now time.Time, standings budget.Standings) {
	site := a.Site
	site.BudgetAlarms = nil
	for _, s := range standings.Sorted() {
		if !s.Low() {
			continue
		}
		alarm := state.BudgetAlarm{User: s.User, Account: s.Account, Spent: s.Spent()}
		if site.BudgetAlarms = append(site.BudgetAlarms, alarm); !slices.Contains(a.Site.BudgetAlarms, alarm) {
			text := s.Describe() + "; " + s.Consequence()
			a.alarm(job.Notice{At: now, Kind: job.EventBudget, Text: text}, alert.Message{Text: "Budget: " + text + ".", User: s.User}, s.Users...)
		}
	}
	if !slices.Equal(site.BudgetAlarms, a.Site.BudgetAlarms) {
		a.storeSite(site)
	}
}

// NotesOnSubmission say what the owner of a new job should know of its budgets and its messages.
func (c *Controller) NotesOnSubmission(id job.ID) (notes []string) {
	published := c.read()
	j := published.Live(id)
	if j == nil {
		return nil
	}
	for _, s := range published.Plan.Budgets.Of(j.Owner.Name, j.Request.Account) {
		if s != nil && s.Low() && j.Request.Devices() > 0 {
			notes = append(notes, s.Describe()+"; "+s.Consequence())
		}
	}
	switch settings := c.core.alerts.current(); {
	case len(j.Request.Notify) == 0 && j.Request.MailTo == "":
	case len(settings.ForOwner(j)) == 0:
		notes = append(notes, "no email or chat message will be sent, since the cluster has no [notify] table; ask an operator for one")
	case j.Request.MailTo != "" && settings.SMTP == "":
		notes = append(notes, "no email will be sent, since the cluster has no mail server; messages go to the cluster's chat")
	case j.Request.MailTo != "" && settings.AddressOf(j.Request.MailTo) == "":
		notes = append(notes, fmt.Sprintf("email goes only to addresses at %s, so it goes to %s in place of %s", settings.Domain, settings.AddressOf(j.Owner.Name), j.Request.MailTo))
	}
	return notes
}
