package steps

import (
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func TestIdlenessIsAnUnbrokenRunOfReadingsWhileAnotherWaits(t *testing.T) {
	const step = 5 * time.Second
	idle, busy, unknown := &usage.Mean{Known: step}, &usage.Mean{Busy: step / 2, Known: step}, &usage.Mean{}
	for name, interruption := range map[string]*usage.Mean{"use": busy, "an unknown figure": unknown, "no reading": nil} {
		t.Run(name, func(t *testing.T) {
			f := newFarm(t, `queue = [{ name = "default", idle_after = "2m" }]`, 1)
			id, number := f.submit(user, gpus(1)), link.ReadingNumber(0)
			after := func(length time.Duration, sm *usage.Mean, state job.State, reason job.ReasonCode) {
				t.Helper()
				for range length / step {
					f.now = f.now.Add(step - time.Second)
					if sm != nil {
						number++
						reading := link.UsageSample{Number: number, Attempt: f.job(id).AttemptID(), GPU: "GPU-0-0", End: f.now, Length: step, Measured: usage.Measured{SM: *sm}}
						f.core.Receive(f.now, "n0", 1, link.Message{UsageSamples: link.UsageSamples{Spool: "spool", List: []link.UsageSample{reading}}})
					}
					f.turn()
				}
				if j := f.job(id); j.State != state || j.Reason.Code != reason {
					t.Fatalf("it is %s (%s); want %s (%s)", j.State, j.Reason.Text, state, reason)
				}
			}
			after(3*time.Minute, idle, job.Running, "")
			waiter := f.submit(other, gpus(1))
			after(10*time.Second, idle, job.Running, job.ReasonIdle)
			after(3*time.Minute, interruption, job.Running, "")
			after(85*time.Second, idle, job.Running, "")
			after(30*time.Second, idle, job.Running, job.ReasonIdle)
			after(10*time.Second, idle, job.Stopping, job.ReasonIdle)
			f.finish(0, 143)
			f.expect(job.Failed, id)
			f.expect(job.Running, waiter)
		})
	}
}
