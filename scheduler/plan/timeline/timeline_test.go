package timeline_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

var whole = timeline.Portion{Share: inventory.WholeGPU}

func cpus(count int) timeline.Resources { return timeline.Resources{timeline.CPU: int64(count)} }

func empty(gpus int, capacity, keptPerGPU timeline.Resources) *timeline.Timeline {
	line := timeline.New(gpus, keptPerGPU, 1)
	line.Reset(capacity, timeline.AllGPUs(gpus))
	return &line
}

func expectStart(t *testing.T, line *timeline.Timeline, want timeline.Need, length, start timeline.Instant) {
	t.Helper()
	if got := line.EarliestFit(&want, length, 0, timeline.Forever); got != start {
		t.Errorf("%+v for %d starts at %d, want %d", want, length, got, start)
	}
	wantGPUs, wantFits := line.Fit(&want, 0, 1)
	if gpus, fits := line.FitNow(&want); gpus != wantGPUs || fits != wantFits {
		t.Errorf("FitNow gives %b, %t for %+v, and Fit gives %b, %t", gpus, fits, want, wantGPUs, wantFits)
	}
}

func TestOneGPUMustBeFreeThroughout(t *testing.T) {
	line := empty(2, cpus(8), cpus(0))
	line.Book(&timeline.Booking{To: 10, GPUs: 0b01, Portion: whole})
	line.Book(&timeline.Booking{From: 10, To: 20, GPUs: 0b10, Portion: whole})
	one := timeline.Need{Portion: whole, Among: 0b11, Count: 1}
	expectStart(t, line, one, 10, 0)
	expectStart(t, line, one, 11, 10)
	if until, since := line.GPUFreeUntil(1, whole), line.GPUFreeSince(0, whole, 30); until != 10 || since != 10 {
		t.Errorf("GPU 1 is free until %d and GPU 0 since %d, want 10 for both", until, since)
	}
}

func TestEachResourceIsCountedWithoutGPUs(t *testing.T) {
	for resource := range len(timeline.Resources{}) {
		var capacity, two timeline.Resources
		capacity[resource], two[resource] = 3, 2
		line := empty(0, capacity, timeline.Resources{})
		line.Book(&timeline.Booking{To: 10, Resources: two})
		expectStart(t, line, timeline.Need{Resources: two}, 5, 10)
		expectStart(t, line, timeline.Need{Resources: capacity.Minus(two)}, 5, 0)
	}
}

func TestAnOverbookedResourceStopsOnlyJobsThatWantIt(t *testing.T) {
	line := empty(0, timeline.Host(4, 4), timeline.Resources{})
	line.Book(&timeline.Booking{To: 10, Resources: timeline.Host(0, 5)})
	expectStart(t, line, timeline.Need{Resources: timeline.Host(1, 0)}, 5, 0)
	expectStart(t, line, timeline.Need{Resources: timeline.Host(1, 1)}, 5, 10)
}

func TestAnInstanceSharesAGPUOnlyWithInstancesElsewhereOnIt(t *testing.T) {
	line := empty(1, cpus(8), cpus(0))
	quarterAt := func(positions inventory.Positions) timeline.Portion {
		return timeline.Portion{Share: inventory.WholeGPU / 4, Positions: positions}
	}
	line.Book(&timeline.Booking{To: 10, GPUs: 1, Portion: quarterAt(0b0011)})
	for positions, start := range map[inventory.Positions]timeline.Instant{0b1100: 0, 0b0110: 10, 0: 10} {
		expectStart(t, line, timeline.Need{Portion: quarterAt(positions), Among: 1, Count: 1}, 5, start)
	}
}

func TestCPUOnlyJobsLeaveWhatIsKeptEvenUnderAHold(t *testing.T) {
	line := empty(2, cpus(8), cpus(3))
	for range 2 {
		expectStart(t, line, timeline.Need{Resources: cpus(2), MustLeaveKept: true}, 5, 0)
		expectStart(t, line, timeline.Need{Resources: cpus(3), MustLeaveKept: true}, 5, timeline.Forever)
		line.Hold(0, &timeline.Resources{}, 0b01, whole)
	}
}

func TestAnEarlierJobLeavesWhatACPUOnlyReservationMustLeave(t *testing.T) {
	line := empty(2, cpus(8), cpus(3))
	line.Book(&timeline.Booking{From: 10, To: 20, Resources: cpus(2), MustLeaveKept: true})
	expectStart(t, line, timeline.Need{Resources: cpus(3), Portion: whole, Among: 0b11, Count: 1}, 15, 0)
	expectStart(t, line, timeline.Need{Resources: cpus(4), Portion: whole, Among: 0b11, Count: 1}, 15, 10)
}

func TestCopiesAndArenaNeighboursAreIndependent(t *testing.T) {
	arena := timeline.NewArena(2, 2)
	first, second := arena.New(1, cpus(0)), arena.New(1, cpus(0))
	first.Reset(cpus(1), 1)
	second.Reset(cpus(1), 1)
	var copied timeline.Timeline
	copied.CopyFrom(&first)
	cloned := first.Clone()
	first.Book(&timeline.Booking{To: 10, Resources: cpus(1), GPUs: 1, Portion: whole})
	first.Book(&timeline.Booking{From: 10, To: 20, Resources: cpus(1), GPUs: 1, Portion: whole})
	for line, start := range map[*timeline.Timeline]timeline.Instant{&first: 20, &second: 0, &copied: 0, cloned: 0} {
		expectStart(t, line, timeline.Need{Resources: cpus(1), Portion: whole, Among: 1, Count: 1}, 5, start)
	}
}

func TestEarliestFitAgreesWithATableOfEveryInstant(t *testing.T) {
	const gpus, capacity, instants = 3, 8, 200
	rapid.Check(t, func(t *rapid.T) {
		line := empty(gpus, cpus(capacity), cpus(0))
		var usedCPUs [instants]int
		var usedShare [instants][gpus]inventory.Share
		for range 12 {
			wantCPUs, length := rapid.IntRange(0, capacity).Draw(t, "cpus"), rapid.IntRange(1, 10).Draw(t, "length")
			want := timeline.Need{Resources: cpus(wantCPUs), Among: timeline.AllGPUs(gpus), Count: rapid.IntRange(0, gpus).Draw(t, "gpus")}
			want.Share = inventory.WholeGPU / rapid.SampledFrom([]inventory.Share{1, 2, 4}).Draw(t, "divisor")
			fitAt := func(start int) (timeline.GPUSet, bool) {
				free, enoughCPUs := want.Among, true
				for at := start; at < start+length; at++ {
					enoughCPUs = enoughCPUs && usedCPUs[at]+wantCPUs <= capacity
					for gpu, used := range usedShare[at] {
						if used+want.Share > inventory.WholeGPU {
							free &^= timeline.OneGPU(gpu)
						}
					}
				}
				return free, enoughCPUs && free.Count() >= want.Count
			}
			from := rapid.IntRange(0, 30).Draw(t, "from")
			start := from
			free, fits := fitAt(start)
			for !fits {
				start++
				free, fits = fitAt(start)
			}
			b := timeline.Booking{Resources: want.Resources, GPUs: free.Lowest(want.Count), Portion: want.Portion}
			b.From = line.EarliestFit(&want, timeline.Instant(length), timeline.Instant(from), timeline.Forever)
			b.To = b.From.After(timeline.Instant(length))
			if got, _ := line.Fit(&want, b.From, b.To); int(b.From) != start || got != free {
				t.Fatalf("it fits at %d on %b, want %d on %b", b.From, got, start, free)
			}
			line.Book(&b)
			for at := start; at < start+length; at++ {
				usedCPUs[at] += wantCPUs
				for gpu := range b.GPUs.All() {
					usedShare[at][gpu] += want.Share
				}
			}
		}
	})
}
