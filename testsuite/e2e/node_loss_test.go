package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"
)

func startWithShortLease(t *testing.T, nodes ...string) *cluster {
	c := prepare(t, nodes...)
	c.configure("[scheduler]\njob_lease = '10s'")
	c.start()
	return c
}

// firstAttemptStays has a later attempt fail if the first still runs.
const firstAttemptStays = `if [ $TESSEL_ATTEMPT = 1 ]; then trap '' TERM; echo $$ >pid; echo $TESSEL_NODE >node; exec sleep 1000; fi; ! grep -qs sleep /proc/$(cat pid)/cmdline`

func TestLeaseEndsAJobWhoseShimIsDeadBeforeItRunsElsewhere(t *testing.T) {
	c := startWithShortLease(t, "a=2xT4", "b=2xT4")
	leased := c.submit("-g 1 --rerun-if-lost --grace 1s", firstAttemptStays)
	node := c.await("node")
	plain := c.submit("-g 1 --on "+node, gate("end"))
	// It outlives its first lease, on the node that stays.
	renewed := c.submit("-g 1 --rerun-if-lost --not-on "+node, gate("end"))
	c.reach(plain, "running")
	c.crash("shim-" + node)
	if j := c.reach(leased, "succeeded"); j.history() != "node_lost exit" || j.RetriesUsed != 0 || j.Attempts[1].Nodes[0] == node {
		t.Errorf("%+v", j)
	}
	equal(t, c.show(plain).State, "running")
	c.up()
	c.open("end")
	equal(t, c.reach(plain, "succeeded").history(), "exit")
	equal(t, c.reach(renewed, "succeeded").history(), "exit")
}

func TestLongControllerOutageRerunsALeasedJob(t *testing.T) {
	c := startWithShortLease(t, "a=1xT4", "b=1xT4")
	id := c.submit("-N 2 -g 1 --hold --grace 0s", firstAttemptStays)
	c.ok("edit", id, "--rerun-if-lost")
	contains(t, c.ok("show", "--json", id), `"rerun_if_lost": true`)
	c.ok("release", id)
	pid := must(strconv.Atoi(c.await("pid")))
	c.crash("controller")
	until(t, "its lease ends it", func() bool { return !alive(pid) })
	c.up()
	if j := c.reach(id, "succeeded"); j.history() != "node_lost exit" || j.RetriesUsed != 0 {
		t.Errorf("%+v", j)
	}
}

func TestNodeDeclaredDeadHasItsJobsStoppedWhenItReturns(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("-g 1 --grace 1s", firstAttemptStays)
	pid := must(strconv.Atoi(c.await("pid")))
	next := c.submit("-g 1", "! grep -qs sleep /proc/$(cat pid)/cmdline")
	c.fails(2, words("declare-dead n"), "is connected")
	c.crash("shim-n")
	until(t, "the node is unknown", func() bool { return c.nodes()[0].State == "unknown" })
	c.ok("declare-dead", "n")
	c.ends(id, "failed", "node_lost", -1)
	if !alive(pid) || len(c.nodes()) != 1 {
		t.Errorf("the job or the node is gone already: %+v", c.nodes())
	}
	c.up()
	c.reach(next, "succeeded")
	c.ends(id, "failed", "node_lost", -1)
}

func (c *cluster) restore(backup string) {
	c.ok("down")
	database := filepath.Join(c.dir, "state/tessel.db")
	for _, path := range must(filepath.Glob(database + "*")) {
		check(c.t, os.Remove(path))
	}
	check(c.t, os.WriteFile(database, []byte(c.read(backup)), 0o600))
}

// startAlone starts the controller, and leaves the nodes silent.
func (c *cluster) startAlone() {
	c.background("exec tessel controller")
	until(c.t, "the controller answers", func() bool { return c.run("nodes").status == 0 })
}

func TestRestoredBackupReusesNoIDOfANodeThatComesLate(t *testing.T) {
	c := start(t, "n=2xT4")
	c.output("-g 1", "true")
	c.ok("backup", "copy.db")
	issued, restoredAt := map[string]bool{}, time.Time{}
	for _, name := range words("first second") {
		// The second time, it is one that the first restore issued.
		running := c.submit("-g 1", "echo >"+name+"; "+gate("end"))
		c.await(name)
		issued[running] = true
		c.restore("copy.db")
		until(t, "the clock has passed the ids of the last restore, at ten a second", func() bool { return time.Since(restoredAt) > time.Second })
		c.startAlone()
		restoredAt = time.Now()
		for range 3 {
			id := c.submit("", "true")
			if issued[id] {
				t.Fatalf("id %s was issued again", id)
			}
			issued[id] = true
		}
		c.up()
		c.ok("wait", "--mine")
	}
	last := must(strconv.Atoi(c.submit("", "true")))
	c.crash("controller")
	c.up()
	c.open("end")
	equal(t, c.submit("-g 2", "true"), strconv.Itoa(last+1))
	c.ok("wait", "--mine")
}

func TestRestoredBackupHoldsAJobThatHasStartedSince(t *testing.T) {
	c := start(t, "n=1xT4")
	first, second := c.submit("-g 1", gate("first")), c.submit("-g 1", "echo ran >>ran; "+gate("second"))
	c.reach(first, "running")
	c.ok("backup", "copy.db")
	c.open("first")
	c.await("ran")
	c.restore("copy.db")
	c.up()
	contains(t, c.reach(second, "held").Reason.Text, "node n has an attempt")
	c.open("second")
	c.output("-g 1", "true")
	equal(t, c.read("ran"), "ran\n")
}

func TestDrainSeesAndEvictsAJobThatARestoredBackupLacks(t *testing.T) {
	c := start(t, "n=2xT4")
	c.ok("backup", "copy.db")
	id := c.submit("-g 1", "echo $$ >pid; "+gate("never"))
	pid := must(strconv.Atoi(c.await("pid")))
	c.restore("copy.db")
	c.up()
	contains(t, c.ok("nodes"), " 1/2 ")
	contains(t, c.run("drain", "n").said(), "run on, though the controller does not know them: "+id)
	c.ok("drain", "n", "--evict", "--wait")
	equal(t, alive(pid), false)
}
