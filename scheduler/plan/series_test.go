package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func samePlan(t *testing.T, w *world, series *plan.Series) *plan.Plan {
	t.Helper()
	want, got := w.plan(), series.Make(w.Snapshot, w.now)
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(plan.Plan{}), cmpopts.EquateComparable(&job.Job{})); diff != "" {
		t.Fatal(diff)
	}
	return got
}

// Jobs arrive, preempt each other, run into limits and past their time, and end.
func TestASeriesPlansAsMakeDoes(t *testing.T) {
	for seed := range uint64(9) {
		w, chance := newWorld(), rand.New(rand.NewPCG(seed, 0))
		for i := range 12 {
			w.Nodes = append(w.Nodes, newNode(fmt.Sprint("n", i), []int{8, 8, 2, 0}[i%4], []string{"A100", "H100", "H100"}[i%3]))
		}
		w.rules.Reservations, w.learns = 3, seed > 2
		w.rules.Queues = []policy.Queue{{Name: job.DefaultQueue, MinRun: policy.Duration(time.Duration(seed%2) * time.Hour)}}
		if seed%3 == 0 {
			w.rules.Limits.GPUsPerUser = new(policy.GPUs(inventory.GPUs(32)))
		}
		w.addStudioLicenses(12)
		series := plan.NewSeries(w.Nodes, w.rules)
		for range 80 {
			for range chance.IntN(3) {
				r := varied(chance)
				r.Name, r.Preemptible = []string{"ann", "bob"}[chance.IntN(2)], []job.Preemptible{"", job.PreemptNow}[chance.IntN(2)]
				w.add(forStudio(r, chance, 3))
			}
			w.adopt(samePlan(t, w, series))
			w.now = w.now.Add(time.Duration(chance.IntN(1_200_000_000)) * time.Microsecond)
			for _, j := range slices.Clone(w.Jobs) {
				if j.State == job.Stopping && chance.IntN(2) == 0 {
					w.leave(j.ID.Number)
				} else if j.State == job.Running && chance.IntN(40) == 0 {
					w.finish(j.ID)
				}
			}
		}
	}
}

// With over a thousand jobs, a series also keeps the mix from pass to pass.
func TestASeriesPacksAsMakeDoesWithManyJobs(t *testing.T) {
	w, chance := newWorld(), rand.New(rand.NewPCG(1, 0))
	for i := range 100 {
		w.Nodes = append(w.Nodes, newNode(fmt.Sprint("n", i), 8, "T4"))
	}
	series := plan.NewSeries(w.Nodes, w.rules)
	for _, arrivals := range append([]int{1070}, slices.Repeat([]int{1}, 30)...) {
		for range arrivals {
			w.submit(fmt.Sprintf("-g 0.%d -c %d", 1+chance.IntN(9), 1+chance.IntN(6)))
		}
		w.adopt(samePlan(t, w, series))
	}
}
