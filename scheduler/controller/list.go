package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// mostUnrecorded bounds the rows that are made up for an array. They cost nothing to submit, and gigabytes to lay out.
const mostUnrecorded = 100_000

// listing is one answer to Jobs, as it is sent.
type listing struct {
	*Controller
	caller    Caller
	selector  *job.Selector
	send      func(*job.View) error
	published *reader
	*outlook
	// command is the last that a search read.
	command     *job.Command
	commandHash job.Hash
}

// Jobs passes on ended jobs, then placed ones, then waiting ones by priority. Each view is overwritten by the next.
func (c *Controller) Jobs(ctx context.Context, caller Caller, selector *job.Selector, send func(*job.View) error) error {
	l := &listing{Controller: c, caller: caller, selector: selector, send: send, published: c.read()}
	l.outlook = c.outlookOf(l.published.View, time.Now())
	if len(selector.IDs) > 0 && selector.Records {
		return l.emitNamedRecords(ctx)
	}
	if len(selector.IDs) > 0 {
		jobs, err := c.findAll(ctx, selector.IDs)
		if err != nil {
			return err
		}
		return l.emit(ctx, jobs)
	}
	live := l.live()
	emitEnded := l.emitEnded
	if selector.Records {
		emitEnded = l.emitEndedRecords
	}
	if err := emitEnded(ctx, live); err != nil {
		return err
	}
	var placed, waiting []*job.Job
	for _, j := range live {
		if !j.ID.Member && j.Shown().Placed() {
			placed = append(placed, j)
		} else if !j.ID.Member {
			waiting = append(waiting, j)
		}
	}
	for _, i := range l.ranker.Order(waiting) {
		placed = append(placed, waiting[i])
	}
	if selector.Records {
		return l.emitWithLiveMembers(ctx, placed)
	}
	return l.emit(ctx, placed)
}

func (l *listing) emitEnded(ctx context.Context, live []*job.Job) error {
	var after job.ID
	if latest := l.selector.LatestEnded; latest > 0 && l.selector.WantsEnded() {
		var err error
		if after, err = l.core.Store.EndedBefore(ctx, latest); err != nil {
			return err
		}
	}
	for l.selector.WantsEnded() {
		page, err := l.core.Store.EndedJobs(ctx, l.shortlist(), after, pageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		after = page[len(page)-1].ID
		// One that ended a moment ago is listed once, as it was.
		if err := l.emit(ctx, slices.DeleteFunc(page, func(j *job.Job) bool {
			_, listed := job.Find(live, j.ID)
			return listed
		})); err != nil {
			return err
		}
	}
	return nil
}

// emit puts the members of each array in its place, if they were asked for.
func (l *listing) emit(ctx context.Context, jobs []*job.Job) error {
	whose := *l.selector
	whose.States, whose.Name = nil, ""
	for l.selector.Members {
		i := slices.IndexFunc(jobs, func(j *job.Job) bool {
			return j.Members != nil && whose.Admits(j, l.caller.UID) && (l.selector.AdmitsName(j.Request.Name) || hasPlaceholder(j))
		})
		if i < 0 {
			break
		}
		if err := l.emitRows(ctx, jobs[:i]); err != nil {
			return err
		}
		if err := l.emitMembers(ctx, jobs[i]); err != nil {
			return err
		}
		jobs = jobs[i+1:]
	}
	return l.emitRows(ctx, jobs)
}

func (l *listing) emitMembers(ctx context.Context, array *job.Job) error {
	if states := l.selector.States; len(states) > 0 && !slices.ContainsFunc(states, func(s job.State) bool { return !s.Placed() }) {
		return l.emitRows(ctx, l.published.LiveMembers(array))
	}
	var unwanted job.Set
	unrecorded := 0
	for _, alike := range []job.Set{array.Members.Unstarted, array.Members.Dropped} {
		if len(alike) > 0 && !l.selector.Recorded && l.wants(array.Member(alike[0])) {
			unrecorded += alike.Count()
		} else {
			unwanted = unwanted.Plus(alike)
		}
	}
	if unrecorded > mostUnrecorded {
		return Invalid(fmt.Errorf("job %s has %d members that have not run, which are too many to list; pick some, as with --state running,failed or %s",
			array.ID, unrecorded, array.MemberID(0).Word()))
	}
	return l.listMembers(ctx, array, unwanted, func(page []*job.Job) error {
		return l.emitRows(ctx, slices.DeleteFunc(page, func(m *job.Job) bool { return !l.wants(m) || l.selector.Recorded && array.Unrecorded(m.ID) != nil }))
	})
}

func hasPlaceholder(j *job.Job) bool { return strings.Contains(j.Request.Name, "{") }

// wants leaves the name to emitRows, which has it expanded.
func (l *listing) wants(member *job.Job) bool {
	unnamed := *l.selector
	unnamed.Name = ""
	return (!member.State.Ended() || l.selector.WantsEnded() || len(l.selector.IDs) > 0) && unnamed.Admits(member, l.caller.UID)
}

func (l *listing) emitRows(ctx context.Context, jobs []*job.Job) error {
	withSteps, err := l.numbersWithSteps(ctx, jobs)
	if err != nil {
		return err
	}
	var view job.View
	for _, stored := range jobs {
		j, err := l.core.sweeps.expanded(ctx, stored)
		picked := err == nil && l.selector.Admits(j, l.caller.UID)
		if search := &l.selector.Search; picked && (search.Text != "" || search.Node != "") {
			picked, err = l.passesSearch(ctx, j)
		}
		if err != nil {
			return err
		} else if !picked {
			continue
		}
		setView(&view, l.caller, j)
		l.addTo(&view, stored, l.published.Plan.ListedWait)
		if err := l.applyDetail(ctx, &view, j); err != nil {
			return err
		}
		if withSteps[j.ID.Number] && j.HasRun() {
			if view.Steps, err = l.core.Store.Steps(ctx, j.ID); err != nil {
				return err
			}
			j.SettleSteps(view.Steps)
		}
		if err := l.send(&view); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) applyDetail(ctx context.Context, view *job.View, j *job.Job) (err error) {
	detail := l.selector.Detail
	if detail.Brief {
		view.Brief()
	}
	if detail.Usage && j.HasRun() {
		view.Usage, err = l.core.Store.Totals(ctx, j.ID)
	}
	if detail.Files && err == nil {
		err = l.addFiles(ctx, l.caller, view, j)
	}
	return err
}

// numbersWithSteps gives none unless the selector asks for steps.
func (l *listing) numbersWithSteps(ctx context.Context, jobs []*job.Job) (map[job.Number]bool, error) {
	if !l.selector.Detail.Steps || len(jobs) == 0 {
		return nil, nil
	}
	byID := func(a, b *job.Job) int { return a.ID.Compare(b.ID) }
	return l.core.Store.JobsWithSteps(ctx, slices.MinFunc(jobs, byID).ID.Number, slices.MaxFunc(jobs, byID).ID.Number)
}
