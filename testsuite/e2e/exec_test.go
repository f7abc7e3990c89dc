package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/tessel-scheduler/tessel/enforce/process"
)

func TestExecSharesTheJobsFenceAndEndsWithIt(t *testing.T) {
	inEachLayout(t, func(t *testing.T, c *cluster) {
		owner := c.as(nobody)
		id := owner.submit("-g 1", gate("end"))
		own := c.gpu(c.reach(id, "running").gpus()[0]).DevicePath
		var paths []string
		for _, gpu := range c.nodes()[0].GPUs {
			paths = append(paths, gpu.DevicePath)
		}
		for _, caller := range []*cluster{owner, c} {
			result := caller.run("exec", id, "--", "sh", "-c", "echo $(id -u) $TESSEL_JOB_ID $PWD; cat "+strings.Join(paths, " "))
			equal(t, result.stdout, "65534 1 "+c.work+"\n")
			equal(t, strings.Join(opened(t, result.stderr, paths), " "), own)
		}
		shell := owner.onTerminal(owner.command("exec", id))
		shell.send("echo ready $((1+1))\n")
		shell.shows("ready 2")
		c.pbs("qdel " + id)
		shell.exits(129, "job 1 ended")
	}, "n=3xT4")
}

func TestExecIsOnlyForTheOwnerAndRoot(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=1xT4")
	c.configure(`operators = "daemon"`)
	c.start()
	gid := uint32(must(strconv.Atoi(must(user.LookupGroup("daemon")).Gid)))
	c.reach(c.as(nobody).submit("", gate("end")), "running")
	for _, other := range []*syscall.Credential{stranger, {Uid: 54322, Gid: 54322, Groups: []uint32{gid}}} {
		c.as(other).fails(2, words("exec 1 -- touch entered"), "belongs to nobody")
	}
	if _, err := os.Stat(c.work + "/entered"); err == nil {
		t.Error("the command ran")
	}
}

func TestExecWithNoFence(t *testing.T) {
	c := prepare(t, "n=1xT4").rootless()
	c.start()
	c.reach(c.submit("", gate("end")), "running")
	data, command := noise(1<<20), c.command("exec", "1", "cat")
	command.Stdin = bytes.NewReader(data)
	equal(t, c.quietly(command) == string(data), true)
	c.fails(7, []string{"exec", "1", "sh", "-c", "exit 7"})
	c.fails(127, words("exec 1 no-such-command"), "cannot run")
	c.fails(126, words("exec 1 /etc/passwd"), "permission denied")
	c.fails(2, words("exec 9 true"), "no job 9")
	c.fails(2, []string{"exec", c.submit("--hold", "true"), "true"}, "is not running")
	// What it leaves behind goes on writing, and must not hold it up.
	c.ok("exec", "1", "sh", "-c", "yes &")

	// Nothing in its environment marks this one as the job's.
	bare := c.begin(c.command("exec", "1", "env", "-i", "sh", "-c", "echo ready; sleep 1000"))
	bare.shows("ready")
	c.open("end")
	bare.exits(137, "job 1 ended")
}

func TestExecLeavesNothingBehindItsClient(t *testing.T) {
	c := start(t, "n=1xT4")
	c.reach(c.submit("", gate("end")), "running")
	descriptors := func() int { return len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", c.pid("shim-n"))))) }
	until(t, "the next supervisor is ready", func() bool { return len(process.Helpers(c.dir+"/nodes/")) == 2 })
	c.ok("exec", "1", "true") // From now on it waits for the job's task server.
	before := descriptors()
	for i, begin := range []func(*exec.Cmd) *clientProcess{c.begin, c.onTerminal} {
		name := fmt.Sprint("pid", i)
		client := begin(c.command("exec", "1", "sh", "-c", "echo $$ >"+name+"; exec sleep 1000"))
		pid := must(strconv.Atoi(c.await(name)))
		client.signal(syscall.SIGKILL)
		until(t, "the command has ended", func() bool { return !alive(pid) })
		begin(c.command("exec", "1", "true")).exits(0)
	}
	until(t, "the shim has closed all that it opened", func() bool { return descriptors() <= before })
	equal(t, c.show("1").State, "running")
}

func TestExecTakesAFilterThatPicksOneJob(t *testing.T) {
	c := start(t, "n=2xT4")
	c.reach(c.submit("-g 1 --name train", gate("end")), "running")
	id := c.reach(c.submit("-g 1 --name serve", gate("end")), "running").ID
	equal(t, c.ok(words("exec --name s* -- printenv TESSEL_JOB_ID")...), id+"\n")
	c.fails(2, words("exec --mine -- true"), "picks 2 jobs")
}

func TestShellInAJobHoldsUpItsEndOnlyWhileItsProgramSaves(t *testing.T) {
	c := start(t, "n=1xT4")
	c.writeSaver("TERM")
	id := c.reach(c.submit("--grace 1h", gate("never")), "running").ID
	idle, busy := c.onTerminal(c.command("exec", id)), c.onTerminal(c.command("exec", id))
	until(t, "both terminals are raw", func() bool { return idle.raw() && busy.raw() })
	busy.send("sh saver.sh\n")
	c.await("up")
	c.ok("cancel", id)
	c.await("told")
	until(t, "the idle shell has ended", func() bool { return !alive(idle.command.Process.Pid) })
	c.open("may-save")
	c.reach(id, "cancelled")
	c.await("saved")
}
