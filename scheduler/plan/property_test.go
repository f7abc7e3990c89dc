package plan_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// The seed is fixed. For a longer search: go test -rapid.seed=N -rapid.checks=100000.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// workload says what a random workload may hold.
type workload struct{ unlimited, tightHosts bool }

func drawWorld(t *rapid.T, load workload) *world {
	w := newWorld()
	for i := range rapid.IntRange(1, 3).Draw(t, "nodes") {
		node := newNode(fmt.Sprint("n", i), rapid.SampledFrom([]int{1, 2, 4}).Draw(t, "gpus"), rapid.SampledFrom([]string{"T4", "H100"}).Draw(t, "model"))
		node.CPUs, node.Memory = 4096*inventory.OneCPU, 64*inventory.TiB
		if load.tightHosts {
			node.CPUs, node.Memory = rapid.SampledFrom([]inventory.MilliCPU{8000, 16000}).Draw(t, "cpus"), 32*inventory.GiB
		}
		w.Nodes = append(w.Nodes, node)
	}
	w.rules.Order = rapid.SampledFrom([]policy.Order{policy.ByPriority, policy.FIFO}).Draw(t, "order")
	w.rules.Reservations = rapid.SampledFrom([]policy.Depth{1, 3, 16}).Draw(t, "reservations")
	return w
}

func drawRequest(t *rapid.T, load workload) job.Request {
	one := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) + " " }
	flags := one("gpus", "-g 1", "-g 2", "-g 4", "-g 0.5", "-g 0.25", "-g 0", "-g 0") +
		one("nodes", "", "", "", "--nodes 2", "--on n0", "--not-on n0") +
		one("cpus", "", "-c 1", "-c 3", "-c 6") + one("memory", "", "", "--mem 4G", "--mem 20G")
	r := request(flags)
	if r.GPUs > 0 && rapid.IntRange(0, 4).Draw(t, "picky") == 0 {
		r.Models = []string{"T4"}
	}
	if !load.unlimited || rapid.Bool().Draw(t, "limited") {
		r.Time = 10 * time.Minute * time.Duration(rapid.IntRange(1, 12).Draw(t, "time"))
	}
	return r
}

// runHistory runs a random history, and calls check before each pass is adopted.
func runHistory(t *rapid.T, load workload, check func(w *world, made *plan.Plan)) {
	w := drawWorld(t, load)
	for range rapid.IntRange(1, 8).Draw(t, "steps") {
		for range rapid.IntRange(0, 5).Draw(t, "arrivals") {
			if r := drawRequest(t, load); plan.Check(&r, w.Nodes, &w.rules) == nil {
				w.add(r)
			}
		}
		for settled := false; !settled; {
			made := w.plan()
			check(w, made)
			w.adopt(made)
			settled = len(made.Starts) == 0
		}
		w.now = w.now.Add(10 * time.Minute * time.Duration(rapid.IntRange(0, 3).Draw(t, "pause")))
		for _, j := range slices.Clone(w.Jobs) {
			if j.State.Placed() && (endOf(j, j.Last().StartedAt.Sub(w.now)) <= 0 || rapid.IntRange(0, 5).Draw(t, "ends early") == 0) {
				w.end(j.ID.Number)
			}
		}
	}
}

func forEach(t *testing.T, loads []workload, check func(t *rapid.T, w *world, made *plan.Plan)) {
	for _, load := range loads {
		t.Run(fmt.Sprintf("%+v", load), rapid.MakeCheck(func(t *rapid.T) {
			runHistory(t, load, func(w *world, made *plan.Plan) { check(t, w, made) })
		}))
	}
}

var (
	allWorkloads = []workload{{false, true}, {true, false}, {true, true}}
	// The model has no opinion on how many CPUs an open reservation should hold.
	exactWorkloads = allWorkloads[:2]
)

func TestNothingIsOverbooked(t *testing.T) {
	forEach(t, allWorkloads, func(t *rapid.T, w *world, made *plan.Plan) {
		m := w.model()
		for _, start := range made.Starts {
			if r := &start.Job.Request; len(start.Parts) != r.Nodes || len(start.Parts[0].Devices) != r.GPUs.Devices() ||
				r.Nodes == 2 && start.Parts[0].Node == start.Parts[1].Node {
				t.Fatalf("job %s asked for %+v and got %+v", start.Job.ID, r, start.Parts)
			}
			m.add(start.Job, start.Parts, 0)
		}
		for _, r := range made.Reservations {
			m.reserve(r)
		}
		for i := range w.Nodes {
			if violation := m.violation(&w.Nodes[i], m.claims); violation != "" {
				t.Fatal(violation)
			}
		}
	})
}

// Each reservation must be the earliest that the jobs ahead of it allow: the model has not yet seen
// any job behind it, so none of those can have delayed it.
func TestReservationsAreEarliestAndBackfillRespectsThem(t *testing.T) {
	forEach(t, exactWorkloads, func(t *rapid.T, w *world, made *plan.Plan) {
		m := w.model()
		for _, j := range w.Jobs {
			if i := slices.IndexFunc(made.Reservations, func(r plan.Reservation) bool { return r.Job == j.ID }); i >= 0 {
				got := unending
				if r := made.Reservations[i]; !r.Start.IsZero() {
					got = r.Start.Sub(w.now)
				}
				if want := m.earliest(j); got != want {
					t.Fatalf("job %s is reserved in %v, and could start in %v", j.ID, got, want)
				}
				m.reserve(made.Reservations[i])
			} else if i := slices.IndexFunc(made.Starts, func(s plan.Start) bool { return s.Job == j }); i >= 0 {
				for _, part := range made.Starts[i].Parts {
					if m.intrudes(j, part, 0) {
						t.Fatalf("job %s is too long to fill an open reservation", j.ID)
					}
				}
				m.add(j, made.Starts[i].Parts, 0)
			}
		}
	})
}

func TestBackfillDelaysNoReservationInTheNextPass(t *testing.T) {
	forEach(t, exactWorkloads, func(t *rapid.T, w *world, made *plan.Plan) {
		after := *w
		after.Jobs = slices.Clone(w.Jobs)
		after.adopt(made)
		next := after.plan()
		// A job ahead that moves up, or one that is new to the list, may rightly push others back.
		for i, promised := range made.Reservations {
			if i >= len(next.Reservations) || next.Reservations[i].Job != promised.Job || promised.Start.IsZero() {
				return
			}
			if start := next.Reservations[i].Start; start.IsZero() || start.After(promised.Start) {
				if !slices.ContainsFunc(next.Starts, func(s plan.Start) bool { return s.Job.ID.Compare(promised.Job) < 0 }) {
					t.Fatalf("job %s was promised %v, and now has %v", promised.Job, promised.Start, start)
				}
			} else if start.Before(promised.Start) {
				return
			}
		}
	})
}

func TestNoJobThatCouldStartIsLeftWaiting(t *testing.T) {
	forEach(t, exactWorkloads, func(t *rapid.T, w *world, made *plan.Plan) {
		m := w.model()
		for _, j := range w.Jobs {
			if j.State != job.Queued || len(made.Starts) > 0 {
				continue
			}
			if m.fits(j, 0, false) {
				t.Fatalf("job %s (%+v) could start", j.ID, j.Request)
			}
			if i := slices.IndexFunc(made.Reservations, func(r plan.Reservation) bool { return r.Job == j.ID }); i >= 0 {
				m.reserve(made.Reservations[i])
			}
		}
	})
}

func TestEveryWaitingJobIsToldWhoBlocksIt(t *testing.T) {
	forEach(t, allWorkloads, func(t *rapid.T, w *world, made *plan.Plan) {
		for _, j := range w.Jobs {
			if j.State == job.Queued && len(made.Starts) == 0 {
				if reason := made.Wait(j).Reason; len(reason.BlockedBy) == 0 || slices.Contains(reason.BlockedBy, j.ID) {
					t.Fatalf("job %s (%+v): %+v", j.ID, j.Request, reason)
				}
			}
		}
	})
}

func TestTheSameInputGivesTheSamePlan(t *testing.T) {
	forEach(t, allWorkloads[2:], func(t *rapid.T, w *world, made *plan.Plan) {
		if diff := cmp.Diff(made, w.plan(), cmpopts.IgnoreUnexported(plan.Plan{}), cmp.Comparer(func(a, b *job.Job) bool { return a == b })); diff != "" {
			t.Fatal(diff)
		}
	})
}
