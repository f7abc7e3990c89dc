package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/store"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/testsuite/postgres"
)

// Each folder here has an instance as a release left it, and what that release answered on opening it.
const releases = "testdata/releases"

// The jobs of such an instance that had not ended. Release 1 has no heldSweep.
const unreported, held, afterHeld, heldSweep = "7", "8", "9", "10"

type release struct {
	Made    time.Time
	Events  int
	Answers map[string]any
}

// changesWithTime are the fields that a later day, the end of a retention or a better wording may give otherwise.
var changesWithTime = words("command priority expected_start sm_util_history_pct efficiency unavailable from to forecast_s advice diagnosis")

// lacking lists what an old answer has and a new one does not.
func lacking(path string, old, now any) (faults []string) {
	switch old := old.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, inner := range old {
			if !slices.Contains(changesWithTime, name) {
				faults = append(faults, lacking(path+"."+name, inner, fields[name])...)
			}
		}
		return faults
	case []any:
		if list, _ := now.([]any); len(list) >= len(old) {
			for i := range old {
				faults = append(faults, lacking(fmt.Sprint(path, "[", i, "]"), old[i], list[i])...)
			}
			return faults
		}
	case float64:
		if number, isNumber := now.(float64); isNumber && math.Abs(number-old) <= 0.001*math.Abs(old) {
			return nil
		}
	default:
		if old == nil || old == now {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %v and is %v", path, old, now)}
}

func (c *cluster) unpackRelease(folder string) {
	check(c.t, os.Mkdir(c.dir, 0o755))
	if unpacked := finish(c.program("tar", "-xpzf", must(filepath.Abs(filepath.Join(folder, "instance.tar.gz"))), "-C", c.dir)); unpacked.status != 0 {
		c.t.Fatal(unpacked)
	}
}

func openRelease(c *cluster, folder string) release {
	c.unpackRelease(folder)
	// Events are counted in the file, since a controller drops those that are old.
	database := must(store.Open(c.t.Context(), filepath.Join(c.dir, "state", "tessel.db")))
	events := len(must(database.Events(c.t.Context(), job.EventFilter{}, 0, 1000)))
	check(c.t, database.Close())
	return release{Events: events, Answers: c.runRelease()}
}

// runRelease checks what every release's instance must do, and gives its answers.
func (c *cluster) runRelease() map[string]any {
	t, answers := c.t, map[string]any{}
	c.start()
	c.ends(unreported, "failed", "exit", 9)
	until(t, "the node's readings are stored", func() bool { return !strings.Contains(c.ok("show", "--json", unreported), `"cpu_s": null`) })
	for _, call := range []string{"show: 1", "show: 2", "show: 3", "show: 4", "show: 5", "show: 5_2", "show: 6", "show: " + held, "report: --by account", "reserve list:", "limits:", "config show:"} {
		command, rest, _ := strings.Cut(call, ":")
		answers[call] = c.answers(command, rest)[0]
	}
	contains(t, c.ok("nodes", "--wide"), "a noisy fan")
	contains(t, c.ok("policy"), "1234")
	c.ok("edit", held, "-t", "1h")
	c.ok("release", held)
	c.reach(afterHeld, "succeeded")
	equal(t, c.show(held).State, "succeeded")
	nextID := heldSweep
	if c.run("show", heldSweep).status == 0 {
		answers["show: "+heldSweep+"_2"], nextID = c.answers("show", heldSweep+"_2")[0], "11"
		c.ok("release", heldSweep)
		c.ok("wait", heldSweep)
	}
	equal(t, c.submit("", "true"), nextID)
	return answers
}

// forEachRelease compares a release's answers with those that open gives.
func forEachRelease(t *testing.T, open func(c *cluster, folder string, then release) map[string]any) {
	needRoot(t)
	t.Parallel()
	for _, entry := range must(os.ReadDir(releases)) {
		t.Run(entry.Name(), func(t *testing.T) {
			folder := filepath.Join(releases, entry.Name())
			var then release
			check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "answers.json"))), &then))
			if time.Now().Before(then.Made) {
				skip(t, "this machine's date is before the release's")
			}
			for _, fault := range lacking("", then.Answers, open(prepare(t), folder, then)) {
				t.Error(fault)
			}
		})
	}
}

func TestEachReleasesInstanceOpensWhole(t *testing.T) {
	forEachRelease(t, func(c *cluster, folder string, then release) map[string]any {
		now := openRelease(c, folder)
		equal(c.t, now.Events, then.Events)
		return now.Answers
	})
}

// releaseDump is a release's database, as that release moved it to PostgreSQL.
const releaseDump = "postgres.sql"

func TestFailoverEachReleasesDatabaseOpensWhole(t *testing.T) {
	needPostgres(t)
	forEachRelease(t, func(c *cluster, folder string, then release) map[string]any {
		server := postgres.New(c.t)
		url := server.NewDatabase(c.t)
		server.Restore(c.t, url, must(os.ReadFile(filepath.Join(folder, releaseDump))))
		c.unpackRelease(folder)
		for _, file := range must(filepath.Glob(filepath.Join(c.dir, "state", "tessel.db*"))) {
			check(c.t, os.Remove(file))
		}
		config := filepath.Join(c.dir, "tessel.toml")
		check(c.t, os.WriteFile(config, fmt.Appendf(must(os.ReadFile(config)), "\n[store]\nurl = %q\n", url), 0o600))
		delete(then.Answers, "config show:") // It now names the server.
		return c.runRelease()
	})
}

func dumpRelease(c *cluster, folder string) {
	server := postgres.New(c.t)
	url := server.NewDatabase(c.t)
	c.unpackRelease(folder)
	c.ok("store", "move", url)
	check(c.t, os.WriteFile(filepath.Join(folder, releaseDump), server.Dump(c.t, url), 0o644))
}

const releaseConfig = `[prices]
T4 = 0.5

[[account]]
name = "lab"

[[account]]
name = "studio"
budget = "100h"
period = "total"

[[license]]
name = "nuke"
count = 2

[[queue]]
name = "devel"
priority = 1000
max_time = "2h"

[[rule]]
when = 'job.account == ""'
set = { account = "lab" }
`

// storeRelease leaves an instance with every kind of job, one result that is only on its node, and three jobs that wait.
func storeRelease(c *cluster, folder string) {
	t := c.t
	check(t, os.Mkdir(c.dir, 0o755))
	check(t, os.WriteFile(filepath.Join(c.dir, "tessel.toml"), []byte(releaseConfig), 0o644))
	c.env = []string{"PATH=" + bin + ":/usr/bin:/bin"}
	c.start()
	const quiet, burn = " -o /dev/null", "tessel sim burn --mem 1G --util 50 --for 3s"
	for _, one := range [][2]string{
		{"-g 1 --model T4 -q devel --license nuke", "tessel exec -g 1 -- " + burn}, {"-g 0.25 --model T4 --account studio", burn}, {"--mig 1g.10gb", burn},
		{"-g 1 --model T4 --retries 1", "exit 7"}, {"--array 1-3%2", "test $TESSEL_ARRAY_INDEX != 2"}, {"-N 2", "true"},
	} {
		c.run("wait", c.submit(one[0]+quiet, one[1]))
	}
	equal(t, c.submit("-g 1 --model T4"+quiet, "echo $PPID >supervisor; "+gate("end")+"; exit 9"), unreported)
	c.write("job.sh", "#!/bin/sh\n#SBATCH --gres=gpu:1 --chdir=/\ntest \"$1 $KEPT\" = 'argument variable'\n")
	equal(t, c.ok(words("submit --hold --env KEPT=variable"+quiet+" job.sh argument")...), held+"\n")
	c.write("next.sh", "#!/bin/sh\n#SBATCH --chdir=/\n")
	equal(t, c.ok(words("submit --after "+held+quiet+" next.sh")...), afterHeld+"\n")
	equal(t, c.submit("--hold --chdir / -g 2,1 --license nuke --grid lr=0.1,0.2 --requeue-on-timeout -t 1h"+quiet, "test {lr} = 0.{index}"), heldSweep)
	c.ok("drain", "n:1", "--reason", "a noisy fan")
	c.ok("policy", "set", "age=1234")
	c.ok(words("reserve add --on n -g 1 --account lab --from +3000d --for 1h")...)
	supervisor := must(strconv.Atoi(c.await("supervisor")))
	c.reach(unreported, "running")
	c.ok("down")
	c.open("end")
	until(t, "the job ends", func() bool { return !alive(supervisor) })
	// What is left out is made again at each start, or names the cgroups of the machine that it ran on.
	const pack = `cd $TESSEL_DIR; find . \( -name run -o -name logs -o -name trees \) -prune -o \( -type f -o -type d \) -print | sort | tar -czf "$1" --no-recursion -T -`
	if packed := finish(c.program("sh", "-ec", pack, "sh", must(filepath.Abs(filepath.Join(folder, "instance.tar.gz"))))); packed.status != 0 {
		t.Fatal(packed)
	}
	c.up()
}

func TestStoreThisRelease(t *testing.T) {
	name := os.Getenv("TESSEL_TEST_RELEASE")
	if name == "" {
		t.Skip("`make pin RELEASE=NAME` runs it")
	}
	folder := filepath.Join(releases, name)
	check(t, os.Mkdir(folder, 0o755))
	storeRelease(prepare(t, "n=2xT4", "m=1xH100,mig=dynamic"), folder)
	t.Run("dump", func(t *testing.T) { dumpRelease(prepare(t), folder) })
	t.Run("open", func(t *testing.T) {
		opened := openRelease(prepare(t), folder)
		opened.Made = time.Now().UTC()
		check(t, os.WriteFile(filepath.Join(folder, "answers.json"), append(must(json.MarshalIndent(opened, "", "\t")), '\n'), 0o644))
	})
}
