package simulation

import (
	"flag"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seedCount = flag.Uint64("seeds", 300, "how many seeds to run")
	firstSeed = flag.Uint64("first", 1, "the seed to begin with")
	onlySeed  = flag.Uint64("seed", 0, "run only this seed, and print all that happens")
)

func TestMain(m *testing.M) {
	debug.SetGCPercent(1000) // The heap is tiny, so the collector would take much of the time.
	m.Run()
}

func TestSeeds(t *testing.T) {
	if *onlySeed != 0 {
		trySeed(t, seed(*onlySeed), os.Stdout)
		return
	}
	var taken atomic.Uint64
	var workers sync.WaitGroup
	var mutex sync.Mutex
	seen := map[string]int{}
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= *seedCount; n = taken.Add(1) {
				w := trySeed(t, seed(*firstSeed+n-1), nil)
				mutex.Lock()
				for what, count := range w.seen {
					seen[what] += count
				}
				mutex.Unlock()
			}
		})
	}
	workers.Wait()
	t.Logf("%d seeds: %v", *seedCount, seen)
	if *seedCount >= 100 {
		checkCoverage(t, seen)
	}
}

func trySeed(t *testing.T, s seed, trace io.Writer) *world {
	w := newWorld(s, plantedBug{}, trace)
	if found := w.run(); found != nil {
		t.Errorf("seed %d breaks %q: %s\n\tgo test ./testsuite/simulation -run TestSeeds -seed %[1]d", s, found.broken, found.text)
	}
	return w
}

// checkCoverage keeps the seeds from passing because they no longer get anywhere.
func checkCoverage(t *testing.T, seen map[string]int) {
	wanted := []string{
		"gpu", "mig", "shard", "array", "job resized", "ready", "node_dead", "lease lapsed", "child", "edited", "member requeued", "key used again", "node_avoided",
		"rerun after preempted", "rerun after node_lost", "rerun after gpu_fault", "rerun after declined", "rerun after evicted",
	}
	for _, kind := range faults() {
		wanted = append(wanted, kind.name)
	}
	for _, what := range wanted {
		if seen[what] == 0 {
			t.Errorf("no seed came to %q", what)
		}
	}
}

func TestSeedRepeatsItself(t *testing.T) {
	for s := seed(16); s <= 25; s++ {
		var first, second strings.Builder
		newWorld(s, plantedBug{}, &first).run()
		newWorld(s, plantedBug{}, &second).run()
		if first.String() != second.String() {
			t.Errorf("seed %d took two courses", s)
		}
	}
}
