package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func (c *cluster) runLine(flags, shell string) *exec.Cmd {
	return c.command(slices.Concat([]string{"run"}, words(flags), []string{"--", "sh", "-c", shell})...)
}

// withoutSlowStart takes out what run says of a job that has room, if placing or launching it takes a while.
func withoutSlowStart(stderr string) string {
	return regexp.MustCompile(`(?m)^tessel: job \d+ (waits: it is about to start|starts on |is waiting for node ).*\n`).ReplaceAllString(stderr, "")
}

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

func (c *cluster) awaitListed(flags, ids string) {
	c.t.Helper()
	until(c.t, fmt.Sprintf("queue %s lists %q", flags, ids), func() bool { return c.listed(flags) == ids })
}

func TestRunPassesBytesThroughPipes(t *testing.T) {
	c := prepare(t, "n=1xT4").rootless()
	c.start()
	data, command := noise(3<<20), c.runLine("-g 1", "cat /dev/stdin; echo complaint >/dev/stderr; [ ! -t 1 ] && exit 7")
	command.Stdin = bytes.NewReader(data)
	result := finish(command)
	if result.stdout != string(data) || result.status != 7 {
		t.Errorf("got %d of %d bytes, and status %d", len(result.stdout), len(data), result.status)
	}
	equal(t, withoutSlowStart(result.stderr), "complaint\n")
	equal(t, len(must(os.ReadDir(c.work))), 0)
}

func TestRunKeepsOutputForASlowReader(t *testing.T) {
	c := start(t, "n=1xT4")
	reader, writer, err := os.Pipe()
	check(t, err)
	// Frames of one byte fill the window, so that the job ends with output still in its pipe.
	command := c.runLine("-g 1", "head -c 70000 /dev/zero; for i in $(seq 20); do printf x; sleep 0.01; done; head -c 30000 /dev/zero")
	command.Stdout = writer
	client := c.begin(command)
	check(t, writer.Close())
	c.awaitListed("--state succeeded", "1")
	c.output("-g 1", "true")
	equal(t, len(must(io.ReadAll(reader))), 100_020)
	client.exits(0)
}

func TestRunStatuses(t *testing.T) {
	c := start(t, "n=1xT4")
	equal(t, finish(c.runLine("", "kill -USR1 $$")).status, 128+int(syscall.SIGUSR1))
	c.fails(124, words("run -t 1s -- sleep 1000"), "time limit")
	c.fails(127, words("run -- no-such-command"), "cannot run no-such-command")
	c.fails(126, words("run -- /etc/passwd"), "permission denied")
	c.fails(2, words("run -g 2 -- true"))
	c.fails(2, words("run -o file -- true"), "redirect")
	cancelled := c.begin(c.runLine("--hold", "true"))
	cancelled.shows("job 5 is held")
	c.ok("cancel", "5")
	cancelled.exits(125, "job 5 ended: cancelled by")
}

func TestRunEndsItsJobIfOutputCannotBeWritten(t *testing.T) {
	c := start(t, "n=1xT4")
	for _, shell := range []string{"echo last", "yes"} {
		command := c.runLine("", shell)
		command.Stdout = must(os.OpenFile("/dev/full", os.O_WRONLY, 0))
		c.begin(command).exits(125, "no space left")
	}
	piped := finish(c.program("sh", "-c", "{ tessel run -- yes; echo $? >status; } | head -n1; cat status"))
	piped.stderr = withoutSlowStart(piped.stderr)
	equal(t, piped, result{stdout: "y\n141\n"})
	c.awaitListed("", "")
}

func TestRunPassesSignalsOnAndCancelsForOthers(t *testing.T) {
	c := start(t, "n=1xT4")
	const shell = `trap "echo interrupted" INT; echo ready; read line; echo "got $line"; while :; do sleep 0.02; done`
	client := c.begin(c.program("nohup", "tessel", "run", "-g", "1", "--", "sh", "-c", shell))
	client.shows("ready")
	client.signal(syscall.SIGHUP)
	client.send("on\n") // Input flows once the client knows that the job runs.
	client.shows("got on")
	client.signal(syscall.SIGINT)
	client.shows("interrupted")

	waiting := c.begin(c.runLine("-g 1", "true"))
	waiting.shows("job 2 waits: it ")
	waiting.signal(syscall.SIGINT)
	waiting.exits(130)
	c.ends("2", "cancelled", "cancelled", -1)

	client.signal(syscall.SIGTERM)
	client.exits(143, "job 1 ended")
}

func TestJobEndsWithItsClient(t *testing.T) {
	c := start(t, "n=1xT4")
	running := c.onTerminal(c.command("run", "-g", "1", "--grace", "1h"))
	running.send("sleep 1000 & echo $! >pid\n")
	pid := must(strconv.Atoi(c.await("pid")))
	waiting := c.begin(c.runLine("-g 1", "true"))
	waiting.shows("job 2 waits")
	waiting.signal(syscall.SIGKILL)
	equal(t, c.reach("2", "cancelled").Reason.Text, "its client went away")
	running.signal(syscall.SIGKILL)
	equal(t, c.reach("1", "cancelled").Reason.Text, "its client went away")
	equal(t, alive(pid), false)
}

func TestRunGivesARealTerminal(t *testing.T) {
	c := prepare(t, "n=1xT4")
	c.start()
	if os.Geteuid() == 0 {
		c = c.as(nobody)
	}
	shell := c.onTerminal(c.command("run", "-g", "1"))
	until(t, "the terminal is raw", shell.raw)
	shell.send("echo size $(stty size) $TERM >$(tty)\n")
	shell.shows("size 24 80 dumb")
	shell.resize(50, 132)
	shell.send(`until [ "$(stty size)" = "50 132" ]; do sleep 0.02; done; echo resized $((1+1))` + "\n")
	shell.shows("resized 2")
	shell.send(`sh -c 'trap "echo continued \$((1+1))" CONT; sleep 1000 & echo front $((1+1)); while :; do wait; done'` + "\n")
	shell.shows("front 2")
	shell.send("\x1a")
	shell.shows("Stopped")
	shell.send("fg\n")
	shell.shows("continued 2")
	shell.send("\x03")
	shell.shows("^C") // It drops what is typed before it has acted.
	shell.send("exit\n")
	shell.exits(130)
}

func TestQsubInteractive(t *testing.T) {
	c := start(t, "n=1xT4")
	shell := c.onTerminal(c.link("qsub -I -l ngpus=1"))
	shell.shows("qsub: waiting for job 1.tessel to start", "qsub: job 1.tessel ready")
	shell.send("echo $PBS_ENVIRONMENT $PBS_JOBID; exit 5\n")
	shell.exits(5, "PBS_INTERACTIVE 1.tessel", "qsub: job 1.tessel completed")
}

func TestRunLosesNoByteAsTheDaemonsRestart(t *testing.T) {
	c := start(t, "n=1xT4")
	data, client := noise(8<<20), c.begin(c.runLine("", "cat"))
	pieces := slices.Collect(slices.Chunk(data, len(data)/4))
	for i, restart := range []func(){func() { c.crash("controller") }, func() { c.crash("shim-n") }, func() { c.ok("down") }, func() {}} {
		written := make(chan error)
		go func() {
			_, err := client.input.Write(pieces[i])
			written <- err
		}()
		until(t, "the piece is on its way", func() bool { return len(client.stdout.String()) > i*len(pieces[0]) })
		restart()
		c.up()
		check(t, <-written)
	}
	check(t, client.input.Close())
	client.exits(0)
	if got := client.stdout.String(); got != string(data) {
		t.Errorf("got %d bytes that differ from the %d sent", len(got), len(data))
	}
}

func TestRunKeepsTheOutputOfAJobThatEndsWhileTheDaemonsAreDown(t *testing.T) {
	c := start(t, "n=1xT4")
	client := c.begin(c.runLine("", "echo $$ >pid; "+gate("end")+"; echo last; exit 7"))
	pid := must(strconv.Atoi(c.await("pid")))
	c.reach("1", "running")
	c.ok("down")
	c.open("end")
	until(t, "the job has ended", func() bool { return !alive(pid) })
	client.shows("the controller has gone")
	c.up()
	client.exits(7)
	equal(t, client.stdout.String(), "last\n")
}

func TestPreemptedInteractiveJobStartsAgainOnItsTerminal(t *testing.T) {
	c := start(t, "n=1xT4")
	client := c.onTerminal(c.runLine("-g 1 --preemptible", `echo attempt $TESSEL_ATTEMPT; read line; echo "got $line"`))
	client.shows("attempt 1")
	c.reach("1", "running")
	c.submit("-g 1", gate("end"))
	until(t, "the client says that the job waits again", func() bool {
		_, since, _ := strings.Cut(client.stdout.String(), "attempt 1") // It may have waited for its first start too.
		return strings.Contains(since, "job 1 waits")
	})
	equal(t, client.raw(), false)
	c.open("end")
	client.shows("attempt 2")
	client.send("more\n")
	client.exits(0, "got more")
	equal(t, c.show("1").history(), "preempted exit")
}

func TestDownCancelEndsEveryClient(t *testing.T) {
	c := start(t, "n=1xT4")
	shell := c.onTerminal(c.command("run", "-g", "1"))
	until(t, "the terminal is raw", shell.raw)
	// Until the shell has started up, SIGTERM would end it before SIGHUP does.
	shell.send("echo ready $((1+1))\n")
	shell.shows("ready 2")
	inside := c.onTerminal(c.command("exec", "1"))
	until(t, "the second terminal is raw", inside.raw)
	waiting := c.begin(c.runLine("-g 1", "true"))
	waiting.shows("job 2 waits")
	c.ok("down", "--cancel")
	c.checkNothingLeft()
	shell.exits(129, "job 1 ended")
	waiting.exits(125, "job 2 ended")
	until(t, "exec has ended", func() bool { return !alive(inside.command.Process.Pid) })
	equal(t, inside.raw(), false)
	equal(t, strings.Contains(shell.stdout.String(), "may be missing"), false)
}
