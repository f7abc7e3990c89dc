package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func (c *cluster) selftest(status int, node ...string) string {
	c.t.Helper()
	return c.findings(status, append([]string{"selftest"}, node...)...)
}

func TestSelfTestPassesInEachLayoutAndLeavesNoTrace(t *testing.T) {
	inEachLayout(t, func(t *testing.T, c *cluster) {
		contains(t, c.selftest(0), "ok inventory n", "driver 580.00", "2 x Tesla T4", "simulated", "ok cuda n:0", "ok cuda n:1",
			"ok fence n:0", "denied it 1 other device node", "ok fence n: a job with no GPUs", "ok meter n:1", "ok quota n:0", "was killed", "skipped mig")
		equal(t, c.listed("--all"), "")
		c.awaitStates("idle idle")
		until(t, "its records are gone", func() bool { return len(must(filepath.Glob(filepath.Join(c.dir, "nodes/n/*/4611*")))) == 0 })
		equal(t, c.submit("-g 2", "true"), "1")
	}, "n=2xT4")
}

func TestSelfTestUsesDrainedGPUsAndLeavesJobsAlone(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=2xH100,driver=615", "cut=1xA100-40,mig=3g.20gb/2g.10gb")
	c.configure("allow_root = false\n[hooks]\nprolog = [\"/bin/sh\", \"-c\", \"echo >>" + c.work + "/prologs\"]\n")
	c.start()
	user := c.as(nobody)
	running := user.reach(user.submit("-g 1 --on n", gate("end")), "running")
	c.ok("drain", "n", "cut")
	findings := c.selftest(0, "n")
	contains(t, findings, "skipped cuda n:0: a job holds it", "ok cuda n:1", "ok quota n:1")
	if strings.Contains(string(must(os.ReadFile("/proc/mounts"))), " cgroup2 ") {
		contains(t, findings, "its memory is capped")
	}
	before := c.nodes()[0].GPUs[0]
	contains(t, c.selftest(0, "cut"), "ok mig cut:0/3g.20gb", "ok mig cut:0/2g.10gb", "denied it 2 other device nodes", "warning meter", "dcgm-exporter", "skipped quota")
	equal(t, c.gpu(before.UUID).Instances[0].UUID, before.Instances[0].UUID)
	equal(t, c.show(running.ID).State+" "+c.nodes()[1].State+" "+c.read("prologs"), "running drained \n")
	user.fails(2, words("selftest"), "only root")
	c.fails(2, words("selftest other"), "no node named other")
}

func TestJobWaitsForTheSelfTestEvenIfTheShimDiesInIt(t *testing.T) {
	c := start(t, "n=1xT4")
	// The simulated driver makes no context while this folder is locked, so the self-test cannot end before the shim dies.
	clients := must(os.Open(filepath.Join(c.dir, "sim/n/run/clients")))
	defer clients.Close()
	check(t, syscall.Flock(int(clients.Fd()), syscall.LOCK_EX))
	test := c.command("selftest")
	var said strings.Builder
	test.Stderr = &said
	check(t, test.Start())
	c.awaitStates("testing")
	id := c.submit("-g 1", "tessel sim burn --mem 15G --for 0s")
	contains(t, c.waitsFor(id, "unavailable").Reason.Text, "self-test")
	c.fails(1, words("selftest"), "already running")
	c.crash("shim-n")
	check(t, syscall.Flock(int(clients.Fd()), syscall.LOCK_UN))
	if test.Wait() == nil {
		t.Error("an incomplete self-test passed")
	}
	contains(t, said.String(), "incomplete")
	c.up()
	c.reach(id, "succeeded")
	equal(t, c.listed("--all"), id)
}

func TestSelfTestThroughTheRealLoaderAndFence(t *testing.T) {
	needRoot(t)
	d := prepareFakeDriver(t)
	d.withOwnDevices()
	d.start()
	node := d.nodes()[0].Name
	contains(t, d.selftest(0), "ok inventory", "hard fence, driver 580.65.06", "ok cuda "+node+":1", "through CUDA 12.8", "ok fence "+node+":0",
		"ok fence "+node+": a job with no GPUs", "ok meter "+node+":0", "ok quota")
}

func TestEachCheckOfTheSelfTestCanFail(t *testing.T) {
	t.Parallel()
	oneCard := fmt.Sprintf("0, %s0, Tesla P100-PCIE-16GB, 32768, 580.65.06\n", fakeGPU)
	for name, broken := range map[string]struct {
		settings map[string]string
		says     []string
	}{
		"inventory and meter": {map[string]string{"listing": oneCard, "idle-meter": "1"},
			[]string{"failed inventory", "only Tessel lists GPU 1", "nvidia-smi says 32G", "failed meter", "only 0% utilisation", "skipped fence", "ok quota"}},
		"results": {map[string]string{"wrong-results": "1"}, []string{"ok inventory", "failed cuda", "wrong result", "skipped quota"}},
		"start":   {map[string]string{"init-error": "802"}, []string{"failed cuda", "Fabric Manager", "skipped quota"}},
	} {
		t.Run(name, func(t *testing.T) {
			d := prepareFakeDriver(t)
			d.rootless().start()
			for setting, value := range broken.settings {
				d.set(setting, value)
			}
			contains(t, d.selftest(1), broken.says...)
		})
	}
}
