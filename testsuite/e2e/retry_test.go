package e2e

import "testing"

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
