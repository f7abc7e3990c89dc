package e2e

import "testing"

func TestEditKeepsAPlaceAndRequeueGivesItUp(t *testing.T) {
	c := prepare(t, "n=2xT4")
	c.configure(`queue = [{ name = "other" }]`)
	c.start()
	running := c.submit("-g 2", "echo $TESSEL_ATTEMPT; "+gate("end"))
	c.await("tessel-1.out")
	edited, last := c.submit("-g 1", gate("go")), c.submit("-g 2", "true")
	c.ok("edit", edited, "-g", "2", "--name", "new", "-q", "other")
	c.fails(2, []string{"edit", edited, "-g", "3"}, "job 2:")
	c.fails(2, []string{"edit", edited, "-q", "nope"}, `no queue named "nope"`)
	c.fails(2, []string{"edit", running, "-g", "1"}, "tessel requeue 1 --gpus")
	c.fails(2, []string{"requeue", edited}, "is already waiting")
	equal(t, c.ok("status", edited), "running\n")
	c.ok("requeue", running)
	j := c.reach(edited, "running")
	equal(t, j.Name+" "+j.Queue, "new other")
	equal(t, len(j.gpus()), 2)
	equal(t, c.listed("--state queued"), last+" "+running)
	c.open("go")
	c.open("end")
	equal(t, c.reach(running, "succeeded").history(), "requeued exit")
	c.fails(2, []string{"edit", running, "-g", "1"}, "has ended")
	c.ok("requeue", running, "-g", "1")
	c.ok("wait", running)
	equal(t, len(c.show(running).gpus()), 1)
	equal(t, ownLines(c.ok("logs", running)), "1\n2\n3\n")
}

func TestTimeLimitOfARunningJobChanges(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	owner := c.as(nobody)
	extended := owner.submit("-t 12s", gate("end"))
	c.reach(extended, "running")
	c.ok("edit", extended, "-t", "1h")
	shortened := owner.submit("-t 1h", gate("end"))
	c.reach(shortened, "running")
	owner.ok("edit", shortened, "-t", "12s")
	owner.fails(2, []string{"edit", extended, "-t", "2h"}, "only an operator")
	c.as(stranger).fails(2, []string{"edit", extended, "-t", "30m"}, "belongs to nobody")
	c.as(stranger).fails(2, []string{"requeue", extended}, "belongs to nobody")
	c.ends(shortened, "failed", "timeout", 143)
	equal(t, c.show(extended).State, "running")
}
