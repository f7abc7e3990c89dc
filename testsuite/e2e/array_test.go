package e2e

import (
	"database/sql"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func (c *cluster) sortedLines(name string) string {
	return strings.Join(slices.Sorted(slices.Values(words(c.read(name)))), " ")
}

func TestMembersKnowTheirIndices(t *testing.T) {
	c := start(t, "n=2xT4")
	c.ok("wait", c.submit("--array 1-9:2,20 --chunk 2", "echo {index}-{end} $TESSEL_JOB_ID $TESSEL_ARRAY_ID $TESSEL_ARRAY_INDEX $TESSEL_ARRAY_END $TESSEL_ARRAY_STEP"))
	equal(t, c.listed("--members 1"), "1[1] 1[5] 1[9] 1[20]")
	for index, want := range map[int]string{1: "1-3 1[1] 1 1 3 2", 5: "5-7 1[5] 1 5 7 2", 9: "9-9 1[9] 1 9 9 2", 20: "20-20 1[20] 1 20 20 1"} {
		equal(t, c.read(fmt.Sprintf("tessel-1_%d.out", index)), want+"\n")
	}
	equal(t, c.ok("logs", "1_5"), c.ok("logs", "1[5]"))
	c.fails(2, words("logs -f 1"), "name one, such as 1_1")
	c.ok("wait", c.submit("--array 3,7 --name shot -o %x-%A-%a", "echo {index}"), c.submit("--array 1-3 -o shared", "echo {index}"))
	equal(t, c.read("shot-2-3")+c.read("shot-2-7"), "3\n7\n")
	equal(t, c.sortedLines("shared"), "1 2 3")
	for flags, want := range map[string]string{
		"--array 5-1": "runs backwards", "--array 1-5%0": "how many members", "--chunk 2": "add --array", "--array 0-10000000": "in parts",
		"--preemptible=between": "add --array",
	} {
		c.fails(2, words("submit "+flags+" true"), want)
	}
}

func TestMillionMembersAreOneRowUntilTheyStart(t *testing.T) {
	c := start(t, "n=4xT4")
	id := c.submit("-g 1 --array 1-1000000%2", gate("end"))
	c.awaitTally(id, tallyJSON{Running: 2, Waiting: 999_998})
	c.waitsFor(id+"_3", "limit")
	equal(t, c.listed(""), id)
	c.fails(2, words("queue --members"), "too many to list")
	equal(t, c.listed("--members --state running,failed"), "1[1] 1[2]")
	c.ok("edit", id, "--throttle", "3")
	c.awaitTally(id, tallyJSON{Running: 3, Waiting: 999_997})
	c.ok("cancel", id)
	c.fails(1, []string{"wait", id + "_999999", id}, "1000000 cancelled")
	c.ok("down")
	db := must(sql.Open("sqlite", must(filepath.Glob(filepath.Join(c.dir, "*", "*.db")))[0]))
	var rows int
	check(t, db.QueryRow("SELECT count(*) FROM jobs").Scan(&rows))
	check(t, db.Close())
	equal(t, rows, 1+3)
	c.up()
}

func TestRestartRerunsNoMemberAndFailedOnesRerunAlone(t *testing.T) {
	c := start(t, "n=2xT4")
	id := c.submit("-g 1 --array 1-8", "echo {index} >> ran; [ {index} -le 4 ] || "+gate("go")+"; [ -e mended ] || [ $(({index} % 3)) != 0 ]")
	c.awaitTally(id, tallyJSON{Succeeded: 3, Failed: 1, Running: 2, Waiting: 2})
	c.crash("controller")
	c.open("go")
	c.up()
	c.fails(1, []string{"wait", id}, "6 succeeded, 2 failed")
	equal(t, c.sortedLines("ran"), "1 2 3 4 5 6 7 8")
	c.open("mended")
	c.ok("requeue", "--failed", id)
	c.ok("wait", id)
	equal(t, c.sortedLines("ran"), "1 2 3 3 4 5 6 6 7 8")
	c.fails(2, []string{"requeue", "--failed", id}, "no member of job 1 has failed")
}

func TestNodeThatFailsEveryMemberIsAvoidedAndSaysSo(t *testing.T) {
	c := start(t, "bad=1xT4", "good=2xT4")
	id := c.submit("-g 1 --array 1-40", "echo {index} >>ran; [ $TESSEL_NODE != bad ] || exit 1; "+gate("go"))
	for _, view := range [][]string{{"queue", "--wide"}, {"why", id}} {
		until(t, view[0]+" says so", func() bool { return strings.Contains(strings.Join(words(c.ok(view...)), " "), "keeps off bad for") })
	}
	until(t, "nodes says so", func() bool { return strings.Contains(c.ok("nodes", "--wide"), "avoided by job "+id) })
	contains(t, c.ok("events"), "node_avoided")
	equal(t, c.output("-g 1", "echo $TESSEL_NODE"), "bad\n")
	c.open("go")
	c.fails(1, []string{"wait", id})
	equal(t, len(words(c.read("ran"))), 40)
	if failed := c.show(id).Members.Failed; failed > 12 {
		t.Errorf("%d members failed", failed)
	}
}

func TestScriptThatFailsEverywhereTakesNoNodeAway(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	id := c.submit("-g 1 --array 1-8 --retries 1", "echo >> ran; exit 1")
	c.fails(1, []string{"wait", id}, "8 failed")
	equal(t, len(c.read("ran")), 16)
	for _, node := range c.nodes() {
		equal(t, node.State, "up")
	}
	c.awaitTally(c.submit("-g 1 --array 1-2", gate("end")), tallyJSON{Running: 2})
}
