package launcher

import (
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
)

func TestOOMScoresRankJobsByHowFarTheyAreOverTheirBookings(t *testing.T) {
	const node = 256 * inventory.GiB
	// These are in the order in which they should be spared. Amounts are in GiB.
	jobs := []struct{ booked, held, largestProcess inventory.Bytes }{{128, 100, 100}, {16, 16, 1}, {16, 17, 17}, {16, 50, 50}, {0, 70, 2}}
	for _, scale := range []oomScale{{memory: node, belowZero: true}, {memory: node, offset: 128 * inventory.GiB}} {
		last := -node
		for _, j := range jobs {
			process := j.largestProcess * inventory.GiB
			score := process + inventory.Bytes(scale.adjustment((j.held-j.booked)*inventory.GiB, process))*node/1000
			if score <= last {
				t.Errorf("with %+v, the job %+v is not ranked above the one before", scale, j)
			}
			last = score
		}
	}
}
