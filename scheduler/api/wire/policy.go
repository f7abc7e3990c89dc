package wire

import (
	"time"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// FromTuning converts a change to the order.
func FromTuning(t *rank.Tuning, dryRun bool) *v1.TuneRequest {
	out := &v1.TuneRequest{Set: map[string]string{}, Undo: (*int64)(t.Undo), DryRun: dryRun}
	if t.Move != nil {
		out.Move = &v1.Move{Job: FromID(t.Move.Job), Side: string(t.Move.Side), Other: FromID(t.Move.Other)}
	}
	if t.Adjust != nil {
		out.Adjust = &v1.Adjustment{Job: FromID(t.Adjust.Job), Points: int64(t.Adjust.Points)}
	}
	for key, value := range t.Set {
		out.Set[job.Printable(key)] = job.Printable(value)
	}
	return out
}

// ToTuning converts a change to the order.
func ToTuning(t *v1.TuneRequest) *rank.Tuning {
	out := &rank.Tuning{Set: policy.Overrides{}, Undo: (*rank.ChangeID)(t.Undo)}
	if move := t.GetMove(); move != nil {
		out.Move = &rank.Move{Job: ToID(move.GetJob()), Side: rank.Side(move.GetSide()), Other: ToID(move.GetOther())}
	}
	if adjust := t.GetAdjust(); adjust != nil {
		out.Adjust = &rank.Adjustment{Job: ToID(adjust.GetJob()), Points: job.Points(adjust.GetPoints())}
	}
	for key, value := range t.GetSet() {
		out.Set[policy.Key(key)] = value
	}
	return out
}

// FromTuned converts the answer to a tuning.
func FromTuned(t *rank.Tuned) *v1.TuneResponse {
	prospect := func(p rank.Prospect) *v1.Prospect {
		return &v1.Prospect{Position: int32(p.Position), Priority: int64(p.Priority), Start: fromTime(p.Start)}
	}
	return &v1.TuneResponse{
		Change: int64(t.Change), Text: t.Text, Empty: t.Empty, Note: t.Note, At: fromTime(t.Preview.At), Moved: int32(t.Preview.Moved), Preempted: Each(t.Preview.Preempted, FromID),
		Effects: Each(t.Preview.Effects, func(e rank.Effect) *v1.Effect {
			return &v1.Effect{Job: FromID(e.Job), Name: e.Name, User: e.User, Before: prospect(e.Before), After: prospect(e.After)}
		}),
	}
}

// ToTuned converts the answer to a tuning.
func ToTuned(t *v1.TuneResponse) rank.Tuned {
	prospect := func(p *v1.Prospect) rank.Prospect {
		return rank.Prospect{Position: int(p.GetPosition()), Priority: job.Points(p.GetPriority()), Start: toTime(p.GetStart())}
	}
	return rank.Tuned{Change: rank.ChangeID(t.GetChange()), Text: t.GetText(), Empty: t.GetEmpty(), Note: t.GetNote(), Preview: rank.Preview{
		At: toTime(t.GetAt()), Moved: int(t.GetMoved()), Preempted: Each(t.GetPreempted(), ToID),
		Effects: Each(t.GetEffects(), func(e *v1.Effect) rank.Effect {
			return rank.Effect{Job: ToID(e.GetJob()), Name: e.GetName(), User: e.GetUser(), Before: prospect(e.GetBefore()), After: prospect(e.GetAfter())}
		}),
	}}
}

// FromPriority converts a job's priority.
func FromPriority(p rank.Priority) *v1.GetPriorityResponse {
	return &v1.GetPriorityResponse{
		Total: int64(p.Total), Position: int32(p.Position), Waiting: int32(p.Waiting),
		Terms: Each(p.Terms, func(t rank.Term) *v1.Term { return &v1.Term{Name: t.Name, Points: int64(t.Points), Why: t.Why} }),
	}
}

// ToPriority converts a job's priority.
func ToPriority(p *v1.GetPriorityResponse) rank.Priority {
	return rank.Priority{
		Total: job.Points(p.GetTotal()), Position: int(p.GetPosition()), Waiting: int(p.GetWaiting()),
		Terms: Each(p.GetTerms(), func(t *v1.Term) rank.Term {
			return rank.Term{Name: t.GetName(), Points: job.Points(t.GetPoints()), Why: t.GetWhy()}
		}),
	}
}

// FromShares converts the standings in fair share.
func FromShares(s rank.Shares) *v1.ListSharesResponse {
	standing := func(s rank.ShareUsage) *v1.Standing {
		return &v1.Standing{Name: s.Name, Weight: float64(s.Weight), GpuSeconds: float64(s.Use), Due: s.Due, Used: s.Used, Factor: s.Factor}
	}
	return &v1.ListSharesResponse{Users: Each(s.Users, standing), Accounts: Each(s.Accounts, standing), ByAccount: s.ByAccount}
}

// ToShares converts the standings in fair share.
func ToShares(s *v1.ListSharesResponse) rank.Shares {
	standing := func(s *v1.Standing) rank.ShareUsage {
		return rank.ShareUsage{
			Name: s.GetName(), Weight: policy.Weight(s.GetWeight()), Use: usage.GPUSeconds(s.GetGpuSeconds()), Due: s.GetDue(), Used: s.GetUsed(), Factor: s.GetFactor(),
		}
	}
	return rank.Shares{Users: Each(s.GetUsers(), standing), Accounts: Each(s.GetAccounts(), standing), ByAccount: s.GetByAccount()}
}

// FromChange leaves out what it takes to undo it.
func FromChange(c rank.Change) *v1.Change {
	return &v1.Change{Id: int64(c.ID), At: fromTime(c.At), By: fromUser(c.By), Text: c.Text, Undoes: int64(c.Undoes), UndoneBy: int64(c.UndoneBy)}
}

// ToChange converts a change to the order.
func ToChange(c *v1.Change) rank.Change {
	return rank.Change{
		ID: rank.ChangeID(c.GetId()), At: toTime(c.GetAt()), By: toUser(c.GetBy()), Text: c.GetText(),
		Undoes: rank.ChangeID(c.GetUndoes()), UndoneBy: rank.ChangeID(c.GetUndoneBy()),
	}
}

// FromSetting converts a value that can be changed live.
func FromSetting(s rank.Setting) *v1.Setting {
	return &v1.Setting{Key: string(s.Key), Value: s.Value, Configured: s.Configured}
}

// ToSetting converts a value that can be changed live.
func ToSetting(s *v1.Setting) rank.Setting {
	return rank.Setting{Key: policy.Key(s.GetKey()), Value: s.GetValue(), Configured: s.GetConfigured()}
}

// FromSetAside converts a set-aside.
func FromSetAside(s job.SetAside) *v1.SetAside {
	return &v1.SetAside{
		Id: int64(s.ID), From: fromTime(s.From), To: fromTime(s.To), Users: s.Users, Accounts: s.Accounts, Parts: Each(s.Parts, fromPart), Reason: s.Reason, By: s.By,
		Evicts: s.Evicts, UntilResumed: s.UntilResumed,
	}
}

// ToSetAside converts a set-aside.
func ToSetAside(s *v1.SetAside) job.SetAside {
	return job.SetAside{
		ID: job.SetAsideID(s.GetId()), From: toTime(s.GetFrom()), To: toTime(s.GetTo()), Users: s.GetUsers(), Accounts: s.GetAccounts(),
		Parts: Each(s.GetParts(), toPart), Reason: s.GetReason(), By: s.GetBy(), Evicts: s.GetEvicts(), UntilResumed: s.GetUntilResumed(),
	}
}

// FromSetAsideRequest converts a request for a set-aside.
func FromSetAsideRequest(r *job.SetAsideRequest) *v1.AddSetAsideRequest {
	return &v1.AddSetAsideRequest{
		Nodes: Each(r.Nodes, job.Printable), Gpus: int32(r.GPUs), From: fromTime(r.From), Length: fromDuration(r.For),
		Users: r.Users, Accounts: r.Accounts, Reason: job.Printable(r.Reason), Evicts: r.Evicts, UntilResumed: r.UntilResumed,
	}
}

// ToSetAsideRequest converts a request for a set-aside.
func ToSetAsideRequest(r *v1.AddSetAsideRequest) *job.SetAsideRequest {
	return &job.SetAsideRequest{
		Nodes: r.GetNodes(), GPUs: int(r.GetGpus()), From: toTime(r.GetFrom()), For: r.GetLength().AsDuration(),
		Users: r.GetUsers(), Accounts: r.GetAccounts(), Reason: r.GetReason(), Evicts: r.GetEvicts(), UntilResumed: r.GetUntilResumed(),
	}
}

// FromQueue gives the settings that everyone may see.
func FromQueue(q policy.Queue) *v1.Queue {
	return &v1.Queue{
		Name: string(q.Name), Priority: int64(q.Priority), DefaultTime: fromDuration(time.Duration(q.DefaultTime)), MaxTime: fromDuration(time.Duration(q.MaxTime)),
		Preemptible: string(q.Preemptible), Preempts: job.Texts[string](q.Preempts), Nodes: job.Texts[string](q.Nodes),
	}
}

// ToQueue converts a queue.
func ToQueue(q *v1.Queue) policy.Queue {
	return policy.Queue{
		Name: job.QueueName(q.GetName()), Priority: policy.Points(q.GetPriority()),
		DefaultTime: policy.Duration(q.GetDefaultTime().AsDuration()), MaxTime: policy.Duration(q.GetMaxTime().AsDuration()),
		Preemptible: job.Preemptible(q.GetPreemptible()), Preempts: job.Texts[job.QueueName](q.GetPreempts()), Nodes: job.Texts[policy.Glob](q.GetNodes()),
	}
}

// FromOutline converts what a user may know of the site.
func FromOutline(o policy.Outline) *v1.GetOutlineResponse {
	return &v1.GetOutlineResponse{DefaultQueue: string(o.DefaultQueue), Accounts: Each(o.Accounts, func(a policy.AccountOutline) *v1.AccountOutline {
		return &v1.AccountOutline{Name: a.Name, Share: float64(a.Share), Usable: a.Usable, Users: a.Users}
	})}
}

// ToOutline converts what a user may know of the site.
func ToOutline(o *v1.GetOutlineResponse) policy.Outline {
	return policy.Outline{DefaultQueue: job.QueueName(o.GetDefaultQueue()), Accounts: Each(o.GetAccounts(), func(a *v1.AccountOutline) policy.AccountOutline {
		return policy.AccountOutline{Name: a.GetName(), Share: policy.Weight(a.GetShare()), Usable: a.GetUsable(), Users: a.GetUsers()}
	})}
}
