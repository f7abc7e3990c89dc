package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// `make test-gpu` runs this. It changes no GPU's settings, but those of the card whose index
// TESSEL_TEST_GPU_MIG gives: that one has its MIG mode and its instances changed.
func TestRealHardware(t *testing.T) {
	if os.Getenv("TESSEL_TEST_GPU") == "" {
		t.Skip("only for make test-gpu")
	}
	if out, err := exec.Command("nvidia-smi", "-L").CombinedOutput(); err != nil {
		t.Fatalf("no NVIDIA GPU was found, so nothing was tested: %v %s", err, out)
	}
	needRoot(t)
	c := prepare(t)
	c.env = append(c.env, "LD_LIBRARY_PATH="+os.Getenv("LD_LIBRARY_PATH"))
	index := os.Getenv("TESSEL_TEST_GPU_MIG")
	if index != "" {
		c.configure(fmt.Sprintf("[[node]]\nname = \"*\"\ngpus = [%s]\nmig = \"dynamic\"\nmig_reset = true\n", index))
	}
	c.start()
	findings := c.selftest(0)
	t.Log("\n" + findings)
	contains(t, findings, "ok inventory", "ok cuda", "ok fence")
	if index != "" {
		c.checkInstancesOnDemand()
	}
}

func TestInstancesOnDemandPassTheSelfTest(t *testing.T) {
	needRoot(t)
	start(t, "n=1xH100,mig=dynamic").checkInstancesOnDemand()
}

// checkInstancesOnDemand has jobs cut the dynamic card, runs the self-test on what they leave, and makes the card whole again.
func (c *cluster) checkInstancesOnDemand() {
	var dynamic gpuJSON
	whole := 0
	for _, gpu := range c.nodes()[0].GPUs {
		if gpu.MIG.Switchable {
			dynamic = gpu
		}
		if gpu.State == "idle" && (!gpu.MIG.Enabled || gpu.MIG.Switchable) {
			whole++
		}
	}
	if len(dynamic.MIG.Profiles) == 0 {
		c.t.Fatal("no card can be cut on demand")
	}
	small := "--mig " + dynamic.MIG.Profiles[0]
	first := c.reach(c.submit(small, gate("end")), "running")
	c.output(small, "true")
	c.open("end")
	c.reach(first.ID, "succeeded")
	if findings := c.selftest(0); strings.Count(findings, "ok mig") < 2 {
		c.t.Errorf("the two instances were not both tried:\n%s", findings)
	}
	c.output(fmt.Sprint("-g ", whole), "true")
	if c.gpu(dynamic.UUID).MIG.Enabled {
		c.t.Error("the card is still in MIG mode")
	}
}
