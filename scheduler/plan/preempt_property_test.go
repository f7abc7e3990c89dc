package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// simulation steps a world with queues, limits, arrays and preemption, and checks each pass.
type simulation struct {
	*world
	t *rapid.T
	// preemptors are the jobs that have preempted others, and have yet to start.
	preemptors map[job.ID]bool
}

func (s *simulation) arrive() {
	one := func(label string, choices ...string) string { return rapid.SampledFrom(choices).Draw(s.t, label) + " " }
	r := drawRequest(s.t, workload{unlimited: true, flexible: true, licensed: len(s.rules.Licenses) > 0})
	more := request(one("queue", "", "", "-q urgent", "-q high", "-q low", "-q spot", "-q capped") + one("user", "-u ann", "-u bob") +
		one("flags", "", "", "--yield now", "--yield now --grace 10m", "--array 1-3%2", "--array 1-4 --yield between", "--array 1-3 --yield now"))
	r.Queue, r.Name, r.Preemptible, r.Grace, r.Array = more.Queue, more.Name, more.Preemptible, more.Grace, more.Array
	if r.GPUs*inventory.Share(r.Nodes) <= inventory.GPUs(map[bool]int{true: 2, false: 6}[r.Queue == "capped"]) && plan.Check(&r, s.Nodes, &s.rules) == nil {
		s.add(r)
	}
}

func (s *simulation) settle() {
	for passes := 0; ; passes++ {
		made := s.plan()
		s.t.Log(planned{s.world, made})
		for _, eviction := range made.Evictions {
			if s.preemptors[eviction.Job.ID] {
				s.t.Fatalf("job %s preempts again before it has started", eviction.Job.ID)
			}
			s.preemptors[eviction.Job.ID] = true
			for _, v := range eviction.Victims {
				r, age := v.Request, s.now.Sub(v.Last().StartedAt)
				if r.Preemptible != job.PreemptNow && r.Queue != "spot" && r.Queue != "low" || r.Queue == "spot" && age < 20*time.Minute {
					s.t.Fatalf("job %s may not be preempted", v.ID)
				}
			}
		}
		for _, start := range made.Starts {
			delete(s.preemptors, start.Job.ID)
		}
		s.adopt(made)
		if passes > 50 {
			s.t.Fatal("it does not settle")
		}
		s.checkCapacity()
		if len(made.Starts)+len(made.Evictions) == 0 {
			break
		}
	}
	if len(s.preemptors) > 0 && !slices.ContainsFunc(s.Jobs, func(j *job.Job) bool { return j.State == job.Stopping }) {
		s.t.Fatalf("the victims are gone, and %v have not started", s.preemptors)
	}
}

func (s *simulation) checkCapacity() {
	taken := map[string]int64{}
	take := func(what string, amount, most int64) {
		taken[what] += amount
		if taken[what] > most {
			s.t.Fatalf("%s is at %d of %d", what, taken[what], most)
		}
	}
	var claims []claim
	for _, j := range s.Jobs {
		if !j.State.Placed() {
			continue
		}
		for _, part := range j.Last().Parts {
			claims = append(claims, claim{j, part, 0, 1})
			node := s.Nodes[part.Node[1]-'0']
			take(string(part.Node)+" CPUs", int64(part.CPUs), int64(node.CPUs))
			take(string(part.Node)+" memory", int64(part.Memory), int64(node.Memory))
			for _, device := range part.Devices {
				take(string(device.GPU), int64(device.Share), int64(inventory.WholeGPU))
			}
		}
		held := int64(rank.Held(j.Last().Parts))
		take(j.Owner.Name, held, int64(*gpus(6)))
		if j.Request.Queue == "capped" {
			take("capped", held, int64(*gpus(3)))
			take("capped for "+j.Owner.Name, held, int64(*gpus(2)))
		}
		if throttle := s.job(j.ID.Number).Request.Array.Throttle; throttle > 0 {
			take(fmt.Sprint("array ", j.ID.Number), 1, int64(throttle))
		}
	}
	if violation := (&model{world: s.world}).licenseViolation(claims); violation != "" {
		s.t.Fatal(violation)
	}
}

// move has one job end or one victim go, if any is placed.
func (s *simulation) move() {
	placed := slices.DeleteFunc(slices.Clone(s.Jobs), func(j *job.Job) bool { return !j.State.Placed() })
	if len(placed) == 0 {
		return
	}
	s.now = s.now.Add(time.Duration(rapid.IntRange(0, 15).Draw(s.t, "pause")) * time.Minute)
	if j := placed[rapid.IntRange(0, len(placed)-1).Draw(s.t, "who")]; j.State == job.Stopping {
		s.applyTo(j.ID, event(job.EventRequeued, j.Reason.Code))
	} else {
		s.finish(j.ID)
	}
}

func TestPreemptionNeverOverbooksAndEveryJobEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := simulation{drawWorld(t, workload{tightHosts: rapid.Bool().Draw(t, "tight"), licensed: rapid.Bool().Draw(t, "licensed")}), t, map[job.ID]bool{}}
		s.rules.Queues, s.rules.Limits.GPUsPerUser, s.learns = someQueues(), gpus(6), rapid.Bool().Draw(t, "learns")
		for range 20 {
			s.arrive()
			if rapid.IntRange(0, 2).Draw(t, "moves") == 2 {
				s.move()
			}
			s.settle()
		}
		for steps := 0; len(s.Jobs) > 0; steps++ {
			s.move()
			if steps > 1000 {
				t.Fatalf("job %s never ends", s.Jobs[0].ID)
			}
			s.settle()
		}
	})
}

// Each arrival ranks below the jobs of its own user, whose use does not change while no time passes.
func TestALaterJobDelaysNoEarlierOneOfItsUserAndQueue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t, workload{})
		w.rules.Order, w.rules.Limits.GPUsPerUser = "priority", gpus(8)
		for i := range 14 {
			r := drawRequest(t, workload{})
			if i < 4 && rapid.Bool().Draw(t, "yields") {
				r.Preemptible, r.Name = job.PreemptNow, "bob"
			}
			if plan.Check(&r, w.Nodes, &w.rules) != nil {
				continue
			}
			promised := w.Reservations
			w.add(r)
			w.settle()
			for _, before := range promised {
				j, now := w.job(before.Job.Number), slices.IndexFunc(w.Reservations, func(r plan.Reservation) bool { return r.Job == before.Job })
				if j.State != job.Queued || j.Owner.Name != "user" || r.Name != "job" || j.Request.GPUs == 0 {
					continue
				}
				// A victim's notice is the one delay that preemption allows.
				if now < 0 || w.Reservations[now].Start.After(before.Start.Add(job.DefaultGrace)) {
					t.Fatalf("job %s was promised %v, and now is %s", j.ID, before.Start.Sub(w.now), w.outcome(j.ID.Number))
				}
			}
		}
	})
}
