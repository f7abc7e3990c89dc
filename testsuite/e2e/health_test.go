package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/enforce/process"
)

func (c *cluster) states() string {
	var states []string
	for _, gpu := range c.nodes()[0].GPUs {
		states = append(states, gpu.State)
	}
	return strings.Join(states, " ")
}

func (c *cluster) awaitStates(want string) {
	c.t.Helper()
	until(c.t, "the GPUs are "+want, func() bool { return c.states() == want })
}

func TestBrokenCardAloneLeavesServiceAndItsJobIsRequeued(t *testing.T) {
	t.Parallel()
	for fault, says := range map[string]string{"xid=48": "XID 48", "xid=79": "XID 79", "xid=74": "NVLink", "lost": "lost"} {
		t.Run(fault, func(t *testing.T) {
			c := start(t, "n=4xT4")
			victim, bystander := c.submit("-g 1", "echo $TESSEL_ATTEMPT; "+gate("end")), c.submit("-g 1", gate("end"))
			c.await("tessel-1.out")
			c.reach(bystander, "running")
			c.ok("sim", "fault", "n:1", "xid=31")
			c.ok("sim", "fault", "n:0", fault)
			c.awaitStates("down busy busy idle")
			until(t, "it runs again", func() bool { return ownLines(c.read("tessel-1.out")) == "1\n2\n" })
			c.crash("controller", "shim-n")
			c.up()
			contains(t, c.card().Reason, says)
			c.open("end")
			if a, b := c.reach(victim, "succeeded"), c.reach(bystander, "succeeded"); a.Attempts[0].Reason.Code != "gpu_fault" || len(b.Attempts) != 1 {
				t.Errorf("%+v\n%+v", a, b)
			}
			c.ok("sim", "fault", "n:0", "clear")
			c.ok("resume", "n:0")
			c.awaitStates("idle idle idle idle")
			c.crash("shim-n")
			c.up()
			c.output("-g 4", "true")
		})
	}
}

func TestErrorWhileTheShimIsDownIsFoundInTheKernelsLog(t *testing.T) {
	c := start(t, "n=2xT4,driver=535")
	c.crashOnlyShim()
	c.ok("sim", "fault", "n:0", "xid=13")
	c.ok("sim", "fault", "n:1", "xid=95")
	c.up()
	if c.states() != "idle down" {
		t.Error(c.states())
	}
}

func TestCardReturnsByItselfAfterTheResetThatTheDriverAskedFor(t *testing.T) {
	c := start(t, "n=1xT4")
	c.ok("sim", "fault", "n:0", "xid=154")
	id := c.submit("-g 1", "true") // It comes before the shim's next look, and must not start.
	until(t, "the card is why it waits", func() bool { return strings.Contains(c.show(id).Reason.Text, "reset") })
	c.ok("sim", "fault", "n:0", "clear")
	c.reach(id, "succeeded")
}

func TestContainedMemoryErrorEndsNoJobUntilItGrowsWorse(t *testing.T) {
	t.Parallel()
	for _, worse := range []string{"xid=154", "xid=74", "lost"} {
		t.Run(worse, func(t *testing.T) {
			c := start(t, "n=1xT4")
			const shard = "-g 0.25"
			spared, hit, last := c.submit(shard, gate("end")), c.submit(shard, gate("end")+"; exit 1"), c.submit(shard, gate("never"))
			for _, id := range []string{spared, hit, last} {
				c.reach(id, "running")
			}
			c.ok("sim", "fault", "n:0", "xid=94")
			until(t, "the card leaves service", func() bool { return strings.Contains(c.card().Reason, "once its jobs have ended") })
			c.crash("shim-n")
			c.up()
			c.open("end")
			equal(t, len(c.reach(spared, "succeeded").Attempts), 1)
			equal(t, c.reach(hit, "queued").Attempts[0].Reason.Code, "gpu_fault")
			equal(t, c.show(last).State, "running")
			c.ok("sim", "fault", "n:0", worse)
			equal(t, c.reach(last, "queued").Attempts[0].Reason.Code, "gpu_fault")
		})
	}
}

func TestHungCardStopsNeitherTheShimNorOtherCards(t *testing.T) {
	c := start(t, "n=2xH100,mig=dynamic")
	onHung := c.submit("--mig 7g.80gb", gate("end"))
	c.reach(onHung, "running")
	c.ok("sim", "fault", "n:0", "hang")
	c.output("--mig 1g.10gb", "true")
	c.awaitStates("down idle")
	c.output("-g 1", "true") // The change of mode needs a new NVML process.
	c.crash("shim-n")
	c.up()
	c.ends(c.submit("-g 0.1", "tessel sim burn --mem 20G --for 1h"), "failed", "gpu_quota", 137)
	c.fails(1, words("resume n:0"), "does not answer")
	if children := process.Helpers(c.dir + "/sim/"); len(children) == 0 || len(children) > 2 || c.show(onHung).State != "running" {
		t.Errorf("the shim has the NVML children %v, and the job on the hung card is %s", children, c.show(onHung).State)
	}
	c.ok("sim", "fault", "n:0", "clear")
	c.open("end")
	c.output("-g 2", "true")
}

func TestCardThatIsMissingAfterABootIsFlagged(t *testing.T) {
	c := start(t, "n=3xT4")
	before := c.nodes()[0].GPUs
	c.ok("drain", "n:2", "--reason", "fan")
	c.ok("sim", "fault", "n:0", "missing")
	c.ok("sim", "reboot", "n")
	c.awaitStates("idle drained down")
	after := c.nodes()[0].GPUs
	if after[1].UUID != before[2].UUID || after[2].UUID != before[0].UUID {
		t.Fatalf("%+v", after)
	}
	contains(t, after[2].Reason+after[1].Reason, "missing", "fan")
	if got := c.reach(c.submit("-g 1", "tessel sim burn --for 0s"), "succeeded").gpus()[0]; got != before[1].UUID {
		t.Errorf("the job ran on %s", got)
	}
	c.ok("resume", "n")
	c.awaitStates("idle idle")
}

func TestDrain(t *testing.T) {
	c := start(t, "a=2xT4", "b=1xT4")
	id := c.submit("-g 1 --not-on b", "echo $TESSEL_GPU_UUIDS; "+gate("end"))
	first := c.await("tessel-1.out")
	c.reach(id, "running")
	c.ok("drain", "a:0", "--reason", "fan rattles")
	c.crash("controller")
	c.up()
	contains(t, c.card().Reason, "fan rattles")
	if c.states() != "drained idle" || c.show(id).State != "running" {
		t.Errorf("the GPUs are %s, and the job is %s", c.states(), c.show(id).State)
	}
	c.ok("drain", "a:0", "--evict", "--wait")
	second := c.reach(id, "running").gpus()[0]
	until(t, "its output goes on", func() bool { return slices.Equal(words(ownLines(c.read("tessel-1.out"))), []string{first, second}) })
	drain := c.command("drain", "a", "--wait")
	check(t, drain.Start())
	until(t, "the node is drained", func() bool { return c.nodes()[0].State == "drained" })
	next := c.submit("--on a", "true")
	until(t, "the drain is why it waits", func() bool { return strings.Contains(c.show(next).Reason.Text, "drained by") })
	c.open("end")
	check(t, drain.Wait())
	if c.show(id).State != "succeeded" {
		t.Error("drain --wait returned early")
	}
	c.fails(2, words("drain a:2"), "no GPU a:2")
	c.fails(2, words("resume c"), "no node named c")
	if os.Geteuid() == 0 {
		c.as(nobody).fails(2, words("resume a"), "only root")
	}
	c.ok("resume", "a")
	c.ok("resume", "a:0")
	c.output("-g 2", "true")
}

func TestSeveralNodesAndCardsAreDrainedAtOnce(t *testing.T) {
	c := start(t, "a=3xT4", "b=1xT4")
	c.ok(words("drain a:0,2 b --wait")...)
	equal(t, c.states(), "drained idle drained")
	only := decode[[]nodeJSON](c, "nodes", "b")
	if len(only) != 1 || only[0].State != "drained" {
		t.Errorf("%+v", only)
	}
	contains(t, c.doctor(0), "warning gpu a:2: it takes no jobs")
	c.fails(2, words("nodes c"), "no node named c")
	c.fails(2, words("drain a:1,x"), "not NODE or NODE:INDEX")
	c.fails(2, words("resume c a:0,2 b"), "no node named c", "b is in service")
	equal(t, c.states(), "idle idle idle")
}

func TestResumingADrainedNodeLeavesItsBrokenAndDrainedCardsOut(t *testing.T) {
	c := start(t, "n=3xT4")
	c.ok("sim", "fault", "n:0", "xid=48")
	c.ok("drain", "n:1")
	c.awaitStates("down drained idle")
	c.ok("drain", "n")
	c.ok("resume", "n")
	c.output("-g 1", "true")
	if c.states() != "down drained idle" {
		t.Error(c.states())
	}
}

func TestErrorThatComesWithAHangIsNotLost(t *testing.T) {
	c := start(t, "n=1xT4,driver=550")
	c.ok("sim", "fault", "n:0", "hang")
	c.awaitStates("down")
	c.ok("sim", "fault", "n:0", "xid=119")
	c.ok("sim", "fault", "n:0", "clear")
	until(t, "the error is the reason", func() bool { return strings.Contains(c.card().Reason, "XID 119") })
}

func TestLargeProcessIsNoDesktopWhateverItsName(t *testing.T) {
	c := start(t, "n=1xRTX4090")
	check(t, os.Symlink(filepath.Join(bin, "tessel"), filepath.Join(c.work, "Xorg")))
	c.background("exec ./Xorg sim burn --mem 20G --for 1h")
	c.awaitStates("foreign")
}

func TestJobWaitsBehindAnOutsiderAndCanBeCancelled(t *testing.T) {
	c := start(t, "n=1xT4")
	outsider := c.background("exec tessel sim burn --for 1h >started")
	c.await("started")
	id := c.submit("-g 0.25", "touch ran") // It comes before the shim's next look, and must not start.
	until(t, "why names it", func() bool { return strings.Contains(c.ok("why", id), strconv.Itoa(outsider)) })
	c.ok("cancel", id)
	c.ends(id, "cancelled", "cancelled", -1)
	if _, err := os.Stat(filepath.Join(c.work, "ran")); err == nil {
		t.Error("the job ran beside the outsider")
	}
}

func TestDesktopDoesNotBlockTheOnlyCardButARenderDoes(t *testing.T) {
	c := start(t, "n=1xRTX4090")
	for _, name := range words("Xorg firefox blender") {
		check(t, os.Symlink(filepath.Join(bin, "tessel"), filepath.Join(c.work, name)))
	}
	draw := func(name, memory string) {
		c.background(fmt.Sprintf("exec ./%s sim burn --graphics --mem %s --for 1h >%[1]s.out", name, memory))
		c.await(name + ".out")
	}
	draw("Xorg", "300M")
	draw("firefox", "200M")
	c.output("-g 1", "true")
	contains(t, strings.Join(words(c.ok("nodes")), " "), "desktop: Xorg", "firefox")
	draw("blender", "8G")
	c.awaitStates("foreign")
	contains(t, c.card().Reason, "blender")
}
