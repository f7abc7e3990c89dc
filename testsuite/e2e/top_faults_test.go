package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestTopShowsTheAgeOfItsDataUntilTheControllerIsBack(t *testing.T) {
	c := start(t, "n=1xT4")
	c.submit("-g 1 --name train", "echo before; "+gate("more")+"; echo afterwards; "+gate("end"))
	top := c.top()
	top.shows("before", `train .* running`)
	top.press("4").shows("Fair share")
	top.press("1").shows("before")
	c.crash("controller")
	top.shows(`Reconnecting… This data is \d+s old`, `train .* running`)
	top.press("h").shows(`\$ tessel hold 1`, "!Held")
	c.up()
	c.open("more")
	c.submit("--hold --name newer", "true")
	top.shows("!Reconnecting", "newer", "afterwards")
}

func TestTopIsNotDrivenByNamesOrLogs(t *testing.T) {
	c := start(t, "n=2xT4")
	c.write("codes", "\x1b]0;stolen\a\x1b[2J\x1b[?1049l\u009b2J\x1b[5;31mred\x1b[0m 日本語\n")
	c.submit("-g 1 --name "+strings.Repeat("日本語🚀", 15), "cat codes; "+gate("end"))
	c.submit("-g 1 --name e\x1b]0;stolen\a", gate("end"))
	top := c.top()
	top.shows(`1 +日本語.*… +\w+ +running .* n:\d`, `2 +e.*stolen.* running`, "red 日本語", "q quit")
	top.press("2").shows("1 日本語.*… .* busy", `2 e\\x1b.* busy`)
	top.press("3").shows(`n:\d .* 1 日本語`)
	for _, code := range []string{"\x1b]0;stolen", "\x1b[?1049l", "\u009b", "\x1b[5;31m"} {
		if strings.Contains(top.raw(), code) {
			t.Errorf("%q reached the terminal", code)
		}
	}
}

// hugeLog is shell text that leaves a log of 5 GB, nearly all of it one line.
const hugeLog = `truncate -s 5G /dev/stdout; exec >>/dev/stdout; echo; seq 100; echo the end`

func TestTopOpensAHugeLogAtItsEnd(t *testing.T) {
	c := start(t, "n=1xT4")
	c.submit("-o log", hugeLog+"; echo >written; "+gate("end"))
	c.await("written") // A log that is opened sooner is followed through all of its 5 GB.
	top := c.top()
	top.shows("the end")
	if size := must(os.Stat(filepath.Join(c.work, "log"))).Size(); size < 5<<30 {
		t.Errorf("the log has %d bytes", size)
	}
	top.press("l").shows(`^ 85 *$`, "tessel logs -f 1")
	top.press(up, up).shows("2 lines more below", "!the end")
	top.press("g").shows(`^ 1 *$`)
	top.press("G").shows("the end")
}

func TestTopSuitsItsTerminal(t *testing.T) {
	c := withQueue(t)
	top, colour := c.top("NO_COLOR=1", "LC_ALL=C"), regexp.MustCompile(`\x1b\[(\d+;)*[34][0-8][;m]`)
	top.shows(`> +1 +first`)
	top.press("2").shows(`1 first +[#.]+ `)
	top.press("3").shows("2 alpha")
	top.press("1Gt").shows(`1 \^2 +4 +gamma`)
	if strings.ContainsFunc(top.raw(), func(r rune) bool { return r > '~' }) || colour.MatchString(top.raw()) {
		t.Errorf("got %q", top.raw())
	}

	top = c.top()
	top.shows("gamma")
	equal(t, colour.MatchString(top.raw()), true)
	top.resize(30, 8)
	top.shows("The window must be at least")
	top.resize(180, 40)
	top.shows(`╭─ 1 first .*╭─ GPUs`, "╭─ Events", `FORECAST +PRIO▾`)
}

func TestTopRestoresTheTerminalHoweverItEnds(t *testing.T) {
	c := start(t, "n=1xT4")
	for _, end := range []struct {
		key    string
		signal syscall.Signal
	}{{key: "q"}, {key: "/\x03"}, {signal: syscall.SIGTERM}, {signal: syscall.SIGHUP}, {signal: syscall.SIGINT}} {
		top := c.top()
		top.shows("No job runs")
		if top.lineModes() == top.modesBefore {
			t.Error("it never took the terminal")
		}
		top.press(end.key)
		if end.signal != 0 {
			check(t, top.command.Process.Signal(end.signal))
		}
		top.endsRestored()
	}
}

func TestDemoShowsEveryKindOfJobAndLeavesNothing(t *testing.T) {
	c := prepareDemo(t)
	top := c.onScreen(80, 24, nil, "demo")
	top.shows("vision", "speech", "robots", "studio", `3g\.40gb`, `0\.5`, `pretrain .* queued`, `eval .* running`, "t on the job named pretrain")
	top.shows(`poster .* preempted`)
	top.press("/pretrain", enter, "t").shows(`pretrain .* sooner`, `sweep .* later`)
	top.press(escape).shows("!Preview")
	top.press("3").shows("▾now", `big:0 +.*\d+ \w+.* ·* ?\d+.*~`)
	top.press("4").shows(`A100-80 +\d\d\.\dh`, `notebook +robots`)
	top.press("7").shows(`user vision +\d`, `redshift +node`, "new driver")
	top.press("q").endsRestored()
	c.checkDemoLeftNothing()
}
