package controller

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Stats count what has happened since the controller started.
type Stats struct {
	PassTimes, CommitTimes prometheus.Histogram
	AlertFailures          prometheus.Counter

	mutex sync.Mutex
	ends  map[JobGroup]map[job.ReasonCode]int
	// ended is the GPU time of the attempts that have ended, and shown the most that has been given out with those that run.
	ended, shown map[JobGroup]usage.GPUSeconds
}

// JobGroup is the jobs of one queue and account. An account with no table counts as none, since users can make those up.
type JobGroup struct {
	Queue   job.QueueName
	Account string
}

func groupOf(j *job.Job, rules *policy.Policy) JobGroup {
	if _, known := rules.Account(j.Request.Account); known {
		return JobGroup{j.Request.Queue, j.Request.Account}
	}
	return JobGroup{Queue: j.Request.Queue}
}

// NewStats have counted nothing.
func NewStats() *Stats {
	histogram := func(name, help string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 2, 14)})
	}
	return &Stats{
		PassTimes: histogram("tessel_pass_seconds", "How long a planning pass takes."), CommitTimes: histogram("tessel_commit_seconds", "How long a commit takes."),
		AlertFailures: prometheus.NewCounter(prometheus.CounterOpts{Name: "tessel_alert_failures_total", Help: "Tries to deliver a message that failed."}),
		ends:          map[JobGroup]map[job.ReasonCode]int{}, ended: map[JobGroup]usage.GPUSeconds{}, shown: map[JobGroup]usage.GPUSeconds{},
	}
}

func gpuTimeOf(attempt *job.Attempt, until time.Time) usage.GPUSeconds {
	return usage.GPUSeconds(rank.Held(attempt.Parts).Float() * max(until.Sub(attempt.AssignedAt), 0).Seconds())
}

// count takes a batch that has been stored.
func (s *Stats) count(batch *Batch, rules *policy.Policy, took time.Duration) {
	if len(batch.Events) == 0 {
		return
	}
	s.CommitTimes.Observe(took.Seconds())
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, event := range batch.Events {
		if event.Kind != job.EventEnded && event.Kind != job.EventRequeued || event.Reason.Code == "" {
			continue
		}
		i, _ := job.Find(batch.Jobs, event.Job)
		j := batch.Jobs[i]
		if j.Members != nil {
			continue
		}
		group := groupOf(j, rules)
		if s.ends[group] == nil {
			s.ends[group] = map[job.ReasonCode]int{}
		}
		reason := event.Reason.Code
		if reason == job.ReasonExit && (event.Code == nil || *event.Code != 0) {
			reason = reasonFailure
		}
		s.ends[group][reason]++
		if last := j.Last(); last != nil && last.Exit != nil && last.Exit.At.Equal(event.At) {
			s.ended[group] += gpuTimeOf(last, event.At)
		}
	}
}

// reasonFailure sets an exit with another status than 0 apart from a success.
const reasonFailure job.ReasonCode = "exit_nonzero"

// GroupStats describe a JobGroup.
type GroupStats struct {
	// Waiting leaves out the jobs that are held, or wait for another job or for their --begin.
	Waiting, Running int
	OldestWait       time.Duration
	GPUTime          usage.GPUSeconds
	Ends             map[job.ReasonCode]int
}

// Stats gives the controller's own.
func (c *Controller) Stats() *Stats { return c.stats }

// Groups describes each queue and account.
func (c *Controller) Groups() map[JobGroup]*GroupStats {
	c.stats.mutex.Lock() // Under it, an attempt that has just ended counts once or not at all, and never twice.
	groups := map[JobGroup]*GroupStats{}
	of := func(group JobGroup) *GroupStats {
		if groups[group] == nil {
			groups[group] = &GroupStats{}
		}
		return groups[group]
	}
	published, now := c.read(), time.Now()
	for group, ends := range c.stats.ends {
		of(group).Ends, of(group).GPUTime = maps.Clone(ends), c.stats.ended[group]
	}
	c.stats.mutex.Unlock()
	for _, queue := range published.Rules.QueueNames() {
		of(JobGroup{Queue: queue})
	}
	for j := range published.AllJobs() {
		g, count := of(groupOf(j, published.Rules)), 1
		if j.Members != nil {
			count = j.Ready().Count()
		}
		if j.State.Placed() {
			g.Running++
			g.GPUTime += gpuTimeOf(j.Last(), now)
		} else if j.State == job.Queued && !j.Blocked() && count > 0 && !j.Request.Begin.After(now) {
			g.Waiting, g.OldestWait = g.Waiting+count, max(g.OldestWait, now.Sub(waitingSince(j)))
		}
	}
	c.stats.mutex.Lock()
	defer c.stats.mutex.Unlock()
	for group, g := range groups { // An end that is reported late takes some time back, and a counter must not fall.
		g.GPUTime = max(g.GPUTime, c.stats.shown[group])
		c.stats.shown[group] = g.GPUTime
	}
	return groups
}

// waitingSince is when a job last had any service.
func waitingSince(j *job.Job) time.Time {
	since := []time.Time{j.QueuePosition().Since}
	if j.Members != nil {
		since = append(since, j.Members.AssignedAt)
	} else if last := j.Last(); last != nil {
		since = append(since, last.Exit.At)
	}
	return slices.MaxFunc(since, time.Time.Compare)
}

// Holder is a user who has jobs on a GPU. Its account is as in JobGroup.
type Holder struct{ User, Account string }

// CardStats are a GPU's latest readings, and who holds how much of it.
type CardStats struct {
	link.Gauge
	Holders map[Holder]inventory.Share
}

// Cards describes each GPU.
func (c *Controller) Cards() map[inventory.UUID]CardStats {
	published, now, cards := c.read(), time.Now(), map[inventory.UUID]CardStats{}
	for n := range published.AllNodes() {
		view := &link.NodeView{Node: n.Node, Connected: published.Connected(n.Name)}
		for _, gpu := range n.Hardware.GPUs {
			if gauge, fresh := c.core.telemetry.gaugeOf(view, gaugeKey{gpu: gpu.UUID}, now); fresh {
				cards[gpu.UUID] = CardStats{Gauge: gauge}
			}
		}
	}
	for j := range published.Placed() {
		holder := Holder{j.Owner.Name, groupOf(j, published.Rules).Account}
		for _, part := range j.Last().Holding() {
			for _, device := range part.Devices {
				card := cards[device.GPU]
				if card.Holders == nil {
					card.Holders = map[Holder]inventory.Share{}
					cards[device.GPU] = card
				}
				card.Holders[holder] += device.Share
			}
		}
	}
	return cards
}
