package e2e

import (
	"testing"
)

// resumable runs until it is preempted, and ends at once the next time.
var resumable = `echo run $TESSEL_JOB_ID.$TESSEL_ATTEMPT; [ $TESSEL_ATTEMPT -gt 1 ] || ` + gate("never")

func TestPreemptedJobIsWarnedAndComesBack(t *testing.T) {
	c := start(t, "n=8xL40S")
	render := c.submit("-g 8 --preemptible --retries 1 --signal USR1@1s --grace 1h -o render",
		`trap "echo warned" USR1; trap "echo told; touch told" TERM; echo run $TESSEL_JOB_ID.$TESSEL_ATTEMPT
		exec 2>/dev/null; `+gate("told")+"; "+gate("saved")+"; echo saved")
	c.await("render")
	c.reach(render, "running") // A job gets no warning until its supervisor has seen it start.
	frames := c.submit("-g 2 --array 1-4", gate("end"))
	until(t, "the render is told to end", func() bool { return c.read("render") == "run 1.1\nwarned\ntold\n" })
	equal(t, c.show(render).State, "stopping")
	equal(t, c.ok("status", render), "running\n")
	equal(t, c.show(frames).Members, tallyJSON{Waiting: 4})
	c.open("saved")
	c.awaitTally(frames, tallyJSON{Running: 4})
	c.waitsFor(render, "resources")
	contains(t, c.ok("queue", render), "preempted, needs 8 GPUs")
	equal(t, c.ok("status", render), "running\n")
	c.open("end")
	c.ok("wait", frames, render)
	j := c.show(render)
	equal(t, j.history(), "preempted exit")
	equal(t, j.RetriesUsed, 0)
	equal(t, ownLines(c.read("render")), "run 1.1\nwarned\ntold\nsaved\nrun 1.2\nsaved\n")
}

func TestVictimIsKilledAfterItsGraceTime(t *testing.T) {
	c := start(t, "n=1xT4")
	victim := c.submit("-g 1 --preemptible --grace 1s", `trap "" TERM; `+resumable)
	c.await("tessel-1.out")
	c.ok("wait", c.submit("-g 1", "true"), victim)
	contains(t, c.ok("show", victim), "exit code 137")
}

func TestPreemptionCrossesShapes(t *testing.T) {
	for name, test := range map[string]struct {
		node, victim string
		victims      int
		urgent       string
	}{
		"whole for shards":    {"n=1xT4", "-g 0.5", 2, "-g 1"},
		"shard for whole":     {"n=1xT4", "-g 1", 1, "-g 0.25"},
		"large for instances": {"n=1xA100-40,mig=dynamic", "--mig 3g.20gb", 2, "--mig 7g.40gb"},
		"whole for instances": {"n=1xH100,mig=dynamic", "--mig 3g.40gb", 2, "-g 1"},
		"instance for whole":  {"n=1xH100,mig=dynamic", "-g 1", 1, "--mig 1g.10gb"},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, test.node)
			var victims []string
			for range test.victims {
				id := c.submit("--preemptible "+test.victim, resumable)
				c.await("tessel-" + id + ".out")
				victims = append(victims, id)
			}
			c.ok("wait", c.submit(test.urgent, "true"))
			for _, id := range victims {
				equal(t, c.reach(id, "succeeded").history(), "preempted exit")
				equal(t, ownLines(c.ok("logs", id)), "run "+id+".1\nrun "+id+".2\n")
			}
		})
	}
}

func TestNothingIsPreemptedInVain(t *testing.T) {
	c := start(t, "n=4xT4")
	c.reach(c.submit("-g 1", gate("end")), "running")
	small, large := c.submit("-g 1 --preemptible", resumable), c.submit("-g 2 --preemptible", resumable)
	c.reach(small, "running")
	c.reach(large, "running")
	all := c.submit("-g 4", "true")
	c.waitsFor(all, "resources")
	c.ok("cancel", all)
	c.ok("wait", c.submit("-g 1", "true"), small)
	equal(t, c.show(small).history(), "preempted exit")
	equal(t, len(c.show(large).Attempts), 1)
	equal(t, c.show(large).State, "running")
}

func TestArrayGivesWayBetweenMembers(t *testing.T) {
	c := start(t, "n=2xT4")
	frames := c.submit("-g 1 --array 1-4 --preemptible=between", gate("end-$TESSEL_ARRAY_INDEX")+"; echo $TESSEL_JOB_ID.$TESSEL_ATTEMPT >> order")
	c.awaitTally(frames, tallyJSON{Running: 2, Waiting: 2})
	urgent := c.submit("-g 2", "echo urgent >> order")
	c.open("end-1")
	c.awaitTally(frames, tallyJSON{Running: 1, Waiting: 2, Succeeded: 1})
	c.open("end-3")
	c.open("end-2")
	c.ok("wait", urgent, frames+"_3")
	c.open("end-4")
	c.ok("wait", frames)
	equal(t, c.read("order"), "1[1].1\n1[2].1\nurgent\n1[3].1\n1[4].1\n")
}

func TestQueuePreemptsTheQueuesThatItNames(t *testing.T) {
	c := prepare(t, "n=2xT4")
	c.configure(`queue = [{ name = "rush", preempts = ["default", "slow"] }, { name = "slow", min_run = "1h" }]`)
	c.start()
	sheltered, victim := c.submit("-g 1 -q slow", gate("end")), c.submit("-g 1", resumable)
	c.reach(sheltered, "running")
	c.await("tessel-" + victim + ".out")
	c.reach(c.submit("-g 1 -q rush", gate("end")), "running")
	c.waitsFor(c.submit("-g 1 -q rush", "true"), "resources")
	equal(t, c.show(victim).history(), "preempted")
	equal(t, c.show(sheltered).State, "running")
}

func TestIdleJobIsWarnedAndStoppedButNotOnAMissingReading(t *testing.T) {
	// An A100's instances have no figure for utilisation.
	c := prepare(t, "plain=2xT4", "sliced=1xA100-40,mig=dynamic")
	c.configure(`queue = [{ name = "default", idle_after = "2s" }]`)
	c.start()
	unknown := c.submit("--mig 7g.40gb", gate("end"))
	busy := c.submit("-g 1 --on plain", "tessel sim burn --mem 1G --util 50 --for 1h")
	c.reach(unknown, "running")
	c.reach(busy, "running")
	// Until it burns it is idle too, and only a later reading ends that.
	until(t, "the busy job is seen to work", func() bool {
		percent := c.deviceUsage(busy).SM
		return percent != nil && *percent >= 1
	})
	idle := c.submit("-g 1 --on plain --retries 1", gate("end"))
	c.submit("--mig 7g.40gb", "true")
	c.ok("wait", c.submit("-g 1 --on plain", "true"))
	equal(t, c.ends(idle, "failed", "idle", 143).history(), "idle")
	contains(t, c.ok("events", "--wide", idle), "unless it uses its GPUs")
	for _, id := range []string{unknown, busy} {
		j := c.show(id)
		equal(t, j.State+j.Reason.Code, "running")
	}
}
