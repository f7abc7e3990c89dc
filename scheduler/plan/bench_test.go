package plan_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// varied gives requests that seldom repeat, which is the planner's hard case.
func varied(chance *rand.Rand) job.Request {
	pick := func(choices ...string) string { return choices[chance.IntN(len(choices))] + " " }
	r := request(pick("-g 1", "-g 1", "-g 1", "-g 1", "-g 2", "-g 2", "-g 4", "-g 8", "-g 0.25", "-g 0.5", "-g 8 --nodes 4", "-c 4") +
		pick("", "", "-c 2", "-c 6") + pick("", "--mem 8G", "--mem 24G", "--mem 48G"))
	if r.GPUs > 0 && chance.IntN(4) == 0 {
		r.Models = []string{"H100"}
	}
	if chance.IntN(5) > 0 {
		r.Time = time.Duration(1+chance.IntN(24*60)) * time.Minute
	}
	return r
}

// forStudio makes one request in so many flexible or licensed.
func forStudio(r job.Request, chance *rand.Rand, oneIn int) job.Request {
	switch chance.IntN(4 * oneIn) {
	case 0, 1:
		must(0, r.SetGPUs("8,4,2"))
	case 2:
		r.Licenses = []job.License{{Name: "seat", Count: 1}}
	case 3:
		r.Licenses = []job.License{{Name: "host", Count: 1}}
	}
	return r
}

// addStudioLicenses adds too few for the jobs that forStudio makes.
func (w *world) addStudioLicenses(nodes int) {
	w.addLicense("seat", policy.Seats(max(nodes/10, 2)), policy.PerJob)
	w.addLicense("host", policy.Seats(max(nodes/50, 4)), policy.PerNode)
}

// setting is a cluster to measure a pass on. A busy one has just had a hundredth of its jobs end, and an
// empty one starts all that it can hold.
type setting struct {
	name        string
	users       int
	busy, limit bool
	// history rounds the time limits as people do, and has 20 jobs for each node end first.
	history bool
	// studio makes a tenth of the jobs flexible or licensed.
	studio bool
	// preempt fills the cluster with preemptible jobs, and then runs that many passes with no victim gone yet.
	preempt *int
}

func (s setting) build(nodes int) *world {
	w, chance := newWorld(), rand.New(rand.NewPCG(1, 2))
	for i := range nodes {
		node := newNode(fmt.Sprint("n", i), 8, []string{"A100", "H100"}[i%2])
		for a := range node.GPUs {
			for other := range node.GPUs {
				node.GPUs[a].Closeness = append(node.GPUs[a].Closeness, inventory.Closeness(80-10*(a^other)))
			}
		}
		w.Nodes = append(w.Nodes, node)
	}
	if s.limit {
		w.rules.Limits.GPUsPerUser = new(policy.GPUs(inventory.GPUs(nodes) / 25))
	}
	if s.studio {
		w.addStudioLicenses(nodes)
	}
	fill := func(waiting int, yield job.Preemptible) {
		for _, j := range w.Jobs {
			if j.State == job.Queued {
				waiting--
			}
		}
		for range waiting {
			r := varied(chance)
			if s.studio {
				r = forStudio(r, chance, 10)
			}
			r.Preemptible = yield
			if s.history {
				r.Time = r.Time.Truncate(4 * time.Hour)
			}
			if s.users > 0 {
				r.Name, w.now = fmt.Sprint("u", chance.IntN(s.users)), w.now.Add(time.Millisecond)
			}
			w.add(r)
		}
	}
	if s.history {
		fill(20*nodes, "")
		for _, j := range w.Jobs {
			ran := time.Duration(chance.Int64N(int64(cmp.Or(j.Request.Time, job.Day))))
			ended := *j
			ended.Attempts = []job.Attempt{{StartedAt: w.now.Add(-ran), Exit: &job.Exit{At: w.now, Reason: job.Reason{Code: job.ReasonExit}}}}
			w.Runs, _ = w.Runs.Learn(&ended)
		}
		w.Jobs = nil
	}
	if s.preempt != nil {
		fill(10*nodes, job.PreemptNow)
		w.settle()
	}
	fill(100*nodes, "")
	for i := 0; s.preempt != nil && i < *s.preempt*nodes/1000; i++ {
		w.adopt(w.plan())
	}
	if s.busy {
		w.settle()
		var ended []job.Number
		for _, j := range w.Jobs {
			if j.State.Placed() && chance.IntN(100) == 0 {
				ended = append(ended, j.ID.Number)
			}
		}
		w.end(ended...)
		fill(100*nodes, "")
	}
	return w
}

// cpuTime counts the collector's threads too. Other work on the machine changes it far less than the time on the clock.
func cpuTime(b *testing.B) time.Duration {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		b.Fatal(err)
	}
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func BenchmarkPass(b *testing.B) {
	for _, s := range []setting{
		{name: "busy", busy: true}, {name: "empty"}, {name: "users", busy: true, users: 200}, {name: "limits", busy: true, users: 200, limit: true},
		{name: "busy-studio", busy: true, studio: true}, {name: "empty-studio", studio: true},
		{name: "forecasts-studio", busy: true, users: 200, history: true, studio: true}, {name: "preempting-studio", users: 200, preempt: new(0), studio: true},
		{name: "forecasts", busy: true, users: 200, history: true}, {name: "preempting", users: 200, preempt: new(0)}, {name: "claiming", users: 200, preempt: new(20)},
	} {
		for _, nodes := range []int{100, 1000} {
			b.Run(fmt.Sprintf("%s/nodes=%d/waiting=%d", s.name, nodes, 100*nodes), func(b *testing.B) {
				w := s.build(nodes)
				var made *plan.Plan
				runtime.GC()
				began := cpuTime(b)
				for b.Loop() {
					made = plan.Make(w.Snapshot, w.rules, w.now)
				}
				b.ReportMetric((cpuTime(b)-began).Seconds()*1000/float64(b.N), "cpu-ms/op")
				b.ReportMetric(float64(len(made.Starts)), "starts")
				b.ReportMetric(float64(len(made.Evictions)), "evictions")
				b.ReportMetric(float64(len(made.Reservations)), "reservations")
			})
		}
	}
}
