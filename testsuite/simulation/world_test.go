package simulation

import (
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const (
	// faultPhaseLength is how long jobs arrive and faults strike.
	faultPhaseLength = 3 * time.Minute
	// maxRecoveryLength is the most that jobs may take to end after it. A clock that was set back can hold one up for hours.
	maxRecoveryLength = 4 * time.Hour
	jobLease          = 15 * time.Second
	// longLimit is a time limit that no job reaches.
	longLimit = time.Hour
)

type seed uint64

// thorough seeds use the real database and the real wire format, which cost many times more than all else.
func (s seed) thorough() bool { return s%25 == 0 }

// plantedBug comes between the product and a stand-in, to plant a bug. Any of it may be nil.
type plantedBug struct {
	store    func(controller.Store) controller.Store
	launcher func(shim.Launcher) shim.Launcher
	// order may change one, and reports whether to send it.
	order func(*link.Order) bool
}

type world struct {
	eventQueue
	seed    seed
	planted plantedBug
	// trace, if set, is told all that happens.
	trace io.Writer
	// seen counts what the seed came to exercise.
	seen map[string]int

	controllerHost *controllerHost
	hosts          []*host
	networkFaults  networkFaults
	// blackHole is a node on which every program fails at once, or empty.
	blackHole inventory.NodeName
	// clients counts the commands that are yet to be answered.
	clients int
	groundTruth
	guarantees
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(s seed, planted plantedBug, trace io.Writer) *world {
	return &world{
		eventQueue: eventQueue{random: rand.New(rand.NewPCG(uint64(s), 0))}, seed: s, planted: planted, trace: trace,
		seen: map[string]int{}, groundTruth: newGroundTruth(), guarantees: newGuarantees(),
	}
}

// run gives the first violation, or nil.
func (w *world) run() (found *violation) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *violation:
			found = cause
		default:
			found = &violation{noPanic, fmt.Sprintf("%v\n%s", cause, debug.Stack())}
		}
	}()
	store, closeStore := openStore(w.seed)
	defer closeStore()
	w.controllerHost, w.hosts = newControllerHost(w, store), newHosts(w)
	w.controllerHost.start()
	for _, h := range w.hosts {
		h.startShim()
	}
	w.planWork()
	w.planFaults()
	for w.now < faultPhaseLength || !w.settled() {
		if w.now > faultPhaseLength+maxRecoveryLength {
			w.fail(allEnd, "%s after the last fault, there is still %s", maxRecoveryLength, w.unfinished())
		}
		w.advance()
		w.checkNodes()
	}
	w.checkEnd()
	if ledger, keepsOne := store.(report.Source); keepsOne {
		w.checkHolds(ledger)
	}
	return nil
}

func (w *world) settled() bool {
	for _, h := range w.hosts {
		if h.shim == nil || len(h.attempts)+h.spool.pending() > 0 {
			return false
		}
	}
	return w.clients == 0 && w.controllerHost.daemon != nil && len(w.live) == 0
}

func (w *world) unfinished() string {
	text := fmt.Sprint(w.clients, " commands")
	for _, j := range w.live {
		text += fmt.Sprintf(", job %s (%s)", j.ID, j.State)
	}
	for _, h := range w.hosts {
		text += fmt.Sprintf(", %d attempts and %d readings on %s", len(h.attempts), h.spool.pending(), h.node.Name)
	}
	return text
}

func (w *world) note(format string, values ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.3f %s\n", w.now.Seconds(), fmt.Sprintf(format, values...))
	}
}
