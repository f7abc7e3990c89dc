package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestUpgradeFromRelease1WithJobsRunning replaces the programs under an instance that release 1 started, as a package does.
func TestUpgradeFromRelease1WithJobsRunning(t *testing.T) {
	old := os.Getenv("TESSEL_TEST_OLD_RELEASE")
	if old == "" {
		skip(t, "needs release 1's programs; run make test-upgrade")
	}
	needRoot(t)
	c := prepare(t, "a=4xT4", "b=2xT4", "m=1xH100,mig=dynamic")
	installed := filepath.Join(c.root, "installed")
	install := func(from string) {
		c.succeeds("install", "-D", "-t", installed, filepath.Join(from, "tessel"), filepath.Join(from, "tessel-launch"))
	}
	c.env[0] = strings.Replace(c.env[0], "PATH=", "PATH="+installed+":", 1)
	// submit uses whichever release is installed.
	submit := func(flags, shell string) string {
		return strings.TrimSpace(c.succeeds("sh", "-c", "tessel submit "+flags+` -- sh -c "$0"`, shell))
	}
	t.Cleanup(func() {
		c.shell("tessel down --cancel")
		c.checkNothingLeft()
	})

	install(old)
	c.shell("tessel up " + strings.Join(c.flags, " "))
	ended := submit("-g 1 --on a --wait", "tessel sim burn --for 2s")
	whole := submit("-g 1 --on a", "tessel sim burn --mem 2G --for 1h >/dev/null 2>&1 & echo before; "+gate("end")+"; echo after")
	shard := submit("-g 0.25 --on a", gate("exceed")+"; tessel sim burn --mem 10G --for 1h")
	instance := submit("--mig 1g.10gb", gate("end"))
	givesWay := submit("-g 1 --on b --preemptible", gate("end"))
	multiNode := submit("-g 1 --nodes 2 --on a,b --each-node", gate("end"))
	array := submit("--array 1-4%2 --on a", gate("end"))
	endsMeanwhile := submit("--on a", gate("meanwhile")+"; echo >gone; exit 7")
	cancelled := submit("--on a", gate("never"))
	dependent := submit("--after "+whole, "echo dependent")
	running := []string{whole, shard, instance, givesWay, multiNode, array + "_1", array + "_2", endsMeanwhile, cancelled}
	for _, id := range running {
		until(t, "job "+id+" runs under release 1", func() bool {
			return strings.Contains(c.shell("tessel show --json "+id), `"state": "running"`)
		})
	}

	// The controller comes first, and meets the shims of release 1.
	install(bin)
	c.shell("tessel down --controller; tessel up")
	c.ends(submit("-g 1 --on a", "true"), "succeeded", "exit", 0)
	c.shell("tessel down")
	c.open("meanwhile")
	c.await("gone")
	c.shell("tessel up")

	c.ends(endsMeanwhile, "failed", "exit", 7)
	equal(t, c.show(ended).State, "succeeded")
	equal(t, c.ok("exec", whole, "--", "sh", "-c", "echo $TESSEL_JOB_ID"), whole+"\n")
	until(t, "the job is metered", func() bool { return strings.Contains(c.ok("show", whole), "peak 2") })
	c.ok("cancel", cancelled)
	c.reach(cancelled, "cancelled")
	c.open("exceed")
	c.reach(shard, "failed")
	equal(t, c.show(shard).Reason.Code, "gpu_quota")
	c.ends(submit("-g 1 --on b", "true"), "succeeded", "exit", 0)
	contains(t, c.show(givesWay).history(), "preempted")

	c.open("end")
	c.ok("wait", whole, instance, givesWay, multiNode, array, dependent)
	for _, id := range []string{whole, instance, multiNode, array + "_1"} {
		equal(t, fmt.Sprint("attempts of ", id, ": ", len(c.show(id).Attempts)), "attempts of "+id+": 1")
	}
	equal(t, ownLines(c.ok("logs", whole)), "before\nafter\n")
	contains(t, c.ok("report", "--by", "job", "--csv"), "\n"+ended+",", "\n"+whole+",")
}
