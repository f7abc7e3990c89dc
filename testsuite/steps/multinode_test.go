package steps

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// expectEnd checks how a job's first attempt ended, as "code status text".
func (f *multiNodeRig) expectEnd(id job.ID, want string) {
	f.t.Helper()
	got := "no end"
	if exit := f.job(id).Attempts[0].Exit; exit != nil {
		status := "null"
		if exit.Code != nil {
			status = fmt.Sprint(*exit.Code)
		}
		got = fmt.Sprint(exit.Reason.Code, " ", status, " ", exit.Reason.Text)
	}
	if !strings.HasPrefix(got, want) {
		f.t.Errorf("job %s: got %q, want %q", id, got, want)
	}
}

func TestProgramRunsNowhereUnlessEveryNodeIsReady(t *testing.T) {
	for name, test := range map[string]struct {
		spoil func(*multiNodeRig, *host)
		want  string
	}{
		"a prolog fails": {func(_ *multiNodeRig, h *host) {
			h.end(h.live()[0], job.Reason{Code: job.ReasonProlog, Text: "it failed"}, nil)
		}, "prolog_failed null on node n1: it failed"},
		"a node reboots": {func(_ *multiNodeRig, h *host) { h.reboot() }, "declined null node n1 lost it"},
		"a node is silent": {func(f *multiNodeRig, h *host) {
			h.disconnect()
			f.now = f.now.Add(time.Minute)
		}, "declined null node n1 was not ready"},
		"a node is slow": {func(f *multiNodeRig, h *host) {
			f.now = f.now.Add(time.Hour)
			f.settle(h)
		}, "declined null node n1 was not ready"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newMultiNodeRig(t, 1, 1)
			id := f.spread(2, true)
			f.settle(f.hosts[1])
			f.expect(job.Starting, id)
			test.spoil(f, f.hosts[1])
			f.settle()
			f.expectEnd(id, test.want)
			if len(f.went[job.AttemptID{Job: id, Number: 1}]) > 0 {
				t.Errorf("it began on %v", f.went)
			}
			// What a silent node had prepared is stopped, and the job runs after all.
			for range 2 {
				f.hosts[1].connect()
				f.settle()
			}
			f.expect(job.Running, id)
		})
	}
}

func TestVerdictOfAnAttemptOnSeveralNodes(t *testing.T) {
	oom := job.Reason{Code: job.ReasonOutOfMemory, Text: "too much"}
	for name, test := range map[string]struct {
		each bool
		play func(f *multiNodeRig, id job.ID, first, second *host)
		want string
	}{
		"the script's own":    {false, func(_ *multiNodeRig, _ job.ID, a, _ *host) { a.exit(3) }, "exit 3 exited"},
		"the first failure":   {true, func(_ *multiNodeRig, _ job.ID, _, b *host) { b.exit(3) }, "exit 3 on node n1: exited"},
		"none while one runs": {true, func(_ *multiNodeRig, _ job.ID, a, _ *host) { a.exit(0) }, "no end"},
		"a failure after a success": {true, func(f *multiNodeRig, _ job.ID, a, b *host) {
			a.exit(0)
			f.settle()
			b.exit(4)
		}, "exit 4 on node n1"},
		"a kill that is heard of after the exit that it caused": {false, func(f *multiNodeRig, _ job.ID, a, b *host) {
			a.exit(0)
			f.settle(b)
			b.end(b.live()[0], oom, nil)
		}, "out_of_memory 0 on node n1: too much"},
		"a requeue that reaches the tasks before the script": {false, func(f *multiNodeRig, id job.ID, a, _ *host) {
			f.do(user, job.Requeue, id, nil)
			f.now = f.now.Add(time.Millisecond)
			a.exit(1)
		}, "requeued 1"},
		"a cancel between a failure and the fault that caused it": {true, func(f *multiNodeRig, id job.ID, a, b *host) {
			a.disconnect()
			a.end(a.live()[0], job.Reason{Code: job.ReasonGPUFault}, nil)
			f.now = f.now.Add(time.Second)
			b.exit(1)
			f.settle()
			f.do(user, job.Cancel, id, nil)
			a.connect()
		}, "cancelled"},
		"a reboot": {false, func(_ *multiNodeRig, _ job.ID, _, b *host) { b.reboot() }, "node_lost 143 node n1 was restarted"},
		"a reboot after the script has succeeded": {false, func(f *multiNodeRig, _ job.ID, a, b *host) {
			b.disconnect()
			a.exit(0)
			f.settle()
			b.reboot()
		}, "exit 0"},
		"a time limit long after the script has ended unheard": {false, func(f *multiNodeRig, _ job.ID, a, b *host) {
			a.disconnect()
			a.exit(2)
			f.now = f.now.Add(time.Hour)
			b.end(b.live()[0], job.Reason{Code: job.ReasonTimeout}, nil)
			f.settle()
			a.connect()
		}, "exit 2"},
		"an eviction from the second node": {false, func(f *multiNodeRig, _ job.ID, _, b *host) {
			must(f.core.Drain(f.now, operator, link.Target{Node: b.node.Name}, "", true))
			f.commit()
		}, "evicted 143 evicted from n1"},
		"a node that is removed": {false, func(f *multiNodeRig, _ job.ID, _, b *host) {
			b.disconnect()
			if f.core.RemoveNode(f.now, operator, b.node.Name, true) != nil {
				f.t.Error("it was refused")
			}
			f.commit()
		}, "node_lost 143 node n1 was removed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newMultiNodeRig(t, 1, 1)
			id := f.spread(2, test.each)
			f.settle()
			test.play(f, id, f.hosts[0], f.hosts[1])
			f.settle()
			f.expectEnd(id, test.want)
		})
	}
}

func TestSilentNodeKeepsItsOwnPartAndNoOther(t *testing.T) {
	f := newMultiNodeRig(t, 1, 1)
	wide := f.spread(2, false)
	f.settle()
	next, last := f.spread(1, false), f.spread(1, false)
	f.hosts[1].disconnect()
	f.do(user, job.Cancel, wide, nil)
	f.now = f.now.Add(time.Hour)
	f.settle()
	f.expect(job.Stopping, wide)
	f.expect(job.Running, next)
	f.hosts[1].connect()
	f.settle(f.hosts[1])
	f.expect(job.Queued, last)
	f.settle()
	f.expect(job.Cancelled, wide)
	f.expect(job.Running, last)
}

func TestSignalsLimitsAndReadingsCoverEveryNode(t *testing.T) {
	f := newMultiNodeRig(t, 1, 1)
	id := f.spread(2, false)
	f.settle()
	f.do(user, job.EditRequest, id, &job.Edit{Fields: []job.Field{"time"}, Values: job.Request{Time: time.Hour}})
	must(f.core.Control(t.Context(), f.now, controller.Act{Caller: user, Selector: &job.Selector{IDs: []job.ID{id}}, Action: job.SendSignal, Signal: 10}))
	f.commit()
	f.settle()
	for i, h := range f.hosts {
		p := h.live()[0]
		if p.limit != time.Hour || !slices.Contains(p.signals, 10) {
			t.Errorf("%s has the limit %s, and got %v", h.node.Name, p.limit, p.signals)
		}
		used := usage.Measured{CPU: new(time.Duration(i+1) * time.Second), Peak: new(inventory.Bytes(i + 1))}
		f.core.Receive(f.now, h.node.Name, h.connection, link.Message{UsageSamples: link.UsageSamples{
			Spool: link.SpoolID(h.node.Name), List: []link.UsageSample{{Number: 1, Attempt: p.Attempt, End: f.now, Measured: used}},
		}})
	}
	f.commit()
	if hosts := must(f.store.Usage(t.Context(), id)); len(hosts) != 1 || *hosts[0].CPU != 3*time.Second || *hosts[0].Peak != 2 {
		t.Errorf("its hosts add up to %+v", hosts)
	}
}

func TestRandomFaultsStartJobsOnAllTheirNodesOrNone(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			f := newMultiNodeRig(t, 1, 2, 2)
			c := &commandFuzzer{farm: f.farm, dice: rand.New(rand.NewPCG(seed, 1))}
			for range 200 {
				f.upset(c)
				f.checkHeld()
			}
			for round := 0; len(f.core.Snapshot().Jobs) > 0; round++ {
				if round > 200 {
					t.Fatalf("job %+v never ends", f.core.Snapshot().Jobs[0])
				}
				f.calm()
			}
			f.calm()
			for _, h := range f.hosts {
				if len(h.parts) > 0 {
					t.Errorf("%s still has %v", h.node.Name, h.parts)
				}
			}
			for id := range f.went {
				f.checkWent(id)
			}
		})
	}
}

// upset is one round of partial deliveries, with perhaps a fault.
func (f *multiNodeRig) upset(c *commandFuzzer) {
	f.now = f.now.Add(pick(c, 0, time.Second, 5*time.Second))
	f.core.Adopt(f.now, f.plan())
	switch h, live := pick(c, f.hosts...), f.core.Snapshot().Jobs; {
	case len(live) < 4:
		request := gpus(1)
		request.Nodes, request.EachNode, request.Retries = pick(c, 1, 2, 2, 3), c.oneIn(2), pick(c, 0, 0, 1)
		must(f.offer(user, request, false))
	case c.oneIn(40):
		act := controller.Act{Caller: user, Selector: &job.Selector{IDs: []job.ID{pick(c, live...).ID}}, Action: pick(c, job.Cancel, job.Requeue)}
		must(f.core.Control(f.t.Context(), f.now, act))
	case c.oneIn(60):
		f.restartController()
	case c.oneIn(10):
		pick(c, h.disconnect, h.disconnect, h.restartShim, h.restartShim, h.reboot)()
	}
	for _, h := range f.hosts {
		if h.connection == 0 && c.oneIn(6) {
			h.connect()
		} else if c.oneIn(4) {
			h.shim.Report()
		}
		h.obey(c.dice.IntN(len(h.orders) + 1))
		for _, p := range h.live() {
			switch {
			case c.oneIn(60) && p.StartedAt.IsZero():
				h.end(p, job.Reason{Code: job.ReasonDeclined}, nil)
			case c.oneIn(60):
				h.end(p, job.Reason{Code: job.ReasonSupervisorLost}, nil)
			case c.oneIn(5) && p.Runs() && !p.StartedAt.IsZero():
				h.end(p, job.Reason{Code: job.ReasonExit}, new(pick[job.ExitCode](c, 0, 0, 0, 1)))
			case !c.oneIn(4):
				h.work(p)
			}
		}
		h.speak(c.dice.IntN(len(h.messages) + 1))
	}
	f.store.failing = c.oneIn(20)
	f.commit()
	f.store.failing = false
}

// checkHeld finds a part that has begun and not ended, whose GPU the controller takes to be free.
func (f *multiNodeRig) checkHeld() {
	for _, h := range f.hosts {
		for _, p := range h.live() {
			j := f.job(p.Attempt.Job)
			if !p.StartedAt.IsZero() && (j.AttemptID() != p.Attempt || j.Last().EndOn(h.node.Name) != nil) {
				f.t.Fatalf("attempt %s runs on %s, and its job is %+v", p.Attempt, h.node.Name, j)
			}
		}
	}
}

// checkWent takes an attempt that began somewhere. It may have succeeded only if it began wherever it runs.
func (f *multiNodeRig) checkWent(id job.AttemptID) {
	j := f.job(id.Job)
	i := slices.IndexFunc(j.Attempts, func(a job.Attempt) bool { return a.Number == id.Number })
	if i < 0 || !j.Attempts[i].Exit.Succeeded() {
		return
	}
	for rank, part := range j.Attempts[i].Parts {
		if j.Request.RunsOn(rank) && !slices.Contains(f.went[id], part.Node) {
			f.t.Errorf("attempt %s succeeded without %s", id, part.Node)
		}
	}
}

// calm connects every node, and lets what runs succeed.
func (f *multiNodeRig) calm() {
	for _, h := range f.hosts {
		h.connect()
		for _, p := range h.live() {
			if p.Runs() && !p.StartedAt.IsZero() {
				h.end(p, job.Reason{Code: job.ReasonExit}, new(job.ExitCode(0)))
			}
		}
	}
	f.settle()
}
