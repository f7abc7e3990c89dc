package steps

import (
	"context"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"go.uber.org/zap/zaptest"

	"github.com/tessel-scheduler/tessel/accounting/store"
	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/enforce/spool"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type failingStore struct {
	*store.Store
	failing bool
}

func (s *failingStore) Commit(ctx context.Context, batch *controller.Batch) error {
	if s.failing {
		return errors.New("the disk is full")
	}
	return s.Store.Commit(ctx, batch)
}

// rig is a controller and a node with one GPU. It is also their transport, and the node's launcher.
type rig struct {
	t          *testing.T
	now        time.Time
	store      *failingStore
	allowance  controller.Allowance
	core       *controller.Core
	shim       *shim.Core
	node       link.Node
	spool      string
	connection link.Connection
	orders     []link.Order
	messages   []link.Message
	// launched and stopped are what the launcher was told to do, and forgotten what to let go of.
	launched           []*link.Start
	stopped, forgotten []job.AttemptID
	// uptime is both machines', and leaseUntil the last renewal.
	uptime, leaseUntil link.Uptime
}

var user = controller.Caller{User: job.User{UID: 1000, Name: "user"}}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := &rig{t: t, now: time.Unix(1e9, 0), allowance: controller.DefaultAllowance(), node: link.Node{
		Name: "n", Incarnation: "first", Fence: link.FenceHard,
		Hardware: inventory.Hardware{CPUs: 8000, Memory: inventory.GiB, GPUs: []inventory.GPU{{UUID: "GPU-0"}}},
	}}
	r.spool = filepath.Join(t.TempDir(), "readings")
	r.newDatabase()
	r.restartShim()
	return r
}

func (r *rig) newDatabase() {
	r.store = &failingStore{Store: must(store.Open(r.t.Context(), filepath.Join(r.t.TempDir(), "tessel.db")))}
	opened := r.store
	r.t.Cleanup(func() { _ = opened.Close() })
	r.restartController()
}

func (r *rig) restartController() {
	r.now = r.now.Add(time.Second)
	r.core = must(controller.NewCore(r.t.Context(), controller.Options{
		Store: r.store, Transport: r, Policy: policy.Default(), Allowance: r.allowance, Log: zaptest.NewLogger(r.t), Uptime: r.Uptime,
	}, r.now))
	if r.shim != nil {
		r.reconnect()
	}
}

// restartShim gives a shim that knows of no attempts.
func (r *rig) restartShim() {
	r.shim = shim.NewCore(r, must(spool.Open(r.spool)), func() bool { return false })
	r.shim.Observe(shim.Observation{Node: new(r.node)})
	r.reconnect()
}

// reconnect loses whatever was on its way.
func (r *rig) reconnect() {
	r.orders, r.messages = nil, nil
	r.connection++
	r.shim.Connect(func(message link.Message) { r.messages = append(r.messages, message) })
	r.flow()
}

func (r *rig) Send(to link.Connection, order link.Order) {
	if to == r.connection {
		r.orders = append(r.orders, order)
	}
}

func (r *rig) Launch(start *link.Start)                 { r.launched = append(r.launched, start) }
func (r *rig) Stop(id job.AttemptID, _ job.Reason)      { r.stopped = append(r.stopped, id) }
func (r *rig) Go(job.AttemptID, job.Rendezvous)         {}
func (r *rig) Uptime() link.Uptime                      { return r.uptime }
func (r *rig) Renew(_ job.AttemptID, until link.Uptime) { r.leaseUntil = until }
func (r *rig) HangUp(link.Task)                         {}
func (r *rig) Signal(job.AttemptID, job.Signal)         {}
func (r *rig) SetLimit(job.AttemptID, time.Duration)    {}
func (r *rig) ClearFault(inventory.UUID)                {}
func (r *rig) Forget(id job.AttemptID)                  { r.forgotten = append(r.forgotten, id) }

func (r *rig) commit() error {
	_, err := r.core.Commit(r.t.Context())
	return err
}

func (r *rig) pass() {
	if snapshot, changed := r.core.NextPass(false); changed {
		r.core.Adopt(r.now, plan.Make(snapshot, *r.core.Rules, r.now))
		_ = r.commit()
	}
}

// flow delivers everything twice, until nothing more is sent.
func (r *rig) flow() {
	for first := true; first || len(r.messages)+len(r.orders) > 0; first = false {
		messages := r.messages
		r.messages = nil
		for _, message := range messages {
			r.core.Receive(r.now, "n", r.connection, message)
			r.core.Receive(r.now, "n", r.connection, message)
		}
		_ = r.commit()
		r.pass()
		orders := r.orders
		r.orders = nil
		for _, order := range orders {
			r.shim.Obey(r.now, order)
			r.shim.Obey(r.now, order)
		}
	}
}

func (r *rig) offer(key job.Key, script string) (job.ID, error) {
	return r.core.Submit(r.t.Context(), r.now, must(controller.Prepare(user, job.Submission{
		Key: key, Files: job.Files{Folder: "/"},
		Request: job.Request{Queue: job.DefaultQueue, Nodes: 1, GPUNeed: job.GPUNeed{GPUs: inventory.WholeGPU}},
	}, &job.Program{Command: job.Command{Args: []job.Raw{"job.sh"}}, Script: []byte(script)}, false)))
}

func (r *rig) submit() job.ID {
	id := must(r.offer("", "true"))
	_ = r.commit()
	return id
}

func (r *rig) cancel(id job.ID) {
	must(r.core.Control(r.t.Context(), r.now, controller.Act{Caller: user, Selector: &job.Selector{IDs: []job.ID{id}}, Action: job.Cancel}))
	_ = r.commit()
}

// observe tells the shim that the last launch has started or, given a code, ended.
func (r *rig) observe(code *job.ExitCode) {
	start := r.launched[len(r.launched)-1]
	attempt := &shim.Attempt{ID: start.Attempt, Devices: start.Part().Devices, Progress: link.Progress{StartedAt: r.now}}
	if code != nil {
		attempt.Exit = &job.Exit{At: r.now, Code: code, Reason: job.Reason{Code: job.ReasonExit}}
	}
	r.shim.Observe(shim.Observation{Attempt: attempt})
}

func (r *rig) running() job.ID {
	id := r.submit()
	r.flow()
	r.observe(nil)
	r.flow()
	return id
}

func (r *rig) expect(id job.ID, state job.State, reason job.ReasonCode, launches int) {
	r.t.Helper()
	if j := must(r.store.Job(r.t.Context(), id)); j.State != state || j.Reason.Code != reason || len(r.launched) != launches {
		r.t.Errorf("job %s is %s (%s) after %d launches; want %s (%s) after %d", id, j.State, j.Reason.Code, len(r.launched), state, reason, launches)
	}
}
