package e2e

import (
	"strings"
	"testing"
)

func TestTopDrawsEachCardAndDrains(t *testing.T) {
	c := start(t, "a=1xH100,mig=3g.40gb/2g.20gb", "b=4xT4")
	for _, flags := range []string{"--mig 3g.40gb --name asr", "-g 1 --on b --name whole", "-g 0.5 --on b --name half"} {
		c.reach(c.submit(flags, "tessel sim burn --mem 3G --util 100 --for 1h"), "running")
	}
	top := c.top("NO_COLOR=1")
	top.shows("half")
	top.click("GPUs").shows(`└ 3g\.40gb +\w+ 1 asr`, `└ 2g\.20gb +free`, `T4 +\w+ 2 whole +■+·* +\d+% ■+·+ +3G/15G +\d+C busy`, `└ 0\.5 +\w+ 3 half`)
	c.background("CUDA_VISIBLE_DEVICES=2 exec tessel sim burn --node b --for 1h")
	c.ok(words("sim fault b:3 xid=48")...)
	top.shows(`2 T4 +outside: .* foreign`, `3 T4 .*48.* dead`, "1 GPU dead")
	top.press("g  d").shows(`Drain a.* a:0\?`)
	top.press("new fans", enter).shows("Drained", `tessel drain a --reason 'new fans'`, `0 H100 .* drained`)
	contains(t, c.nodes()[0].Reason, "new fans")
	top.press("v").shows(`a x .*b [█▒]{2}!x`)
	top.press("vg  r").shows("Resumed", `0 H100 .* shared`)
	top.press("/t4", enter).shows("!H100")
	top.click("3 half").press(enter).shows(`▸ +3 +half .* running`)
}

func TestTopChartsReservationsAndTheirHoles(t *testing.T) {
	c := start(t, "n=2xT4")
	c.reach(c.submit("-g 1 -t 1h --name long", gate("end")), "running")
	c.submit("-g 2 -t 30m --name wide", "true")
	c.reach(c.submit("-g 1 -t 20m --name fill", gate("end")), "running")
	top := c.top("NO_COLOR=1")
	top.shows("fill")
	top.press("3j").shows(`n:0 +·+\[1 long=+\]░ ?2`, `▸ n:1 +·+\[3.*\]·+░ ?2`, "4h across", `after a hole of (40|3\d)m`, `▾now`, `│\d\d:[03]0`)
	top.press("++").shows("1h across", "!░ 2 wide")
	top.press(right, right, right).shows("░ 2 wide", "!▾now", `!\[3 fill`)
	c.ok("reserve", "add", "--on", "n", "--from", "+30m", "--for", "20m")
	top.shows(`n:0 .*▓ maintenance over 1 ▓`, `n:1 .*▓ for maintenance ▓`)
	top.press("0").shows("▾now", "4h across")
	top.press(enter).shows(`▸ +3 +fill`)
}

func TestTopReportsUsage(t *testing.T) {
	c := start(t, "n=2xT4")
	c.reach(c.submit("-g 1 --account lab --name lazy", "tessel sim burn --util 10 --for 1h"), "running")
	until(t, "it has been measured", func() bool { return strings.Contains(c.ok("report", "--waste"), "lazy") })
	top := c.top()
	top.shows("lazy")
	top.press("4").shows("last 7 days, by model", `T4 .* ■+·+`, "■ whole", "· idle", "Fair share", `100% +100% +■`, "GPU hours by day: T4", "No job left")
	top.press("b").shows("by user", "tessel report --by user --from 7d")
	top.press("bp").shows("last 30 days, by account", `lab .* 100% .* ■+`, "ACCOUNT +DUE")
	top.press(enter).shows("Jobs of the account lab", `▸ +1 +lazy`)
	top.press(enter).shows(`▸ +1 +lazy .* running`)
	top.press("4", left).shows("ACCOUNT +DUE")
	top.press("BBB").shows("by day", `\d{4}-\d\d-\d\d .*■`)
	top.press("5").shows("account.lab.share +1")
}

func TestTopPreviewsAppliesAndUndoesAWeight(t *testing.T) {
	c := start(t, "n=2xT4")
	c.reach(c.submit("-g 2 -t 1h", gate("end")), "running")
	c.submit("-g 1 -t 1h --name small", "true")
	c.submit("-g 2 -t 2h --name large", "true")
	top := c.top()
	top.shows("large")
	top.press("5").shows("priority.size +0")
	top.click("priority.size").press("+").shows("Preview: priority.size from 0 to 1000", `1 ↑1 +3 +large .* 1h sooner`, `2 ↓1 +2 +small .* 2h later`)
	top.press(escape).shows("Nothing was changed")
	equal(t, c.listed(""), "1 2 3")

	top.press(enter, "lots", enter).shows("Preview: priority.size from 0 to lots", "!Asking", "!would")
	top.press(escape).shows("!Preview")
	top.press(enter, "750", enter).shows("1h sooner", `\$ tessel policy set priority.size=750`)
	top.press(enter).shows(`priority.size +750 .* set live, in place of 0`, "set priority.size from 0 to 750")
	equal(t, c.listed(""), "1 3 2")
	top.press("x").shows("from 750 to 0", "2h sooner", "tessel policy unset priority.size")
	top.press(escape).shows("!Preview")

	top.press("u").shows("priority.size +0", `\(undone\) set priority.size`)
	equal(t, c.listed(""), "1 2 3")
}

func TestTopOncePrintsEachScreenPlainly(t *testing.T) {
	c := withQueue(t)
	c.waitsFor("4", "resources")
	for screen, want := range map[string]string{"queue": "gamma", "gpus": "1 first", "timeline": "2 alpha", "usage": "Fair share", "policy": "priority.age", "events": "submitted", "limits": "Budgets"} {
		frame := c.ok("top", "--once", "--screen", screen)
		contains(t, frame, want)
		if strings.Count(frame, "\n") != 24 || strings.Contains(frame, "??") || strings.ContainsFunc(frame, notPlain) {
			t.Errorf("%s:\n%s", screen, frame)
		}
	}
	c.fails(2, words("top"), "needs a terminal", "--once")
}

func notPlain(r rune) bool { return r > '~' || r < ' ' && r != '\n' }
