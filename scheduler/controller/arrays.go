package controller

import (
	"context"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// drop cancels members that have no record.
func (d *dependencyResolver) drop(notice job.Notice, members job.Set, reason job.Reason) {
	members = members.Within(d.Live(notice.Job).Members.Unstarted)
	notice.Kind, notice.Text = job.EventDropped, job.Count(members.Count(), "waiting member")+": "+reason.Text
	d.apply(&job.Event{Notice: notice, Members: members, Reason: reason})
}

// holdWithArray keeps a member that has come to wait again from getting round its array's hold.
func (d *dependencyResolver) holdWithArray(now time.Time, j *job.Job) *job.Job {
	array := d.Live(j.ID.Array())
	if !j.ID.Member || j.State != job.Queued || array.State != job.Held {
		return j
	}
	if last := j.Last(); last != nil && last.AssignedAt.After(array.HeldAt) { // It has been released from this hold.
		return j
	}
	notice := job.Notice{At: now, Kind: job.EventHeld, Job: j.ID, By: job.User{UID: array.HeldBy}, Text: "with its array"}
	return d.apply(&job.Event{Notice: notice, Reason: array.Reason})
}

// endIfDone ends an array that has no member left to run.
func (d *dependencyResolver) endIfDone(cause *job.Event) {
	array := d.Live(cause.Job.Array())
	if array == nil || array.Members == nil || array.Members.Waiting+array.Members.Running > 0 {
		return
	}
	reason, code := array.Members.Result()
	d.apply(&job.Event{Notice: job.Notice{At: cause.At, Kind: job.EventEnded, Job: array.ID, Text: reason.Text}, Reason: reason, Code: code})
	d.probation.ClearArray(array.ID.Number)
}

// listMembers passes on an array's members in order, a page at a time. It leaves out the pages that are all unwanted.
func (c *Controller) listMembers(ctx context.Context, array *job.Job, unwanted job.Set, send func([]*job.Job) error) error {
	for from, count := 0, array.Request.Array.Count(); from < count; from += pageSize {
		to := job.Ordinal(min(from+pageSize, count))
		if len(job.Run(job.Ordinal(from), to).Minus(unwanted)) == 0 {
			continue
		}
		stored, err := c.core.Store.Members(ctx, array.MemberID(job.Ordinal(from)), array.MemberID(to-1))
		if err != nil {
			return err
		}
		page := make([]*job.Job, 0, pageSize)
		for member := job.Ordinal(from); member < to; member++ {
			if len(stored) > 0 && stored[0].ID == array.MemberID(member) {
				page, stored = append(page, stored[0]), stored[1:]
			} else {
				page = append(page, array.Member(member))
			}
		}
		if err := send(page); err != nil {
			return err
		}
	}
	return nil
}
