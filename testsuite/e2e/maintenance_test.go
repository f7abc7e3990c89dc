package e2e

import (
	"strings"
	"testing"
)

func TestMaintenanceTakesAllNodesEvictsAndLastsUntilResumed(t *testing.T) {
	needRoot(t)
	c := start(t, "a=1xT4", "b=1xT4")
	evicted := c.submit("-g 1", gate("end"))
	c.reach(evicted, "running")
	c.ok("reserve", "add", "--on", "*", "--evict", "--until-resumed", "--reason", "new driver")
	c.reach(evicted, "queued")
	c.crash("controller")
	c.up()
	for _, n := range c.nodes() {
		equal(t, n.State, "maintenance")
		contains(t, n.Reason, "until it is resumed: new driver")
	}
	contains(t, c.ok("reserve", "list"), "until resumed, evicts")

	c.as(nobody).fails(2, words("submit --maintenance --on a true"), "operator")
	c.ok("drain", "a")
	equal(t, c.output("--maintenance --on a -g 1", "echo $TESSEL_GPUS"), "1\n")
	equal(t, c.show(evicted).State, "queued")

	c.ok("resume", "b")
	equal(t, c.reach(evicted, "running").Attempts[1].Nodes[0], "b")
	equal(t, c.nodes()[0].State+" "+c.nodes()[1].State, "drained up")
	c.ok("resume", "*")
	equal(t, strings.TrimSpace(c.ok("reserve", "list", "--json")), "[]")
}

func TestEvictedArraySaysWhatItWaitsFor(t *testing.T) {
	c := start(t, "n=2xT4")
	array := c.submit("-g 1 --array 1-2", gate("end"))
	c.awaitTally(array, tallyJSON{Running: 2})
	c.ok("reserve", "add", "--on", "*", "--evict", "--until-resumed")
	c.waitsFor(array, "reservation")
	contains(t, c.ok("why", array), "when an operator resumes")
}

func TestOneDaemonIsStoppedAlone(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("-g 1", gate("end"))
	c.reach(id, "running")
	controller, shim := c.pid("controller"), c.pid("shim-n")
	c.ok("down", "--shim")
	equal(t, alive(shim), false)
	until(t, "the node is unknown", func() bool { return c.nodes()[0].State == "unknown" })
	c.up()
	equal(t, c.pid("controller"), controller)

	shim = c.pid("shim-n")
	c.ok("down", "--controller")
	equal(t, alive(controller), false)
	c.up()
	equal(t, c.pid("shim-n"), shim)
	c.open("end")
	equal(t, c.reach(id, "succeeded").history(), "exit")
	c.fails(2, words("down --shim --cancel"), "shim", "cancel")
}

func TestEventsOfOnesOwnJobs(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	own := c.as(nobody).submit("--array 1-2", "true")
	c.ok("wait", own, c.submit("", "true"))
	events := decode[[]struct{ Job, Kind string }](c.as(nobody), "events", "--mine")
	for _, event := range events {
		equal(t, strings.HasPrefix(event.Job, own), true)
	}
	equal(t, events[len(events)-1].Job+" "+events[len(events)-1].Kind, own+" ended")
	equal(t, len(decode[[]struct{}](c.as(nobody), "events", "--mine", "-n", "2")), 2)
}
