package steps

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap/zaptest"

	"github.com/tessel-scheduler/tessel/accounting/store"
	"github.com/tessel-scheduler/tessel/configs"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// farm is a controller and some stand-in nodes, whose attempts end when and how a test says.
type farm struct {
	t      testing.TB
	now    time.Time
	store  *failingStore
	policy policy.Policy
	core   *controller.Core
	// nodes have their position as their connection.
	nodes    []link.Node
	attempts []map[job.AttemptID]*link.Status
}

var (
	other    = controller.Caller{User: job.User{UID: 1001, Name: "other"}}
	operator = controller.Caller{User: job.User{Name: "root"}, Operator: true}
)

func newFarm(t testing.TB, config string, gpusOfEach ...int) *farm {
	t.Helper()
	f := &farm{t: t, now: time.Unix(1e9, 0).UTC()}
	f.configure(config)
	f.store = &failingStore{Store: must(store.Open(t.Context(), filepath.Join(t.TempDir(), "tessel.db")))}
	t.Cleanup(func() { _ = f.store.Close() })
	for i, count := range gpusOfEach {
		node := link.Node{
			Name: inventory.NodeName(fmt.Sprint("n", i)), Incarnation: "first", Fence: link.FenceHard,
			Hardware: inventory.Hardware{CPUs: 64_000, Memory: 64 * inventory.GiB},
		}
		for index := range count {
			node.Hardware.GPUs = append(node.Hardware.GPUs, inventory.GPU{UUID: inventory.UUID(fmt.Sprint("GPU-", i, "-", index)), Index: index, Memory: inventory.GiB})
		}
		f.nodes, f.attempts = append(f.nodes, node), append(f.attempts, map[job.AttemptID]*link.Status{})
	}
	f.restart()
	return f
}

// configure takes effect at the next restart.
func (f *farm) configure(text string) {
	path := filepath.Join(f.t.TempDir(), "tessel.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
	f.policy = must(configs.Load(path)).Scheduler
}

func (f *farm) restart() {
	f.restartUnheard()
	f.report()
	f.commit()
}

// restartUnheard gives a controller to which no node has reported yet.
func (f *farm) restartUnheard() {
	f.core = must(controller.NewCore(f.t.Context(), controller.Options{
		Store: f.store, Transport: f, Policy: f.policy, Allowance: controller.DefaultAllowance(), Log: zaptest.NewLogger(f.t),
	}, f.now))
}

func (f *farm) Send(to link.Connection, order link.Order) {
	switch attempts := f.attempts[to-1]; {
	case order.Start != nil && attempts[order.Start.Attempt] == nil && order.Start.MultiNode():
		attempts[order.Start.Attempt] = &link.Status{Attempt: order.Start.Attempt, Progress: link.Progress{ReadyPort: 1}}
	case order.Go != nil && attempts[order.Go.Attempt].StartedAt.IsZero():
		attempts[order.Go.Attempt].StartedAt = f.now
	case order.Start != nil && attempts[order.Start.Attempt] == nil:
		attempts[order.Start.Attempt] = &link.Status{Attempt: order.Start.Attempt, Progress: link.Progress{StartedAt: f.now}}
	case order.Stop != nil && attempts[order.Stop.Attempt] == nil:
		attempts[order.Stop.Attempt] = &link.Status{Attempt: order.Stop.Attempt, Progress: link.Progress{Exit: &job.Exit{At: f.now, Reason: order.Stop.Reason}}}
	case order.Stop != nil && attempts[order.Stop.Attempt].Stopping.Code == "":
		attempts[order.Stop.Attempt].Stopping = order.Stop.Reason
	case order.Forget != nil:
		delete(attempts, *order.Forget)
	}
}

func (f *farm) statuses(node int) []*link.Status {
	return slices.SortedFunc(maps.Values(f.attempts[node]), func(a, b *link.Status) int {
		if a.Attempt.Job == b.Attempt.Job {
			return int(a.Attempt.Number - b.Attempt.Number)
		}
		return a.Attempt.Job.Compare(b.Attempt.Job)
	})
}

func (f *farm) report() {
	for i := range f.nodes {
		f.reportFrom(i)
	}
}

func (f *farm) reportFrom(node int) {
	report := &link.Report{Node: f.nodes[node]}
	for _, status := range f.statuses(node) {
		report.Attempts = append(report.Attempts, *status)
	}
	f.core.Receive(f.now, f.nodes[node].Name, link.Connection(node+1), link.Message{Report: report})
}

func (f *farm) commit() {
	if _, err := f.core.Commit(f.t.Context()); err != nil && !f.store.failing {
		f.t.Fatal(err)
	}
}

func (f *farm) plan() *plan.Plan {
	snapshot, _ := f.core.NextPass(true)
	return plan.Make(snapshot, *f.core.Rules, f.now)
}

// turn lets a second pass, in which the controller hears of all ends and starts what it can.
func (f *farm) turn() {
	f.now = f.now.Add(time.Second)
	f.report()
	f.commit()
	f.core.Adopt(f.now, f.plan())
	f.commit()
	f.report()
	f.commit()
}

// exit ends an attempt with a code, or for the reason that it was stopped.
func (f *farm) exit(status *link.Status, code job.ExitCode) {
	if status.Exit != nil {
		return
	}
	status.Exit = (&job.Exit{At: f.now, Code: &code, Reason: status.Stopping})
	if status.Stopping.Code == "" {
		status.Exit.Reason.Code = job.ReasonExit
	}
}

// finish ends all that runs on a node.
func (f *farm) finish(node int, code job.ExitCode) {
	for _, status := range f.statuses(node) {
		f.exit(status, code)
	}
	f.turn()
}

func gpus(count inventory.Share) job.Request {
	return job.Request{Nodes: 1, GPUNeed: job.GPUNeed{GPUs: count * inventory.WholeGPU}}
}

func array(text string) job.Request {
	request := gpus(1)
	request.Array = must(job.ParseArray(text))
	return request
}

func member(of job.ID, index job.Index) job.ID {
	return job.ID{Number: of.Number, Index: index, Member: true}
}

func (f *farm) offer(caller controller.Caller, request job.Request, hold bool) (job.ID, error) {
	program := &job.Program{Command: job.Command{Args: []job.Raw{"true"}}}
	candidate, err := controller.Prepare(caller, job.Submission{Files: job.Files{Folder: "/"}, Request: request}, program, hold)
	if err != nil {
		return job.ID{}, err
	}
	return f.core.Submit(f.t.Context(), f.now, candidate)
}

func (f *farm) submit(caller controller.Caller, request job.Request) job.ID {
	defer f.turn()
	return must(f.offer(caller, request, false))
}

func (f *farm) control(caller controller.Caller, action job.Action, selector *job.Selector, edit *job.Edit) []job.Outcome {
	defer f.commit()
	return must(f.core.Control(f.t.Context(), f.now, controller.Act{Caller: caller, Selector: selector, Action: action, Edit: edit}))
}

// act gives the refusal, if there is one.
func (f *farm) act(caller controller.Caller, action job.Action, id job.ID, edit *job.Edit) string {
	return f.control(caller, action, &job.Selector{IDs: []job.ID{id}}, edit)[0].Refusal
}

func (f *farm) do(caller controller.Caller, action job.Action, id job.ID, edit *job.Edit) {
	f.t.Helper()
	if refusal := f.act(caller, action, id, edit); refusal != "" {
		f.t.Fatalf("%s %s: %s", action, id, refusal)
	}
}

func (f *farm) tune(caller controller.Caller, tuning rank.Tuning) error {
	defer f.commit()
	_, err := f.core.Tune(f.t.Context(), f.now, caller, &tuning)
	return err
}

// job gives what is stored, also of a member with no record.
func (f *farm) job(id job.ID) *job.Job {
	if j := must(f.store.Job(f.t.Context(), id)); j != nil || !id.Member {
		return j
	}
	return f.job(id.Array()).Unrecorded(id)
}

func (f *farm) expect(state job.State, ids ...job.ID) {
	f.t.Helper()
	for _, id := range ids {
		if j := f.job(id); j.State != state {
			f.t.Errorf("job %s is %s (%s); want %s", id, j.State, j.Reason.Text, state)
		}
	}
}
