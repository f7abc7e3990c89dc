package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const pageSize = 1000

func (c *Controller) find(ctx context.Context, id job.ID) (*job.Job, error) {
	return c.read().find(ctx, id)
}

// Await gives a job once it meets a condition, or has ended.
func (c *Controller) Await(ctx context.Context, id job.ID, ready func(*job.Job) bool) (*job.Job, error) {
	for {
		published, changed := c.watchers.watchJob(c.read, id)
		j, err := published.find(ctx, id)
		if err != nil || j.State.Ended() || ready(j) {
			return j, err
		}
		if err := c.await(ctx, changed); err != nil {
			return nil, err
		}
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
	view.Files, view.Key, view.Digest, view.Program, view.Sweep = job.Files{}, "", "", job.Hashes{}, job.Hash{}
	view.State = j.Shown()
	if caller.mayTouch(j) {
		return
	}
	view.Parameters = nil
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

// Job gives one job, with its command and paths if the caller may see them.
func (c *Controller) Job(ctx context.Context, caller Caller, id job.ID) (*job.View, error) {
	published := c.read()
	j, err := published.find(ctx, id)
	if err != nil {
		return nil, err
	}
	expanded, err := c.core.sweeps.expanded(ctx, j)
	if err != nil {
		return nil, err
	}
	view := viewFor(caller, expanded)
	now := time.Now()
	c.outlookOf(published.View, now).addTo(view, j, published.Plan.Wait)
	if expected := forecastOf(published.Runs, j, now); expected.Known() {
		view.ForecastBasis = expected.Describe()
	}
	if view.Usage, err = c.core.Store.Usage(ctx, id); err != nil {
		return nil, err
	}
	c.addCurrentUse(published, view, now)
	return view, c.addFiles(ctx, caller, view, expanded)
}

// addFiles gives a view its job's paths and command, if the caller may see them. The job must be expanded.
func (c *Controller) addFiles(ctx context.Context, caller Caller, view *job.View, j *job.Job) error {
	if !caller.mayTouch(j) {
		return nil
	}
	view.Files = j.Output()
	if j.Request.Interactive {
		view.Files = job.Files{Folder: j.Files.Folder, Container: j.Files.Container, Git: j.Files.Git, Snapshot: j.Files.Snapshot}
	}
	data, kept, err := c.core.Store.Blob(ctx, j.Owner.UID, j.Program[0])
	if kept {
		var command job.Command
		err = json.Unmarshal(data, &command)
		view.Args = command.ExpandedArgs(j)
	}
	return err
}

// Submitted gives what a job's owner would submit to have it again, and is for that user alone. For a member, that is an array of one.
func (c *Controller) Submitted(ctx context.Context, caller Caller, id job.ID) (*job.Submission, *job.Program, error) {
	j, err := c.find(ctx, id)
	if err != nil {
		return nil, nil, err
	}
	if j.Owner.UID != caller.UID {
		return nil, nil, refusal{ErrForbidden, fmt.Sprintf("job %s belongs to %s; only the owner may read its script and environment", id, j.Owner.Name)}
	}
	blobs, err := blobsOf(ctx, c.core.Store, j, j.Pieces())
	if err != nil {
		return nil, nil, err
	}
	submission := &job.Submission{Request: j.Upcoming().Preferred(), Files: j.Files}
	if j.ID.Member {
		submission.Request.Array.Ranges = []job.Range{j.Covers}
		if j.Covers.Last > j.Covers.First {
			submission.Request.Array.Chunk = int((j.Covers.Last-j.Covers.First)/j.Covers.Step) + 1
		}
	}
	if j.Request.Routed {
		submission.Request.Queue = ""
	}
	program, err := blobs.Unpack()
	return submission, &program, err
}

// Resolve puts a member's id in place of each that is its alias.
func (c *Controller) Resolve(ctx context.Context, ids ...*job.ID) error {
	published := c.read()
	for _, id := range ids {
		if id.Member || id.Number == 0 || id.Number > published.LastNumber || published.Live(*id) != nil {
			continue
		}
		member, err := c.core.Store.MemberWithAlias(ctx, id.Number)
		if err != nil {
			return err
		}
		*id = cmp.Or(member, *id)
	}
	return nil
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
		if err == nil {
			j, err = c.core.sweeps.expanded(ctx, j)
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
	job.EventFilter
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
	if query.Node != "" && c.read().Node(query.Node) == nil {
		return refusal{ErrNotFound, fmt.Sprintf("there is no node named %.80s; `tessel nodes` lists them", job.Printable(query.Node))}
	}
	after := query.After
	if query.Last != nil {
		if after, err = c.core.Store.SequenceBefore(ctx, query.EventFilter, max(int(*query.Last), 0)); err != nil {
			return err
		}
	}
	for first := true; ; first = false {
		changed := c.watchers.watchAny()
		latest, err := c.core.Store.SequenceBefore(ctx, job.EventFilter{}, 0)
		if err != nil {
			return err
		}
		page, err := c.core.Store.Events(ctx, query.EventFilter, after, pageSize)
		if len(page) > 0 {
			after = page[len(page)-1].Sequence
		}
		if len(page) < pageSize { // What the filter has passed over is not read again.
			after = max(after, latest)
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
