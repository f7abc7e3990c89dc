package wire_test

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// notSent gives the reason for each field that is rightly left out of its message.
var notSent = map[string]string{
	"link.Start.Request.Routed": "a node needs only the queue",
	"job.Origin.Singleton":      "the controller derives it from AfterNames, and only the planner reads it",

	"job.Submission.Key":      controllerOnly,
	"job.Submission.Digest":   controllerOnly,
	"job.Submission.Program":  controllerOnly,
	"job.Submission.Sweep":    "a client gets each member's own values",
	"job.Redo.RestUndone":     controllerOnly,
	"job.Job.HeldBy":          controllerOnly,
	"job.Job.HeldAt":          controllerOnly,
	"job.Job.Place":           "a client gets the priority that comes of it",
	"rank.Shares.WaitForGPUs": "a client gets the priorities that come of it",
	"rank.Shares.Backlog":     "a client gets the priorities that come of it",
	"policy.Queue.Turn":       "only the planner reads it",
	"job.Job.Awaits":          "a client gets it as the job's reason",
	"job.Job.Next":            controllerOnly,
	"job.Job.Edits":           controllerOnly,
	"job.Job.Revisions":       controllerOnly,
	"job.Job.Claims":          controllerOnly,

	"job.Attempt.StoppingAt":  controllerOnly,
	"job.Attempt.Standing":    controllerOnly,
	"job.Attempt.Lease":       controllerOnly,
	"job.Attempt.Rendezvous":  "nodes get it in an order of its own",
	"job.Attempt.Extended":    controllerOnly,
	"job.PartEnd.Exit.Code":   "a client gets the exit of the whole attempt",
	"job.PartEnd.Exit.Reason": "a client gets the exit of the whole attempt",

	"job.Members.AssignedAt": controllerOnly,

	"link.UsageSamples.Node":  "the controller takes it from the link, so a node cannot report for another",
	"link.Report.Node.Drains": "drains are the controller's, and never come from a node",

	"policy.Queue.Users":                      notListed,
	"policy.Queue.Accounts":                   notListed,
	"policy.Queue.InAll.MaxGPUs":              notListed,
	"policy.Queue.InAll.MaxGPUsByModel":       notListed,
	"policy.Queue.InAll.MaxJobs":              notListed,
	"policy.Queue.InAll.MaxCPUs":              notListed,
	"policy.Queue.InAll.MaxWaiting":           notListed,
	"policy.Queue.PerUser.GPUsPerUser":        notListed,
	"policy.Queue.PerUser.GPUsPerUserByModel": notListed,
	"policy.Queue.PerUser.JobsPerUser":        notListed,
	"policy.Queue.PerUser.CPUsPerUser":        notListed,
	"policy.Queue.PerUser.WaitingPerUser":     notListed,
	"policy.Queue.MinRun":                     notListed,
	"policy.Queue.IdleAfter":                  notListed,

	"rank.Change.From":   forUndo,
	"rank.Change.To":     forUndo,
	"rank.Change.Shifts": forUndo,

	"trust.Machine.Key":      controllerOnly,
	"trust.Machine.IssuedAt": controllerOnly,
}

const (
	controllerOnly = "only the controller reads it"
	notListed      = "the list of queues does not show it"
	forUndo        = "only the controller needs it, to undo the change"
)

// overWire encodes and decodes a message, as a connection does.
func overWire[M proto.Message](t *testing.T, sent M) M {
	t.Helper()
	data, err := proto.Marshal(sent)
	if err != nil {
		t.Fatal(err)
	}
	received := proto.CloneOf(sent)
	if err := proto.Unmarshal(data, received); err != nil { // It resets the message first.
		t.Fatal(err)
	}
	return received
}

// roundTrip sends full values of one type through their message and back, and gives the comparison the results.
type roundTrip func(*testing.T, *comparison)

// keeping is for a type of which only some fields may be set at once. Its restrict clears the others.
func keeping[T any, M proto.Message](restrict func(*T), from func(T) M, to func(M) T) roundTrip {
	return func(t *testing.T, c *comparison) {
		for falseFlag, flags := 0, 0; falseFlag <= flags; falseFlag++ {
			var sent T
			f := filler{t: t, falseFlag: falseFlag}
			f.fill(reflect.ValueOf(&sent).Elem())
			flags = f.flags
			restrict(&sent)
			received := to(overWire(t, from(sent)))
			c.compare(reflect.ValueOf(sent), reflect.ValueOf(received), nil)
		}
	}
}

func whole[T any, M proto.Message](from func(T) M, to func(M) T) roundTrip {
	return keeping(func(*T) {}, from, to)
}

// byValue adapts a conversion that takes a pointer.
func byValue[T, M any](from func(*T) M) func(T) M {
	return func(value T) M { return from(&value) }
}

// orders has a round trip for each kind of order, so a new kind is tested without being listed.
func orders() (trips []roundTrip) {
	for kind := range reflect.TypeFor[link.Order]().Fields() {
		trips = append(trips, keeping(func(order *link.Order) {
			only := link.Order{Epoch: order.Epoch}
			reflect.ValueOf(&only).Elem().FieldByIndex(kind.Index).Set(reflect.ValueOf(*order).FieldByIndex(kind.Index))
			*order = only
		}, wire.FromOrder, wire.ToOrder))
	}
	return trips
}

func TestEveryFieldSurvivesItsMessage(t *testing.T) {
	toSelector := func(message *v1.Selector) *job.Selector {
		selector, err := wire.ToSelector(message)
		if err != nil {
			t.Fatal(err)
		}
		return selector
	}
	trips := append(orders(),
		keeping(func(m *link.Message) { m.Status = nil }, wire.FromMessage, wire.ToMessage),
		keeping(func(m *link.Message) { m.Report = nil }, wire.FromMessage, wire.ToMessage),
		// The controller sets Routed, so it travels with a job and never in a client's request.
		keeping(func(r *job.Request) { r.Routed = false }, byValue(wire.FromRequest), wire.ToRequest),
		whole(wire.FromFiles, wire.ToFiles),
		whole(byValue(wire.FromProgram), wire.ToProgram),
		whole(wire.FromView, wire.ToView),
		whole(byValue(wire.FromLine), wire.ToLine),
		whole(wire.FromNodeView, wire.ToNodeView),
		whole(wire.FromOverview, wire.ToOverview),
		whole(wire.FromFinding, wire.ToFinding),
		whole(wire.FromMachine, wire.ToMachine),
		whole(wire.FromGreeting, wire.ToGreeting),
		whole(wire.FromSelector, toSelector),
		whole(wire.FromOutcome, wire.ToOutcome),
		whole(wire.FromNotice, wire.ToNotice),
		whole(byValue(wire.FromExplanation), wire.ToExplanation),
		whole(func(tuning *rank.Tuning) *v1.TuneRequest { return wire.FromTuning(tuning, false) }, wire.ToTuning),
		whole(byValue(wire.FromTuned), wire.ToTuned),
		whole(wire.FromPriority, wire.ToPriority),
		whole(wire.FromShares, wire.ToShares),
		whole(wire.FromChange, wire.ToChange),
		whole(wire.FromSetting, wire.ToSetting),
		whole(wire.FromSetAside, wire.ToSetAside),
		whole(wire.FromSetAsideRequest, wire.ToSetAsideRequest),
		whole(wire.FromQueue, wire.ToQueue),
		whole(wire.FromQuery, wire.ToQuery),
		whole(wire.FromReport, wire.ToReport),
	)
	c := &comparison{lost: map[string]bool{}, excused: map[string]bool{}}
	for _, trip := range trips {
		trip(t, c)
	}
	for _, path := range slices.Sorted(maps.Keys(c.lost)) {
		t.Errorf("%s is lost or changed; add it to its message in api/proto and to both of its conversions in api/wire, or give the reason in notSent", path)
	}
	for _, name := range slices.Sorted(maps.Keys(notSent)) {
		if !c.excused[name] {
			t.Errorf("%s is sent, or is gone; take it out of notSent", name)
		}
	}
}

func TestWhatAClientLeavesOutGetsItsDefault(t *testing.T) {
	request := wire.ToRequest(&v1.Request{})
	if umask := wire.ToProgram(&v1.Program{}).Umask; request.Nodes != 1 || request.Grace != job.DefaultGrace || umask != 0o022 {
		t.Errorf("got %d nodes, a grace of %s and the umask %o", request.Nodes, request.Grace, umask)
	}
}

func TestZeroThatWasAskedForIsNotTakenForTheDefault(t *testing.T) {
	grace := wire.ToRequest(overWire(t, wire.FromRequest(&job.Request{}))).Grace
	umask := wire.ToProgram(overWire(t, wire.FromProgram(&job.Program{}))).Umask
	if grace != 0 || umask != 0 {
		t.Errorf("got a grace of %s and the umask %o", grace, umask)
	}
}

func TestPathsAndArgumentsNeedNotBeUTF8(t *testing.T) {
	const latin1 = "caf\xe9"
	files := job.Files{Folder: latin1, Stdout: latin1, Stderr: latin1, Source: latin1}
	if got := wire.ToFiles(overWire(t, wire.FromFiles(files))); got != files {
		t.Errorf("got %+v", got)
	}
	program := job.Program{Command: job.Command{Args: []job.Raw{latin1}}, Env: []job.Raw{latin1}}
	if got := wire.ToProgram(overWire(t, wire.FromProgram(&program))); !reflect.DeepEqual(got, program) {
		t.Errorf("got %+v", got)
	}
}

func TestImpossibleCountOfGPUsStaysImpossible(t *testing.T) {
	for _, gpus := range []float64{-1, 1e300, math.Inf(1), math.NaN()} {
		if share := wire.ToRequest(&v1.Request{Gpus: gpus}).GPUs; share >= 0 {
			t.Errorf("%v GPUs became the share %d, which could pass a check", gpus, share)
		}
	}
}
