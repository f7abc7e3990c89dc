package simulation

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

var (
	users    = []controller.Caller{{User: job.User{UID: 1000, Name: "user"}}, {User: job.User{UID: 1001, Name: "other"}}}
	operator = controller.Caller{User: job.User{Name: "root"}, Operator: true}
)

// ask is a client. It tries until it has an answer, and calls granted unless that is a refusal.
func (w *world) ask(step func(core *controller.Core, now time.Time) error, granted func()) {
	var try func()
	try = func() {
		d := w.controllerHost.daemon
		if d == nil {
			w.after(time.Second+w.upTo(time.Second), try)
			return
		}
		var refusal error
		d.post(task{func(now time.Time) { refusal = step(d.core, now) }, func(err error) {
			switch {
			case err != nil || w.now < w.networkFaults.dropsUntil && w.oneIn(3):
				w.after(time.Second+w.upTo(time.Second), try)
				return
			case refusal == nil:
				granted()
			case !errors.Is(refusal, controller.ErrInvalid) && !errors.Is(refusal, controller.ErrNotFound):
				panic(refusal)
			}
			w.clients--
		}})
	}
	w.clients++
	try()
}

func (w *world) planWork() {
	for i := range 6 + w.random.IntN(14) {
		w.after(time.Second+w.upTo(faultPhaseLength*2/3), func() { w.submit(job.Key(fmt.Sprint("key", i))) })
	}
	for range w.random.IntN(16) {
		w.after(w.upTo(faultPhaseLength), pick(w, w.cancel, w.requeue, w.requeue, w.evict, w.edit, w.edit, w.edit))
	}
}

func (w *world) someRequest() job.Request {
	request := job.Request{Nodes: 1, Grace: pick(w, 0, time.Second, 20*time.Second), Retries: pick(w, 0, 0, 1), RerunIfLost: w.oneIn(3)}
	request.NoRerun = request.Retries == 0 && !request.RerunIfLost && w.oneIn(4)
	switch w.random.IntN(8) {
	case 0:
		request.CPUs = pick[inventory.MilliCPU](w, 1, 6) * inventory.OneCPU
	case 1:
		request.MIG = pick[inventory.ProfileName](w, "1g.6gb", "2g.12gb")
	case 2:
		request.Shards = pick(w, 2, 3, 5)
	case 3, 4:
		request.GPUs, request.Nodes, request.EachNode = inventory.WholeGPU, pick(w, 2, 2, 3), w.oneIn(2)
	default:
		request.GPUs = inventory.GPUs(pick(w, 1, 1, 2))
	}
	if request.GPUs == inventory.GPUs(2) && w.oneIn(2) {
		must(0, request.SetGPUs("2,1"))
	}
	if w.oneIn(5) {
		request.Licenses = []job.License{pick(w, job.License{Name: "seat", Count: 1}, job.License{Name: "seat", Count: 2}, job.License{Name: "host", Count: 1})}
	}
	if w.oneIn(4) {
		request.Array = must(job.ParseOrderedArray(pick(w, "1-3", "3,1-2", "1-5%2", "1-12")))
	}
	if w.oneIn(3) {
		request.Preemptible = job.PreemptNow
	}
	request.Time = pick(w, 0, 0, 30*time.Second, longLimit)
	for len(w.acknowledged) > 0 && w.oneIn(4) {
		request.After = append(request.After, job.Dependency{Job: pick(w, w.acknowledged...), On: pick(w, job.OnSuccess, job.OnAny, job.OnAny)})
	}
	if len(request.After) > 0 && w.oneIn(2) {
		if parent := w.stored(request.After[0].Job); parent.Members != nil {
			request.Array, request.After[0].On = parent.Request.Array, job.OnEach
		}
	}
	return request
}

// offer asks for a job.
func (w *world) offer(user controller.Caller, submission job.Submission, granted func(job.ID)) {
	candidate := must(controller.Prepare(user, submission, &job.Program{Command: job.Command{Args: []job.Raw{"true"}}}, false))
	var id job.ID
	w.ask(func(core *controller.Core, now time.Time) (err error) {
		id, err = core.Submit(context.Background(), now, candidate)
		return err
	}, func() { granted(id) })
}

func (w *world) submit(key job.Key) {
	user, submission := pick(w, users...), job.Submission{Key: key, Files: job.Files{Folder: "/"}, Request: w.someRequest()}
	w.offer(user, submission, func(id job.ID) {
		w.checkAcknowledgement(key, id)
		if !w.oneIn(8) {
			return
		}
		w.seen["key used again"]++
		submission.Request.Array = must(job.ParseArray("40-42"))
		w.offer(user, submission, func(again job.ID) { w.fail(keysHold, "other work under %s is acknowledged as job %s", key, again) })
	})
}

// someJob may be one that has ended, an array or, if those are wanted, a member.
func (w *world) someJob(members bool) job.ID {
	id := pick(w, w.acknowledged...)
	if len(w.live) > 0 && w.oneIn(2) {
		id = pick(w, w.live...).ID.Array()
	}
	if array := w.stored(id); members && array.Members != nil && w.oneIn(2) {
		return array.MemberID(job.Ordinal(w.random.IntN(3)))
	}
	return id
}

// control calls accepted in the controller's step, unless the job is refused, and answered when the client hears.
func (w *world) control(id job.ID, act controller.Act, accepted, answered func()) {
	act.Caller, act.Selector = operator, &job.Selector{IDs: []job.ID{id}}
	w.ask(func(core *controller.Core, now time.Time) error {
		outcomes, err := core.Control(context.Background(), now, act)
		if err == nil && outcomes[0].Refusal == "" {
			accepted()
		}
		return err
	}, answered)
}

func (w *world) cancel() {
	if len(w.acknowledged) == 0 {
		return
	}
	id := w.someJob(false)
	w.control(id, controller.Act{Action: job.Cancel}, func() { w.cancels[id.Number] = cancelAsked }, func() {
		if w.cancels[id.Number] == cancelAsked {
			w.cancels[id.Number] = cancelGranted
		}
	})
}

func (w *world) requeue() {
	if len(w.acknowledged) == 0 {
		return
	}
	id := w.someJob(true)
	w.control(id, controller.Act{Action: pick(w, job.Requeue, job.Requeue, job.RequeueFailed)}, func() {
		delete(w.cancels, id.Number)
		if id.Member {
			w.seen["member requeued"]++
		}
	}, func() {})
}

func (w *world) edit() {
	if len(w.acknowledged) == 0 {
		return
	}
	edit := grantedEdit{w.someJob(true), job.Edit{
		Fields: []job.Field{pick[job.Field](w, "name", "grace", "time")},
		Values: job.Request{Name: fmt.Sprint("name", w.random.IntN(100)), Grace: w.upTo(10 * time.Second), Time: longLimit},
	}}
	w.control(edit.target, controller.Act{Action: job.EditRequest, Edit: &edit.Edit}, func() { w.uncommitted = append(w.uncommitted, edit) }, func() {})
}

func (w *world) evict() {
	target := link.Target{Node: pick(w, w.hosts...).node.Name}
	w.ask(func(core *controller.Core, now time.Time) error {
		_, err := core.Drain(now, operator, target, "", true)
		return err
	}, func() {
		w.clients++
		w.after(w.outage(), func() {
			w.ask(func(core *controller.Core, now time.Time) error { return core.Resume(now, operator, target) }, func() {})
			w.clients--
		})
	})
}

// declareDead is by an operator who has not looked, so the node may only be cut off.
func (w *world) declareDead(h *host) {
	w.ask(func(core *controller.Core, now time.Time) error {
		before := core.Snapshot().Jobs
		lost, err := core.DeclareDead(now, operator, h.node.Name)
		for _, id := range lost {
			i, _ := job.Find(before, id)
			w.declaredDead[attemptOnNode{before[i].AttemptID(), h.node.Name}], h.mayLoseJobs = true, true
		}
		return err
	}, func() {})
}
