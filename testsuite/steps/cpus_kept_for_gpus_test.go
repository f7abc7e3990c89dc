package steps

import (
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestCPUJobsFillANodeExceptForWhatItsGPUsNeed(t *testing.T) {
	f := newFarm(t, "scheduler = { keep_cpus_per_gpu = 4, keep_mem_per_gpu = '1G' }", 4)
	frames := f.submit(user, job.Request{Nodes: 1, CPUs: inventory.OneCPU, Memory: inventory.MiB, Array: must(job.ParseArray("1-100"))})
	f.turn()
	f.expect(job.Running, member(frames, 48))
	f.expect(job.Queued, member(frames, 49))
	f.expect(job.Running, f.submit(other, gpus(4)))
}
