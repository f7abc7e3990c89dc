package steps

import (
	"fmt"
	"testing"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// BenchmarkBulk times one step with its commit at two sizes, so that a cost which is not linear shows.
func BenchmarkBulk(b *testing.B) {
	for _, bulk := range []struct {
		name string
		// prepare gives the step.
		prepare func(f *farm, count int) func()
	}{
		{"fan-in, one end for each commit", prepareFanIn}, {"requeue of a chain", prepareChain},
		{"requeue of an array", prepareEndedArray}, {"1024 named dependencies", prepareNames},
	} {
		for _, count := range []int{2500, 10_000} {
			b.Run(fmt.Sprint(bulk.name, "/", count), func(b *testing.B) {
				for range b.N {
					b.StopTimer()
					step := bulk.prepare(newFarm(b, "", 1), count)
					b.StartTimer()
					step()
				}
			})
		}
	}
}

func (f *farm) hold(count int, request func(earlier []job.ID) job.Request) (ids []job.ID) {
	for range count {
		ids = append(ids, must(f.offer(user, request(ids), true)))
	}
	f.commit()
	return ids
}

func prepareFanIn(f *farm, count int) func() {
	parents := f.hold(count, func([]job.ID) job.Request { return gpus(1) })
	f.submit(user, after(gpus(1), job.OnAny, parents...))
	return func() {
		for _, parent := range parents {
			f.do(user, job.Cancel, parent, nil)
		}
	}
}

func prepareChain(f *farm, count int) func() {
	chain := &job.Selector{IDs: f.hold(count, func(earlier []job.ID) job.Request {
		return after(gpus(1), job.OnSuccess, earlier[max(len(earlier)-1, 0):]...)
	})}
	f.control(user, job.Cancel, chain, nil)
	return func() { f.control(user, job.Requeue, chain, nil) }
}

func prepareEndedArray(f *farm, count int) func() {
	id := must(f.offer(user, array(fmt.Sprint("1-", count)), true))
	f.control(user, job.Cancel, &job.Selector{IDs: membersOf(id, count)}, nil)
	return func() { f.do(user, job.Requeue, id, nil) }
}

func prepareNames(f *farm, count int) func() {
	f.hold(count, func(earlier []job.ID) job.Request { return named(fmt.Sprint("job", len(earlier))) })
	var parents []job.NamedDependency
	for i := range 1024 {
		parents = append(parents, job.NamedDependency{Name: fmt.Sprint("job", i), On: job.OnSuccess})
	}
	return func() { f.hold(1, func([]job.ID) job.Request { return named("last", parents...) }) }
}
