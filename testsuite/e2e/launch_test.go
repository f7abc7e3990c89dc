package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var awkward = []string{"", " two  words ", "new\nline", "\xff\xfe not UTF-8", `"quotes' \ $HOME *`, "é€😀", "-g", "%j", "\x1b[2J"}

func TestArgumentsEnvironmentAndPathsArriveByteForByte(t *testing.T) {
	c := start(t, "n=1xT4")
	c.work = filepath.Join(c.work, "odd \xff %j")
	check(t, os.Mkdir(c.work, 0o755))
	for i, value := range awkward {
		c.env = append(c.env, fmt.Sprintf("V%d=%s", i, value))
	}
	c.env = append(c.env, "odd name.\xfe=1", "BASH_FUNC_f%%=() { :; }", "LARGE="+strings.Repeat("x", 100_000))
	c.write("job.sh", `printf '%s\0' "$@"`)
	for i, program := range [][]string{{"--", "printf", `%s\0`}, {"job.sh"}, {"printf", `%s\0`}} {
		name := fmt.Sprint("\xfd", i)
		c.ok("wait", strings.TrimSpace(c.ok(slices.Concat([]string{"submit", "-o", name}, program, awkward)...)))
		if diff := cmp.Diff(append(slices.Clone(awkward), ""), strings.Split(c.read(name), "\x00")); diff != "" {
			t.Errorf("%q:\n%s", program, diff)
		}
	}
	c.ok("wait", strings.TrimSpace(c.ok("submit", "-o", "env", "--env", "V0=a,b=\xff", "env", "-0")))
	got := strings.Split(c.read("env"), "\x00")
	for _, want := range append(c.env, "V0=a,b=\xff") {
		if slices.Contains(got, want) == (want == "V0=") {
			t.Errorf("wrong as to %.60q", want)
		}
	}
}

func TestJobVariables(t *testing.T) {
	c := start(t, "a=2xT4", "b=2xT4")
	c.env = append(c.env, words("CUDA_VISIBLE_DEVICES=7 TMUX=x SLURM_JOB_ID=9 PBS_JOBID=9 TESSEL_ARRAY_INDEX=9 TESSEL_PORT=9")...)
	id := c.submit("-g 2 --nodes 2", "env")
	uuids := strings.Join(c.reach(id, "succeeded").gpus()[:2], ",")
	visible := map[string]string{"hard": "0,1", "advisory": uuids}[c.nodes()[0].Fence]
	env := "\n" + c.ok("logs", id)
	for _, want := range words("TESSEL_JOB_ID=1 TESSEL_ATTEMPT=1 TESSEL_NODE=a TESSEL_NODE_RANK=0 TESSEL_NODES=a,b PYTHONUNBUFFERED=1 " +
		"CUDA_DEVICE_ORDER=PCI_BUS_ID TESSEL_GPU_UUIDS=" + uuids + " CUDA_VISIBLE_DEVICES=" + visible) {
		contains(t, env, "\n"+want+"\n")
	}
	for _, gone := range []string{"TMUX=", "SLURM_", "PBS_", "TESSEL_ARRAY_INDEX=", "TESSEL_PORT=9\n"} {
		if strings.Contains(env, "\n"+gone) {
			t.Errorf("%s was inherited", gone)
		}
	}
	if got := c.output("--env PYTHONUNBUFFERED=", `echo "${CUDA_VISIBLE_DEVICES-unset}|$PYTHONUNBUFFERED"`); got != "|\n" {
		t.Errorf("a job with no GPUs sees %q", got)
	}
	c.submit("--on a", "echo $TESSEL_PORT >port; "+gate("end"))
	var low, high int
	_ = must(fmt.Sscan(string(must(os.ReadFile("/proc/sys/net/ipv4/ip_local_port_range"))), &low, &high))
	first, second := must(strconv.Atoi(c.await("port"))), must(strconv.Atoi(strings.TrimSpace(c.output("--on b", "echo $TESSEL_PORT"))))
	if first == second || first < 1024 || first >= low && first <= high && low > 10_000 {
		t.Errorf("two jobs have the ports %d and %d", first, second)
	}
}

func TestJobTakesTheCallersLimitsAndNothingOfTheDaemons(t *testing.T) {
	c := prepare(t, "n=1xT4")
	c.wrapper = []string{"sh", "-c", `trap "" HUP INT; ulimit -n 900; umask 077; exec 7</etc/passwd; DAEMON_SECRET=1 exec "$@"`, "sh"}
	c.start()
	const look = `ulimit -Sn; umask; ls /proc/$$/fd; echo ${DAEMON_SECRET-none}; grep -E 'Sig(Ign|Blk)' /proc/self/status | tr -d 0; true`
	for limit, want := range map[string]string{"300": "300", "1000": "900"} {
		id := strings.TrimSpace(finish(c.program("sh", "-c", `ulimit -Sn `+limit+`; umask 027; tessel submit -- sh -c "$0"`, look)).stdout)
		c.ok("wait", id)
		if diff := cmp.Diff(words(want+" 0027 0 1 2 none SigBlk: SigIgn:"), words(c.ok("logs", id))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestStopSendsTermAndThenKill(t *testing.T) {
	c := start(t, "n=1xT4")
	// The wrapping shell dies at once, and its child still gets its grace time.
	polite := c.submit("--grace 1h", `sh -c 'trap "echo >told; `+gate("saved")+`; echo done >checkpoint; exit" TERM; echo >ready; while :; do sleep 0.02; done'; true`)
	c.await("ready")
	c.ok("cancel", polite)
	c.await("told")
	c.reach(polite, "stopping")
	c.open("saved")
	c.ends(polite, "cancelled", "cancelled", 143)
	if c.read("checkpoint") != "done\n" {
		t.Error("the child was killed within its grace time")
	}
	// A limit counts from the launch, so it is set only once the job ignores SIGTERM. One that has passed already is refused.
	deaf := c.submit("--grace 100ms", `trap "" TERM; echo >deaf; sleep 1000`)
	c.await("deaf")
	began := c.reach(deaf, "running").StartedAt
	until(t, "it takes a limit that is just ahead", func() bool {
		return c.run("edit", deaf, "-t", fmt.Sprint(int(time.Since(began).Seconds())+2, "s")).status == 0
	})
	c.ends(deaf, "failed", "timeout", 137)
}

// lateWarning are flags with which a job's warning does not come until bringWarningForward.
const lateWarning = "-t 2h --signal USR1@3599s"

// bringWarningForward waits for the file that says that a job handles its warning. One that came sooner would be lost.
func (c *cluster) bringWarningForward(id, ready string) {
	c.t.Helper()
	c.await(ready)
	c.reach(id, "running")
	c.ok("edit", id, "-t", "1h")
}

func TestSignalsReachTheWorkloadAndSpareItsShell(t *testing.T) {
	c := start(t, "n=1xT4")
	const workload = `sh -c 'trap "echo caught; exit" USR1; echo >ready$TESSEL_JOB_ID; while :; do sleep 0.02; done'; echo survived`
	id := c.submit("", workload)
	c.await("ready" + id)
	c.reach(id, "running")
	c.ok("signal", id, "usr1")
	warned := c.submit(lateWarning, workload)
	c.bringWarningForward(warned, "ready"+warned)
	c.ok("wait", id, warned)
	if got := c.ok("logs", id) + c.ok("logs", warned); got != strings.Repeat("caught\nsurvived\n", 2) {
		t.Errorf("the jobs wrote %q", got)
	}
	id = c.submit("", "sleep 1000")
	c.reach(id, "running")
	c.ok("signal", "-s", "9", id)
	c.ends(id, "failed", "exit", 137)
}

func TestOutputThatCannotBeOpenedFailsOnlyTheJob(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("file", "")
	j := c.ends(c.submit("-g 1 -o file/out", "true"), "failed", "launch_failed", -1)
	contains(t, j.Reason.Text, filepath.Join(c.work, "file/out"), "not a directory")
	j = c.ends(c.submit("-g 1 -e "+strings.Repeat("\x01", 3000), "true"), "failed", "launch_failed", -1)
	contains(t, j.Reason.Text, "file name too long")
	// A pipe with no reader blocks the launch, which must not keep the job from being cancelled.
	check(t, syscall.Mkfifo(filepath.Join(c.work, "pipe"), 0o644))
	stuck := c.submit("-g 1 -o pipe", "true")
	c.reach(stuck, "starting")
	c.ok("cancel", stuck)
	c.reach(stuck, "cancelled")
	c.output("-g 1", "true")
}

func TestLogsFollowFromBeforeTheStartToTheEnd(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("--hold", "echo one; "+gate("end")+"; seq 200000")
	follow := c.command("logs", "-f", id)
	follow.Stdout = must(os.Create(filepath.Join(c.work, "followed")))
	check(t, follow.Start())
	c.ok("release", id)
	c.await("followed")
	c.open("end")
	check(t, follow.Wait())
	if got, want := c.read("followed"), c.read("tessel-1.out"); got != want || !strings.HasSuffix(want, "\n200000\n") {
		t.Errorf("followed %d bytes of %d", len(got), len(want))
	}
}

func TestSizesAreBounded(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("large.sh", "echo ran; exit\n"+strings.Repeat("#", 8<<20-15))
	c.ok("wait", strings.TrimSpace(c.ok("submit", "large.sh")))
	c.write("larger.sh", strings.Repeat("#", 8<<20+1))
	c.fails(2, words("submit larger.sh"), "limit of 8M")
	c.fails(2, words("submit /dev/zero"), "limit of 8M")
	large := slices.Repeat([]string{strings.Repeat("x", 100_000)}, 11)
	c.fails(2, append(words("submit -- true"), large...), "arguments", "limit of 1M")
	for i, value := range large {
		c.env = append(c.env, fmt.Sprintf("V%d=%s", i, value))
	}
	c.fails(2, words("submit true"), "environment", "limit of 1M")
}

func TestTextFromUsersCannotDriveATerminalOrWidenATable(t *testing.T) {
	c := start(t, "a-node-with-a-rather-long-name-for-a-table=8xA100-80")
	const hostile = "\x1b]0;owned\a\u009b2J\r\u202e\xff"
	c.write(hostile, "true")
	for _, args := range [][]string{
		{"--name", hostile, "-g", "8", "sleep", "1000"}, {hostile}, {"-o", "no/" + hostile, "echo", hostile}, {"--", hostile},
		{"--name", strings.Repeat("漢字", 100), "-g", "8", "-t", "100d", "true"},
	} {
		c.ok(append(words("submit"), args...)...)
	}
	c.run("wait", "2", "3", "4")
	for _, line := range []string{"queue --all", "events", "nodes", "show 1", "show 2", "show 3", "show 4", "show 5", "why 5", "wait 3 4"} {
		for _, args := range [][]string{words(line), append(words(line), "--json")} {
			result := c.run(args...)
			if text := result.stdout + result.stderr; strings.ContainsAny(text, "\x1b\a\r\u009b") || len(text) < 10 {
				t.Errorf("%s printed %q", args, text)
			}
			for row := range strings.Lines(result.stdout) {
				if width := len([]rune(row)) - 1 + strings.Count(row, "漢") + strings.Count(row, "字"); width > 80 && !slices.Contains(args, "--json") {
					t.Errorf("%s printed %d columns: %s", args, width, row)
				}
			}
		}
	}
}

func TestJobInheritsNoVariableThatWasAnotherJobsOwn(t *testing.T) {
	c := start(t, "n=1xT4")
	c.ok("wait", c.bash("#PBS -l select=1:ncpus=2:ompthreads=2:shards=1\nexport MINE=1 TMP=$TMPDIR/x; tessel submit -o inner -- env"))
	c.ok("wait", "2")
	inner := "\n" + c.read("inner")
	contains(t, inner, "\nMINE=1")
	for _, name := range words("TMPDIR TMP NCPUS OMP_NUM_THREADS PBS_JOBID TF_FORCE_GPU_ALLOW_GROWTH") {
		if strings.Contains(inner, "\n"+name+"=") {
			t.Errorf("it inherited %s", name)
		}
	}
}

func TestFollowedLogGoesWithTheJob(t *testing.T) {
	t.Parallel()
	for _, output := range []string{"out-%N.log", "one.log"} {
		t.Run(output, func(t *testing.T) {
			c := start(t, "a=1xT4", "b=1xT4")
			id := c.submit("-g 1 --retries 1 -o "+output, "echo run $TESSEL_ATTEMPT; "+gate("go")+"; [ $TESSEL_ATTEMPT = 2 ]")
			c.background("exec tessel logs -f " + id + " >followed")
			c.await("followed")
			c.open("go")
			c.awaitBothNodes("followed")
			equal(t, c.read("followed"), "run 1\nrun 2\n")
		})
	}
}

func TestLaunchThatWaitsSaysSoAndFails(t *testing.T) {
	c := start(t, "n=1xT4")
	check(t, syscall.Mkfifo(filepath.Join(c.work, "pipe"), 0o644))
	id := c.submit("-g 1 -o pipe", "true")
	until(t, "the queue says what it waits for", func() bool { return strings.Contains(c.ok("queue", "--wide"), "open its output") })
	contains(t, c.ends(id, "failed", "launch_failed", -1).Reason.Text, "named pipe", "start its reader")
	c.background("exec cat pipe >read")
	c.ok("wait", c.submit("-g 1 -o pipe", "echo through"))
	equal(t, c.await("read"), "through")
}
