package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

func (c *reader) ranker(now time.Time) *rank.Ranker {
	return rank.New(c.Past(), c.Jobs(), c.Rules, now)
}

// propose works out a change without making it. It only reads.
func (c *reader) propose(ctx context.Context, now time.Time, caller Caller, tuning *rank.Tuning) (change *rank.Change, err error) {
	change = &rank.Change{At: now, By: caller.User}
	switch {
	case tuning.Move != nil:
		err = c.proposeMove(ctx, change, caller, *tuning.Move)
	case tuning.Adjust != nil:
		var j *job.Job
		if j, err = c.tunable(ctx, caller, tuning.Adjust.Job); err == nil {
			change.Text = fmt.Sprintf("set the adjustment of job %s to %+d", j.ID, tuning.Adjust.Points)
			change.Shifts, err = rank.Adjust(j, tuning.Adjust.Points, caller.Operator)
			err = invalidIfAny(err)
		}
	case len(tuning.Set) > 0:
		err = c.proposeOverrides(change, caller, tuning.Set)
	case tuning.Undo != nil:
		err = c.proposeUndo(ctx, change, caller, *tuning.Undo)
	default:
		err = Invalid(errors.New("the request names no change"))
	}
	return change, err
}

func (c *reader) tunable(ctx context.Context, caller Caller, id job.ID) (*job.Job, error) {
	j, err := c.find(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case !caller.mayTouch(j):
		return nil, notYours(j)
	case j.State.Ended():
		return nil, Invalid(fmt.Errorf("job %s has ended, so it has no place in the queue", id))
	}
	return j, nil
}

func (c *reader) proposeMove(ctx context.Context, change *rank.Change, caller Caller, move rank.Move) (err error) {
	if _, err := c.tunable(ctx, caller, move.Job); err != nil {
		return err
	}
	if move.Other != (job.ID{}) {
		if _, err := c.find(ctx, move.Other); err != nil {
			return err
		}
	}
	change.Text = move.String()
	if caller.Operator {
		change.Shifts, err = c.ranker(change.At).Move(move, c.Jobs())
		return invalidIfAny(err)
	}
	if move.Other == (job.ID{}) {
		change.Text += " of its owner's jobs"
	}
	change.Shifts, err = c.ranker(change.At).MoveOwn(move, c.Jobs())
	if len(change.Shifts) > maxIDs {
		err = fmt.Errorf("that would move %d jobs, and the most is %d; lower the others with `tessel priority`, or submit them as an array", len(change.Shifts), maxIDs)
	}
	return invalidIfAny(err)
}

// noteOnMove says why a job will not start sooner for being moved up, and is empty if nothing stands against that.
func (c *reader) noteOnMove(move *rank.Move, change *rank.Change) string {
	if move == nil || move.Side == rank.Bottom {
		return ""
	}
	j := *c.Live(move.Job)
	for _, shift := range change.Shifts {
		if shift.Job == j.ID {
			j.Place = shift.To
		}
	}
	switch other := plan.GivesWayTo(&j, c.Jobs(), c.Rules, change.At); {
	case j.State == job.Held:
		return fmt.Sprintf("That does not help job %s while it is held; `tessel release` lets it run.", j.ID)
	case j.Blocked():
		return fmt.Sprintf("That does not help job %s yet: it %s.", j.ID, j.AwaitReason().Text)
	case other == nil:
		return ""
	case c.Rules.Queue(j.Request.Queue).Turn > 0 && other.Request.Queue != j.Request.Queue && c.Rules.Queue(other.Request.Queue).Preemptible != "":
		return fmt.Sprintf("That does not help job %s yet: it gives way to jobs such as %s until its turn, which comes after a wait of %s.",
			j.ID, other.ID, c.Rules.Queue(j.Request.Queue).Turn)
	default:
		return fmt.Sprintf("That does not help job %s: it gives way to jobs such as %s, whatever its place; `tessel edit` can change its queue or --preemptible.",
			j.ID, other.ID)
	}
}

func (c *reader) proposeOverrides(change *rank.Change, caller Caller, set policy.Overrides) error {
	if !caller.Operator {
		return onlyOperators("change the policy")
	}
	change.From, change.To = policy.Overrides{}, policy.Overrides{}
	var phrases []string
	for _, typed := range slices.Sorted(maps.Keys(set)) {
		key, value := policy.FullKey(string(typed)), set[typed]
		if value != "" || c.Site.Overrides[key] == "" {
			if _, faults := c.Configured.With(policy.Overrides{key: cmp.Or(value, c.Rules.Value(key))}); faults[key] != nil {
				return Invalid(faults[key])
			}
		}
		if value != c.Site.Overrides[key] {
			change.From[key], change.To[key] = c.Site.Overrides[key], value
			phrases = append(phrases, fmt.Sprintf("%s from %s to %s", key, c.Rules.Value(key), cmp.Or(value, "the configuration's")))
		}
	}
	change.Text = "set " + strings.Join(phrases, ", ")
	return nil
}

func (c *reader) proposeUndo(ctx context.Context, change *rank.Change, caller Caller, id rank.ChangeID) error {
	done, err := c.store.Change(ctx, id, caller.UID)
	switch {
	case err != nil:
		return err
	case done == nil && id == 0:
		return Invalid(errors.New("you have made no change that still stands; `tessel changes` lists everyone's changes"))
	case done == nil:
		return refusal{ErrNotFound, fmt.Sprintf("there is no change %d; `tessel changes` lists them", id)}
	case !caller.Operator && (done.By.UID != caller.UID || len(done.To) > 0):
		return onlyOperators(fmt.Sprintf("undo change %d, which %s made", done.ID, done.By.Name))
	case done.UndoneBy != 0:
		return Invalid(fmt.Errorf("change %d was already undone, by change %d", done.ID, done.UndoneBy))
	}
	change.Undoes, change.From, change.To, change.Text = done.ID, done.To, done.From, fmt.Sprintf("undid change %d, which %s", done.ID, done.Text)
	for key, value := range done.To {
		if c.Site.Overrides[key] != value {
			return Invalid(fmt.Errorf("%s was set again after change %d; undo the later change first; `tessel changes` gives its number", key, done.ID))
		}
	}
	for _, shift := range done.Shifts {
		j := c.Live(shift.Job)
		switch {
		case j != nil && !j.Place.Equal(shift.To):
			return Invalid(fmt.Errorf("job %s was moved again after change %d; undo the later change first; `tessel changes` gives its number", shift.Job, done.ID))
		case !caller.Operator && len(done.Shifts) > 1 && (j == nil || startedSince(j, done.At)):
			// Its place would be used a second time.
			return Invalid(fmt.Errorf("job %s has started or ended since change %d, so an undo would put your jobs ahead of other users' jobs; reorder the remaining jobs with `tessel move`", shift.Job, done.ID))
		case j != nil:
			change.Shifts = append(change.Shifts, rank.Shift{Job: shift.Job, From: shift.To, To: shift.From})
		}
	}
	return nil
}

func startedSince(j *job.Job, since time.Time) bool {
	return j.Last() != nil && !j.Last().AssignedAt.Before(since) || j.Members != nil && !j.Members.AssignedAt.Before(since)
}

func overridden(before, changes policy.Overrides) policy.Overrides {
	after := policy.Overrides{}
	maps.Copy(after, before)
	maps.Copy(after, changes)
	maps.DeleteFunc(after, func(_ policy.Key, value string) bool { return value == "" })
	return after
}

// noteOnModels points out a limit on a model that the cluster lacks, if some settings would add one.
func (c *reader) noteOnModels(set policy.Overrides) string {
	if len(set) == 0 {
		return ""
	}
	full := policy.Overrides{}
	for key, value := range set {
		full[policy.FullKey(string(key))] = value
	}
	tuned, _ := c.Rules.With(full)
	before := c.unknownModels(c.Rules)
	return strings.Join(slices.DeleteFunc(c.unknownModels(tuned), func(note string) bool { return slices.Contains(before, note) }), " ")
}

// Tune makes a change to the order, and records it.
func (o *operations) Tune(ctx context.Context, now time.Time, caller Caller, tuning *rank.Tuning) (rank.Tuned, error) {
	change, err := o.propose(ctx, now, caller, tuning)
	if err != nil {
		return rank.Tuned{}, err
	}
	note := cmp.Or(o.noteOnMove(tuning.Move, change), o.noteOnModels(tuning.Set))
	if change.Empty() && change.Undoes == 0 {
		return rank.Tuned{Empty: true, Note: note}, nil
	}
	site := o.Site
	site.LastChange++
	site.Overrides, change.ID = overridden(site.Overrides, change.To), site.LastChange
	o.setSite(site)
	o.batch.Changes = append(o.batch.Changes, change)
	o.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventTuned, By: caller.User, Text: fmt.Sprintf("change %d %s", change.ID, change.Text)}})
	for _, shift := range change.Shifts {
		j := o.Live(shift.Job)
		for _, one := range append(o.LiveMembers(j), j) {
			notice := job.Notice{At: now, Kind: job.EventMoved, Job: one.ID, By: caller.User, Text: fmt.Sprint("in change ", change.ID)}
			place := shift.To
			if !caller.Operator && !one.Place.Equal(j.Place) { // A member that was requeued stays at the back.
				place = one.Place
				place.Own = shift.To.Own
			}
			o.apply(&job.Event{Notice: notice, Place: &place})
		}
	}
	return rank.Tuned{Change: change.ID, Text: change.Text, Note: note}, nil
}

// Tune is Core.Tune, made durable.
func (c *Controller) Tune(ctx context.Context, caller Caller, tuning *rank.Tuning) (rank.Tuned, error) {
	return commit(c, func(now time.Time) (rank.Tuned, error) {
		return c.core.Tune(context.WithoutCancel(ctx), now, caller, tuning)
	})
}

// Preview says what a change would do, and makes none.
func (c *Controller) Preview(ctx context.Context, caller Caller, tuning *rank.Tuning) (rank.Tuned, error) {
	return inTurn(ctx, c, func(now time.Time) (rank.Tuned, error) {
		published := c.read()
		change, err := published.propose(ctx, now, caller, tuning)
		before, rules := published.Snapshot(), published.Rules
		tuned, _ := published.Configured.With(overridden(published.Site.Overrides, change.To))
		if err != nil {
			return rank.Tuned{}, err
		}
		after := before
		after.Jobs = slices.Clone(before.Jobs)
		for _, shift := range change.Shifts {
			for i, _ := job.Find(after.Jobs, shift.Job); i < len(after.Jobs) && after.Jobs[i].ID.Number == shift.Job.Number; i++ {
				after.Jobs[i] = new(*after.Jobs[i])
				after.Jobs[i].Place = shift.To
			}
		}
		note := cmp.Or(published.noteOnMove(tuning.Move, change), published.noteOnModels(tuning.Set))
		return rank.Tuned{Text: change.Text, Empty: change.Empty(), Note: note, Preview: plan.Preview(before, after, *rules, *tuned, now)}, nil
	})
}

// Priority explains a job's, term by term.
func (c *Controller) Priority(ctx context.Context, id job.ID) (rank.Priority, error) {
	j, err := c.find(ctx, id)
	if err != nil {
		return rank.Priority{}, err
	}
	return inTurn(ctx, c, func(now time.Time) (rank.Priority, error) {
		published := c.read()
		return published.ranker(now).Explain(j, published.Jobs()), nil
	})
}

// Shares gives everyone's standing in fair share.
func (c *Controller) Shares() rank.Shares {
	return sharesOf(c.read().View, time.Now())
}

// Changes gives the latest, oldest first.
func (c *Controller) Changes(ctx context.Context) ([]rank.Change, error) {
	const listed = 200
	return c.core.Store.Changes(ctx, listed)
}

// Settings lists what can be changed live.
func (c *Controller) Settings() (settings []rank.Setting) {
	published := c.read()
	values := published.Rules.Values()
	for key := range published.Site.Overrides {
		if value := published.Rules.Value(key); value != "" {
			values[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		setting := rank.Setting{Key: key, Value: values[key]}
		if published.Site.Overrides[key] != "" {
			setting.Configured = published.Configured.Value(key)
		}
		settings = append(settings, setting)
	}
	return settings
}
