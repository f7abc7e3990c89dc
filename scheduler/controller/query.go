package controller

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

const pageSize = 1000

// Nodes lists the nodes by name.
func (c *Controller) Nodes() []link.NodeView {
	return read(c, func() []link.NodeView {
		views, notes := c.core.Nodes(), c.core.probationNotes(time.Now())
		for i := range views {
			views[i].Notes = append(slices.Clip(views[i].Notes), notes[views[i].Name]...)
		}
		return views
	})
}

func (c *Controller) liveJobs() []*job.Job {
	return read(c, func() []*job.Job { return slices.Clone(c.core.jobs) })
}

func (c *Controller) find(ctx context.Context, id job.ID) (*job.Job, error) {
	return c.Await(ctx, id, func(*job.Job) bool { return true })
}

// Await gives a job once it meets a condition, or has ended.
func (c *Controller) Await(ctx context.Context, id job.ID, ready func(*job.Job) bool) (*job.Job, error) {
	for surprised := false; ; {
		var changed <-chan struct{}
		j := read(c, func() *job.Job {
			j := c.core.current(id)
			if j != nil && !ready(j) && c.core.live(id) == nil {
				changed = c.watch(id.Array())
			} else if j != nil && !ready(j) {
				changed = c.watch(id)
			}
			return j
		})
		if j == nil {
			j, err := c.core.stored(ctx, id, c.find)
			if err != nil || j.State.Ended() || surprised {
				return j, err
			}
			surprised = true // It was submitted or requeued a moment ago.
			continue
		}
		if changed == nil {
			return j, nil
		}
		if err := c.await(ctx, changed); err != nil {
			return nil, err
		}
		surprised = false
	}
}

// viewFor is a job without what it runs, and without why it waits. The cause of a failed launch can
// quote a path or a command, so only those who may see those get it.
func viewFor(caller Caller, j *job.Job) *job.View {
	view := &job.View{}
	setView(view, caller, j)
	return view
}

func setView(view *job.View, caller Caller, j *job.Job) {
	*view = job.View{Job: *j}
	view.Files, view.Key, view.Digest, view.Program = job.Files{}, "", "", job.Hashes{}
	if view.State = j.Shown(); caller.mayTouch(j) {
		return
	}
	if j.Reason.Code == job.ReasonLaunchFailed {
		view.Reason.Text = launchFailedInPublic
	}
	view.Attempts = slices.Clone(j.Attempts)
	for i, attempt := range j.Attempts {
		if attempt.Exit != nil && attempt.Exit.Reason.Code == job.ReasonLaunchFailed {
			view.Attempts[i].Exit = new(*attempt.Exit)
			view.Attempts[i].Exit.Reason.Text = launchFailedInPublic
		}
	}
}

const launchFailedInPublic = "could not be launched; `tessel show` tells its owner why"

// addOutlook gives a view its priority, and why it waits.
func addOutlook(view *job.View, j *job.Job, explain func(*job.Job) plan.Wait, live func() []*job.Job, ranker *rank.Ranker, now time.Time) {
	if view.Priority = ranker.Terms(j).Total(); j.State == job.Queued {
		if len(j.Awaits) > 0 && len(j.Request.After) > 1 {
			j = j.WithAllAwaits(live())
		}
		wait := explain(j)
		if view.Reason, view.ExpectedStart = wait.Reason, wait.ExpectedStart; !wait.ExpectedStart.IsZero() && wait.ExpectedStart.Before(now) {
			view.ExpectedStart = now
		}
	}
}

// Job gives one job, with its command and paths if the caller may see them.
func (c *Controller) Job(ctx context.Context, caller Caller, id job.ID) (*job.View, error) {
	j, err := c.find(ctx, id)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	made, ranker := c.outlook(now)
	view := viewFor(caller, j)
	addOutlook(view, j, made.Wait, c.liveJobs, ranker, now)
	if view.Usage, err = c.core.Store.Usage(ctx, id); err != nil || !caller.mayTouch(j) {
		return view, err
	}
	if view.Files = j.Output(); j.Request.Interactive {
		view.Files = job.Files{Folder: j.Files.Folder}
	}
	data, kept, err := c.core.Store.Blob(ctx, j.Owner.UID, j.Program[0])
	if kept {
		var command job.Command
		err = json.Unmarshal(data, &command)
		if view.Args = command.Args; j.ID.Member {
			view.Args = j.Covers.Expand(view.Args)
		}
	}
	return view, err
}

func (c *Controller) findAll(ctx context.Context, ids []job.ID) (jobs []*job.Job, err error) {
	jobs = make([]*job.Job, len(ids))
	for i, id := range ids {
		if jobs[i], err = c.find(ctx, id); err != nil {
			return nil, err
		}
	}
	return jobs, nil
}

// Wait passes on each job when it has ended, in the order given, after nil once all are known.
func (c *Controller) Wait(ctx context.Context, caller Caller, ids []job.ID, send func(*job.View) error) error {
	jobs, err := c.findAll(ctx, ids)
	if err == nil {
		err = send(nil)
	}
	for _, j := range jobs {
		if err == nil && !j.State.Ended() {
			j, err = c.Await(ctx, j.ID, func(*job.Job) bool { return false })
		}
		if err != nil {
			return err
		}
		view := viewFor(caller, j)
		if view.Usage, err = c.core.Store.Usage(ctx, j.ID); err == nil {
			err = send(view)
		}
	}
	return err
}

// EventQuery picks events.
type EventQuery struct {
	Job   job.ID
	After job.Sequence
	// Last, if set, skips all but that many of those that have happened.
	Last   *int32
	Follow bool
}

// Events passes on pages of the log, each with the place to go on from. It reads from the store, so
// a slow reader costs no memory.
func (c *Controller) Events(ctx context.Context, query EventQuery, send func([]job.Notice, job.Sequence) error) (err error) {
	if query.Job != (job.ID{}) {
		if _, err := c.find(ctx, query.Job); err != nil {
			return err
		}
	}
	after := query.After
	if query.Last != nil {
		if after, err = c.core.Store.SequenceBefore(ctx, query.Job, max(int(*query.Last), 0)); err != nil {
			return err
		}
	}
	for first := true; ; first = false {
		changed := c.watch(job.ID{})
		page, err := c.core.Store.Events(ctx, query.Job, after, pageSize)
		if len(page) > 0 {
			after = page[len(page)-1].Sequence
		}
		if err == nil && (first || len(page) > 0) {
			err = send(page, after)
		}
		if err == nil && len(page) < pageSize && query.Follow {
			err = c.await(ctx, changed)
		}
		if err != nil || len(page) < pageSize && !query.Follow {
			return err
		}
	}
}

// CountLive counts the jobs that have not ended, by state.
func (c *Controller) CountLive() map[job.State]int {
	return read(c, func() map[job.State]int {
		counts := map[job.State]int{}
		for _, j := range c.core.jobs {
			if counts[j.State]++; j.Members != nil {
				counts[j.State] += j.Members.Unstarted.Count() - 1
			}
		}
		return counts
	})
}
