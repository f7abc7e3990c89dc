package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// These are machines that differ from a plain server.

func (c *cluster) simPath(path string) string { return filepath.Join(c.dir, "sim/n", path) }

func TestSuperchipBooksOnlyTheCPUsMemoryAndOpensAnIMEXChannel(t *testing.T) {
	needRoot(t)
	c := start(t, "n=2xGB200,mem=480G")
	equal(t, c.nodes()[0].Memory, 480<<30)
	channel := []string{c.simPath("dev/nvidia-caps-imex-channels/channel0")}
	open := "cat " + channel[0] + " 2>&1; true"
	equal(t, len(opened(t, c.as(nobody).output("-g 1", open), channel)), 1)
	equal(t, len(opened(t, c.as(nobody).output("", open), channel)), 0)
}

func TestWSLRunsWithAnAdvisoryFence(t *testing.T) {
	c := start(t, "n=1xRTX4090,wsl")
	equal(t, c.nodes()[0].Fence+" "+c.states(), "advisory idle")
	contains(t, c.output("-g 1", "tessel sim burn --for 0s"), c.card().UUID)
}

func TestCardThatCannotBeDescribedIsExplainedAndFoundLater(t *testing.T) {
	c := start(t, "n=2xRTX4090,wsl")
	c.ok("down")
	check(t, os.Remove(filepath.Join(c.dir, "nodes/n/gpus.json")))
	c.ok("sim", "fault", "n:1", "lost")
	contains(t, c.up(), "GPU 1 cannot be used", "lost")
	c.ok("sim", "fault", "n:1", "clear")
	c.awaitStates("idle idle")
}

func TestDeviceNodesFollowTheSitesSettings(t *testing.T) {
	needRoot(t)
	c := start(t, "n=2xT4")
	node := c.card().DevicePath
	remake := func(settings string) {
		check(t, os.WriteFile(c.simPath("proc/driver/nvidia/params"), []byte(settings), 0o644))
		check(t, os.Remove(node))
	}
	remake("ModifyDeviceFiles: 1\nDeviceFileUID: 0\nDeviceFileGID: 44\nDeviceFileMode: 432\n")
	c.output("-g 2", "true")
	var stat syscall.Stat_t
	check(t, syscall.Stat(node, &stat))
	equal(t, fmt.Sprintf("%o %d", stat.Mode&0o777, stat.Gid), "660 44")

	remake("ModifyDeviceFiles: 0\n")
	c.awaitStates("down idle")
	contains(t, c.card().Reason, "mknod "+node)
	if _, err := os.Stat(node); err == nil {
		t.Error("the node was made against the site's settings")
	}
}

func TestDriversRefusalToCapAShardIsShown(t *testing.T) {
	needRoot(t)
	if !strings.Contains(string(must(os.ReadFile("/proc/mounts"))), " cgroup2 ") || strings.Contains(string(must(os.ReadFile("/proc/cgroups"))), "dmem") {
		skip(t, "needs cgroup v2 without the dmem controller")
	}
	c := start(t, "n=1xT4,driver=615")
	// The driver now expects a controller that Tessel is not offered.
	check(t, os.WriteFile(c.simPath("proc/cgroups"), []byte("#subsys_name\ndmem\t0\t1\t1\n"), 0o644))
	equal(t, c.reach(c.submit("-g 0.5", "true"), "succeeded").Attempts[0].Devices[0].MemoryLimit, "watched")
	contains(t, strings.Join(c.nodes()[0].Notes, ""), "SetMemoryLimits: not found")
	contains(t, c.doctor(0), "warning gpu n:0", "SetMemoryLimits: not found")
}

func TestCardWithTwelvePositionsIsFilled(t *testing.T) {
	c := start(t, "n=1xRTXPRO6000,mig=dynamic")
	for _, profile := range words("1g.24gb 1g.24gb 2g.48gb") {
		c.reach(c.submit("--mig "+profile, gate("end")), "running")
	}
	equal(t, c.card().layout(), "1g.24gb@0 1g.24gb@3 2g.48gb@6")
}
