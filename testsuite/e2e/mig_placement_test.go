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

func TestSeveralGPUsAreWholeCardsAndNeverInstances(t *testing.T) {
	c := prepare(t, "n=4xH100")
	c.configure(`node = [{ name = "n", gpus = [0], mig = "dynamic" }]`)
	c.start()
	c.reach(c.submit("--mig 1g.10gb", gate("end")), "running")
	c.ok("wait", c.submit("--mig 1g.10gb --array 1-3", "true"))
	devices := c.reach(c.qsub("-l ngpus=3", "true"), "succeeded").Attempts[0].Devices
	equal(t, len(devices), 3)
	for _, device := range devices {
		if device.Kind != "gpu" || device.Index == 0 {
			t.Errorf("it got %+v", device)
		}
	}
	c.waitsFor(c.qsub("-l ngpus=4", "true"), "resources")
	c.fails(2, words("submit -g 3 --mig 1g.10gb true"), "a CUDA process cannot work across several")
	c.fails(2, words("submit --gres gpu:1g.10gb:3 true"), "CUDA process")
}

func TestInstanceThatIsRemovedByHandGoesWhileAnotherCardWorks(t *testing.T) {
	c := start(t, "n=2xA30,mig=1g.6gb/1g.6gb/1g.6gb/1g.6gb")
	working := c.reach(c.submit("--mig 1g.6gb", gate("end")), "running")
	idle := 1 - working.Attempts[0].Devices[0].Index
	card, _ := must(sim.Open(devfs.Root(filepath.Join(c.dir, "sim/n")))).Library().DeviceGetHandleByIndex(idle)
	profile, _ := card.GetGpuInstanceProfileInfo(gonvml.GPU_INSTANCE_PROFILE_1_SLICE)
	instances, _ := card.GetGpuInstances(&profile)
	partProfile, _ := instances[0].GetComputeInstanceProfileInfo(0, 0)
	parts, _ := instances[0].GetComputeInstances(&partProfile)
	equal(t, [2]gonvml.Return{parts[0].Destroy(), instances[0].Destroy()}, [2]gonvml.Return{})

	until(t, "three are listed", func() bool { return len(c.nodes()[0].GPUs[idle].Instances) == 3 })
	equal(t, c.nodes()[0].State, "up")
	rest := c.submit("--mig 1g.6gb --array 1-7", gate("end"))
	c.awaitTally(rest, tallyJSON{Running: 6, Waiting: 1})
	c.open("end")
	c.ok("wait", rest, working.ID)
	equal(t, c.show(working.ID).history(), "exit")
}

func TestJobsThatWaitForInstancesStartAfterAReboot(t *testing.T) {
	c := start(t, "n=1xH100,mig=dynamic")
	for _, name := range words("before after") {
		c.submit("--mig 1g.10gb --array 1-7", "echo $CUDA_VISIBLE_DEVICES >>"+name+"; sleep 1000")
	}
	runOnTheInstances := func(name string) {
		until(t, "seven jobs run "+name+" it", func() bool { return len(words(c.read(name))) == 7 })
		until(t, "each instance has one", func() bool {
			var uuids []string
			for _, instance := range c.card().Instances {
				uuids = append(uuids, instance.UUID)
			}
			slices.Sort(uuids)
			return strings.Join(uuids, " ") == c.sortedLines(name)
		})
	}
	runOnTheInstances("before")
	c.ok("sim", "reboot", "n")
	runOnTheInstances("after")
}
