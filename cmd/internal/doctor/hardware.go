package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/cmd/internal/systemd"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// HardwareFlag has the command print only what Hardware finds.
const HardwareFlag = "hardware-only"

// hardwareInOwnScope runs root's checks in a new systemd scope, since a login's cgroup may be fenced and cannot delegate controllers.
func hardwareInOwnScope(ctx context.Context, in instance.Instance) (findings finding.List) {
	if os.Geteuid() != 0 || !systemd.Booted() {
		return Hardware(in)
	}
	program, err := os.Executable()
	if err == nil {
		line := systemd.InScope("Tessel doctor", []string{program, "doctor", "--dir", in.Folder, "--" + HardwareFlag})
		var out []byte
		out, err = exec.CommandContext(ctx, line[0], line[1:]...).Output()
		err = cmp.Or(err, json.Unmarshal(out, &findings))
	}
	if err != nil {
		findings = append(findings, finding.New(checkFence, "", finding.Failed, "the checks of the hardware did not run: "+err.Error(), "see whether `systemd-run --scope true` works"))
	}
	return findings
}

// Hardware checks the kernel and the GPUs of this machine's nodes.
func Hardware(in instance.Instance) finding.List {
	c, _ := newChecker(in) // Examine reports a setup that cannot be read.
	nodes := slices.DeleteFunc(c.setup.Nodes, func(node daemon.Node) bool { return node.Login })
	if len(nodes) > 0 {
		c.cgroups()
	}
	for _, node := range nodes {
		c.fence(node, func(trial *fence.Trial) { c.driver(node, trial) })
	}
	return c.findings
}

func (c *checker) driver(node daemon.Node, trial *fence.Trial) {
	subject, root := string(node.Name), node.Root(c.in)
	if closed, _ := driverDeniedHere(root); closed {
		c.add(checkDriver, subject, finding.Skipped, "a fence keeps this process from the GPUs", useSudo+" outside any job")
		return
	}
	driver := daemon.NewDriver(root)
	defer driver.Close()
	found, err := driver.Discover()
	cards := found.Cards
	for _, failure := range found.Failures {
		c.add(checkGPU, subject, finding.Failed, failure, "see what `nvidia-smi` and `dmesg` say")
	}
	switch {
	case errors.Is(err, nvml.ErrNoDriver) && !hasNVIDIACards(root):
		c.add(checkDriver, subject, finding.Warning, "there is no NVIDIA card or driver, so only CPU jobs can run here", "if there should be a card, see whether `lspci` lists it")
	case errors.Is(err, nvml.ErrNoDriver):
		c.add(checkDriver, subject, finding.Failed, err.Error(), "install NVIDIA's driver with its libraries, and load it with `modprobe nvidia`")
	case err != nil:
		c.add(checkDriver, subject, finding.Failed, err.Error(), "see what `nvidia-smi` and `dmesg` say")
	case len(cards) == 0:
		c.add(checkDriver, subject, finding.Warning, "NVML answers, but lists no GPU", "see what `nvidia-smi` and `dmesg` say")
	default:
		c.add(checkDriver, subject, finding.OK, strings.TrimSuffix(fmt.Sprintf("NVML answers, and lists %s, with driver %s", job.Count(len(cards), "GPU"), found.Version), ", with driver "), "")
		c.cuda(node)
		c.deviceNodes(node, cards)
		c.cards(node, driver, cards, trial)
	}
}

// hasNVIDIACards asks the PCI bus, which needs no driver.
func hasNVIDIACards(root devfs.Root) bool {
	const nvidia, displayClass = "0x10de", "0x03"
	devices, _ := filepath.Glob(root.Path("sys/bus/pci/devices/*"))
	return slices.ContainsFunc(devices, func(device string) bool {
		vendor, _ := os.ReadFile(filepath.Join(device, "vendor"))
		class, _ := os.ReadFile(filepath.Join(device, "class"))
		return strings.HasPrefix(string(vendor), nvidia) && strings.HasPrefix(string(class), displayClass)
	})
}

func (c *checker) deviceNodes(node daemon.Node, cards []nvml.Card) {
	subject, root := string(node.Name), node.Root(c.in)
	if root.IsWSL() {
		c.add(checkDevices, subject, finding.Warning, "WSL2 reaches all its GPUs through one device node, so the fence is advisory", "")
		return
	}
	if node.Simulated != nil && (node.Advisory != "" || !ownedByRoot(root)) {
		c.add(checkDevices, subject, finding.Skipped, "simulated GPUs have device nodes only under a hard fence", "")
		return
	}
	majors, _ := root.Majors()
	nodes := root.SharedNodes(majors)
	for _, card := range cards {
		if card.Problem == "" {
			nodes = append(nodes, root.CardNode(majors, card.Minor))
		}
	}
	var missing, private []string
	for _, device := range nodes {
		switch info, err := os.Stat(device.Path); {
		case device.Optional && err != nil:
		case err != nil || !device.Exists():
			missing = append(missing, device.Path)
		case info.Mode()&0o006 != 0o006:
			private = append(private, device.Path)
		}
	}
	if _, loaded := majors["nvidia-uvm"]; !loaded {
		missing = append(missing, "the nvidia-uvm module")
	}
	if len(missing) > 0 {
		c.add(checkDevices, subject, finding.Warning, "missing, or with a wrong number: "+strings.Join(missing, ", "),
			"a root shim makes them, unless NVreg_ModifyDeviceFiles is 0; without one, run `nvidia-modprobe -u -c 0` and `nvidia-smi`")
	}
	if len(private) > 0 {
		c.add(checkDevices, subject, finding.Warning, "not every user's jobs may open "+strings.Join(private, ", "),
			"put the users in the nodes' group, or give the nodes mode 0666, as with NVreg_DeviceFileMode; the fence keeps jobs apart")
	}
	if len(missing)+len(private) == 0 {
		c.add(checkDevices, subject, finding.OK, fmt.Sprintf("all %d device nodes have the driver's numbers, and are open to users", len(nodes)), "")
	}
}

func ownedByRoot(root devfs.Root) bool {
	var stat unix.Stat_t
	return unix.Stat(string(root), &stat) == nil && stat.Uid == 0
}
