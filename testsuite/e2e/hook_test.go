package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// withHooks starts a node whose hooks are shell text, run in the work folder.
func withHooks(t *testing.T, settings string, hooks map[string]string) *cluster {
	t.Helper()
	c := prepare(t, "n=1xT4")
	config := "[hooks]\n" + settings + "\n"
	for name, shell := range hooks {
		c.write(name+".sh", "cd "+c.work+"\n"+shell)
		config += fmt.Sprintf("%s = [\"/bin/sh\", %q]\n", name, filepath.Join(c.work, name+".sh"))
	}
	c.configure(config)
	c.start()
	return c
}

func TestHooksGetAJobsNameAsData(t *testing.T) {
	c := withHooks(t, `notify_on = ["ended"]`, map[string]string{
		"prolog": `echo "prolog $TESSEL_JOB_NAME $TESSEL_NODE $TESSEL_GPU_UUIDS $SECRET" >> log`,
		"epilog": `echo "epilog $TESSEL_JOB_NAME $TESSEL_REASON $TESSEL_EXIT_CODE" >> log`,
		"notify": `echo "notify $TESSEL_JOB_NAME $TESSEL_EVENT $TESSEL_STATE" >> log; cat > input`,
	})
	const name = "$(touch x); `touch x` \"'"
	c.ok("submit", "-g", "1", "--name", name, "--env", "SECRET=1", "--", "sh", "-c", "echo job >> log; exit 3")
	var told struct {
		Event, Job, Name string
		Code             int `json:"exit_code"`
	}
	check(t, json.Unmarshal([]byte(c.await("input")), &told))
	equal(t, fmt.Sprint(told), "{ended 1 "+name+" 3}")
	equal(t, c.read("log"), fmt.Sprintf("prolog %s n %s \njob\nepilog %[1]s exit 3\nnotify %[1]s ended failed\n", name, c.card().UUID))
	if _, err := os.Stat(filepath.Join(c.work, "x")); err == nil {
		t.Error("the name was run")
	}
}

// hookTimeout also binds the runs of a hook that do not hang.
const hookTimeout = `timeout = "` + outlastsAStall + `"`

// hangOnce leaves its child's pid in the file hung.
const hangOnce = "[ -e hung ] || { sleep 1d & echo $! > hung; wait; }\n"

func (c *cluster) awaitHangKilled() {
	pid := must(strconv.Atoi(c.await("hung")))
	until(c.t, "the hook's child is gone", func() bool { return !alive(pid) })
}

func TestPrologThatHangsGivesTheJobBack(t *testing.T) {
	c := withHooks(t, hookTimeout, map[string]string{"prolog": hangOnce})
	j := c.reach(c.submit("-g 1", "true"), "succeeded")
	equal(t, j.history(), "prolog_failed exit")
	contains(t, j.Attempts[0].Reason.Text, "did not end within "+outlastsAStall)
	c.awaitHangKilled()
}

func TestJobIsHeldWhenItsPrologKeepsFailing(t *testing.T) {
	c := withHooks(t, "", map[string]string{"prolog": "[ -e mended ]"})
	id := c.submit("-g 1", "true")
	until(t, "it is held", func() bool {
		c.ok("reload") // That ends the node's pause.
		return c.show(id).State == "held"
	})
	equal(t, c.show(id).history(), "prolog_failed prolog_failed prolog_failed")
	c.open("mended")
	c.ok("release", id)
	c.ok("reload")
	c.ok("wait", id)
}

func TestNodeTakesNoJobsUntilItsEpilogPasses(t *testing.T) {
	c := withHooks(t, hookTimeout, map[string]string{"epilog": hangOnce + "[ -e mended ] && echo epilog $TESSEL_JOB_ID >> log"})
	first, second := c.submit("-g 1", "true"), c.submit("-g 1", "echo job 2 >> log")
	c.ok("wait", first)
	c.awaitHangKilled()
	c.waitsFor(second, "unavailable")
	contains(t, c.nodes()[0].Reason, "epilog failed")
	c.open("mended")
	c.ok("reload")
	c.ok("wait", second)
	equal(t, c.read("log"), "epilog 1\njob 2\nepilog 2\n")
}

func TestNotifyThatHangsHoldsUpOnlyTheNext(t *testing.T) {
	c := withHooks(t, hookTimeout, map[string]string{"notify": hangOnce + "echo $TESSEL_JOB_ID $TESSEL_EVENT >> log"})
	c.ok("wait", c.submit("", "true"))
	c.ok("wait", c.submit("--array 1-2", "true"))
	c.awaitHangKilled()
	until(t, "the array's end is told", func() bool { return strings.HasSuffix(c.read("log"), "2 ended\n") })
	equal(t, c.read("log"), "1 ended\n2 ended\n")
}

func TestEpilogRunsForALaunchThatItsShimLeftUnfinished(t *testing.T) {
	c := withHooks(t, "", map[string]string{"epilog": "echo $TESSEL_REASON >>log"})
	id := c.submit("-g 1", "echo $PPID $$ >pids; exec sleep 1000")
	pids := words(c.await("pids"))
	c.crash("shim-n")
	c.kill(must(strconv.Atoi(pids[0])))
	until(t, "the job has died with its supervisor", func() bool { return !alive(must(strconv.Atoi(pids[1]))) })
	// That is how a record looks before a supervisor has claimed it.
	check(t, os.WriteFile(filepath.Join(c.dir, "nodes/n/attempts", id+".1", "state"), []byte("{}"), 0o600))
	c.up()
	equal(t, c.await("log"), "declined")
}
