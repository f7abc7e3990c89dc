package e2e

import (
	"slices"
	"testing"
)

func TestDependenciesOfEachKind(t *testing.T) {
	c := start(t, "n=1xT4")
	good, bad := c.submit("", gate("go")), c.submit("", gate("go")+"; [ -e mended ]")
	met := []string{c.submit("--after "+good, "true"), c.submit("--after-any "+good+","+bad, "true"), c.submit("--after-failure "+bad, "true")}
	needsBad, needsFailure := c.submit("--after "+good+","+bad, "true"), c.submit("--after-failure "+good, "true")
	further := c.submit("--array 1-3 --after "+needsBad, "true")
	if j := c.waitsFor(needsBad, "dependency"); !slices.Equal(j.Reason.BlockedBy, []string{good, bad}) {
		t.Errorf("%+v", j.Reason)
	}
	c.fails(2, words("submit --after 99 true"), "there is no job 99")
	c.fails(2, words("submit --after "+further+"_4 true"), "there is no job "+further+"[4]")
	c.fails(2, []string{"edit", needsBad, "--after", further}, "cycle")
	c.fails(2, []string{"edit", needsBad, "--after", needsBad}, "cannot wait for itself")
	c.open("go")
	c.ok(append([]string{"wait"}, met...)...)
	contains(t, c.ends(needsBad, "cancelled", "dependency", -1).Reason.Text, "needed job 2 to succeed, but that failed")
	contains(t, c.ends(needsFailure, "cancelled", "dependency", -1).Reason.Text, "needed job 1 to fail, but that succeeded")
	contains(t, c.ends(further, "cancelled", "dependency", -1).Reason.Text, "but that was cancelled")
	c.ends(c.submit("--after "+bad, "true"), "cancelled", "dependency", -1)
	c.fails(2, []string{"edit", c.submit("--hold", "true"), "--after", bad}, "would be cancelled")

	c.fails(2, []string{"requeue", needsBad}, "requeue that one first")
	c.open("mended")
	c.ok("requeue", "--failed", bad, needsBad, further)
	c.ok("wait", further)
}

func TestDependenciesOnMembers(t *testing.T) {
	c := start(t, "n=1xT4")
	render := c.submit("--array 1-3", gate("end-{index}")+"; [ {index} != 2 ] || [ -e mended ]")
	encode, poster := c.submit("--array 1-3 --after-each "+render, "true"), c.submit("--after "+render+"_3", "true")
	whole := c.submit("--after-any "+render, "true")
	c.fails(2, words("submit --array 1-4 --after-each "+render+" true"), "give --array 1-3")
	c.open("end-3")
	c.ok("wait", encode+"_3", poster)
	c.open("end-2")
	c.ends(encode+"_2", "cancelled", "dependency", -1)
	c.waitsFor(encode+"_1", "dependency")
	c.waitsFor(whole, "dependency")
	c.open("end-1")
	c.ok("wait", whole)
	c.fails(1, []string{"wait", encode}, "2 succeeded, 1 cancelled")
	equal(t, c.show(encode).Reason.Code, "dependency")
	c.open("mended")
	c.ok("requeue", "--failed", "--mine")
	c.ok("wait", render, encode)
}

func TestRetriesGoToAnotherNodeAndRunOut(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	j := c.reach(c.submit("-g 1 --retries 5", "echo $TESSEL_ATTEMPT; [ $TESSEL_ATTEMPT = 2 ]"), "succeeded")
	if j.RetriesUsed != 1 || j.Attempts[0].Nodes[0] == j.Attempts[1].Nodes[0] {
		t.Errorf("%+v", j)
	}
	equal(t, c.ok("logs", j.ID), "1\n2\n")
	equal(t, c.ends(c.submit("--retries 2", "exit 7"), "failed", "exit", 7).history(), "exit exit exit")
	id := c.submit("--retries 2", gate("end"))
	c.reach(id, "running")
	c.ok("cancel", id)
	equal(t, c.reach(id, "cancelled").history(), "cancelled")
}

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
	c.fails(2, []string{"edit", running, "-g", "1"}, "tessel requeue --gpus")
	c.fails(2, []string{"requeue", edited}, "already waits")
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
