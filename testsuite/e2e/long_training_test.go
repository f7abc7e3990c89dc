package e2e

import (
	"strconv"
	"strings"
	"testing"
)

func TestJobGoesOnAfterItsTimeLimitOnlyIfItAsked(t *testing.T) {
	c := start(t, "n=4xT4")
	saves := "[ $TESSEL_ATTEMPT = 3 ] && exit; trap 'exit 0' USR1; echo >ready$TESSEL_JOB_ID.$TESSEL_ATTEMPT; " + gate("never")
	plain, asked := c.submit(lateWarning, saves), c.submit(lateWarning+" --requeue-on-timeout", saves)
	c.bringWarningForward(plain, "ready"+plain+".1")
	for _, attempt := range words("1 2") {
		// The drain holds the next attempt back until it has the long limit again.
		ready := "ready" + asked + "." + attempt
		c.await(ready)
		c.ok("drain", "n")
		c.bringWarningForward(asked, ready)
		c.reach(asked, "queued")
		c.ok("edit", asked, "-t", "2h")
		c.ok("resume", "n")
	}
	spent := c.submit("-t 1s --requeue-on-timeout=1 --retries 1", gate("never"))
	contains(t, c.ends(plain, "succeeded", "exit", 0).Reason.Text, "on the warning of its time limit of 1h")
	j := c.ends(asked, "succeeded", "exit", 0)
	equal(t, j.history(), "timeout timeout exit")
	equal(t, j.RetriesUsed, 0)
	j = c.reach(spent, "failed")
	equal(t, j.history(), "timeout timeout timeout")
	contains(t, j.Reason.Text, "used up --requeue-on-timeout=")
	c.fails(2, words("submit --no-rerun --requeue-on-timeout true"), "conflicts")
}

func TestJobThatStopsPrintingIsStopped(t *testing.T) {
	c := start(t, "n=1xT4")
	talks := "until [ -e end ]; do echo; sleep 0.05; done"
	busy := []string{c.submit("--stall 5s", talks), c.submit("--stall 5s", "exec >own.log 2>&1; "+talks), c.submit("--stall 5s", "("+talks+") | cat")}
	hung := c.submit("--stall 6s", "echo once; "+gate("never"))
	contains(t, c.ends(hung, "failed", "stalled", 143).Reason.Text, "had not grown for 6s")
	c.open("end")
	c.ok(append([]string{"wait"}, busy...)...)
}

func TestJobSeesItsEndTime(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("-t 1h", "echo $TESSEL_END_TIME; env -u TESSEL_END_TIME tessel exec -- printenv TESSEL_END_TIME; tessel submit -o nested -- sh -c 'echo x$TESSEL_END_TIME'")
	want := strconv.FormatInt(c.reach(id, "succeeded").StartedAt.Unix()+3600, 10)
	equal(t, strings.Join(words(c.ok("logs", id))[:2], " "), want+" "+want)
	equal(t, c.await("nested"), "x")
}

func TestJobIsNotStalledWhileItsOtherNodesOutputCannotReachIt(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	remote := c.submit("--nodes 2 --stall 5s", "tessel exec --on b -- sh -c 'until [ -e end ]; do echo; sleep 0.05; done'")
	until(t, "it prints", func() bool { return c.read("tessel-1.out") != "" })
	hung := c.submit("--stall 7s", "echo $$ >hung; "+gate("never"))
	pid := must(strconv.Atoi(c.await("hung")))
	c.ok("down", "--controller")
	until(t, "the job that really hangs is stopped", func() bool { return !alive(pid) })
	c.up()
	c.open("end")
	c.ends(remote, "succeeded", "exit", 0)
	c.ends(hung, "failed", "stalled", 143)
}
