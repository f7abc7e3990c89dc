package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These are machines on which NVML answers, but a CUDA program would fail.

func TestNoJobIsLostToAMachineWhereCUDACannotStart(t *testing.T) {
	t.Parallel()
	for _, broken := range []struct{ model, target, fault, remedy string }{
		{"H100", "n", "driver-mismatch", "reboot the machine"},
		{"H100", "n", "fabric", "nvidia-fabricmanager"},
		{"A100-40", "n", "fabric", "nvidia-fabricmanager"},
		{"A100-40,mig=dynamic", "n", "fabric", "nvidia-fabricmanager"},
		{"H100", "n:0", "remap-failed", "replaced"},
		{"H100", "n:0", "prohibited", "nvidia-smi -c DEFAULT"},
	} {
		t.Run(broken.model+" "+broken.fault, func(t *testing.T) {
			c := start(t, "n=1x"+broken.model)
			c.ok("sim", "fault", broken.target, broken.fault)
			array := c.submit("--gpu-mem 4G --array 1-12", "tessel sim burn --for 0s")
			until(t, "the array waits, and why has the remedy", func() bool {
				return c.show(array).Members == tallyJSON{Waiting: 12} && strings.Contains(strings.Join(words(c.ok("why", array)), " "), broken.remedy)
			})
			equal(t, c.states(), "down")
			contains(t, c.card().Reason, broken.remedy)
			c.output("", "true")
			c.ok("sim", "fault", broken.target, "clear")
			c.awaitTally(array, tallyJSON{Succeeded: 12})
		})
	}
}

func TestShimThatStartsAfterADriverUpgradeKeepsItsCardsAndJobs(t *testing.T) {
	c := start(t, "n=2xT4")
	running := c.reach(c.submit("-g 1", gate("end")), "running")
	c.ok("sim", "fault", "n", "driver-mismatch")
	c.crashOnlyShim()
	c.up()
	c.fails(1, words("resume n"), "differ in version")
	waiting := c.submit("-g 1", "tessel sim burn --for 0s")
	contains(t, c.waitsFor(waiting, "unavailable").Reason.Text, "differ in version", "reboot")
	contains(t, c.doctor(1), "failed driver", "differ in version")
	c.ok("sim", "fault", "n", "clear")
	c.reach(waiting, "succeeded")
	c.open("end")
	equal(t, c.reach(running.ID, "succeeded").history(), "exit")
}

func TestJobsOwnQuickFailureIsNotBlamedOnTheMachine(t *testing.T) {
	c := start(t, "n=1xT4")
	equal(t, c.ends(c.submit("-g 1", "exit 3"), "failed", "exit", 3).history(), "exit")
}

func TestCUDACheckLeavesHeldCardsAloneAndDelaysNoLaunch(t *testing.T) {
	d := prepareFakeDriver(t)
	d.rootless().start()
	node := d.nodes()[0].Name
	equal(t, strings.Join(d.inits(), ""), fakeGPU+"0,"+fakeGPU+"1\n")
	held := d.reach(d.submit("-g 1", gate("end")), "running").gpus()[0]
	d.set("init-hangs", "1")
	d.ok("resume", node)
	until(t, "a check is under way", func() bool { return len(d.inits()) > 1 })
	d.output("-g 1", "true")
	d.set("init-hangs", "0")
	if later := d.inits()[1:]; slices.ContainsFunc(later, func(visible string) bool { return strings.Contains(visible, held) }) {
		t.Errorf("%s is held, and CUDA was started on %q", held, later)
	}
	if contexts := must(filepath.Glob(filepath.Join(d.folder, "client-*"))); len(contexts) > 0 {
		t.Errorf("the check made contexts: %v", contexts)
	}
}

func TestPeriodicCheckFindsTheOneCardOnWhichCUDAFails(t *testing.T) {
	d := prepareFakeDriver(t)
	d.rootless().start()
	d.set("bad-card-0", "1")
	d.awaitStates("down idle")
	contains(t, d.card().Reason, "CUDA cannot start", "error 999")
	d.set("bad-card-0", "0")
	d.awaitStates("idle idle")
}

func TestMachineWithoutLibcudaSaysWhatToInstall(t *testing.T) {
	d := prepareFakeDriver(t)
	// An empty file hides any real libcuda, and fails to load as a missing one does.
	check(t, os.Truncate(filepath.Join(d.folder, "libcuda.so.1"), 0))
	d.rootless().start()
	equal(t, d.states(), "down down")
	contains(t, d.doctor(1), "failed cuda", "install the CUDA library")
}

func TestRequestForARebootIsOneProblemOfTheNode(t *testing.T) {
	c := start(t, "n=3xH100")
	victim, bystander := c.reach(c.submit("-g 1", gate("never")), "running"), c.reach(c.submit("-g 1", gate("end")), "running")
	c.ok("sim", "fault", "n", "reboot-needed")
	c.ok("sim", "fault", fmt.Sprint("n:", victim.Attempts[0].Devices[0].Index), "xid=79")
	until(t, "the reboot is why the victim waits", func() bool { return strings.Contains(c.show(victim.ID).Reason.Text, "reboot") })
	node := c.nodes()[0]
	equal(t, node.State+" "+c.gpu(bystander.gpus()[0]).State, "down busy")
	contains(t, node.Reason, "reboot")
	if asked := node.GPUs[0].Reason + node.GPUs[1].Reason + node.GPUs[2].Reason; strings.Count(asked, "reset") != 1 {
		t.Errorf("only the broken card should ask for a reset: %+v", node)
	}
	c.open("end")
	equal(t, c.reach(bystander.ID, "succeeded").history(), "exit")
	c.ok("sim", "reboot", "n")
	equal(t, c.reach(victim.ID, "running").history(), "gpu_fault")
}

func TestExclusiveCardTakesWholeJobsAndNoShards(t *testing.T) {
	c := start(t, "a=1xT4", "b=1xT4")
	c.ok("sim", "fault", "a:0", "exclusive")
	onA := c.submit("-g 0.25 --on a", "true")
	contains(t, c.waitsFor(onA, "unavailable").Reason.Text, "exclusive", "--gpus 1")
	equal(t, c.output("-g 0.25", "echo $TESSEL_NODE"), "b\n")
	equal(t, c.reach(c.submit("--gpu-mem 1G --on a", "true"), "succeeded").Attempts[0].Devices[0].Kind, "gpu")
	c.ok("sim", "fault", "a:0", "clear")
	c.reach(onA, "succeeded")
}
