// Package sim is a simulated NVIDIA driver. It implements go-nvml's interfaces and lays out a root
// with /proc, /sys and real device nodes, so that all above it is the production code.
//
// A machine's state is in its folder, since hardware outlives daemons.
package sim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

// Majors come from the range kept for local use, so no real driver is ever reached.
const (
	gpuMajor devfs.Major = 120 + iota
	uvmMajor
	capsMajor
	drmMajor
	imexMajor
)

const (
	machineFile   = "machine.json"
	minorsPerSlot = 256
)

// Slot keeps apart the device numbers of simulated machines that share a kernel.
type Slot int

// Machine is one simulated node's hardware.
type Machine struct {
	Spec   Spec       `json:"spec"`
	Slot   Slot       `json:"slot"`
	Cards  []Card     `json:"cards"`
	Root   devfs.Root `json:"-"`
	model  model
	energy energy
	events eventQueue
	parsed atomic.Pointer[parsedState]
}

// Card is one simulated GPU. Cards are in PCI order.
type Card struct {
	UUID  inventory.UUID `json:"uuid"`
	Minor devfs.Minor    `json:"minor"`
	Bus   uint32         `json:"bus"`
}

func (c Card) pci() devfs.PCIAddress { return devfs.PCIAddress(fmt.Sprintf("0000:%02x:00.0", c.Bus)) }

// Open reads the machine in a folder.
func Open(root devfs.Root) (*Machine, error) {
	text, err := os.ReadFile(root.Path(machineFile))
	if err != nil {
		return nil, err
	}
	machine := &Machine{Root: root}
	if err := json.Unmarshal(text, machine); err != nil {
		return nil, fmt.Errorf("read %s: %w", root.Path(machineFile), err)
	}
	machine.model, err = findModel(string(machine.Spec.Model))
	return machine, err
}

// Built reports whether the folder holds just that machine.
func Built(root devfs.Root, spec Spec, slot Slot) bool {
	machine, err := Open(root)
	return err == nil && machine.Spec == spec && machine.Slot == slot
}

// Build lays out a machine, in place of any in that folder that differs from it.
func Build(root devfs.Root, spec Spec, slot Slot) (*Machine, error) {
	if Built(root, spec, slot) {
		return Open(root)
	}
	card, err := findModel(string(spec.Model))
	if err != nil {
		return nil, err
	}
	if err := os.RemoveAll(string(root)); err != nil {
		return nil, err
	}
	machine := &Machine{Spec: spec, Slot: slot, Root: root, model: card}
	for i := range spec.GPUs {
		// Minors are rotated against PCI order, as on many real servers, to catch code that confuses them.
		minor := int(slot)*minorsPerSlot + (i+max(1, spec.GPUs/4))%spec.GPUs
		machine.Cards = append(machine.Cards, Card{spec.UUID(root, i), devfs.Minor(minor), uint32(0x1a + 7*i)})
	}
	return machine, machine.layOut()
}

// UUID gives that of a card, on the machine that is built from the spec at some root.
func (s Spec) UUID(root devfs.Root, index int) inventory.UUID {
	return inventory.UUID("GPU-" + uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%s/%s/%d", root, s.Model, index)).String())
}

func (m *Machine) layOut() error {
	files := map[string]string{
		"proc/devices": fmt.Sprintf("Character devices:\n  1 mem\n%d nvidia\n%[1]d nvidiactl\n%[1]d nvidia-modeset\n"+
			"%d nvidia-uvm\n%d nvidia-caps\n%d drm\n%d nvidia-caps-imex-channels\n\nBlock devices:\n  7 loop\n", gpuMajor, uvmMajor, capsMajor, drmMajor, imexMajor),
		"proc/driver/nvidia/params": "ModifyDeviceFiles: 1\nDeviceFileUID: 0\nDeviceFileGID: 0\nDeviceFileMode: 438\n",
	}
	if m.Spec.WSL {
		files["dev/dxg"] = ""
	}
	m.layOutMemory(files)
	var caps strings.Builder
	for i, card := range m.Cards {
		for gi := range 15 {
			first := 3 + 135*(int(m.Slot)*maxGPUs+int(card.Minor)%minorsPerSlot) + 9*gi
			fmt.Fprintf(&caps, "gpu%d/gi%d/access %d\n", card.Minor, gi, first)
			for ci := range 8 {
				fmt.Fprintf(&caps, "gpu%d/gi%d/ci%d/access %d\n", card.Minor, gi, ci, first+1+ci)
			}
		}
		// DRM counts in yet another order, and the board's own video chip comes first.
		drm := int(m.Slot)*minorsPerSlot + len(m.Cards) - i
		for name, minor := range map[string]int{"card": drm, "renderD": drm + 127} {
			path := filepath.Join("sys/bus/pci/devices", string(card.pci()), "drm", fmt.Sprint(name, minor), "dev")
			files[path] = fmt.Sprintf("%d:%d\n", drmMajor, minor)
		}
	}
	files["proc/driver/nvidia-caps/mig-minors"] = "config 1\nmonitor 2\n" + caps.String()
	for path, text := range files {
		if err := writeForAll(m.Root.Path(path), []byte(text)); err != nil {
			return err
		}
	}
	if err := errors.Join(mkdirForAll(m.Root.Path("dev/dri")), mkdirForAll(m.Root.Path(clientsFolder))); err != nil {
		return err
	}
	if err := os.Chmod(m.Root.Path(clientsFolder), fs.ModeSticky|0o777); err != nil {
		return err
	}
	if err := m.change(func(cards []cardState) {
		for i := range cards {
			// The spec was checked when it was read.
			cards[i], _ = m.model.layOut(m.Spec.layout(), cardState{MIG: m.Spec.MIG != "", Pending: m.Spec.MIG != ""})
		}
	}); err != nil {
		return err
	}
	if err := m.boot(); err != nil {
		return err
	}
	// Written last, so that a half-made machine is made again.
	text, err := json.Marshal(m)
	if err != nil {
		return err
	}
	return writeForAll(m.Root.Path(machineFile), text)
}

// layOutMemory gives the CPUs NUMA node 0. On a superchip each GPU's memory is a further node, and part of the total.
func (m *Machine) layOutMemory(files map[string]string) {
	numaNodes := []inventory.Bytes{m.Spec.Memory}
	if m.model.isSuperchip() {
		numaNodes = append(numaNodes, slices.Repeat([]inventory.Bytes{m.memory()}, len(m.Cards))...)
	}
	var total inventory.Bytes
	for number, memory := range numaNodes {
		total += memory
		files[fmt.Sprintf("sys/devices/system/node/node%d/meminfo", number)] = fmt.Sprintf("Node %d MemTotal:       %d kB\n", number, memory/inventory.KiB)
	}
	files["sys/devices/system/node/has_cpu"] = "0\n"
	files["proc/meminfo"] = fmt.Sprintf("MemTotal:       %d kB\n", total/inventory.KiB)
}

// MakeDeviceNodes needs root, and a folder that allows devices. Without them the machine has none.
func (m *Machine) MakeDeviceNodes() error {
	// These are the nodes that udev or the site would make. As on a real machine, NVIDIA's own are left to whoever needs them first.
	var nodes []devfs.Node
	for _, card := range m.Cards {
		nodes = append(nodes, m.Root.DRMNodes(card.pci())...)
	}
	if m.model.isSuperchip() {
		nodes = append(nodes, devfs.Node{Path: m.Root.Path("dev/nvidia-caps-imex-channels/channel0"), Number: devfs.Number{Major: imexMajor}})
	}
	for _, node := range nodes {
		if err := node.Ensure(0o666); err != nil {
			return err
		}
	}
	return nil
}

// memory is what each card offers to jobs.
func (m *Machine) memory() inventory.Bytes {
	if m.model.usableMiB == 0 {
		return m.Spec.Memory
	}
	return m.model.usableMiB * inventory.MiB
}

// writeForAll and mkdirForAll ignore the umask: every user's jobs must see the hardware.
func writeForAll(path string, text []byte) error {
	if err := mkdirForAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.WriteFile(path, text, 0o644); err != nil {
		return err
	}
	return os.Chmod(path, 0o644)
}

func mkdirForAll(path string) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	if err := mkdirForAll(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return os.Chmod(path, 0o755)
}
