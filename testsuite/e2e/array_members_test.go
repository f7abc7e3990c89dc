package e2e

import (
	"strings"
	"testing"
)

func TestSpanNamesSeveralMembers(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("--hold --array 1-60 --chunk 10", "true")
	equal(t, c.listed("1_11-35 1[41,51].tessel"), "1[11] 1[21] 1[31] 1[41] 1[51]")
	c.ok("cancel", "1_41-999")
	c.ok("release", "1[1-20]")
	c.ok("wait", "1_1-20")
	c.awaitTally(id, tallyJSON{Succeeded: 2, Cancelled: 2, Waiting: 2})
	c.ok("edit", "1_21,31", "--time", "1h")
	plain := c.submit("--hold", "true")
	for line, want := range map[string]string{
		"cancel 1_25-40": "part of the member 1_21, which covers 21-30", "logs 1_15": "part of the member 1_11", "cancel 1_40-21": "runs backwards",
		"cancel --mine 1_70-80": "its indices are 1-60", "cancel " + plain + "_1-2": "not an array", "cancel 9_1-2": "no job 9",
	} {
		c.fails(2, words(line), want)
	}
	equal(t, c.show(id).Members, tallyJSON{Succeeded: 2, Cancelled: 2, Waiting: 2})
}

func TestReleasedMemberOfAHeldArrayStaysReleased(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("--hold --array 1-2", "[ $TESSEL_ATTEMPT = 2 ] || { "+gate("never")+"; }")
	c.ok("release", "1_1")
	c.reach("1_1", "running")
	c.ok("requeue", "1_1")
	c.awaitTally(id, tallyJSON{Succeeded: 1, Waiting: 1})
}

func TestArraySaysWhichMembersFailedAndWhy(t *testing.T) {
	c := start(t, "n=1xT4")
	id := c.submit("--array 1-5", "case {index} in 1) exit 9;; 2|4) exit 3;; esac")
	c.fails(1, []string{"wait", id}, "`tessel show 1` says which")
	contains(t, c.ok("show", id), "Failed     1_2 and 1_4: exit status 3\n", " 1_1: exit status 9\n", "tessel requeue --failed 1")
	c.ok(words("requeue --failed 1_2-3")...)
	c.fails(1, []string{"wait", id})
	equal(t, c.show("1_2").history()+", "+c.show("1_3").history()+", "+c.show("1_4").history(), "exit exit, exit, exit")
}

func TestLogsOfAnArrayAreThoseOfItsMembers(t *testing.T) {
	c := start(t, "n=1xT4")
	c.ok("wait", c.submit("--array 1-2 -o run{index}", "echo begun; printf 'loss {index}'"), c.submit("--array 1-3%1 -o shared", "echo {index}"))
	equal(t, c.read("run2"), "begun\nloss 2")
	equal(t, c.ok("logs", "1"), "1_1: begun\n1_1: loss 1\n1_2: begun\n1_2: loss 2\n")
	equal(t, c.ok(words("logs -n 1 1")...), "1_1: loss 1\n1_2: loss 2\n")
	equal(t, c.ok("logs", "2"), "1\n2\n3\n")
	c.output("", "rm run1")
	c.fails(1, words("logs 1"), "run1")
	contains(t, c.run("logs", "1").stdout, "1_2: loss 2")
	c.fails(1, []string{"logs", c.submit("--hold --array 1-2", "true")}, "no member has run")
}

func TestSlipsWithArraysArePointedOut(t *testing.T) {
	c := start(t, "n=1xT4")
	c.onTerminal(c.command(words("submit -g 0 --array 200 true")...)).exits(0, "--array 200 is one member")
	c.onTerminal(c.command(words("submit -g 0 echo {index}")...)).exits(0, "{index} stays as it is")
}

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
