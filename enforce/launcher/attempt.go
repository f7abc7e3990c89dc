package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/selftest"
	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// attempt has one goroutine, from its launch until its record is deleted.
type attempt struct {
	id       job.AttemptID
	devices  []job.Device
	addedAt  time.Time
	record   supervisor.Record
	commands *link.Outbox[supervisor.Command]
	// cleaned is closed once nothing of it is left, settled once its end has been observed, and forgotten once that is stored.
	cleaned, settled, forgotten chan struct{}
	forget                      func()
	// started is closed once tasks may run in it.
	started     chan struct{}
	markStarted func()
	// before are the processes that were on its GPUs already.
	before []inventory.PID

	// These are under the launcher's mutex. unclean says why its GPUs cannot be handed on, and gone
	// that nothing of it is left.
	cores   inventory.Cores
	members func() []inventory.PID
	ranking *oomRanking
	unclean string
	gone    bool
	// leaseUntil has the latest renewal, since a prolog may take longer than a lease.
	leaseUntil link.Uptime
	// stopping is the first reason that it was ordered to stop for.
	stopping job.Reason
	// outcome is kept only for a job of the self-test, of which the controller knows nothing.
	outcome selftest.Outcome
}

func (l *Launcher) add(start *link.Start) *attempt {
	a := &attempt{
		id: start.Attempt, addedAt: time.Now(), devices: start.Part().Devices, record: l.Folder.record(start.Attempt),
		commands: link.NewOutbox[supervisor.Command](), settled: make(chan struct{}), forgotten: make(chan struct{}),
		members: func() []inventory.PID { return nil }, started: make(chan struct{}), cleaned: make(chan struct{}),
	}
	a.markStarted = sync.OnceFunc(func() { close(a.started) })
	a.forget = sync.OnceFunc(func() { close(a.forgotten) })
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.attempts[a.id] = a
	return a
}

func (l *Launcher) with(id job.AttemptID, act func(*attempt)) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if a := l.attempts[id]; a != nil {
		act(a)
	}
}

// Go lets an attempt with several nodes begin.
func (l *Launcher) Go(id job.AttemptID, first job.Rendezvous) {
	l.with(id, func(a *attempt) { a.commands.Put(supervisor.Command{Go: &first}) })
}

// Stop ends an attempt, after its grace time.
func (l *Launcher) Stop(id job.AttemptID, reason job.Reason) {
	l.with(id, func(a *attempt) {
		if a.stopping.Code == "" {
			a.stopping = reason
		}
		a.commands.Put(supervisor.Command{Stop: &reason})
	})
}

// Signal passes a signal to an attempt.
func (l *Launcher) Signal(id job.AttemptID, signal job.Signal) {
	l.with(id, func(a *attempt) { a.commands.Put(supervisor.Command{Signal: signal}) })
}

// SetLimit changes an attempt's time limit.
func (l *Launcher) SetLimit(id job.AttemptID, limit time.Duration) {
	l.with(id, func(a *attempt) { a.commands.Put(supervisor.Command{Limit: &limit}) })
}

// Uptime is the clock of the node's leases.
func (l *Launcher) Uptime() link.Uptime { return supervisor.Uptime() }

// Renew puts off the end of an attempt's lease.
func (l *Launcher) Renew(id job.AttemptID, until link.Uptime) {
	l.with(id, func(a *attempt) {
		a.leaseUntil = max(a.leaseUntil, until)
		a.commands.Put(supervisor.Command{Renew: until})
	})
}

// Forget deletes an attempt's record, once nothing of it is left.
func (l *Launcher) Forget(id job.AttemptID) { l.with(id, func(a *attempt) { a.forget() }) }

// Launch starts an attempt.
func (l *Launcher) Launch(start *link.Start) { go l.run(l.add(start), start) }

func (l *Launcher) run(a *attempt, start *link.Start) {
	spec, state := l.start(a, start)
	if state.Exit == nil {
		state = l.follow(a, spec)
	}
	l.settle(a, spec, state)
}

func (l *Launcher) tell(a *attempt, progress link.Progress) {
	if !progress.StartedAt.IsZero() {
		a.markStarted()
	}
	if isSelfTest(a.id) {
		l.with(a.id, func(a *attempt) { a.outcome.Progress = progress })
		return
	}
	l.observe(shim.Observation{Attempt: &shim.Attempt{ID: a.id, Devices: a.devices, Progress: progress}})
}

// tellIfSlow says what a launch waits for, unless done is called soon. Nothing is said after done has returned.
func (l *Launcher) tellIfSlow(a *attempt, delay string) (done func()) {
	const slow = 2 * time.Second
	told := make(chan struct{})
	timer := time.AfterFunc(slow, func() {
		l.tell(a, link.Progress{Delay: delay})
		close(told)
	})
	return func() {
		if !timer.Stop() {
			<-told
		}
	}
}

func ended(code job.ReasonCode, text string) supervisor.State {
	return supervisor.State{Progress: link.Progress{Exit: &job.Exit{At: time.Now(), Reason: job.Reason{Code: code, Text: text}}}}
}

// start records the attempt before it makes anything else, so that a crash leaves nothing unknown.
// It gives a state with an Exit if it fails, and no spec if nothing is left to clean up.
func (l *Launcher) start(a *attempt, start *link.Start) (*supervisor.Spec, supervisor.State) {
	done := l.tellIfSlow(a, "its GPUs are being prepared")
	own, err := l.prepare(a)
	done()
	if err != nil {
		return nil, ended(job.ReasonDeclined, fmt.Sprintf("node %s gave it back: %v", l.Name, err))
	}
	var instance job.Grant
	if len(own) == 1 {
		instance.Instance = own[0].Instance
	}
	done = l.tellIfSlow(a, "the prolog is running")
	err = l.prolog(start, instance)
	done()
	if err != nil {
		return nil, ended(job.ReasonProlog, fmt.Sprintf("node %s gave it back, since %v", l.Name, err))
	}
	spec := l.specFor(a, start, own)
	if len(spec.Limits.Cores) > 0 {
		l.confineUnpinned()
	}
	declined := func(err error) (*supervisor.Spec, supervisor.State) {
		// Half a script may have taken the last of a disk that the controller needs to hear of this.
		_, _, _ = sweep(spec), removeScratch(spec), l.Folder.delete(a.id)
		l.takeOutOfService("it cannot start jobs: "+err.Error(), inventory.Bytes(len(start.Program.Script)))
		return nil, ended(job.ReasonDeclined, fmt.Sprintf("node %s could not start it: %v", l.Name, err))
	}
	if err := a.record.Create(spec); err != nil {
		return declined(err)
	}
	if err := l.Folder.writeFiles(spec); err != nil {
		return declined(err)
	}
	spec.Program = job.Program{} // It is on disk, and may be large.
	if err := l.enclose(&spec.Enclosure, spec.Limits, spec.Booking, deviceGrant{cards: own, driver: len(own) > 0, owner: &start.Owner.UID}); err != nil {
		state := ended(job.ReasonLaunchFailed, "cannot fence the job: "+err.Error())
		state.FenceFailed = true
		return spec, state
	}
	if grant := l.grant(spec, own); grant != (job.Grant{}) {
		err = a.record.WriteState(supervisor.State{Progress: link.Progress{Grant: grant}})
	}
	if err == nil {
		err = l.supervisors.Start(a.record)
	}
	if err != nil {
		return declined(err)
	}
	return spec, supervisor.State{}
}

// prepare gives the attempt's devices in PCI order, as CUDA will number them.
func (l *Launcher) prepare(a *attempt) (own []cards.Access, err error) {
	if l.clashesWithSelfTest(a) {
		return nil, errors.New(selfTestProblem)
	}
	// This comes before the look at each card, so that a login cannot take one after it was found free.
	l.closeToLogins(a.devices)
	for _, device := range a.devices {
		access, err := l.keeper.Prepare(device)
		if err != nil {
			return nil, err
		}
		own, a.before = append(own, access), append(a.before, access.Listed...)
	}
	slices.SortFunc(own, func(x, y cards.Access) int { return cmp.Compare(x.PCI, y.PCI) })
	return own, nil
}

// grant also asks the driver to cap a shard. Setting the limit and reading it back is the probe.
func (l *Launcher) grant(spec *supervisor.Spec, own []cards.Access) (grant job.Grant) {
	if len(own) != 1 {
		return grant
	}
	device, group := spec.Part().Devices[0], spec.Group.UnifiedPath()
	if device.Kind == job.KindShard && group != "" && spec.Canary != "" {
		err := l.Driver.CapMemory(device.GPU, group, device.Memory)
		if err == nil {
			grant.Limit = job.LimitCapped
		}
		l.noteCapFailure(err)
	}
	grant.Instance = own[0].Instance
	return grant
}

// noteCapFailure shows why a driver that can cap a shard's memory did not. With nil it takes that back.
func (l *Launcher) noteCapFailure(err error) {
	note := ""
	if err != nil && !errors.Is(err, nvml.ErrNoMemoryCaps) {
		note = fmt.Sprintf("a shard's memory is watched, since the driver would not cap it: %v; see `tessel doctor`", err)
	}
	l.mutex.Lock()
	changed := l.capNote != note
	l.capNote = note
	l.mutex.Unlock()
	if changed {
		l.tellNode()
	}
}
