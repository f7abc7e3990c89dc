package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestGridGivesEachMemberItsValuesEverywhere(t *testing.T) {
	needRoot(t)
	c := start(t, "n=2xT4")
	c.write("job.sh", `echo "$1|$SEED|$2|$3|$TESSEL_ARRAY_INDEX"; [ "$1 $SEED" != "a b 09" ]`)
	id := strings.TrimSpace(c.ok("submit", "-g", "1", "--grid", "opt=a b,x/%j", "--grid", "seed=09-10", "--env", "SEED={seed}", "-J", "run-{seed}",
		"-o", "{opt}.{seed}.out", "job.sh", "{opt}", "{index:03}{gpus}", "{other}${seed}"))
	c.run("wait", id)
	c.crash("controller")
	c.up()
	equal(t, c.read("x_%j.10.out"), "x/%j|10|0041|{other}${seed}|4\n")
	equal(t, c.ok("logs", "1_1"), "a b|09|0011|{other}${seed}|1\n")
	equal(t, fmt.Sprint(c.show("1_3").Parameters, c.show("1_3").Name), "map[opt:x/%j seed:09]run-09")
	equal(t, c.listed("--all --members --name run-10"), "1[2] 1[4]")
	contains(t, c.ok("queue", "--all", "--members", "--wide"), "VALUES", "opt=a b seed=10", "ENDED")
	contains(t, c.ok("show", id), "1_1 has opt=a b seed=09", "Run time   median", "GPU time")
	if seen := c.as(nobody).shell("tessel show 1; tessel show 1_1 --json; tessel queue -a -m --wide; tessel queue --grep 'a b'"); strings.Contains(seen, "a b") {
		t.Errorf("another user sees the values: %s", seen)
	}
	again := strings.TrimSpace(c.ok("resubmit", "1_3", "--env", "SEED=new{seed}"))
	c.ok("wait", again)
	equal(t, c.read("x_%j.09.out"), "x/%j|new09|0031|{other}${seed}|3\n")
}

func TestLinesAreCommandsOrValues(t *testing.T) {
	c := start(t, "n=1xT4")
	c.write("commands", "\ufeffecho one {n} {index} >>ran\r\n\r\n  # no\r\necho 'it''s' >>ran; echo \"$((1 + {n}))\" >>ran")
	c.ok("submit", "--wait", "--each-line", "commands", "--grid", "n=5")
	equal(t, sorted(c.read("ran")), "6|its|one 5 {index}")
	equal(t, c.show("1").Name, "commands")
	c.shell(`printf '%s\n' 'a; $(touch evaluated) {index}' | tessel submit --wait --each-line - -- printf '[%s]' {line}`)
	equal(t, c.ok("logs", "2_1"), "[a; $(touch evaluated) {index}]")
	equal(t, c.listed("--grep evaluated"), "2")

	c.write("empty", "# nothing\n")
	c.write("continued", "echo one \\\n  two\n")
	c.write("latin", "echo caf\xe9\n")
	for flags, want := range map[string]string{
		"--each-line empty": "nothing but", "--each-line none": "no such file", "--each-line continued": "cannot continue on the next", "--each-line latin": "not valid UTF-8",
		"--each-line commands -- true": "add {line}", "--each-line commands --array 1-2": "conflict with --array", "--each-line commands --chunk 2": "--chunk does not go",
		"--grid a=1,,2 true": "is empty", "--grid a=9-1 true": "has no numbers", "--grid index=1 true": "meaning of its own", "--grid a true": "write it like",
		"--grid a=1 --grid a=2 true": "given twice", "--grid a=1-3,2 true": "twice", "--grid a=0-999999999 true": "1000000 values",
		"--grid a=1-9999 --grid b=1-9999 true": "combinations",
	} {
		c.fails(2, words("submit "+flags), want)
	}
	c.fails(0, words("submit --grid lr=1,2 true"), "no argument or --env has {lr}")
}

func TestOldRunsAreFound(t *testing.T) {
	needRoot(t)
	c := prepare(t, "a=1xT4", "b=1xT4")
	c.configure("[[account]]\nname = 'lab'")
	c.start()
	c.shell(`mkdir -p sub/deep subway; echo 'exit 0' >train.sh
		tessel submit --wait --on a -- sh train.sh --token 'se"cret word'
		(cd sub/deep; tessel submit --wait --on b --account lab --array 1-2 -- true)
		(cd subway; tessel submit --wait --on b -J évaluer -- true)
		(cd sub; tessel submit --hold -- echo word)`)
	c.as(nobody).ok("submit", "--wait", "--on", "a", "--", "echo", "word")
	for flags, want := range map[string]string{
		"--grep word": "1 4", "--grep éval": "3", `--grep se"cret`: "1", "--grep train.sh": "1", "-a --on b": "2 3", "-a -m --on b": "2[1] 2[2] 3", "--on b": "",
		"-a --account lab": "2", "--since 1h": "1 2 3 5 4", "--since 2200-01-01": "4", "-a --name train*": "1", "-a --mine --on a": "1",
	} {
		if got := c.listed(flags); got != want {
			t.Errorf("%s: got %q, want %q", flags, got, want)
		}
	}
	equal(t, c.shell(`cd sub; tessel queue -a --here | awk 'NR > 1 {print $1}' | xargs; tessel queue --grep 'cret word' | wc -l`), "2[] 4\n2\n")
	equal(t, c.as(nobody).listed("--grep word"), "5")
}

func TestOnlyTheOwnerGetsWhatWasSubmitted(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	owner := c.as(nobody)
	c.write("job.sh", "#!/bin/sh\necho $OWN\n")
	owner.ok("submit", "--wait", "--env", "OWN=secret", "job.sh")
	c.write("job.sh", "changed")
	equal(t, owner.ok("show", "1", "--script"), "#!/bin/sh\necho $OWN\n")
	contains(t, owner.ok("show", "1", "--env"), "\nOWN=secret\n")
	owner.fails(0, words("resubmit 1 --wait --mem 1G"), "runs the old copy")
	equal(t, owner.ok("logs", "2"), "secret\n")
	for _, line := range []string{"show 1 --script", "show 1 --env", "resubmit 1"} {
		c.fails(2, words(line), "only the owner may read")
	}
}

func TestValuesInTheCommandOrTheOutputPath(t *testing.T) {
	c := start(t, "n=1xT4")
	id := strings.TrimSpace(c.shell("tessel submit --wait --grid p=echo --grid lr=1,2 -o 'out/{lr}.log' -- {p} {lr}"))
	equal(t, c.ok("logs", id), "1_1: 1\n1_2: 2\n")
	equal(t, c.as(nobody).show(id+"_1").Name, "command")
	c.fails(2, words("submit --grid h=[64,64] -- echo {h}"), "open bracket")
}
