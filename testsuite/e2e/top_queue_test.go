package e2e

import "testing"

// withQueue has job 1, first, on the only GPU, and behind it 2 to 4: alpha, beta and gamma. Each asks for an hour.
func withQueue(t *testing.T) *cluster {
	c := prepare(t, "n=1xT4")
	c.configure("priority = { fair_share = 0 }")
	c.start()
	c.reach(c.submit("-g 1 -t 1h --name first", gate("end")), "running")
	for _, name := range words("alpha beta gamma") {
		c.submit("-g 1 -t 1h --name "+name, gate("last"))
	}
	return c
}

func TestTopPreviewsAppliesAndUndoesAMove(t *testing.T) {
	c := withQueue(t)
	top := c.top()
	top.shows(`▸ +1 +first .* running .* n:0`, `4 +gamma .* queued .* in [23]h\w*: needs`)
	top.press("t").shows("Job 1 is running; only a job that waits")

	top.press(endKey, "t").shows("Preview: move 4 gamma to the top", `1 ↑2 +4 +gamma .* in [23]h\w* +in (1h|\d+m) +2h sooner`, `2 ↓1 +2 +alpha .* 1h later`,
		"1 sooner, 2 later", "Nobody would be preempted", `\$ tessel move 4 --top`)
	top.press(escape).shows("Nothing was changed", "!Preview")
	equal(t, c.listed(""), "1 2 3 4")

	top.press("+").shows("move 4 gamma before 3 beta", "1 sooner, 1 later")
	top.press("+").shows("move 4 gamma before 2 alpha", "1 sooner, 2 later")
	top.press(enter).shows(`Applied.*\$ tessel move 4 --before 2`, `▸ +4 +gamma.*\n +2 +alpha`)
	equal(t, c.listed(""), "1 4 2 3")
	top.press("-").shows("move 4 gamma after 2 alpha", "1 sooner, 1 later")
	top.press(escape).shows("!Preview")
	top.press("b").shows("to the bottom", "2 sooner, 1 later")
	top.press(escape).shows("!Preview")

	top.press("u").shows("You undid change 1", `3 +beta.*\n▸ +4 +gamma`)
	equal(t, c.listed(""), "1 2 3 4")
	top.press("u").shows("you have made no change that still stands")
}

func TestTopKeepsAPreviewTrueAsTheQueueChanges(t *testing.T) {
	c := withQueue(t)
	top := c.top()
	top.shows("gamma")
	top.press("Gt").shows("1 sooner, 2 later")
	c.ok("cancel", "2")
	top.shows("move 4 gamma to the top", "1 sooner, 1 later", "!alpha")
	top.press(enter).shows(`▸ +4 +gamma.*\n +3 +beta`)
}

func TestTopPreviewsWhoWouldBePreempted(t *testing.T) {
	c := start(t, "n=2xT4")
	c.reach(c.submit("-g 1 -t 1h", gate("end")), "running")
	c.reach(c.submit("-g 1 -t 9h --preemptible --name poster", gate("end")), "running")
	c.submit("-g 2 -t 1h", "true")
	c.submit("-g 1 -t 5h --name urgent", "true")
	top := c.top()
	top.shows("urgent")
	top.press("Gt").shows(`4 +urgent .* sooner`, `Would be preempted: 2 poster \(`)
	equal(t, c.show("2").history(), "")
	top.press(enter)
	c.reach("4", "succeeded")
	contains(t, c.show("2").history(), "preempted")
}

func TestTopActsOnOneRowOrOnTheMarked(t *testing.T) {
	c := withQueue(t)
	top := c.top()
	top.shows("gamma")
	top.press("j  ").shows("2 marked", `✓ +2 +alpha`, `✓ +3 +beta`)
	top.press("h").shows(`Held 2 marked jobs.*\$ tessel hold 2 3`, `alpha .* held`, `beta .* held`, "!✓")
	equal(t, c.listed("--state held"), "2 3")

	top.click("alpha").press("r").shows(`Released job 2 alpha.*\$ tessel release 2`, `alpha .* queued`, `beta .* held`)
	top.press("e--bogus", enter).shows("Edit job 2 alpha", "unknown flag")
	top.press("\x15-g 9", enter).shows("no node has more than 1", "!Edit job")
	top.press("e--time 2h", enter).shows(`\$ tessel edit 2 --time 2h`, `alpha .* -/2h`)

	top.press("c").shows(`Cancel job 2 alpha\?`, `\$ tessel cancel 2`)
	top.press("n").shows("!Cancel job")
	equal(t, c.show("2").State, "queued")
	top.press("cy").shows("Cancelled job 2", `!2 +alpha .* queued`)
	equal(t, c.show("2").State, "cancelled")

	top.press("gR").shows(`Requeue job 1 first\?`)
	top.press("y").shows(`\$ tessel requeue 1`, `gamma .* running`, `▸ +1 +first .* queued`)
}

func TestTopFiltersSortsAndFoldsArrays(t *testing.T) {
	c := start(t, "n=2xT4")
	top := c.top()
	top.shows("No job runs or waits", "tessel submit -g 1")
	c.output("--name bygone", "true")
	c.submit("-g 1 -t 1h --array 1-5 --name frames", `[ $TESSEL_ARRAY_INDEX = 1 ] || `+gate("end"))
	c.submit("-g 1 --hold --name able", "true")
	top.shows(`2\[\] +frames .* 1/5 2 running`, "able", "!bygone", "2 running +3 waiting")
	top.press("g", right).shows(`2\[1\] +└ frames .* succeeded`, `2\[3\] +└ frames`, `2\[5\] .* queued`)
	top.press(down, left).shows(`▸ +2\[\]`, `!2\[2\]`)
	top.press("a").shows(`able.*\n +1 +bygone .* succeeded`, "with ended")
	top.press("sss").shows("by name", `able.*\n.*bygone.*\n▸ +2\[\]`)
	top.press("/hel", enter).shows(`▸ +3 +able`, "!frames", "/hel ")
	top.press("/x").shows("No job matches")
	top.press(escape).shows("frames", "!/hel")
	top.press("g", wheelDown).shows(`▸ +1 +bygone`)
	top.press("?").shows("Keys: Queue", "preview it at the top")
}

func TestTopExplainsAWaitAndFollowsALog(t *testing.T) {
	c := start(t, "n=1xT4")
	c.submit("-g 1 -t 1h --name train", `printf 'loading\n 10%% #'; `+gate("more")+`; printf '\r 90%% #########'; tessel sim burn --mem 3G --util 100 --for 1h >/dev/null & `+gate("end"))
	c.submit("-g 1 -t 1h --name next", `echo attempt $TESSEL_ATTEMPT`)
	top := c.top()
	top.shows(`loading\s+10% #`, "next")
	c.open("more")
	top.shows(`loading\s+90% #########`, "!10% #")
	top.shows(`n:0 +T4 +■+·* +\d+% +■+·+ +3G/15G +[▁-█]`)
	top.press("j", enter).shows(`Why +It needs 1 GPU`, `Starts +in (1h|\d+m)`, `fair share +\d+ ■`, "Details +Job 1 .* holds 1 GPU", "!WHERE")

	// It stays in view as it runs, ends and runs again.
	c.open("end")
	top.shows("2 next +succeeded", "attempt 1")
	top.press("Ry").shows("attempt 2", "2 next +succeeded")
	top.press(escape).shows("No job runs or waits")
}

func TestTopTellsAUserWhyNot(t *testing.T) {
	needRoot(t)
	c := withQueue(t)
	user := c.as(nobody)
	user.submit("-g 1 -t 1h --name own", "true")
	user.submit("-g 1 -t 1h --name newer", "true")
	top := user.top()
	top.shows("newer")
	top.press("cy").shows("job 1 belongs to root", `\$ tessel cancel 1`)
	top.press("jjt").shows("Preview", "job 3 belongs to root")
	top.press(escape).shows("!Preview")
	top.press("m").shows("only mine", "!alpha")
	top.press("Gt").shows(`↑1 +6 +newer`, "1 sooner, 1 later")
	top.press(enter).shows("Applied")
	top.press("2d").shows("only root and the operators' group may drain")
	top.press("5").shows("priority.age", "only operators can change the policy")
	top.press("+").shows("Only root and the operators' group may change")
	equal(t, c.listed(""), "1 2 3 4 6 5")
}

func TestTopOpensAnArraysFailuresWithTheirValuesAndLogs(t *testing.T) {
	c := start(t, "n=1xT4")
	array := c.submit("--grid lr=1,2,3", `echo "ModuleNotFoundError: No module named 'torch{lr}'"; [ {lr} = 1 ] || { [ {lr} = 3 ] && `+gate("end")+`; }`)
	c.awaitTally(array, tallyJSON{Succeeded: 1, Failed: 1, Running: 1})
	top := c.onScreen(170, 50, nil, "top")
	top.shows("1 failed")
	top.press("f").shows(`lr=1 .* succeeded`, `lr=2 .* failed .* exit status 1`)
	top.press("f", enter).shows(`Values +lr=2`, `Diagnosis .*torch2`, "No module named 'torch2'", "╭─ Log")
	top.press("N").shows(`Resubmit job 1\[`)
	top.press("y").shows("Submitted job 2", `\$ tessel resubmit 1_`)
	equal(t, c.reach("2", "failed").Members.Failed, 1)
}

func TestTopPageHasChartsStepsAShellAndASearch(t *testing.T) {
	c := start(t, "n=1xT4")
	c.submit("-g 1 --name train", `tessel exec -- true; seq 200; printf '\033[31mNeedle\033[0m\n'; seq 201 400; exec tessel sim burn --mem 3G --util 100 --for 1h`)
	top := c.top("SHELL=/bin/sh")
	top.shows("train .* running")
	top.press(enter).shows("Utilisation +GPU memory", `100%│.*[▁-█]`, `15G│`, `Steps +0 true +succeeded`)
	top.press("l").shows(`^ 400 *$`) // A search sees only what has arrived.
	top.press("/needle", enter).shows("/needle 1 of 1", "^ Needle", `19\d lines more below`)
	top.press("/", escape).shows("!/needle")
	top.press(escape).shows("WHERE")
	top.press("!").shows("!WHERE")
	top.press("echo in job $TESSEL_JOB_ID$TESSEL_GPUS\r").shows("in job 11")
	top.press("exit 3\r").shows("The shell has ended", `train .* running`)
}

func TestTopKeepsTheChoiceOfColumns(t *testing.T) {
	c := withQueue(t)
	top := c.top("HOME=" + c.work)
	top.shows("USER", "!ACCOUNT")
	top.press("Cjj j ").shows("ACCOUNT", "!USER")
	top.press("qq").endsRestored()
	top = c.top("HOME=" + c.work)
	top.shows("ACCOUNT", "!USER")
	top.press("C0").shows("USER", "!ACCOUNT")
}

func TestTopCommandLineFindsScreensActionsAndJobs(t *testing.T) {
	c := withQueue(t)
	c.ok("cancel", "3")
	top := c.top()
	top.shows("gamma")
	top.press(":tmln", enter).shows("▾now")
	top.press(":gma", enter).shows(`▸ +4 +gamma`)
	top.press(":sort nm\t").shows(":sort by name")
	top.press(enter).shows("NAME▾", `alpha.*\n.*first.*\n▸.*gamma`)
	top.press(":hold", enter).shows(`gamma .* held`)
	top.press(":3", enter).shows("3 beta +cancelled")
	top.press(":99", enter).shows("there is no job 99")
	top.press("6").shows(`held +4 \w+ gamma`, `ended +.*3`)
	top.press("/started", enter, enter).shows(`▸ +1 +first`)
}

func TestTopFiltersTheMembersOfAnOpenArray(t *testing.T) {
	c := start(t, "n=1xT4")
	c.submit("--hold --grid lr=0.1,0.01,0.001", "true")
	top := c.top()
	top.shows(`1\[\]`)
	top.press(right).shows(`1\[3\]`)
	top.press("/lr=0.001", enter).shows(`1\[3\]`, `!1\[2\]`)
	top.press(escape).shows(`1\[2\]`)
}

func TestTopIgnoresKeysInAWindowThatIsTooSmall(t *testing.T) {
	c := withQueue(t)
	top := c.top()
	top.shows("gamma")
	top.resize(30, 8)
	top.shows("The window must be")
	top.press("cyq").endsRestored()
	equal(t, c.show("1").State, "running")
}
