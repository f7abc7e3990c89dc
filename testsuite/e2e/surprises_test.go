package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestMembersOwnFileIsEmptiedInAFolderThatIsMade(t *testing.T) {
	c := start(t, "n=1xT4")
	for _, word := range []string{"old", "new"} {
		c.ok("wait", c.submit("--array 1-2 -o logs/r/%a.txt -e errors", "echo "+word+"; echo "+word+" >&2"))
	}
	equal(t, c.read("logs/r/1.txt"), "new\n")
	equal(t, c.read("errors"), "old\nold\nnew\nnew\n")
}

func TestLikeFailuresOfMembersAreCountedAsOne(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("file", "")
	id := c.submit("--array 1-12 -o file/%a.out", "true")
	c.fails(1, []string{"wait", id})
	equal(t, strings.Count(c.ok("show", id), "not a directory"), 1)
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

func TestNoArgumentBecomesAJobsName(t *testing.T) {
	c := start(t, "n=1xT4")
	c.fails(2, words("submit -- HF_TOKEN=secret python train.py"), "--env")
	equal(t, c.show(strings.TrimSpace(c.ok("submit", "--hold", "--", "python train.py --token a/secret"))).Name, "python")
}

func TestScriptIsToldThatItRunsAsACopy(t *testing.T) {
	c := start(t, "n=1xT4")
	check(t, os.Mkdir(filepath.Join(c.work, "src"), 0o755))
	c.write("src/train.py", "#!/bin/sh\necho $PYTHONPATH\n")
	c.ok("submit", "--wait", "src/train.py")
	equal(t, c.ok("logs", "1"), filepath.Join(c.work, "src")+"\n")
	equal(t, c.run("requeue", "1").said(), "")
	c.ok("wait", "1")
	c.write("src/train.py", "#!/bin/sh\ncd $(dirname \"$0\")\n")
	c.fails(0, words("requeue 1"), "src/train.py has changed", "submit the file again")
	c.fails(0, words("submit --hold src/train.py"), "runs a copy", "tessel submit --")
}

func TestIgnoredDirectiveThatMattersGetsAWarning(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("job.pbs", "#PBS -m abe\n#PBS -j oe\ntrue\n")
	c.fails(0, words("submit job.pbs"), "warning: ignored line 1: -m abe")
	equal(t, c.run("qsub", "job.pbs"), result{stdout: "2.tessel\n"})
	c.ok("wait", "2")
	contains(t, c.ok("logs", "2"), "tessel: ignored line 1: -m abe")
}

func TestScriptThatNeedsAContainerIsReadAndNotRun(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("job.sh", "#SBATCH --container-image=x.sqsh\ntrue\n")
	contains(t, c.ok("parse", "job.sh"), "Refused")
	for _, command := range []string{"submit", "submit --dry-run", "qsub", "run"} {
		c.fails(2, words(command+" job.sh"), "line 1: --container-image", "would run on the host")
	}
}

func TestScriptForWholeNodesGetsTheirGPUsOrIsTold(t *testing.T) {
	c := start(t, "a=2xT4", "b=2xT4", "c=4xT4")
	for directives, want := range map[string]string{
		"-N1 --exclusive": "4\n", "-N2 --exclusive": "2\n",
		"-N2": "tessel: this job has no GPUs, since it asks for none; add #SBATCH --gpus-per-node=N, or submit it with -g N\n0\n",
	} {
		id := c.bash("#SBATCH " + directives + "\necho $TESSEL_GPUS")
		c.ok("wait", id)
		equal(t, c.ok("logs", id), want)
	}
}

func TestKeyTellsARetryFromOtherWork(t *testing.T) {
	c := start(t, "n=1xT4")
	const flags = "--key k --begin +1h --env SEED=1"
	equal(t, c.submit(flags, "true"), c.submit(flags, "true"))
	for _, other := range []string{"--key k --begin +2h --env SEED=1", "--key k --begin +1h --env SEED=2", flags + " --array 4-6"} {
		c.fails(2, words("submit "+other+" -- sh -c true"), "its own --key")
	}
}

func TestBeginIsReadInTheCallersZone(t *testing.T) {
	c := prepare(t)
	c.write("job.sh", "true\n")
	for _, test := range []struct{ zone, begin, want string }{
		{"JST-9", "2031-01-31T18:00", "2031-01-31T09:00:00Z"},
		{"EST5EDT,M3.2.0,M11.1.0", "2031-07-01T18:00", "2031-07-01T22:00:00Z"},
		{"EST5EDT,M3.2.0,M11.1.0", "2031-03-09T02:30", "2031-03-09T07:00:00Z"},
		{"CET-1CEST,M3.5.0,M10.5.0/3", "2031-03-30T02:30", "2031-03-30T01:00:00Z"},
	} {
		c.env = append(c.env, "TZ="+test.zone)
		reading := decode[struct{ Request struct{ Begin time.Time } }](c, "parse", "--begin", test.begin, "job.sh")
		equal(t, reading.Request.Begin.UTC().Format(time.RFC3339), test.want)
	}
	c.env = append(c.env, "TZ=Asia/Tokio")
	c.fails(2, words("parse --begin 18:00 job.sh"), "Asia/Tokio", "no time zone")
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

func TestReplayTakesAHugeCancelledArrayAndRefusesAHugeFile(t *testing.T) {
	c := start(t, "n=1xT4")
	c.output("-g 1", "true")
	c.ok("cancel", c.submit("--hold --array 1-200000", "true"))
	c.ok("replay", "--history")
	c.fails(2, words("replay --jobs /dev/zero"), "over the limit of 256M")
}
