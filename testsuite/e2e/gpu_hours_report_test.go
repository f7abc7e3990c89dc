package e2e

import (
	"math"
	"testing"
)

func TestShardShowsAsPartOfOneCardAndLeavesTheOthersWhole(t *testing.T) {
	c := prepare(t, "n=4xT4")
	c.configure("scheduler.shards_per_gpu = 4")
	c.start()
	id := c.reach(c.submit("--shards 1", gate("end")), "running").ID
	equal(t, c.states(), "shared idle idle idle")
	c.output("-g 3 --now", "true")
	c.open("end")
	c.ok("wait", id)
	held, row := c.deviceUsage(id).Held, c.hoursByGPU()[0]
	if held <= 0 || math.Abs(row.Allocated-held/4) > 0.002 || math.Abs(row.Spare-held*3/4) > 0.002 {
		t.Errorf("a quarter was held for %v s, and the report has %+v", held, row)
	}
}

func TestBrokenAndDrainedCardsCountAsDownThroughARestart(t *testing.T) {
	c := start(t, "n=3xT4")
	c.ok("sim", "fault", "n:0", "xid=79")
	c.ok("drain", "n:1", "--reason", "fan")
	c.awaitStates("down drained idle")
	before := c.hoursByGPU()
	c.crash("controller", "shim-n")
	c.up()
	c.awaitStates("down drained idle")
	back := c.hoursByGPU()
	until(t, "the sound card gains idle time", func() bool { return c.hoursByGPU()[2].Idle > back[2].Idle })
	for i, row := range c.hoursByGPU() {
		if out := i < 2; (row.Down > back[i].Down) != out || (row.Idle == before[i].Idle) != out {
			t.Errorf("before the restart %+v, after it %+v, and then %+v", before[i], back[i], row)
		}
	}
}

func TestReportedTimesCarryTheOffsetOfTheirOwnDay(t *testing.T) {
	c := start(t, "n=1xT4")
	c.env = append(c.env, "TZ=Europe/Berlin")
	period := decode[struct{ From, To string }](c, words("report --by day --from 2024-10-27 --to 2024-10-27")...)
	equal(t, period.From+" "+period.To, "2024-10-27T00:00:00.000+02:00 2024-10-28T00:00:00.000+01:00")
}
