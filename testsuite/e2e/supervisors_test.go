package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/enforce/process"
)

func TestSupervisorCarriesNothingOverToItsNextAttempt(t *testing.T) {
	needRoot(t)
	c := start(t, "n=2xT4")
	const spin = `while [ $(cut -d' ' -f14 /proc/$$/stat) -lt 30 ]; do i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; done; `
	const tell = `echo $PPID $(id -u) "[$SECRET]" $(ls /proc/self/fd) $(umask)`
	var first, next []string
	var id string
	until(t, "one supervisor has two attempts in a row", func() bool {
		first = words(c.output("-g 2 --env SECRET=1", "umask 0; "+spin+tell))
		id = c.as(nobody).submit("-g 0", tell)
		c.ok("wait", id)
		next = words(c.ok("logs", id))
		return first[0] == next[0]
	})
	equal(t, strings.Join(next[1:], " "), "65534 [] 0 1 2 3 0022")
	used := decode[struct {
		Attempts []struct {
			CPU *float64 `json:"cpu_s"`
		}
	}](c, "show", id).Attempts[0].CPU
	if used == nil || *used >= 0.3 {
		t.Errorf("it was charged for the job before it: %s", c.ok("show", id))
	}
}

func TestSupervisorsOwnMemoryIsNotItsNextJobsPeak(t *testing.T) {
	c := start(t, "n=1xT4")
	// Reading so many arguments swells the supervisor.
	swell := slices.Concat(words("submit -- sh -c"), []string{"echo $PPID"}, slices.Repeat([]string{"x"}, 150_000))
	var id string
	until(t, "one supervisor has two attempts in a row", func() bool {
		first := strings.TrimSpace(c.ok(swell...))
		c.ok("wait", first)
		id = c.submit("-g 0", "echo $PPID")
		c.ok("wait", id)
		return c.ok("logs", first) == c.ok("logs", id)
	})
	peak := decode[struct {
		Attempts []struct {
			Peak int64 `json:"peak_host_memory_bytes"`
		}
	}](c, "show", id).Attempts[0].Peak
	if peak > 16<<20 {
		t.Errorf("a shell peaked at %d bytes", peak)
	}
}

func TestSupervisorKeepsNoDescriptorOfAnAttempt(t *testing.T) {
	c := start(t, "n=1xT4")
	c.ok("wait", c.submit("-g 1 --array 1-40", "echo $PPID $(ls /proc/$PPID/fd | wc -l) >>seen"))
	attempts := map[string]int{}
	for line := range strings.Lines(c.read("seen")) {
		pid, open, _ := strings.Cut(strings.TrimSpace(line), " ")
		attempts[pid]++
		if must(strconv.Atoi(open)) > 20 {
			t.Errorf("a supervisor has %s descriptors at its attempt %d", open, attempts[pid])
		}
	}
	if len(attempts) > 20 {
		t.Errorf("40 jobs in turn took %d supervisors", len(attempts))
	}
}

func TestDeathOfAnIdleSupervisorCostsNoJob(t *testing.T) {
	c := start(t, "n=1xT4")
	idle := process.Helpers(c.dir + "/nodes/")
	equal(t, len(idle), 1)
	c.kill(int(idle[0]))
	equal(t, len(c.reach(c.submit("-g 1", "true"), "succeeded").Attempts), 1)
	c.crash("shim-n")
	until(t, "the idle supervisors go with their shim", func() bool { return len(process.Helpers(c.dir+"/nodes/")) == 0 })
}

func TestSmallLaunchHelperIsUsedOnlyIfItIsAsTrustedAsTessel(t *testing.T) {
	needRoot(t)
	t.Parallel()
	for name, test := range map[string]struct{ place, used, why string }{
		"as built":       {"cp $1/tessel-launch .", "tessel-launch", ""},
		"missing":        {"true", "tessel", "no such file"},
		"another user's": {"install -o nobody $1/tessel-launch .", "tessel", "another owner or mode"},
		"writable":       {"install -m 777 $1/tessel-launch .", "tessel", "another owner or mode"},
		"a link":         {"ln -s $1/tessel-launch .", "tessel", "symbolic links"},
		"something else": {"cp /bin/true tessel-launch", "tessel", "not from the same build"},
	} {
		t.Run(name, func(t *testing.T) {
			c := prepare(t, "n=1xT4")
			c.wrapper = []string{"sh", "-c", `shift; exec ../own/tessel "$@"`, "sh"}
			if placed := finish(c.program("sh", "-ec", "mkdir ../own; cd ../own; cp $1/tessel .; "+test.place, "sh", bin)); placed.status != 0 {
				t.Fatal(placed)
			}
			c.start()
			equal(t, c.output("-g 1", `basename $(readlink /proc/$PPID/fd/4)`), fmt.Sprintln(test.used))
			contains(t, c.journal("shim-n"), test.why)
		})
	}
}
