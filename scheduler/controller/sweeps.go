package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// sweepCacheBytes holds two sweeps of the largest size, and hundreds of a usual one.
const sweepCacheBytes = 128 * inventory.MiB

// sweepCache has the sweeps that were last used, since each start of a member needs one. It is safe for concurrent use.
type sweepCache struct {
	store Store
	mutex sync.Mutex
	// recent ends with the latest.
	recent []cachedSweep
}

type cachedSweep struct {
	owner job.UID
	hash  job.Hash
	sweep job.Sweep
	size  inventory.Bytes
}

// of gives nil for a job that has no sweep, or whose sweep is no longer kept.
func (c *sweepCache) of(ctx context.Context, j *job.Job) (job.Sweep, error) {
	if j.Sweep == (job.Hash{}) {
		return nil, nil
	}
	if sweep := c.find(j.Owner.UID, j.Sweep); sweep != nil {
		return sweep, nil
	}
	packed, kept, err := c.store.Blob(ctx, j.Owner.UID, j.Sweep)
	if !kept || err != nil {
		return nil, err
	}
	sweep, err := job.UnpackSweep(packed)
	if err == nil {
		c.add(j.Owner.UID, j.Sweep, sweep)
	}
	return sweep, err
}

func (c *sweepCache) find(owner job.UID, hash job.Hash) job.Sweep {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i, one := range slices.Backward(c.recent) {
		if one.hash == hash && one.owner == owner {
			c.recent = append(slices.Delete(c.recent, i, i+1), one)
			return one.sweep
		}
	}
	return nil
}

func (c *sweepCache) add(owner job.UID, hash job.Hash, sweep job.Sweep) {
	const leastSize, headerBytes = 128 * inventory.KiB, 16
	size := leastSize
	for _, axis := range sweep {
		for _, value := range axis.Values {
			size += inventory.Bytes(len(value) + headerBytes)
		}
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.recent = append(c.recent, cachedSweep{owner, hash, sweep, size})
	var total inventory.Bytes
	for i, one := range slices.Backward(c.recent) {
		if total += one.size; total > sweepCacheBytes {
			c.recent = slices.Delete(c.recent, 0, i+1)
			return
		}
	}
}

// expanded gives a job with its values, and with those in its name.
func (c *sweepCache) expanded(ctx context.Context, j *job.Job) (*job.Job, error) {
	if !j.ID.Member {
		return j.Expanded(nil), nil
	}
	sweep, err := c.of(ctx, j)
	if sweep == nil {
		return j.Expanded(nil), err
	}
	return j.Expanded(sweep.At(j.ID.Index)), nil
}

// checkSweep gives nil for a program that has none.
func checkSweep(program *job.Program, array *job.Array) (job.Sweep, error) {
	if len(program.Sweep) == 0 {
		return nil, nil
	}
	sweep, err := job.UnpackSweep(program.Sweep)
	if err != nil {
		return nil, err
	}
	if ranges := array.Ranges; len(ranges) == 0 || array.Chunk > 1 || ranges[0].First < 1 || int(ranges[len(ranges)-1].Last) > sweep.Count() {
		return nil, fmt.Errorf("the sweep has a member for each index from 1 to %d; --array may pick among those, and --chunk does not go with it", sweep.Count())
	}
	return sweep, nil
}
