package e2e

import (
	"strings"
	"testing"
	"time"
)

func TestWrongWordsLeadToTheRightOnes(t *testing.T) {
	c := start(t, "n=1xT4")
	for line, want := range map[string]string{
		"sbatch -N 2 job.sh": "use `tessel submit`", "ls": "use `tessel queue`", "qeue": "queue", "submit --gpu 1 true": "did you mean --gpus?",
		"queue --member": "did you mean --members?", "submit LR=3 true": "--env LR=3",
	} {
		c.fails(2, words(line), want)
	}
	equal(t, c.ok("--version"), c.ok("version"))
	help := c.ok("submit", "--help")
	contains(t, help, "--hold  ", "--preemptible[=now|between]  ")
	equal(t, strings.Contains(help, "true|false") || strings.Contains(help, "(default"), false)
}

func TestExecTakesAFilterThatPicksOneJob(t *testing.T) {
	c := start(t, "n=2xT4")
	c.reach(c.submit("-g 1 --name train", gate("end")), "running")
	id := c.reach(c.submit("-g 1 --name serve", gate("end")), "running").ID
	equal(t, c.ok(words("exec --name s* -- printenv TESSEL_JOB_ID")...), id+"\n")
	c.fails(2, words("exec --mine -- true"), "picks 2 jobs")
}

func TestJobThatFellBetweenTwoLooksHasNoPeakRatherThanZero(t *testing.T) {
	c := start(t, "n=1xT4")
	until(t, "a job is brief", func() bool {
		j := c.reach(c.submit("-g 1", "true"), "succeeded")
		if j.EndedAt.Sub(j.StartedAt) > time.Second {
			return false
		}
		c.ok("wait", j.ID)
		contains(t, c.ok("show", "--json", j.ID), `"peak_memory_bytes": null`, "too brief")
		return true
	})
}
