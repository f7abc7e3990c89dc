package plan_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Each job is submitted, and the cluster settles before the next. Then each has the outcome beside it.
func TestScenarios(t *testing.T) {
	keep := func(cpus inventory.MilliCPU) func(*policy.Policy) {
		return func(p *policy.Policy) { p.KeepCPUsPerGPU = &cpus }
	}
	for name, scenario := range map[string]struct {
		nodes []string
		rules func(*policy.Policy)
		jobs  [][2]string
	}{
		"a wide job reserves only the GPUs that it needs": {
			nodes: []string{"a=8xP100", "b=4xP100", "c=8xP100"},
			jobs: [][2]string{
				{"-g 4 --on b -t 10m", "b:0,1,2,3"},
				{"-g 4 --nodes 3 -t 1h", "a:0,1,2,3 b:0,1,2,3 c:0,1,2,3 in 10m"},
				{"-g 4 -t 2h", "a:4,5,6,7"},
				{"-g 4 -t 2h", "c:4,5,6,7"},
				{"-g 4 -t 10m --on a", "a:0,1,2,3"},
				{"-g 4 -t 11m --on c", "c:0,1,2,3 in 1h10m"},
			},
		},
		"the GPUs that free up last are reserved, so the idle one stays usable": {
			nodes: []string{"n=4xT4"},
			jobs:  [][2]string{{"-g 1 -t 10m", "n:0"}, {"-g 2 -t 20m", "n:1,2"}, {"-g 3 -t 1h", "n:0,1,2 in 20m"}, {"-g 1 -t 9h", "n:3"}},
		},
		"a short job fills the hole, and leaves the unreserved GPU to a long one": {
			nodes: []string{"a=1xT4", "b=2xT4"},
			jobs:  [][2]string{{"-g 1 --on b -t 1h", "b:0"}, {"-g 2 -t 1h", "b:0,1 in 1h"}, {"-g 1 -t 30m", "b:1"}, {"-g 1 -t 9h", "a:0"}},
		},
		"a multi-node job waits for a time at which all its nodes are free together": {
			nodes: []string{"a=1xT4", "b=1xT4"},
			jobs: [][2]string{
				{"-g 1 --on b -t 20m", "b:0"}, {"-g 1 --on a -t 10m", "a:0"}, {"-g 1 --on a -t 30m", "a:0 in 10m"},
				{"-g 1 --nodes 2 -t 1h", "a:0 b:0 in 40m"},
			},
		},
		"shares pack onto one GPU and add up exactly": {
			nodes: []string{"a=2xT4", "b=2xT4"},
			jobs:  [][2]string{{"-g 0.333", "a:0"}, {"-g 0.333", "a:0"}, {"-g 0.334", "a:0"}, {"-g 0.001", "a:1"}, {"-g 2", "b:0,1"}},
		},
		"a share cannot delay a whole-GPU reservation": {
			nodes: []string{"n=1xT4"},
			jobs:  [][2]string{{"-g 0.5 -t 1h", "n:0"}, {"-g 1 -t 1h", "n:0 in 1h"}, {"-g 0.25 -t 2h", "n:0 in 2h"}, {"-g 0.25 -t 1h", "n:0"}},
		},
		"jobs pack onto the fullest node that fits": {
			nodes: []string{"a=8xT4", "b=4xT4", "c=8xT4"},
			jobs:  [][2]string{{"-g 5", "a:0,1,2,3,4"}, {"-g 2", "a:5,6"}, {"-g 2", "b:0,1"}, {"-g 8", "c:0,1,2,3,4,5,6,7"}},
		},
		"models and nodes narrow the choice": {
			nodes: []string{"a=1xA100-40", "b=1xA10", "c=1xT4", "d=1xT4"},
			rules: func(p *policy.Policy) { p.ModelAliases = map[string][]string{"small": {"t4"}} },
			jobs:  [][2]string{{"-g 1 --model a10", "b:0"}, {"-g 1 --model small --not-on c", "d:0"}, {"-g 1 --model h100,A100", "a:0"}},
		},
		"behind jobs with no limit, only short jobs may fill what is reserved": {
			nodes: []string{"n=4xT4"},
			jobs: [][2]string{
				{"-g 2", "n:0,1"}, {"-g 4", "n:0,1,2,3 open"}, {"-g 1 -t 1h", "n:2"}, {"-g 1 -t 61m", "n:3 open"}, {"-g 2 -t 30m", "n:2,3 in 1h"},
			},
		},
		"an open reservation takes busy GPUs, and leaves idle ones": {
			nodes: []string{"n=4xT4"},
			jobs:  [][2]string{{"-g 3", "n:0,1,2"}, {"-g 2", "n:0,1 open"}, {"-g 1", "n:3"}},
		},
		"an open reservation holds its CPUs too": {
			nodes: []string{"n=2xT4,cpus=16"},
			jobs:  [][2]string{{"-g 2 -c 2", "n:0,1"}, {"-g 2 -c 12", "n:0,1 open"}, {"-c 4", "n"}, {"-c 1", "n open"}, {"-c 1 -t 1h", "n"}},
		},
		"open reservations in line for one GPU do not hold its CPUs twice": {
			nodes: []string{"n=1xT4,cpus=16"},
			jobs:  [][2]string{{"-g 1 -c 1", "n:0"}, {"-g 1 -c 8", "n:0 open"}, {"-g 1 -c 8", "n:0 open"}, {"-c 8", "n"}},
		},
		"CPU jobs leave the kept CPUs for each free GPU": {
			nodes: []string{"n=2xT4,cpus=12"}, rules: keep(4000),
			jobs: [][2]string{{"-c 4 -t 1h", "n"}, {"-c 1 -t 1h", "n in 1h"}, {"-g 1", "n:0"}, {"-g 1", "n:1"}},
		},
		"a GPU job that takes less than is kept frees the rest": {
			nodes: []string{"n=2xT4,cpus=12"}, rules: keep(4000),
			jobs: [][2]string{{"-c 4", "n"}, {"-c 3", "n"}, {"-g 1 -c 1", "n:0"}},
		},
		"a CPU job that waits behind others holds nothing that GPUs need": {
			nodes: []string{"n=2xT4,cpus=16"},
			jobs:  [][2]string{{"-c 6", "n"}, {"-c 8", "n open"}, {"-g 2", "n:0,1"}},
		},
		"an oversized CPU job runs when no GPU job waits": {
			nodes: []string{"n=2xT4,cpus=16"},
			jobs:  [][2]string{{"-c 14 -t 1h", "n"}, {"-g 1", "n:0 in 1h"}},
		},
		"an oversized CPU job goes ahead in its turn, if it delays no GPU job": {
			nodes: []string{"n=2xT4,cpus=16"},
			jobs:  [][2]string{{"-g 2 -c 1 -t 1h", "n:0,1"}, {"-g 1 -c 1", "n:0 in 1h"}, {"-c 14 -t 1m", "n"}},
		},
		"CPU jobs prefer a node with no GPUs": {
			nodes: []string{"a=1xT4", "b=0xT4"},
			jobs:  [][2]string{{"-g 1", "a:0"}, {"-c 1", "b"}},
		},
		"the defaults suit a 16G workstation": {
			nodes: []string{"n=1xRTX4090,cpus=4,mem=16G"},
			jobs:  [][2]string{{"-c 1 --mem 4G", "n"}, {"", "n"}, {"-g 1", "n:0"}},
		},
		"amounts that were not asked for never keep a small node from using all its GPUs": {
			nodes: []string{"n=4xT4,cpus=1,mem=1G"}, rules: keep(4000),
			jobs: [][2]string{{"-g 2", "n:0,1"}, {"-g 2", "n:2,3"}},
		},
		"a hole before a timed reservation stays usable, whatever waits behind that": {
			nodes: []string{"n=4xT4"},
			jobs:  [][2]string{{"-g 2 -t 10h", "n:0,1"}, {"-g 4", "n:0,1,2,3 in 10h"}, {"-g 4", "n:0,1,2,3 open"}, {"-g 1 -t 2h", "n:2"}},
		},
		"a long grace time is booked too": {
			nodes: []string{"n=2xT4"},
			jobs:  [][2]string{{"-g 1 -t 1h", "n:0"}, {"-g 2 -t 1h", "n:0,1 in 1h"}, {"-g 1 -t 50m --grace 20m", "n:1 in 2h"}},
		},
		"a CPU job goes where it leaves the kept CPUs, if it can": {
			nodes: []string{"small=1xT4", "big=8xA100"},
			jobs:  [][2]string{{"-c 8", "big"}, {"-g 1 --model t4", "small:0"}},
		},
		"a share reserves a GPU that is in use anyway": {
			nodes: []string{"a=2xT4", "b=1xT4"},
			jobs:  [][2]string{{"-g 1 --on a -t 1h", "a:0"}, {"-g 0.5 --on a -t 9h", "a:1"}, {"-g 1 -t 2h", "b:0"}, {"-g 0.5 --nodes 2 -t 9h", "a:1 b:0 in 2h"}},
		},
		"jobs past the reservations get none": {
			nodes: []string{"n=1xT4"}, rules: func(p *policy.Policy) { p.Reservations = 1 },
			jobs: [][2]string{{"-g 1 -t 1h", "n:0"}, {"-g 1 -t 1h", "n:0 in 1h"}, {"-g 1 -t 1h", "waits"}},
		},
		"a job that waits for --begin blocks nobody": {
			nodes: []string{"n=1xT4"},
			jobs:  [][2]string{{"-g 1 --begin 1h", "waits"}, {"-g 1", "n:0"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(scenario.nodes...)
			if scenario.rules != nil {
				scenario.rules(&w.rules)
			}
			for _, next := range scenario.jobs {
				w.submit(next[0])
				w.settle()
			}
			got := slices.Clone(scenario.jobs)
			for i := range got {
				got[i][1] = w.outcome(job.Number(i + 1))
			}
			if diff := cmp.Diff(scenario.jobs, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestShortJobsBackfillFirstExceptUnderFIFO(t *testing.T) {
	for order, want := range map[policy.Order]map[job.Number]string{
		policy.ByPriority: {3: "waits", 4: "n:1"},
		policy.FIFO:       {3: "n:1", 4: "waits"},
	} {
		w := newWorld("n=2xT4")
		w.rules.Order, w.rules.Reservations = order, 1
		w.submit("-g 1 -t 1h", "-g 2 -t 1h", "-g 1 -t 50m", "-g 1 -t 5m")
		w.expect(t, want)
	}
}

func TestSmallFirstLetsLessAndLessOvertakeAJobAsItWaits(t *testing.T) {
	for _, c := range []struct {
		waited time.Duration
		later  string
		first  job.Number
	}{{time.Hour, "30h", 2}, {25 * time.Hour, "30h", 1}, {25 * time.Hour, "23h", 2}, {49 * time.Hour, "1m", 1}} {
		w := newWorld("n=1xT4")
		w.rules.Order = policy.SmallFirst
		w.submit("-g 1 -t 9d")
		w.now = w.now.Add(c.waited)
		w.submit("-g 1 -t " + c.later)
		w.expect(t, map[job.Number]string{c.first: "n:0"})
	}
}

func TestOpenReservationKeepsItsGPUsAsTheyFreeUp(t *testing.T) {
	w := newWorld("n=4xT4")
	w.submit("-g 1", "-g 1", "-g 1", "-g 1", "-g 2")
	w.expect(t, map[job.Number]string{5: "n:0,1 open"})
	w.end(1)
	w.submit("-g 1")
	w.expect(t, map[job.Number]string{5: "n:0,1 open", 6: "n:2 open"})
	w.end(2)
	w.expect(t, map[job.Number]string{5: "n:0,1", 6: "n:2 open"})
}

func TestJobThatOutranksAnOpenReservationTakesItsGPUOnlyIfItMust(t *testing.T) {
	w := newWorld("a=2xT4", "b=4xT4")
	w.submit("-g 1", "-g 2 --on b", "-g 1 --on a", "-g 1 --on a", "-g 2 --on a")
	change := func(kind job.EventKind, numbers ...job.Number) {
		for _, number := range numbers {
			w.apply(number, job.Event{Notice: job.Notice{Kind: kind}})
		}
	}
	change(job.EventHeld, 1, 2, 3)
	w.expect(t, map[job.Number]string{4: "a:0", 5: "a:0,1 open"})
	change(job.EventReleased, 1, 2)
	w.expect(t, map[job.Number]string{1: "b:0"})
	change(job.EventReleased, 3)
	w.expect(t, map[job.Number]string{3: "a:1", 5: "a:0,1 open"})
}

func TestMaxHoldLetsOthersIn(t *testing.T) {
	w := newWorld("n=2xT4")
	w.rules.MaxHold = new(policy.Duration(4 * time.Hour))
	w.now = noon.Add(-9 * time.Hour)
	w.submit("-g 1", "-g 1", "-g 2")
	w.settle()
	w.now = noon // Only from here is a GPU kept idle.
	w.end(2)
	w.settle()
	w.now = w.now.Add(3 * time.Hour)
	w.submit("-g 1")
	if wake := w.settle().Wake; !wake.Equal(noon.Add(4*time.Hour)) || w.job(4).State != job.Queued {
		t.Fatalf("within max_hold: wakes at %v, job 4 is %s", wake, w.job(4).State)
	}
	w.now = w.now.Add(time.Hour)
	w.expect(t, map[job.Number]string{3: "n:0,1 open", 4: "n:1"})
}

func TestJobJoinsTheQueueAtItsBeginTime(t *testing.T) {
	w := newWorld("n=1xT4")
	w.submit("-g 1 -t 1h --begin 1m", "-g 1 -t 5h", "-g 1 -t 2h")
	w.settle()
	w.now = w.now.Add(time.Hour)
	w.expect(t, map[job.Number]string{3: "n:0 in 4h", 1: "n:0 in 6h"})
}

func TestJobPastItsLimitStillHoldsItsGPU(t *testing.T) {
	w := newWorld("n=1xT4")
	w.submit("-g 1 -t 1m", "-g 1")
	w.settle()
	w.now = w.now.Add(time.Hour)
	w.expect(t, map[job.Number]string{2: "n:0 in 1s"})
}

func TestNowIsRefusedAndReservesNothing(t *testing.T) {
	w := newWorld("n=2xT4")
	w.submit("-g 1 -t 1h", "-g 2 --now", "-g 1 -t 9h")
	if made := w.plan(); len(made.Refused) != 1 || made.Refused[0].ID.Number != 2 || len(made.Starts) != 2 {
		t.Errorf("refused %v, started %v", made.Refused, made.Starts)
	}
}

func TestWhatIsOutOfServiceIsNotBooked(t *testing.T) {
	w := newWorld("a=2xT4", "b=2xT4")
	w.Nodes[0].Unavailable, w.Nodes[1].GPUs[0].Problem = "it is not connected", "it is lost"
	w.rules.Reservations = 1
	w.submit("-g 2", "-g 1 -t 1h", "-g 1")
	w.expect(t, map[job.Number]string{1: "waits", 2: "b:1", 3: "b:1 in 1h"})
}

func TestGPUsThatAreClose(t *testing.T) {
	w := newWorld("n=8xV100")
	// NVLink joins the even cards and the odd ones, and a PCIe switch each card and the fourth after it.
	for a := range 8 {
		for b := range 8 {
			link := inventory.Closeness(10)
			if a%2 == b%2 {
				link += 100
			}
			if a%4 == b%4 {
				link += 40
			}
			w.Nodes[0].GPUs[a].Closeness = append(w.Nodes[0].GPUs[a].Closeness, link)
		}
	}
	w.submit("-g 1", "-g 1", "-g 2", "-g 4")
	w.expect(t, map[job.Number]string{1: "n:0", 2: "n:4", 3: "n:2,6", 4: "n:1,3,5,7"})
}

func TestSmallJobFarDownALongQueueIsFound(t *testing.T) {
	w := newWorld("n=4xT4")
	w.submit("-g 3 -t 1h")
	for i := range 20_000 {
		r := request("-g 2")
		r.Time, r.Memory = time.Duration(1+i%977)*time.Minute, inventory.Bytes(1+i%101)*inventory.GiB
		w.add(r)
	}
	last := w.add(request("-g 1 -t 1h"))
	w.expect(t, map[job.Number]string{last.Number: "n:3"})
}

func TestARetryGoesElsewhere(t *testing.T) {
	for reason, want := range map[job.ReasonCode]string{job.ReasonExit: "b:0", job.ReasonPreempted: "a:0"} {
		w := newWorld("a=1xT4", "b=1xT4")
		w.play(t, "-g 1")
		w.apply(1, event(job.EventRequeued, reason))
		w.expect(t, map[job.Number]string{1: want})
	}
}

func TestAMillionMembersCostNoMoreThanAHundred(t *testing.T) {
	cost := func(array string) float64 {
		w := newWorld("n=8xT4")
		w.submit("-g 1 -t 1h --array " + array)
		return testing.AllocsPerRun(1, func() { w.plan() })
	}
	if few, many := cost("1-100"), cost("1-1000000"); many > few*1.1 {
		t.Errorf("%v allocations, against %v", many, few)
	}
}
