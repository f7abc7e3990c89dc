package e2e

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// writeSaver writes a program that, on a signal, prints and waits for the gate "may-save" before it saves.
func (c *cluster) writeSaver(signal string) {
	c.write("saver.sh", fmt.Sprintf(`save() { echo >>told; %s; echo saving; echo $TESSEL_NODE >>scratch/saved && echo $TESSEL_NODE >>saved; exit 0; }
trap save %s; mkdir -p scratch; echo >>up; while :; do sleep 0.02; done`, gate("may-save"), signal))
}

// awaitBothNodes waits until each of two tasks has added its line to a file.
func (c *cluster) awaitBothNodes(name string) {
	c.t.Helper()
	until(c.t, name+" has two lines", func() bool { return strings.Count(c.read(name), "\n") == 2 })
}

func (c *cluster) bash(text string, flags ...string) string {
	c.t.Helper()
	c.write("job.sh", "#!/bin/bash\n"+text+"\n")
	return strings.TrimSpace(c.ok(append(append([]string{"submit"}, flags...), "job.sh")...))
}

func TestProgramSavesOnSIGTERMWhateverWrapsIt(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"shell that tidies up": "trap 'rm -r scratch' EXIT; sh saver.sh",
		"pipeline":             "sh saver.sh 2>&1 | tee log | cat",
		"nested shells":        `bash -c 'trap "rm -r scratch" EXIT; sh -c "sh saver.sh; touch went-on"; touch went-on'`,
		"compressor":           "sh saver.sh | gzip | gunzip",
		"named pipe":           "mkfifo pipe; cat pipe & sh saver.sh >pipe",
		"timeout":              "timeout -k 0.01 1000 bash -c 'sh saver.sh | tee log'",
		"output to a tee":      "exec > >(tee log); sh saver.sh & wait",
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, "n=1xT4")
			c.writeSaver("TERM")
			id := c.bash(script+"; touch went-on", "--grace", "5m")
			c.await("up")
			c.ok("cancel", id)
			c.await("told")
			c.open("may-save")
			c.ends(id, "cancelled", "cancelled", 143)
			equal(t, c.read("told")+c.read("saved"), "\nn\n")
			equal(t, len(must(filepath.Glob(filepath.Join(c.work, "went-on")))), 0)
			lines := strings.Split(strings.TrimSpace(c.ok("logs", id)), "\n")
			contains(t, strings.Join(lines, "\n"), "saving")
			contains(t, lines[len(lines)-1], "job 1 was stopped: cancelled by")
		})
	}
}

func TestWrappedTasksSaveOnEveryNode(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	c.writeSaver("TERM")
	c.write("wrap.sh", "sh saver.sh; echo over")
	id := c.bash("#SBATCH -N 2 --gres=gpu:1\nsrun bash wrap.sh | tee log", "--grace", "5m")
	c.awaitBothNodes("up")
	c.ok("cancel", id)
	c.awaitBothNodes("told")
	c.open("may-save")
	c.reach(id, "cancelled")
	equal(t, c.sortedLines("saved"), "a b")
	equal(t, c.read("log"), "saving\nsaving\n")
}

func TestWorkersOutliveTheProgramThatSaves(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("train.py", `import multiprocessing, signal, sys
def save(*_):
    print(shared["step"], pool.map(abs, [-1, -2]))
    sys.exit(0)
if __name__ == "__main__":
    shared, pool = multiprocessing.Manager().dict(step=7), multiprocessing.get_context("spawn").Pool(1)
    pool.map(abs, [0])
    signal.signal(signal.SIGTERM, save)
    print(file=open("up", "w"), flush=True)
    signal.pause()`)
	id := c.submit("--grace 5m", "exec python3 train.py")
	c.await("up")
	c.ok("cancel", id)
	c.reach(id, "cancelled")
	contains(t, c.ok("logs", id), "7 [1, 2]")
}

func TestTasksSaveWhenTheFirstNodeIsLost(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	c.writeSaver("TERM")
	id := c.bash("#SBATCH -N 2 --gres=gpu:1\nsrun sh saver.sh", "--grace", "5m")
	c.awaitBothNodes("up")
	c.ok("sim", "reboot", "a")
	c.await("told")
	c.open("may-save")
	c.reach(id, "failed")
	equal(t, c.read("saved"), "b\n")
}

func TestTaskSavesThoughNobodyTakesItsOutput(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("chatty.sh", "trap 'head -c 2000000 /dev/zero; echo >saved; exit' TERM; echo >up; while :; do sleep 0.02; done")
	c.bash("tessel exec --each -- sh chatty.sh", "--time", outlastsAStall, "--grace", "12s")
	c.await("up")
	c.crash("controller")
	c.await("saved")
	c.up()
}

func TestInteractiveJobSavesWhenItsTerminalCloses(t *testing.T) {
	c := start(t, "n=1xT4")
	c.writeSaver("TERM")
	// It saves only after the supervisor has long seen that the client is gone.
	c.write("saver.sh", strings.Replace(c.read("saver.sh"), "echo saving", "sleep 0.5", 1))
	s := c.onTerminal(c.runLine("--grace 5m", "exec sh saver.sh"))
	c.await("up")
	c.open("may-save")
	s.signal(syscall.SIGKILL)
	c.reach("1", "cancelled")
	equal(t, c.read("saved"), "n\n")
}

func TestRunNamesASilentNodeAndEndsOnSIGTERM(t *testing.T) {
	c := start(t, "n=1xT4")
	shim := c.pid("shim-n")
	check(t, syscall.Kill(shim, syscall.SIGSTOP))
	defer func() { check(t, syscall.Kill(shim, syscall.SIGCONT)) }()
	s := c.begin(c.runLine("", "true"))
	s.shows("job 1 is waiting for node n")
	s.signal(syscall.SIGTERM)
	s.exits(143)
}

func TestOnlyItsOwnFlagLiftsNoRerun(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("--hold --no-rerun --array 1-2", "true")
	c.fails(2, []string{"edit", id, "--retries", "1"}, "--no-rerun=false")
	c.ok("edit", id, "--retries", "1", "--no-rerun=false")
	c.fails(2, []string{"edit", id + "_2", "--throttle", "1"}, "applies to a whole array; edit job 1")
	c.ok("edit", id+"_2", "--no-rerun")
	c.fails(2, []string{"edit", id, "--retries", "2"}, "job 1[2]", "--no-rerun=false")
	c.write("once.sh", "#!/bin/sh\n#SBATCH --no-requeue -o $HOME/out\nset -e\n#SBATCH --gres=gpu:1\n")
	contains(t, c.run("submit", "--hold", "--retries", "1", "once.sh").stderr, "ban on reruns", "above the first command", "keeps its $")
	c.fails(2, []string{"submit", "-o", "./once.sh", "once.sh"}, "overwrite its script")
}

func TestWarningReachesAShellOnlyIfItTrapsIt(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ script, wrote string }{
		"EXIT trap":  {"trap 'echo tidy' EXIT; sh saver.sh; echo lived", "saving lived tidy"},
		"both traps": {"trap 'echo tidy' EXIT; trap 'echo trapped; exit' USR1; sh saver.sh & wait", "trapped tidy saving"},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, "n=1xT4")
			c.writeSaver("USR1")
			id := c.bash(test.script, "--signal", "USR1@5m")
			c.await("up")
			c.reach(id, "running")
			c.ok("drain", "n", "--evict")
			c.await("told")
			if name == "both traps" {
				until(t, "the shell has left", func() bool { return strings.Contains(c.read("tessel-1.out"), "tidy") })
			}
			c.open("may-save")
			c.reach(id, "queued")
			equal(t, strings.Join(words(ownLines(c.ok("logs", id))), " "), test.wrote)
		})
	}
}

func TestLeftoverProcessesAreNamedAndMaySave(t *testing.T) {
	c := start(t, "n=1xT4")
	c.writeSaver("TERM")
	id := c.bash("sh saver.sh & "+gate("up"), "--grace", "5m")
	c.await("told")
	c.open("may-save")
	contains(t, c.reach(id, "succeeded").Reason.Text, "exited with status 0; ", "left running", "killed: sh")
	contains(t, c.ok("logs", id), "saving", "job 1 has ended: exited with status 0; ", "killed: sh")
	flushed := c.bash("exec > >(cat); echo all")
	equal(t, c.reach(flushed, "succeeded").Reason.Text, "exited with status 0")
	equal(t, c.ok("logs", flushed), "all\n")
}

func TestPausedSupervisorStillEndsItsJob(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("", "kill -STOP $PPID; echo >paused; sleep 1000")
	c.await("paused")
	c.ok("cancel", id)
	c.ends(id, "cancelled", "cancelled", 143)
}

// A traced process is one that SIGCONT does not wake.
func TestShimEndsTheJobOfASupervisorThatCannotBeWoken(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	id := c.submit("-g 1", "echo $PPID >supervisor; sleep 1000")
	supervisor := c.await("supervisor")
	c.reach(id, "running")
	runtime.LockOSThread() // The tracing ends with this thread, which ends with the test.
	var threads []int
	for _, path := range must(filepath.Glob("/proc/" + supervisor + "/task/*")) {
		threads = append(threads, must(strconv.Atoi(filepath.Base(path))))
		check(t, syscall.PtraceAttach(threads[len(threads)-1]))
	}
	c.ok("cancel", id)
	contains(t, c.ends(id, "cancelled", "cancelled", -1).Reason.Text, "supervisor did not answer")
	c.output("-g 1", "true")
	for _, thread := range threads {
		_, _ = syscall.PtraceDetach(thread), syscall.Kill(threads[0], syscall.SIGCONT)
	}
}
