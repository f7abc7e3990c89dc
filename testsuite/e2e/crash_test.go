package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestJobThatEndsDuringAnOutageKeepsItsResult(t *testing.T) {
	c := start(t, "n=2xT4")
	first := c.submit("-g 1", "echo $PPID >supervisor; "+gate("end")+"; exit 7")
	survivor := c.submit("-g 1", gate("later"))
	c.reach(survivor, "running")
	var waiting []string
	for range 10 {
		waiting = append(waiting, c.submit("-g 1", "echo $TESSEL_JOB_ID >>ran"))
	}
	supervisor := must(strconv.Atoi(c.await("supervisor")))
	c.crash("controller", "shim-n")
	before := time.Now().Truncate(time.Millisecond)
	c.open("end")
	until(t, "the job ends", func() bool { return !alive(supervisor) })
	after := time.Now()
	c.up()
	if j := c.ends(first, "failed", "exit", 7); j.EndedAt.Before(before) || j.EndedAt.After(after) {
		t.Errorf("it ended between %v and %v, and is recorded at %v", before, after, j.EndedAt)
	}
	c.ok(append(words("wait"), waiting...)...)
	if diff := cmp.Diff(waiting, words(c.read("ran"))); diff != "" {
		t.Error(diff)
	}
	c.open("later")
	if j := c.reach(survivor, "succeeded"); len(j.Attempts) != 1 || c.submit("", "true") != "13" {
		t.Errorf("the job was run again, or an id was reused: %+v", j)
	}
}

// outlastsAStall is for a limit that a test waits out, and within which something else must happen on a busy machine.
const outlastsAStall = "10s"

func TestTimeLimitHoldsWithNoDaemons(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("-t "+outlastsAStall, "echo $$ >pid; exec sleep 1000")
	pid := must(strconv.Atoi(c.await("pid")))
	c.crash("controller", "shim-n")
	until(t, "the job is ended", func() bool { return !alive(pid) })
	c.up()
	c.ends(id, "failed", "timeout", 143)
}

// crashOnlyShim returns once the controller knows that its one node is gone.
func (c *cluster) crashOnlyShim() {
	c.t.Helper()
	c.crash("shim-" + c.nodes()[0].Name)
	until(c.t, "the node is unknown", func() bool { return c.nodes()[0].State == "unknown" })
}

func TestSilentNodeKeepsItsJobsAndACancelReachesItLater(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("-g 1", "sleep 1000")
	c.reach(id, "running")
	c.crashOnlyShim()
	next := c.submit("-g 1", "true")
	c.ok("cancel", id)
	if gpu := c.nodes()[0].GPUs[0]; !slices.Equal(gpu.Jobs, []string{id}) || c.show(id).State != "stopping" || c.show(next).State != "queued" {
		t.Errorf("while the node is silent: %+v", gpu)
	}
	c.up()
	c.ends(id, "cancelled", "cancelled", 143)
	c.reach(next, "succeeded")
}

func TestWaitOutlastsARestart(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("", gate("end"))
	follow := c.command("events", "-f")
	lines := bufio.NewScanner(must(follow.StdoutPipe()))
	check(t, follow.Start())
	wait := c.command("wait", id)
	check(t, wait.Start())
	until(t, "wait has connected", func() bool {
		return slices.ContainsFunc(must(filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", wait.Process.Pid))), func(fd string) bool {
			target, _ := os.Readlink(fd)
			return strings.HasPrefix(target, "socket:") && c.show(id).State == "running"
		})
	})
	lines.Scan()
	c.crash("controller")
	c.up()
	c.open("end")
	check(t, wait.Wait())
	var kinds []string
	for !slices.Contains(kinds, "ended") && lines.Scan() {
		// Only a slow launch has the event "delayed".
		if fields := words(lines.Text()); fields[2] == "job" && fields[4] != "delayed" {
			kinds = append(kinds, fields[4])
		}
	}
	_, _ = follow.Process.Kill(), follow.Wait()
	if diff := cmp.Diff(words("submitted assigned started ended"), kinds); diff != "" {
		t.Error(diff)
	}
}

func TestSubmissionWhoseAnswerIsLostMakesOneJob(t *testing.T) {
	c := start(t, "n=1xT4")
	through := *c
	through.dir = filepath.Join(c.root, "proxy")
	check(t, os.MkdirAll(filepath.Join(through.dir, "run"), 0o755))
	listener := must(net.Listen("unix", filepath.Join(through.dir, "run/controller.sock")))
	defer listener.Close()
	go func() {
		for first := true; ; first = false {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server := must(net.Dial("unix", filepath.Join(c.dir, "run/controller.sock")))
			go func() { _, _ = io.Copy(server, client); _ = server.Close() }()
			if first { // The answer comes only once the job is stored.
				_, _ = server.Read(make([]byte, 1))
			} else {
				_, _ = io.Copy(client, server)
			}
			_ = client.Close()
		}
	}()
	result := through.run("submit", "--hold", "--", "true")
	if jobs := decode[[]jobJSON](c, "queue", "--all"); result.stdout != "1\n" || len(jobs) != 1 || !strings.Contains(result.said(), "trying again") {
		t.Errorf("%+v made %d jobs", result, len(jobs))
	}
}

func TestFullDiskRefusesSubmissionsAndHarmsNothing(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=1xT4")
	c.mount(c.dir, 0, "size=4m")
	c.start()
	running := c.submit("-g 1", "echo $PPID >supervisor; "+gate("end")+"; exit 7")
	accepted := []string{c.submit("-g 1", "true")}
	runaway := c.submit("", "sleep 1000")
	c.reach(runaway, "running")
	supervisor := must(strconv.Atoi(c.await("supervisor")))
	filler := filepath.Join(c.dir, "filler")
	if err := os.WriteFile(filler, make([]byte, 8<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
	for {
		result := c.run("submit", "-g", "1", "--", "true")
		if result.status != 0 {
			contains(t, result.said(), "is full")
			break
		}
		accepted = append(accepted, strings.TrimSpace(result.stdout))
	}
	c.ok("cancel", runaway)
	c.reach(runaway, "cancelled")
	c.fails(1, words("submit true"), "is full")
	if jobs := decode[[]jobJSON](c, "queue", "--all"); len(jobs) != len(accepted)+2 {
		t.Errorf("%d jobs, after %d were accepted", len(jobs), len(accepted)+2)
	}
	// Now the result has nowhere to go but a disk with no room at all.
	c.crash("shim-n")
	_ = os.WriteFile(filler, make([]byte, 8<<20), 0o600)
	c.open("end")
	until(t, "the job ends", func() bool { return !alive(supervisor) })
	check(t, os.Remove(filler))
	c.up()
	c.ends(running, "failed", "exit", 7)
	c.ok(append(words("wait"), append(accepted, c.submit("-g 1", "true"))...)...)
}

func TestNodeWithAFullDiskGivesTheJobBack(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=1xT4")
	check(t, os.MkdirAll(filepath.Join(c.dir, "nodes"), 0o755))
	c.mount(filepath.Join(c.dir, "nodes/n"), 0, "size=1m")
	c.start()
	filler := filepath.Join(c.dir, "nodes/n/filler")
	_ = os.WriteFile(filler, make([]byte, 2<<20), 0o600)
	id := c.submit("-g 1", "echo ran >>ran")
	until(t, "the job waits for the node", func() bool { return strings.Contains(c.show(id).Reason.Text, "no space left") })
	check(t, os.Remove(filler))
	c.reach(id, "succeeded")
	if c.read("ran") != "ran\n" {
		t.Errorf("it wrote %q", c.read("ran"))
	}
}

func TestGPUIsNotHandedOnWhileTheDriverListsADeadProcess(t *testing.T) {
	c := prepare(t).rootless()
	c.env = append(c.env, "LD_LIBRARY_PATH="+filepath.Join(bin, "NEW"), "FAKE_NVML_PID_FILE="+filepath.Join(c.work, "listed"))
	c.start()
	c.reach(c.submit("-g 2", "echo $$ >listed"), "succeeded")
	next := c.submit("-g 1", "test ! -e listed")
	until(t, "the GPUs are why it waits", func() bool { return strings.Contains(c.show(next).Reason.Text, "still lists its process") })
	c.crashOnlyShim()
	c.up()
	if gpu := c.nodes()[0].GPUs[0]; gpu.State != "down" {
		t.Errorf("after a restart: %+v", gpu)
	}
	check(t, os.Remove(filepath.Join(c.work, "listed")))
	c.reach(next, "succeeded")
}

func TestFollowedOutputOutlastsARestart(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("", "seq 3; "+gate("end")+"; echo 4")
	c.await("tessel-1.out")
	follow := c.command("logs", "-f", "-n", "1", id)
	follow.Stdout = must(os.Create(filepath.Join(c.work, "followed")))
	check(t, follow.Start())
	c.await("followed")
	c.ok("down")
	c.open("end")
	c.up()
	check(t, follow.Wait())
	if c.read("followed") != "3\n4\n" {
		t.Errorf("it printed %q", c.read("followed"))
	}
}

func TestReaderThatPausesHoldsUpNobodyElse(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("", "head -c 30000000 /dev/zero")
	c.ok("wait", id)
	paused := c.command("logs", id)
	pipe := must(paused.StdoutPipe())
	check(t, paused.Start())
	must(pipe.Read(make([]byte, 1)))
	for range 3 {
		if len(c.ok("logs", id)) != 30000000 {
			t.Fatal("another reader lost output")
		}
		c.output("-g 1", "true")
	}
	if rest := must(io.Copy(io.Discard, pipe)); rest != 30000000-1 || paused.Wait() != nil || strings.Contains(c.ok("events"), "node_silent") {
		t.Errorf("the paused reader got %d more bytes, after:\n%s", rest, c.ok("events"))
	}
}

func TestPausedControllerGivesAMessageAndThenAnError(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("", gate("end"))
	check(t, syscall.Kill(c.pid("controller"), syscall.SIGSTOP))
	var commands sync.WaitGroup
	for _, line := range []string{"queue", "submit true", "qstat", "up"} {
		commands.Go(func() { c.fails(1, words(line), "waiting for it", "does not answer; it may be paused") })
	}
	waiter := c.background("exec tessel wait " + id + " 2>waiting")
	commands.Wait()
	check(t, syscall.Kill(c.pid("controller"), syscall.SIGCONT))
	contains(t, c.read("waiting"), "does not answer")
	if !alive(waiter) {
		t.Error("wait gave up on a job that still runs")
	}
}

func TestJobThatFillsTheControllersDiskCanBeCancelled(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=1xT4")
	c.mount(c.dir, 0, "size=6m")
	c.start()
	var others []string
	for range 3 {
		others = append(others, c.submit("", gate("end")))
		c.reach(others[len(others)-1], "running")
	}
	filler := filepath.Join(c.dir, "filler")
	hog := c.submit("", "while :; do cat /dev/zero >>"+filler+" 2>/dev/null; echo >full; done")
	c.await("full")
	c.open("end")
	until(t, "all is used up but what is kept for cancels", func() bool { return c.run("edit", hog, "--name", "hog").status != 0 })
	c.ok("cancel", hog)
	c.reach(hog, "cancelled")
	check(t, os.Remove(filler))
	c.ok(append(words("wait"), others...)...)
}
