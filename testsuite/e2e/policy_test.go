package e2e

import (
	"math"
	"os"
	"path/filepath"
	"testing"
)

type priorityJSON struct {
	Priority int
	Terms    map[string]int
}

func (c *cluster) reconfigure(text string) {
	check(c.t, os.WriteFile(filepath.Join(c.root, "tessel.toml"), []byte(text), 0o644))
}

func TestUsersReorderOnlyTheirOwnJobs(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=1xT4")
	c.configure("priority = { fair_share = 0 }")
	c.start()
	a, b := c.as(nobody), c.as(stranger)
	c.reach(c.submit("-g 1 -t 1h", gate("end")), "running")
	for _, who := range []*cluster{a, b, a, b} {
		who.submit("-g 1 -t 1h", "true")
	}
	order := func(want string) {
		t.Helper()
		equal(t, c.listed("--state queued"), want)
	}
	preview := decode[struct {
		Moves []struct {
			ID    string
			Shift float64 `json:"shift_s"`
		}
	}](a, words("move 4 --top --dry-run")...)
	if m := preview.Moves; len(m) != 2 || m[0].ID != "4" || m[1].ID != "2" || m[0].Shift > -7000 || m[0].Shift != -m[1].Shift {
		t.Errorf("%+v", m)
	}
	order("2 3 4 5")
	a.ok(words("move 4 --top")...)
	order("4 3 2 5")
	for line, want := range map[string]string{
		"move 5 --before 4": "would gain on others", "move 4 --bottom": "belongs to nobody", "priority 5 --adjust 1": "only an operator",
		"priority 4 --adjust -1": "belongs to nobody", "undo 1": "operators", "undo": "you have made no change", "policy set age=1": "operators",
		"reload": "operators", "reserve add --on n --for 1h": "operators",
	} {
		b.fails(2, words(line), want)
	}
	b.ok(words("priority 3 --adjust -500")...)
	c.ok(words("move 5 --top")...)
	c.ok(words("policy set queue.default.priority=70")...)
	c.crash("controller")
	c.up()
	order("5 4 2 3")
	p := decode[priorityJSON](c, "priority", "3")
	equal(t, [3]int{p.Terms["queue"], p.Terms["adjustment"], p.Priority - p.Terms["age"]}, [3]int{70, -500, -430})
	contains(t, c.ok("changes", "--wide"), "nobody  moved job 4", "54321   set the adjustment of job 3", "root    set queue.default.priority from 0 to 70")
	for _, who := range []*cluster{c, c, b, a} {
		who.ok("undo")
	}
	order("2 3 4 5")
	equal(t, decode[priorityJSON](c, "priority", "3").Terms["queue"], 0)
	a.fails(2, words("undo 1"), "already undone")
}

func TestFairShareCountsAShardAsItsShare(t *testing.T) {
	needRoot(t)
	c := start(t, "n=2xT4")
	heavy, light := c.as(nobody), c.as(stranger)
	// The whole GPU is held from before the shard until after it, so it counts for more however long either takes.
	whole := c.reach(heavy.submit("-g 1", gate("end")), "running").ID
	shard := c.reach(light.submit("-g 0.25 -t 1s", gate("never")), "failed").ID
	c.open("end")
	c.reach(whole, "succeeded")
	held := map[string]float64{"nobody": c.deviceUsage(whole).Held, "54321": c.deviceUsage(shard).Held}
	c.crash("controller")
	c.up()
	users := decode[struct {
		Users []struct {
			Name string
			Use  float64 `json:"faded_gpu_s"`
		}
	}](c, "shares").Users
	equal(t, len(users), 2)
	for _, user := range users {
		if want := held[user.Name] * map[string]float64{"nobody": 1, "54321": 0.25}[user.Name]; math.Abs(user.Use-want) > 0.02 {
			t.Errorf("%s has used %v GPU-seconds, want %v", user.Name, user.Use, want)
		}
	}
	c.ok(words("policy set fair_share=100000000")...)
	first, second := heavy.submit("--hold", "true"), light.submit("--hold", "true")
	equal(t, c.listed(""), second+" "+first)
}

func TestQueuesAndLimits(t *testing.T) {
	needRoot(t)
	c := prepare(t, "a=3xT4", "b=1xP100")
	c.configure(`limits = { gpus_per_user = 2 }
queue = [{ name = "short", default_time = "10m", max_time = "1h", waiting_per_user = 1, nodes = ["b"], users = ["nobody"] }]
rule = [{ when = '"P100" in job.models', set = { queue = "short" } }, { when = 'job.cpus > 4', reject = "at most 4 CPUs" }]`)
	c.start()
	a, b := c.as(nobody), c.as(stranger)
	for flags, want := range map[string]string{
		"-g 3": "could never start", "-q nope": "there are default and short", "-q short -t 2h": "at most 1h", "-c 5": "at most 4 CPUs",
		"-q short --array 1-2": "at most 1 job waiting",
	} {
		a.fails(2, words("submit "+flags+" true"), want)
	}
	b.fails(2, words("submit -q short true"), "is for nobody")
	equal(t, a.output("-q short", "echo $TESSEL_NODE"), "b\n")
	routed := a.submit("-g 1 --model p100 --hold", "true")
	contains(t, c.ok("show", routed), "short", "--time 10m")
	a.fails(2, words("submit -q short true"), "and has 1")

	c.reach(a.submit("-g 1 --on a", gate("end")), "running")
	limited := a.submit("-g 2", "true")
	c.waitsFor(limited, "limit")
	// It has no time limit, so it could not start on GPUs that were reserved.
	c.reach(b.submit("-g 2", gate("end")), "running")
	c.open("end")
	c.ok("wait", limited)
}

func TestReloadAppliesAGoodFileAndKeepsTheOldForABadOne(t *testing.T) {
	c := prepare(t, "n=2xT4")
	c.configure("limits = { gpus_per_user = 1 }")
	c.start()
	c.reach(c.submit("-g 1", gate("end")), "running")
	limited := c.submit("-g 1", "true")
	c.waitsFor(limited, "limit")
	c.reconfigure("[[queue]]\nname = 'new'\nmax_tim = '1h'\n")
	c.fails(2, words("reload"), "tessel.toml:3", "queue.max_time", "old configuration stays")
	c.fails(2, words("submit -q new true"), "no queue named")
	c.ok(words("policy set age=7")...)
	c.reconfigure("\ufeffhooks.notify = '/no/such/file'\r\n[[queue]]\r\nname = 'new'\r\n")
	c.fails(0, words("reload"), "priority.age stays at 7", "/no/such/file is missing")
	c.ok("wait", limited)
	c.submit("-q new --hold", "true")
	c.reconfigure("")
	c.fails(2, words("reload"), "job 3 is in it")
}

func TestReservedGPUsAreForTheirUser(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	guest, others := c.as(nobody), c.as(stranger)
	equal(t, c.ok(words("reserve add --on n -g 1 --user nobody --from +1h --for 1h")...), "1\n")
	c.fails(2, words("reserve add --on n -g 1 --from +90m --for 1h"), "no other reservation")
	c.fails(2, words("reserve add --on n --user no-such-user --for 1h"), "no user named")
	endless := others.submit("-g 1", "true")
	c.waitsFor(endless, "reservation")
	c.ok("wait", others.submit("-g 1 -t 10m", "true"), guest.submit("-g 1 -t 90m", "true"), others.submit("-g 1 --preemptible", "true"))
	c.crash("controller")
	c.up()
	contains(t, c.ok("reserve", "list"), "nobody")
	c.waitsFor(endless, "reservation")
	others.fails(2, words("reserve remove 1"), "operators")
	c.ok(words("reserve remove 1")...)
	c.ok("wait", endless)

	c.ok(words("reserve add --on n --for 1h --reason driver")...)
	c.waitsFor(guest.submit("-g 1 -t 1m --preemptible", "true"), "reservation")
}
