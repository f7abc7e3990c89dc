package selftest

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/gpuprobe"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/cuda"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// shardQuota leaves room for a context, which takes up to a gigabyte on the largest cards.
	shardQuota = 2 * inventory.GiB
	// overQuotaTime is how long the greedy shard holds its memory if nothing stops it.
	overQuotaTime = 10 * time.Second
)

// checkQuota has one shard take more than its quota, beside one that keeps to its own.
func (t *test) checkQuota(whole []device) {
	i := slices.IndexFunc(whole, func(d device) bool { return !d.card.ExclusiveMode && d.Memory >= 2*shardQuota })
	if i < 0 {
		t.add(checkQuota, t.name(), finding.Skipped, fmt.Sprintf("no free GPU that works can take two shards of %s", shardQuota), "")
		return
	}
	name, shard := whole[i].name, whole[i].Device
	shard.Kind, shard.Share, shard.Memory = job.KindShard, inventory.WholeGPU/2, shardQuota
	neighbour := t.Start(gpuprobe.Order{Load: &gpuprobe.Load{Memory: loadMemory, Length: time.Hour}}, shard)
	defer neighbour.Close()
	if !t.awaitLoad(neighbour) {
		if outcome := neighbour.Outcome(); outcome.Exit != nil {
			t.add(checkQuota, name, finding.Failed, "a shard within its quota failed: "+outcome.failure(), reportBug)
		}
		return
	}
	greedy, ended := t.finish(t.Start(gpuprobe.Order{Load: &gpuprobe.Load{Memory: shardQuota + loadMemory, Length: overQuotaTime}}, shard))
	over := fmt.Sprintf("a shard took more than its quota of %s", shardQuota)
	switch beside := neighbour.Outcome(); {
	case !ended:
	case beside.Exit != nil || beside.Stopping.Code != "":
		t.add(checkQuota, name, finding.Failed, over+", and its neighbour was stopped: "+cmp.Or(beside.Stopping.Text, beside.report().Error, "it ended early"), reportBug)
	case greedy.Exit.Reason.Code == job.ReasonGPUQuota:
		t.add(checkQuota, name, finding.OK, over+" and was killed, while its neighbour ran on; its memory is watched", "")
	case greedy.Grant.Limit == job.LimitCapped && greedy.report().Code == cuda.OutOfMemory:
		t.add(checkQuota, name, finding.OK, fmt.Sprintf("CUDA refused a shard more than its quota of %s, while its neighbour ran on; its memory is capped", shardQuota), "")
	case greedy.failure() != "":
		t.add(checkQuota, name, finding.Failed, "the shard failed before it reached its quota: "+greedy.failure(), reportBug)
	default:
		t.add(checkQuota, name, finding.Failed, fmt.Sprintf("%s, and was not stopped within %s", over, job.FormatDuration(overQuotaTime)),
			"the driver may not say how much memory each process has; set shards_per_gpu = 0 for the node")
	}
}

// awaitLoad reports false if the job ends, or the test is interrupted, before the job has its memory.
func (t *test) awaitLoad(running Job) bool {
	for ticks := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-running.Ended():
			return false
		case <-t.ctx.Done():
			return false
		case <-ticks:
		}
		if outcome := running.Outcome(); outcome.report().Loaded {
			return true
		}
	}
}
