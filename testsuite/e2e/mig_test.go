package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/sim"
)

func (c *cluster) card() gpuJSON { return c.nodes()[0].GPUs[0] }

func (c *cluster) awaitLayout(want string) {
	c.t.Helper()
	until(c.t, "the layout is "+want, func() bool { return c.card().layout() == want })
}

// byHand makes a one-slice GPU instance behind Tessel's back.
func (c *cluster) byHand(start uint32, finished bool) {
	c.t.Helper()
	device, _ := must(sim.Open(devfs.Root(filepath.Join(c.dir, "sim/n")))).Library().DeviceGetHandleByIndex(0)
	info, _ := device.GetGpuInstanceProfileInfo(gonvml.GPU_INSTANCE_PROFILE_1_SLICE)
	instance, code := device.CreateGpuInstanceWithPlacement(&info, &gonvml.GpuInstancePlacement{Start: start, Size: 1})
	if code == gonvml.SUCCESS && finished {
		part, _ := instance.GetComputeInstanceProfileInfo(0, 0)
		_, code = instance.CreateComputeInstance(&part)
	}
	if code != gonvml.SUCCESS {
		c.t.Fatalf("NVML code %d", code)
	}
}

func TestInstanceOpensItsParentAndItsOwnCapsOnly(t *testing.T) {
	inEachLayout(t, func(t *testing.T, c *cluster) {
		first := c.as(nobody).submit("--mig 3g.20gb -o probe", "echo $CUDA_VISIBLE_DEVICES; "+gate("look")+"; cat $(cat look); echo looked; "+gate("end"))
		own := c.reach(first, "running").gpus()[0]
		for _, profile := range words("2g.10gb 1g.5gb 1g.5gb") {
			c.reach(c.submit("--mig "+profile, gate("end")), "running")
		}
		card := c.card()
		paths, want := append(must(filepath.Glob(filepath.Join(c.dir, "sim/n/dev/dri/*"))), card.DevicePath), []string{card.DevicePath}
		for _, instance := range card.Instances {
			paths = append(paths, instance.CapPaths...)
			if instance.Job == first && instance.UUID == own {
				want = append(want, instance.CapPaths...)
			}
		}
		c.write("list", strings.Join(paths, " "))
		finish(c.program("mv", "list", "look"))
		until(t, "the job has looked", func() bool { return strings.Contains(c.read("probe"), "looked") })
		if got := opened(t, c.read("probe"), paths); !slices.Equal(got, want) || len(want) != 3 || len(paths) != 11 || !strings.HasPrefix(c.read("probe"), own) {
			t.Errorf("of %v it opened %v, and owns %v", paths, got, want)
		}
		if got := card.layout(); got != "2g.10gb@0 1g.5gb@2 1g.5gb@3 3g.20gb@4" {
			t.Error(got)
		}
	}, "n=1xA100-40,mig=dynamic")
}

func TestExistingInstancesAreFollowedAndNeverTouched(t *testing.T) {
	c := start(t, "n=1xA100-40,mig=3g.20gb/2g.10gb")
	before := c.card()
	c.fails(2, words("submit --mig 1g.5gb true"), "are: 2g.10gb, 3g.20gb")
	c.fails(2, words("submit -g 1 true"), "in MIG mode")
	running := c.reach(c.submit("--gpu-mem 4G", gate("end")), "running")
	c.byHand(6, true)
	c.awaitLayout("3g.20gb@0 2g.10gb@4 1g.5gb@6")
	c.output("--mig 1g.5gb", "tessel sim burn --mem 4G --for 0s")
	if after := c.card(); running.gpus()[0] != before.Instances[1].UUID || after.Instances[1].Job != running.ID || after.Instances[0].UUID != before.Instances[0].UUID {
		t.Errorf("before: %+v\nafter: %+v", before.Instances, after.Instances)
	}
}

func TestAmpereSwitchesModeOnlyIfAllowed(t *testing.T) {
	c := prepare(t, "n=2xA30", "kept=1xA30,mig=dynamic")
	c.configure("[[node]]\nname = \"n\"\nmig = \"dynamic\"\n[[node]]\nname = \"n\"\ngpus = [1]\nmig_reset = true\n")
	c.start()
	c.fails(2, words("submit -g 1 --on kept true"), "in MIG mode")
	for _, want := range []struct{ flags, kind string }{{"--mig 2g.12gb", "mig"}, {"-g 2", "gpu"}, {"--mig 1g.6gb+me", "mig"}} {
		devices := c.reach(c.submit("--on n "+want.flags, "tessel sim burn --for 0s"), "succeeded").Attempts[0].Devices
		if last := devices[len(devices)-1]; last.Kind != want.kind || last.Index != 1 {
			t.Errorf("%s got %+v", want.flags, devices)
		}
	}
}

func TestLayoutComesBackAfterAReboot(t *testing.T) {
	c := start(t, "n=1xH100,mig=dynamic")
	for _, profile := range words("3g.40gb 2g.20gb") {
		c.reach(c.submit("--mig "+profile, "sleep 1000"), "running")
	}
	before := c.card()
	c.ok("sim", "reboot", "n")
	c.ends("1", "failed", "node_lost", -1)
	if after := c.card(); after.layout() != "2g.20gb@0 3g.40gb@4" || after.Instances[0].UUID == before.Instances[0].UUID {
		t.Errorf("%+v", after.Instances)
	}
	c.output("--mig 3g.40gb", "tessel sim burn --for 0s")
}

func TestHalfMadeInstanceIsClearedAway(t *testing.T) {
	c := start(t, "n=1xH100,mig=dynamic")
	c.crash("shim-n")
	c.byHand(3, false)
	c.up()
	c.byHand(3, true) // It would find no room if the first were still there.
}

func TestRefusedChangeLeadsToANewPlan(t *testing.T) {
	c := start(t, "n=2xH100,mig=dynamic")
	c.ok("sim", "fault", "n:0", "busy")
	for _, flags := range []string{"--mig 1g.10gb", "-g 1"} {
		if j := c.reach(c.submit(flags, "true"), "succeeded"); j.Attempts[len(j.Attempts)-1].Devices[0].Index != 1 {
			t.Errorf("%s: %+v", flags, j.Attempts)
		}
	}
	both := c.submit("-g 2", "true")
	until(t, "the driver is why it waits", func() bool { return strings.Contains(c.show(both).Reason.Text, "cannot be changed") })
	c.ok("sim", "fault", "n:0", "clear")
	c.reach(both, "succeeded")
	if tries := strings.Count(c.ok("events"), "requeued"); tries == 0 || tries > 8 {
		t.Errorf("jobs were given back %d times", tries)
	}
}

func TestOutsiderKeepsOnlyItsOwnInstance(t *testing.T) {
	c := start(t, "n=1xH100,mig=dynamic")
	c.output("--mig 3g.40gb", "true")
	outsider := c.background("exec tessel sim burn --for 1h")
	until(t, "it is seen", func() bool { return len(c.card().Outsiders) == 1 })
	c.output("--mig 4g.40gb", "true")
	whole := c.submit("-g 1", "true")
	until(t, "it is why the job waits", func() bool { return strings.Contains(c.show(whole).Reason.Text, "outside any job") })
	c.kill(outsider)
	c.reach(whole, "succeeded")
}
