package plan_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// stream is an endless supply of jobs.
type stream struct {
	flags string
	// Its jobs run for between half of length and all of it, but every lateEvery-th for longestRun.
	length    time.Duration
	lateEvery int
	// It keeps some jobs waiting. With a period, another comes that often however many wait.
	waiting int
	period  time.Duration
	due     time.Time
}

const longestRun = 4 * time.Hour

// traffic runs a world from one event to the next, while its streams arrive.
type traffic struct {
	*world
	streams []stream
	chance  *rand.Rand
	source  map[job.Number]*stream
	ends    map[job.ID]time.Time
}

func (w *world) withTraffic(streams ...stream) *traffic {
	return &traffic{w, streams, rand.New(rand.NewPCG(1, 2)), map[job.Number]*stream{}, map[job.ID]time.Time{}}
}

func (tr *traffic) arrive() (arrived bool) {
	for i := range tr.streams {
		s := &tr.streams[i]
		missing := s.waiting
		for _, j := range tr.Jobs {
			if j.State == job.Queued && tr.source[j.ID.Number] == s {
				missing--
			}
		}
		if s.period > 0 && !s.due.After(tr.now) {
			missing, s.due = max(missing, 1), tr.now.Add(s.period)
		}
		for range missing {
			tr.source[tr.add(request(s.flags)).Number], arrived = s, true
		}
	}
	return arrived
}

func (tr *traffic) runTimeOf(j *job.Job) time.Duration {
	s := tr.source[j.ID.Number]
	if s == nil {
		return cmp.Or(j.Request.Time, time.Hour)
	}
	length := s.length/2 + time.Duration(tr.chance.Int64N(int64(s.length/2))).Truncate(time.Second)
	if s.lateEvery > 0 && tr.chance.IntN(s.lateEvery) == 0 {
		length = longestRun
	}
	return min(length, cmp.Or(j.Request.Time, length))
}

// step plans at the present, and gives the time of the next event.
func (tr *traffic) step() time.Time {
	for _, j := range slices.Clone(tr.Jobs) {
		if j.State == job.Stopping {
			tr.leave(j.ID.Number)
			delete(tr.ends, j.ID)
		} else if j.State.Placed() && !tr.ends[j.ID].After(tr.now) {
			tr.finish(j.ID)
			delete(tr.ends, j.ID)
		}
	}
	tr.arrive()
	made := tr.settle()
	for tr.arrive() {
		made = tr.settle()
	}
	events := []time.Time{made.Wake, tr.now.Add(longestRun)}
	for _, s := range tr.streams {
		events = append(events, s.due)
	}
	for _, j := range tr.Jobs {
		if j.State == job.Stopping {
			events = append(events, tr.now.Add(j.Request.Grace))
		} else if j.State.Placed() {
			if tr.ends[j.ID].IsZero() {
				tr.ends[j.ID] = tr.now.Add(tr.runTimeOf(j))
			}
			events = append(events, tr.ends[j.ID])
		}
	}
	return slices.MinFunc(slices.DeleteFunc(events, time.Time.IsZero), time.Time.Compare)
}

func (tr *traffic) runFor(length time.Duration) {
	for until := tr.now.Add(length); tr.now.Before(until); {
		tr.now = slices.MinFunc([]time.Time{tr.step(), until}, time.Time.Compare)
	}
}

// startsWithin submits a job, and runs until it starts or has waited too long.
func (tr *traffic) startsWithin(flags string, bound time.Duration) bool {
	id, until := tr.add(request(flags)), tr.now.Add(bound)
	for !tr.now.After(until) {
		next := tr.step()
		if tr.job(id.Number).State.Placed() {
			return true
		}
		tr.now = next
	}
	return false
}

func TestOrdinaryTrafficStarvesNobody(t *testing.T) {
	hourly := func(flags string, waiting int) stream {
		return stream{flags: flags, length: time.Hour, waiting: waiting}
	}
	for name, c := range map[string]struct {
		nodes   string
		perUser *policy.GPUs
		streams []stream
		after   time.Duration
		job     string
		within  time.Duration
	}{
		"a light user behind a heavy user's backlog": {
			nodes: "n=8xT4", streams: []stream{hourly("-g 1 -u ann", 600)}, after: 2 * job.Day, job: "-g 1 -t 10m -u bob", within: 30 * time.Minute,
		},
		"a wide job, while many wait for another model": {
			nodes: "a=1xH100 b=8xT4", streams: []stream{hourly("-g 1 --model h100 -t 1h -u ann", 20), hourly("-g 1 --model t4 -t 1h -u bob", 1)},
			after: 5 * time.Hour, job: "-g 8 --model t4 -t 1h -u cat", within: 2 * time.Hour,
		},
		"a job that needs all of its owner's limit": {
			nodes: "n=8xT4", perUser: gpus(4), streams: []stream{hourly("-g 1 -u ann", 2)}, after: 5 * time.Hour, job: "-g 4 -u ann", within: 8 * time.Hour,
		},
		"a job that needs most of the CPUs": {
			nodes: "n=8xT4", streams: []stream{hourly("-g 1 -t 1h -u ann", 2)}, after: 5 * time.Hour, job: "-c 40 -t 1h -u bob", within: 2 * time.Hour,
		},
		"a CPU job among GPU jobs that take more than is kept for them": {
			nodes: "n=4xT4,cpus=16", streams: []stream{hourly("-g 1 -c 6 -u ann", 1)}, after: 5 * time.Hour, job: "-c 7 -u bob", within: 3 * time.Hour,
		},
		"a heavy user, beside one who asks only for CPUs": {
			nodes: "n=2xT4,cpus=8", streams: []stream{{flags: "-g 1 -u ann", length: 3 * time.Hour, period: time.Hour}, hourly("-c 7 -u bob", 2)},
			after: 3 * time.Hour, job: "-g 2 -u ann", within: 5 * job.Day,
		},
		"a wide job among jobs that often outlast their forecasts": {
			nodes: "n=8xT4", streams: []stream{{flags: "-g 1 -u ann", length: 4 * time.Minute, lateEvery: 20, waiting: 4}},
			after: 5 * time.Hour, job: "-g 8 -u bob", within: 3 * longestRun,
		},
		"a job that gives way, in a queue that takes turns": {
			nodes: "n=8xT4", streams: []stream{hourly("-g 2 --yield between -u ann", 8)}, after: time.Hour, job: "-g 8 -q stills -u bob", within: 3 * time.Hour,
		},
	} {
		for forecasts, how := range map[bool]string{false: "without forecasts", true: "with forecasts"} {
			t.Run(name+"/"+how, func(t *testing.T) {
				w := newWorld(strings.Fields(c.nodes)...)
				w.learns, w.rules.Queues, w.rules.Limits.GPUsPerUser = true, someQueues(), c.perUser
				w.rules.Forecasts = forecasts
				tr := w.withTraffic(slices.Clone(c.streams)...)
				tr.runFor(c.after)
				if !tr.startsWithin(c.job, c.within) {
					t.Errorf("after %s it still waits: %s", job.FormatDuration(c.within), w.plan().Wait(w.job(tr.subject())).Reason.Text)
				}
			})
		}
	}
}

// subject is the job that no stream brought.
func (tr *traffic) subject() job.Number {
	i := slices.IndexFunc(tr.Jobs, func(j *job.Job) bool { return tr.source[j.ID.Number] == nil })
	return tr.Jobs[i].ID.Number
}

// longestWait covers the work that can rank ahead of a job: all that comes until some days after it. The streams may bring
// several times as much as the cluster can do.
const longestWait = 30 * job.Day

func TestEveryJobStartsUnderEndlessArrivals(t *testing.T) {
	mig, _ := simulate(t, "m=2xA100-40,mig=dynamic")
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, workload{unlimited: true, tightHosts: true, licensed: true})
		if rapid.Bool().Draw(t, "MIG") {
			w.Nodes = append(w.Nodes, mig)
		}
		w.learns, w.rules.Queues, w.rules.Forecasts = true, someQueues(), rapid.IntRange(0, 3).Draw(t, "forecasts") > 0
		w.rules.Limits.GPUsPerUser = rapid.SampledFrom([]*policy.GPUs{nil, gpus(4)}).Draw(t, "limit")
		var streams []stream
		for range rapid.IntRange(1, 4).Draw(t, "streams") {
			streams = append(streams, stream{
				flags:     drawRunnable(t, w, "", "", "--yield now", "-q low", "-q capped"),
				length:    rapid.SampledFrom([]time.Duration{time.Hour, 3 * time.Hour}).Draw(t, "length"),
				lateEvery: rapid.SampledFrom([]int{0, 5}).Draw(t, "late"),
				waiting:   rapid.SampledFrom([]int{0, 1, 3}).Draw(t, "waiting"),
				period:    rapid.SampledFrom([]time.Duration{time.Hour, 3 * time.Hour}).Draw(t, "period"),
			})
		}
		tr := w.withTraffic(streams...)
		tr.runFor(3 * time.Hour)
		if flags := drawRunnable(t, w, "", "", "-q high", "-q capped"); !tr.startsWithin(flags, longestWait) {
			t.Fatalf("%s still waits among %+v: %s", flags, streams, w.plan().Wait(w.job(tr.subject())).Reason.Text)
		}
	})
}

// drawRunnable draws the flags of a job that the cluster and its limits allow.
func drawRunnable(t *rapid.T, w *world, queues ...string) string {
	return rapid.Custom(func(t *rapid.T) string {
		one := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(t, label) + " " }
		flags := one("gpus", "-g 1", "-g 2", "-g 4", "-g 4,2,1", "-g 2,1", "-g 1 --model t4", "-g 0.25", "-g 0.5", "--mig 1g.5gb", "--mig 3g.20gb", "--mig 7g.40gb", "-c 2", "-c 7") +
			one("more", "", "", "", "--nodes 2", "--on n0", "--mem 20G", "-c 6") + one("time", "", "", "-t 1h", "-t 1d") +
			one("user", "-u ann", "-u bob", "-u cat") + one("queue", queues...) + one("licenses", "", "", "", "--license seat", "--license seat:2", "--license host")
		r := request(flags)
		most := map[bool]int{true: 2, false: 4}[r.Queue == "capped"]
		if r.Devices()*r.Nodes > most || r.LicenseCount("host")*r.Nodes > int(*w.rules.Licenses[1].Count) || plan.Check(&r, w.Nodes, &w.rules) != nil {
			t.Skip("it could never run")
		}
		return flags
	}).Draw(t, "job")
}
