package plan_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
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
type workload struct{ unlimited, tightHosts, flexible, licensed bool }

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
	if load.licensed {
		w.addLicense("seat", policy.Seats(rapid.IntRange(2, 3).Draw(t, "seats")), policy.PerJob)
		w.addLicense("host", policy.Seats(rapid.IntRange(1, 2).Draw(t, "hosts")), policy.PerNode)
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
	if load.flexible && r.GPUs > inventory.WholeGPU && rapid.Bool().Draw(t, "flexible") {
		must(0, r.SetGPUs(strings.TrimSpace(one("sizes", "4,2,1", "2,1", "4,1", "2,4,1"))))
	}
	if load.licensed {
		choices := []string{"", "--license seat", "--license seat:2", "--license host", "--license host", "--license host,seat"}
		if r.Nodes > 1 { // Some clusters have only one of the other license.
			choices = choices[:3]
		}
		r.Licenses = request(one("licenses", choices...)).Licenses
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
			runHistory(t, load, func(w *world, made *plan.Plan) {
				t.Log(planned{w, made})
				check(t, w, made)
			})
		}))
	}
}

var (
	// The model has no opinion on how many CPUs or licenses an open reservation should hold.
	exactWorkloads = []workload{
		{tightHosts: true}, {unlimited: true}, {licensed: true}, {flexible: true}, {unlimited: true, flexible: true}, {tightHosts: true, flexible: true, licensed: true},
	}
	hardWorkloads = []workload{{unlimited: true, tightHosts: true}, {unlimited: true, tightHosts: true, flexible: true, licensed: true}}
	allWorkloads  = slices.Concat(exactWorkloads, hardWorkloads)
)

func TestNothingIsOverbooked(t *testing.T) {
	forEach(t, allWorkloads, func(t *rapid.T, w *world, made *plan.Plan) {
		m := w.model()
		for _, start := range made.Starts {
			if r := start.Job.Request.At(start.Size); !slices.Contains(sizesOf(start.Job), start.Size) || len(start.Parts) != r.Nodes || len(start.Parts[0].Devices) != r.GPUs.Devices() ||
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
		if violation := m.licenseViolation(m.claims); violation != "" {
			t.Fatal(violation)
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
				if want := m.earliest(sized(j, made.Reservations[i].Size)); got > want {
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
			if i >= len(next.Reservations) || next.Reservations[i].Job != promised.Job || next.Reservations[i].Size != promised.Size || promised.Start.IsZero() {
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
		for _, j := range w.Jobs {
			if j.State != job.Queued || len(made.Starts) > 0 {
				continue
			}
			own := slices.IndexFunc(made.Reservations, func(r plan.Reservation) bool { return r.Job == j.ID })
			m := w.model()
			for i := 0; i < len(made.Reservations) && i != own; i++ { // A job with none must fit around them all.
				m.reserve(made.Reservations[i])
			}
			for _, size := range sizesOf(j) {
				if m.fits(sized(j, size), 0, false) && (own < 0 || !endsSoonerByWaiting(w, j, size, made.Reservations[own])) {
					t.Fatalf("job %s (%+v) could start at %+v", j.ID, j.Request, size)
				}
			}
		}
	})
}

// endsSoonerByWaiting takes a job's time limit to be its run time at its smallest size.
func endsSoonerByWaiting(w *world, j *job.Job, size job.Size, own plan.Reservation) bool {
	runTime := func(size job.Size) time.Duration {
		return j.Request.Time * time.Duration(j.Request.SmallestSize().GPUs.Devices()) / time.Duration(max(size.GPUs.Devices(), 1))
	}
	return !own.Start.IsZero() && own.Start.Add(runTime(own.Size)).Before(w.now.Add(runTime(size)))
}

func TestFlexibleJobTakesTheFirstSizeThatFits(t *testing.T) {
	forEach(t, []workload{{flexible: true}, {flexible: true, licensed: true}}, func(t *rapid.T, w *world, made *plan.Plan) {
		for _, start := range made.Starts {
			m := w.model()
			for _, other := range made.Starts {
				if other.Job != start.Job {
					m.add(other.Job, other.Parts, 0)
				}
			}
			for _, r := range made.Reservations {
				m.reserve(r)
			}
			sizes := sizesOf(start.Job)
			for _, earlier := range sizes[:slices.Index(sizes, start.Size)] {
				if m.fits(sized(start.Job, earlier), 0, false) {
					t.Fatalf("job %s got %+v, and could have had %+v", start.Job.ID, start.Size, earlier)
				}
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
	forEach(t, hardWorkloads, func(t *rapid.T, w *world, made *plan.Plan) {
		if diff := cmp.Diff(made, w.plan(), cmpopts.IgnoreUnexported(plan.Plan{}), cmp.Comparer(func(a, b *job.Job) bool { return a == b })); diff != "" {
			t.Fatal(diff)
		}
	})
}
