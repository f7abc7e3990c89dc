package steps

import (
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
)

func preemptible() job.Request {
	request := gpus(1)
	request.Preemptible = job.PreemptNow
	return request
}

// passWith lets one node report, and then starts and stops what the controller decides.
func (f *farm) passWith(node int) {
	f.reportFrom(node)
	f.commit()
	f.core.Adopt(f.now, f.plan())
	f.commit()
}

// preemptOneOfTwo has a job wait for its victim on n0, beside another that it could preempt on n1.
func preemptOneOfTwo(t *testing.T) (f *farm, spared, urgent job.ID) {
	f = newFarm(t, "", 1, 1)
	late := preemptible()
	late.On = append(late.On, "n1")
	spared = f.submit(other, late)
	f.now = f.now.Add(time.Hour)
	victim := f.submit(other, preemptible())
	urgent = f.submit(user, gpus(1))
	f.expect(job.Stopping, victim)
	return f, spared, urgent
}

func TestRestartDuringAPreemptionCostsNoSecondVictim(t *testing.T) {
	f, spared, urgent := preemptOneOfTwo(t)
	f.restartUnheard()
	f.passWith(1)
	f.expect(job.Running, spared)
	f.finish(0, 0)
	f.expect(job.Running, spared, urgent)
}

func TestShimThatRestartsDuringAPreemptionCostsNoSecondVictim(t *testing.T) {
	f, spared, urgent := preemptOneOfTwo(t)
	f.core.Disconnected(f.now, "n0", 1)
	f.passWith(1)
	f.expect(job.Running, spared)
	why := plan.Explain(f.core.Snapshot(), *f.core.Rules, f.now, f.core.Live(urgent), func(r job.Request) (job.Request, error) { return r, nil })
	if text := strings.Join(why.Details, " "); !strings.Contains(text, "Preemption waits up to 15s more for node n0") {
		t.Errorf("why says: %s", text)
	}
	f.now = f.core.Plan.Wake
	f.passWith(1)
	f.expect(job.Stopping, spared)
}

func TestPreemptionGoesOnWithoutANodeThatStaysSilentAfterARestart(t *testing.T) {
	f, spared, _ := preemptOneOfTwo(t)
	f.restartUnheard()
	f.passWith(1)
	wake := f.core.Plan.Wake
	if wake.IsZero() || wake.Sub(f.now) > time.Minute {
		t.Fatalf("the next pass is at %v, and it is %v", wake, f.now)
	}
	f.now = wake
	f.passWith(1)
	f.expect(job.Stopping, spared)
}

func TestVictimStaysOffTheNodeThatIsBackFirstAfterARestart(t *testing.T) {
	f := newFarm(t, "", 1, 1)
	first, second := f.submit(other, preemptible()), f.submit(other, preemptible())
	both := gpus(1)
	both.Nodes = 2
	urgent := f.submit(user, both)
	for node := range f.nodes {
		f.exit(f.statuses(node)[0], 0)
	}
	f.restartUnheard()
	f.passWith(0)
	f.turn()
	f.turn()
	f.expect(job.Queued, first, second)
	f.expect(job.Running, urgent)
}
