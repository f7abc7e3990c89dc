package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func TestUpStartsOnlyWhatIsNotRunning(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	controller, a, b := c.pid("controller"), c.pid("shim-a"), c.pid("shim-b")
	contains(t, c.up(), "already up")
	c.crash("shim-b")
	var racers sync.WaitGroup
	for range 3 {
		racers.Go(func() { c.ok("up") })
	}
	racers.Wait()
	if c.pid("controller") != controller || c.pid("shim-a") != a || c.pid("shim-b") == b {
		t.Error("up restarted the wrong daemons")
	}
	c.fails(1, words("controller"), "already running", strconv.Itoa(controller))
	c.fails(1, words("shim --simulate a=1xT4"), "already running")
	c.fails(1, words("up --simulate a=2xT4"), "other hardware")
	c.output("-g 1 --nodes 2", "true")
	// A node that still has the record of a job is kept.
	until(t, "the nodes have forgotten the job", func() bool { return len(must(filepath.Glob(filepath.Join(c.dir, "nodes/*/attempts/1.1")))) == 0 })
	c.ok("down")
	c.ok("up", "--simulate", "c=2xH100")
	if nodes := c.nodes(); len(nodes) != 1 || nodes[0].Name != "c" {
		t.Errorf("after a change of nodes: %+v", nodes)
	}
}

func TestHealthyLogsHaveNoWarnings(t *testing.T) {
	c := start(t, "n=1xT4")
	c.output("-g 1", "true")
	c.ok("down")
	logs := must(filepath.Glob(filepath.Join(c.dir, "logs/*")))
	for _, path := range logs {
		for line := range strings.Lines(string(must(os.ReadFile(path)))) {
			if !strings.HasPrefix(line, `{"level":"info"`) || strings.Contains(strings.ToLower(line), "error") {
				t.Errorf("%s: %s", path, line)
			}
		}
	}
	if len(logs) != 2 {
		t.Errorf("the logs are %v", logs)
	}
}

func TestDownLeavesJobsRunningUnlessToldToCancel(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("-g 1 --grace 100ms", detach+"sleep 1000")
	waiting := c.submit("-g 1", "true")
	orphan := must(strconv.Atoi(c.await("orphan")))
	if listed := c.ok("down"); listed != "job 1 on n\n" || !alive(orphan) {
		t.Errorf("down listed %q", listed)
	}
	c.fails(1, words("queue"), "`tessel up` starts it")
	c.ok("down", "--cancel")
	if alive(orphan) {
		t.Error("a process of the job is left")
	}
	c.checkNothingLeft()
	c.up()
	c.reach(id, "cancelled")
	c.ends(waiting, "cancelled", "cancelled", -1)
}

func TestLongPathDoesNotBreakTheSockets(t *testing.T) {
	c := prepare(t, "n=1xT4")
	c.dir = filepath.Join(c.root, strings.Repeat("a long name? #%20", 12), "t")
	c.start()
	id := c.reach(c.submit("-g 1", gate("go")+"; tessel queue"), "running").ID
	c.open("go")
	c.ok("wait", id)
	contains(t, c.ok("logs", id), "running")
}

func TestUsersOwnInstanceIsUnderTheXDGFolders(t *testing.T) {
	c := prepare(t).rootless()
	if _, err := os.Stat("/var/lib/tessel"); err == nil {
		skip(t, "this machine has a system instance")
	}
	script := "unset TESSEL_DIR; export XDG_STATE_HOME=$PWD/state; tessel up --simulate n=1xT4 && tessel wait $(tessel submit -g 1 true); " +
		"status=$?; tessel down --cancel; ls state/tessel/*/state; exit $status"
	if result := finish(c.program("sh", "-c", script)); result.status != 0 || !strings.Contains(result.stdout, "tessel.db") {
		t.Errorf("%+v", result)
	}
}

func TestBurstOfSubmissions(t *testing.T) {
	c := start(t, "n=1xT4")
	var ids sync.Map
	var submitters sync.WaitGroup
	for range 16 {
		submitters.Go(func() {
			for range 12 {
				result := c.run("submit", "--hold", "true")
				if _, repeated := ids.LoadOrStore(result.stdout, true); repeated || result.status != 0 {
					t.Errorf("%+v", result)
				}
			}
		})
	}
	submitters.Wait()
	c.crash("controller")
	c.up()
	if jobs := decode[[]jobJSON](c, "queue"); len(jobs) != 16*12 {
		t.Errorf("%d jobs are left", len(jobs))
	}
}

// prepareDemo has the demo make its folder inside the cluster's.
func prepareDemo(t *testing.T) *cluster {
	c := prepare(t)
	c.dir = filepath.Join(c.root, "tmp")
	check(t, os.Mkdir(c.dir, 0o755))
	c.env = append(c.env, "TMPDIR="+c.dir)
	return c
}

func (c *cluster) checkDemoLeftNothing() {
	c.t.Helper()
	equal(c.t, len(must(os.ReadDir(c.dir))), 0)
	c.checkNothingLeft()
}

func TestDemoRunsItsJobsAndLeavesNothing(t *testing.T) {
	c := prepareDemo(t)
	contains(t, strings.Join(words(c.ok("demo")), " "), "finetune vision running", "poster studio queued", "waits: it needs 2 GPUs", "CUDA out of memory", "12 succeeded", "GPU time")
	c.checkDemoLeftNothing()
}

func TestDownCancelStartsNoWaitingJobEvenWithABrokenConfiguration(t *testing.T) {
	c := prepare(t, "n=1xT4")
	c.configure("")
	c.start()
	c.submit("-g 1", "echo $PPID >supervisor; "+gate("end"))
	waiting := c.submit("-g 1", "true")
	supervisor := must(strconv.Atoi(c.await("supervisor")))
	c.ok("down")
	c.open("end")
	until(t, "the first job ends", func() bool { return !alive(supervisor) })
	c.configure("typo")
	c.ok("down", "--cancel")
	c.configure("")
	c.up()
	c.reach("1", "succeeded")
	if len(c.reach(waiting, "cancelled").Attempts) > 0 {
		t.Error("the waiting job was started")
	}
}

func TestDaemonsEndIfTheirFolderIsDeleted(t *testing.T) {
	c := prepare(t, "n=1xT4").rootless()
	c.start()
	controller, shim := c.pid("controller"), c.pid("shim-n")
	// A daemon may make a file in a folder that has just been emptied.
	until(t, "the folder is deleted", func() bool { return os.RemoveAll(c.dir) == nil })
	until(t, "they have ended", func() bool { return !alive(controller) && !alive(shim) })
}
