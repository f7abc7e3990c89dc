package launcher

import (
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/selftest"
	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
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
	// cleaned is closed once the attempt has no process left, endReported once the shim has been told of its end, and
	// forgotten once the controller has stored that end.
	cleaned, endReported, forgotten chan struct{}
	forget                          func()
	// started is closed once tasks may run in it.
	started     chan struct{}
	markStarted func()
	// startingServer admits one task server, and readingSteps guards stepsOffset, which is how much of its steps have been passed on.
	startingServer, readingSteps sync.Mutex
	stepsOffset                  int64
	// earlierPIDs are the processes that were on the attempt's GPUs before it started.
	earlierPIDs []inventory.PID

	// The launcher's mutex guards these fields. cleanupProblem says why the GPUs cannot go to another job yet, and gone
	// means that no process of the attempt is left.
	cores          inventory.Cores
	members        func() []inventory.PID
	ranking        *oomRanking
	cleanupProblem string
	gone           bool
	// leaseUntil has the latest renewal, since a prolog may take longer than a lease.
	leaseUntil link.Uptime
	// needsLinkNews is set once a supervisor that wants those is being watched.
	needsLinkNews bool
	// stopping is the first reason that it was ordered to stop for.
	stopping job.Reason
	// outcome is kept only for a job of the self-test, of which the controller knows nothing.
	outcome selftest.Outcome
}

func (l *Launcher) newAttempt(start *link.Start) *attempt {
	a := &attempt{
		id: start.Attempt, addedAt: time.Now(), devices: start.Part().Devices, record: l.Folder.record(start.Attempt),
		commands: link.NewOutbox[supervisor.Command](), endReported: make(chan struct{}), forgotten: make(chan struct{}),
		members: func() []inventory.PID { return nil }, started: make(chan struct{}), cleaned: make(chan struct{}),
	}
	a.markStarted = sync.OnceFunc(func() { close(a.started) })
	a.forget = sync.OnceFunc(func() { close(a.forgotten) })
	return a
}

func (l *Launcher) add(start *link.Start) *attempt {
	a := l.newAttempt(start)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.attempts[a.id] = a
	return a
}

func (l *Launcher) withAttempt(id job.AttemptID, act func(*attempt)) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if a := l.attempts[id]; a != nil {
		act(a)
	}
}

// Go lets an attempt with several nodes begin.
func (l *Launcher) Go(id job.AttemptID, first job.Rendezvous) {
	l.withAttempt(id, func(a *attempt) { a.commands.Put(supervisor.Command{Go: &first}) })
}

// Stop ends an attempt, after its grace time.
func (l *Launcher) Stop(id job.AttemptID, reason job.Reason) {
	l.withAttempt(id, func(a *attempt) {
		if a.stopping.Code == "" {
			a.stopping = reason
		}
		a.commands.Put(supervisor.Command{Stop: &reason})
	})
}

// Signal passes a signal to an attempt.
func (l *Launcher) Signal(id job.AttemptID, signal job.Signal) {
	l.withAttempt(id, func(a *attempt) { a.commands.Put(supervisor.Command{Signal: signal}) })
}

// SetLimit changes an attempt's time limit.
func (l *Launcher) SetLimit(id job.AttemptID, limit time.Duration) {
	l.withAttempt(id, func(a *attempt) { a.commands.Put(supervisor.Command{Limit: &limit}) })
}

// Uptime is the clock of the node's leases.
func (l *Launcher) Uptime() link.Uptime { return supervisor.Uptime() }

// Renew puts off the end of an attempt's lease.
func (l *Launcher) Renew(id job.AttemptID, until link.Uptime) {
	l.withAttempt(id, func(a *attempt) {
		a.leaseUntil = max(a.leaseUntil, until)
		a.commands.Put(supervisor.Command{Renew: until})
	})
}

// SetLinked says whether the node has a link to the controller.
func (l *Launcher) SetLinked(linked bool) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.linked = linked
	for _, a := range l.attempts {
		l.sendLinkNews(a)
	}
}

// sendLinkNews needs the launcher's mutex.
func (l *Launcher) sendLinkNews(a *attempt) {
	if a.needsLinkNews && !a.gone {
		a.commands.Put(supervisor.Command{CutOff: new(!l.linked)})
	}
}

// Forget deletes an attempt's record, once nothing of it is left.
func (l *Launcher) Forget(id job.AttemptID) { l.withAttempt(id, func(a *attempt) { a.forget() }) }

// Launch starts an attempt.
func (l *Launcher) Launch(start *link.Start) {
	go (&launch{node: l, attempt: l.add(start), start: start, scriptSize: inventory.Bytes(len(start.Program.Script))}).run()
}

func (l *Launcher) reportProgress(a *attempt, progress link.Progress) {
	if !progress.StartedAt.IsZero() {
		a.markStarted()
	}
	if isSelfTest(a.id) {
		l.withAttempt(a.id, func(a *attempt) { a.outcome.Progress = progress })
		return
	}
	l.observe(shim.Observation{Attempt: &shim.Attempt{ID: a.id, Devices: a.devices, Progress: progress}})
}

func exitNow(code job.ReasonCode, text string) *job.Exit {
	return &job.Exit{At: time.Now(), Reason: job.Reason{Code: code, Text: text}}
}
