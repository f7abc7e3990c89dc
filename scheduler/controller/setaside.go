package controller

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

const maxSetAsides = 1000

func (o *operations) checkSetAside(r *job.SetAsideRequest, s *job.SetAside, now time.Time) error {
	switch {
	case len(r.Nodes) == 0:
		return errors.New("name the nodes with --on")
	case r.GPUs < 0:
		return errors.New("--gpus cannot be negative")
	case r.UntilResumed && r.For != 0:
		return errors.New("--for and --until-resumed conflict; give one of them")
	case !r.UntilResumed && (r.For <= 0 || r.For > job.MaxDuration):
		return errors.New("say how long it lasts with --for, such as 4h, or with --until-resumed")
	case !s.To.After(now):
		return errors.New("that period is already over; give a later --from")
	case s.From.After(now.Add(job.MaxDuration)):
		return fmt.Errorf("--from may be at most %s away", job.FormatDuration(job.MaxDuration))
	case len(r.Reason) > maxReasonBytes:
		return fmt.Errorf("--reason may be at most %d bytes long", maxReasonBytes)
	case slices.ContainsFunc(slices.Concat(r.Users, r.Accounts), func(name string) bool { return name == "" || job.Printable(name) != name }):
		return errors.New("--user and --account need names")
	case len(o.SetAsides(now)) >= maxSetAsides:
		return fmt.Errorf("there are already %d reservations; remove some", maxSetAsides)
	}
	for _, name := range r.Accounts {
		if _, known := o.Rules.Account(name); !known && len(o.Rules.Accounts) > 0 {
			return fmt.Errorf("there is no account named %q; the configuration's [[account]] tables list them", name)
		}
	}
	return nil
}

// SetAside keeps GPUs from other jobs over a period. It gives the jobs that may run into it.
func (o *operations) SetAside(now time.Time, caller Caller, r *job.SetAsideRequest) (job.SetAside, []job.ID, error) {
	s := job.SetAside{ID: o.Site.LastSetAside + 1, From: cmp.Or(r.From, now), Users: r.Users, Accounts: r.Accounts, Reason: job.Printable(r.Reason), By: caller.Name}
	s.To, s.Evicts, s.UntilResumed = s.From.Add(cmp.Or(r.For, job.MaxDuration)), r.Evicts, r.UntilResumed
	if !caller.Operator {
		return s, nil, onlyOperators("reserve GPUs")
	}
	if err := o.checkSetAside(r, &s, now); err != nil {
		return s, nil, Invalid(err)
	}
	nodes, err := o.nodesMatching(r.Nodes)
	if err != nil {
		return s, nil, Invalid(err)
	}
	inTheWay, err := plan.SetAside(o.Snapshot(), o.Rules, &s, nodes, r.GPUs, now)
	if err != nil {
		return s, nil, Invalid(err)
	}
	o.gpuStates.touchSetAsides(now)
	site := o.Site
	site.SetAsides, site.LastSetAside = append(o.SetAsides(now), s), s.ID
	o.setSite(site)
	o.gpuStates.touchSetAsides(now)
	text := fmt.Sprintf("reservation %d, for %s, lasts %s", s.ID, s.Purpose(), job.FormatDuration(r.For))
	if s.UntilResumed {
		text = fmt.Sprintf("reservation %d, for %s, lasts until its nodes are resumed", s.ID, s.Purpose())
	}
	o.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventReserved, By: caller.User, Text: text}})
	o.evictForSetAsides(now)
	return s, inTheWay, nil
}

func (c *reader) nodesMatching(patterns []string) (nodes []inventory.NodeName, err error) {
	for _, pattern := range patterns {
		var glob policy.Glob
		if err := glob.UnmarshalText([]byte(pattern)); err != nil {
			return nil, err
		}
		matched := slices.DeleteFunc(c.NodeNames(), func(name inventory.NodeName) bool { return !glob.Matches(name) })
		if len(matched) == 0 {
			return nil, fmt.Errorf("there is no node named %.80s; `tessel nodes` lists them", job.Printable(pattern))
		}
		nodes = append(nodes, matched...)
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), nil
}

// evictForSetAsides stops the jobs that are in the way of one that evicts, once it has begun.
func (o *operations) evictForSetAsides(now time.Time) {
	for _, s := range o.Site.SetAsides {
		if !s.Evicts || !s.Active(now) {
			continue
		}
		for _, j := range slices.Collect(o.Placed()) {
			if j.State != job.Stopping && !s.Admits(j) && slices.ContainsFunc(j.Last().Holding(), s.Overlaps) {
				o.attempts.stop(job.Notice{At: now, Job: j.ID}, job.Reason{Code: job.ReasonEvicted, Text: fmt.Sprintf("evicted by reservation %d, for %s", s.ID, s.Purpose())})
			}
		}
	}
}

// resumeSetAsides takes a node out of those that have begun, and that last until it is resumed. It reports whether there were any.
func (o *operations) resumeSetAsides(now time.Time, name inventory.NodeName) (found bool) {
	site := o.Site
	site.SetAsides = nil
	for _, s := range o.SetAsides(now) {
		if rest := slices.DeleteFunc(slices.Clone(s.Parts), func(part job.Part) bool { return part.Node == name }); s.UntilResumed && s.Active(now) {
			found, s.Parts = found || len(rest) < len(s.Parts), rest
		}
		if len(s.Parts) > 0 {
			site.SetAsides = append(site.SetAsides, s)
		}
	}
	if found {
		o.gpuStates.touchSetAsides(now)
		o.setSite(site)
	}
	return found
}

// maintenanceOf gives the set-aside that has a whole node for maintenance now, or nil.
func (c *reader) maintenanceOf(name inventory.NodeName, now time.Time) *job.SetAside {
	for i := range c.Site.SetAsides {
		if s := &c.Site.SetAsides[i]; s.Maintenance() && s.Active(now) && s.Overlaps(job.Part{Node: name}) {
			return s
		}
	}
	return nil
}

// RemoveSetAside gives its GPUs back to everyone.
func (o *operations) RemoveSetAside(now time.Time, caller Caller, id job.SetAsideID) error {
	site, all := o.Site, o.SetAsides(now)
	site.SetAsides = slices.DeleteFunc(slices.Clone(all), func(s job.SetAside) bool { return s.ID == id })
	switch {
	case !caller.Operator:
		return onlyOperators("remove a reservation")
	case len(site.SetAsides) == len(all):
		return refusal{ErrNotFound, fmt.Sprintf("there is no reservation %d; `tessel reserve list` lists them", id)}
	}
	o.gpuStates.touchSetAsides(now)
	o.setSite(site)
	o.apply(&job.Event{Notice: job.Notice{At: now, Kind: job.EventUnreserved, By: caller.User, Text: fmt.Sprint("reservation ", id)}})
	return nil
}

// SetAsides lists those that are not over. It only reads.
func (c *reader) SetAsides(now time.Time) []job.SetAside {
	return slices.DeleteFunc(slices.Clone(c.Site.SetAsides), func(s job.SetAside) bool { return !s.To.After(now) })
}

// SetAside is Core.SetAside, made durable.
func (c *Controller) SetAside(caller Caller, request *job.SetAsideRequest) (s job.SetAside, inTheWay []job.ID, err error) {
	err = commitStep(c, func(now time.Time) (err error) {
		s, inTheWay, err = c.core.SetAside(now, caller, request)
		return err
	})
	return s, inTheWay, err
}

// RemoveSetAside is Core.RemoveSetAside, made durable.
func (c *Controller) RemoveSetAside(caller Caller, id job.SetAsideID) error {
	return commitStep(c, func(now time.Time) error { return c.core.RemoveSetAside(now, caller, id) })
}

// SetAsides lists those that are not over.
func (c *Controller) SetAsides() []job.SetAside {
	return c.read().SetAsides(time.Now())
}
