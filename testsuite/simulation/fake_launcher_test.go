package simulation

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// A host is its shim's Launcher.

func (h *host) Launch(start *link.Start) {
	w, a := h.w, &attempt{host: h, Start: start, leaseUntil: start.LeaseUntil, limit: start.Request.Time}
	h.attempts = append(h.attempts, a)
	w.checkRoom(h)
	h.changed()
	prolog := w.upTo(100 * time.Millisecond)
	if w.oneIn(8) {
		prolog = w.upTo(2 * jobLease)
	}
	h.shim.after(prolog, func() {
		if !h.diskFull() {
			a.supervise()
			return
		}
		h.node.Problem = errDiskFull.Error()
		h.tellNode()
		a.end(job.Reason{Code: job.ReasonDeclined}, nil)
	})
}

func (h *host) find(id job.AttemptID) *attempt {
	if i := slices.IndexFunc(h.attempts, func(a *attempt) bool { return a.Attempt == id }); i >= 0 {
		return h.attempts[i]
	}
	return nil
}

// command reaches a supervisor a little later, or once there is one.
func (h *host) command(id job.AttemptID, obey func(*attempt)) {
	switch a := h.find(id); {
	case a == nil || h.shim == nil:
	case a.recorded:
		h.shim.after(h.w.upTo(50*time.Millisecond), func() { obey(a) })
	default:
		a.early = append(a.early, obey)
	}
}

func (h *host) Go(id job.AttemptID, _ job.Rendezvous) { h.command(id, (*attempt).begin) }

func (h *host) Stop(id job.AttemptID, reason job.Reason) {
	h.command(id, func(a *attempt) { a.stop(reason) })
}

func (h *host) SetLimit(id job.AttemptID, limit time.Duration) {
	h.command(id, func(a *attempt) { a.setLimit(limit) })
}

func (h *host) Uptime() link.Uptime { return link.Uptime(h.w.now - h.bootedAt) }

func (h *host) Renew(id job.AttemptID, until link.Uptime) {
	renew := func(a *attempt) { a.leaseUntil = max(a.leaseUntil, until) }
	if a := h.find(id); a != nil && !a.recorded {
		renew(a)
	} else {
		h.command(id, renew)
	}
}

// Forget is a write of its own, which a crash may come before.
func (h *host) Forget(id job.AttemptID) {
	if gone := h.find(id); gone != nil {
		h.changed()
		h.shim.after(h.w.upTo(200*time.Millisecond), func() {
			h.attempts = slices.DeleteFunc(h.attempts, func(a *attempt) bool { return a == gone })
		})
	}
}

// No client of the simulation asks for these.

func (h *host) Signal(job.AttemptID, job.Signal) {}
func (h *host) HangUp(link.Task)                 {}
func (h *host) ClearFault(inventory.UUID)        {}
