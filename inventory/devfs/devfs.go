// Package devfs reads what the kernel says of a machine under /proc, /sys and /dev.
package devfs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Root is the folder that holds a machine's proc, sys and dev.
type Root string

// Host is the machine that this process runs on.
const Host Root = "/"

// Path names a file under the root.
func (r Root) Path(parts ...string) string {
	return filepath.Join(append([]string{string(r)}, parts...)...)
}

// Major is a character device's driver number.
type Major uint32

// Minor is a device's number within its driver.
type Minor uint32

// Number identifies a character device to the kernel.
type Number struct {
	Major Major `json:"major"`
	Minor Minor `json:"minor"`
}

const (
	// nvidiaMajor is the one number that NVIDIA's driver never changes.
	nvidiaMajor  Major = 195
	modesetMinor Minor = 254
	controlMinor Minor = 255
	// unusedMinor lies between the last card, 247, and the control nodes.
	unusedMinor Minor = 250
)

// Majors maps drivers' names to their numbers. Most change with each module load, so never store one.
type Majors map[string]Major

// Majors reads the character drivers that are loaded now.
func (r Root) Majors() (Majors, error) {
	text, err := os.ReadFile(r.Path("proc/devices"))
	if err != nil {
		return nil, err
	}
	characters, _, _ := strings.Cut(string(text), "Block devices:")
	majors := Majors{}
	for line := range strings.Lines(characters) {
		number, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		if major, err := strconv.ParseUint(number, 10, 32); err == nil {
			majors[name] = Major(major)
		}
	}
	return majors, nil
}

// GPU is the major of the cards' own nodes.
func (m Majors) GPU() Major {
	for _, name := range []string{"nvidia", "nvidia-frontend"} {
		if major, ok := m[name]; ok {
			return major
		}
	}
	return nvidiaMajor
}

// Guarded lists the majors that a fence closes. The cards' major is among them even with no driver,
// since one may be loaded while a job runs. GPUDirect Storage (nvidia-fs) is left open.
func (m Majors) Guarded() []Major {
	guarded := []Major{m.GPU()}
	for name, major := range m {
		if strings.HasPrefix(name, "nvidia") && name != "nvidia-fs" {
			guarded = append(guarded, major)
		}
	}
	slices.Sort(guarded)
	return slices.Compact(guarded)
}

// Unused is a number that a fence closes and no card ever has, so opening it disturbs nothing.
func (m Majors) Unused() Number { return Number{m.GPU(), unusedMinor} }

// PCIAddress is in sysfs's form: a four-digit domain, in lower case.
type PCIAddress string

const cardsFolder = "proc/driver/nvidia/gpus"

// BoundAddresses lists the cards that NVIDIA's module drives, in PCI order. It runs none of the driver's code.
func (r Root) BoundAddresses() (addresses []PCIAddress) {
	entries, _ := os.ReadDir(r.Path(cardsFolder)) // No folder means no driver.
	for _, entry := range entries {
		addresses = append(addresses, PCIAddress(entry.Name()))
	}
	return addresses
}

// BoundCard is what the kernel module says of a card, without NVML.
type BoundCard struct {
	PCI     PCIAddress
	Product string
	// UUID is empty if the driver has not yet read it.
	UUID inventory.UUID
}

// BoundCards has the driver wake and describe each card. That can block as NVML can, so it is not for the shim.
func (r Root) BoundCards() []BoundCard {
	var cards []BoundCard
	for _, address := range r.BoundAddresses() {
		card := BoundCard{PCI: address}
		text, _ := os.ReadFile(r.Path(cardsFolder, string(address), "information"))
		for line := range strings.Lines(string(text)) {
			key, value, _ := strings.Cut(line, ":")
			value = strings.TrimSpace(value)
			switch {
			case key == "Model":
				card.Product = value
			case key == "GPU UUID" && !strings.Contains(value, "?"):
				card.UUID = inventory.UUID(value)
			}
		}
		cards = append(cards, card)
	}
	return cards
}

// DRMNodes are the card's nodes for renderers. There are none without nvidia-drm.
func (r Root) DRMNodes(pci PCIAddress) []Node {
	folder := r.Path("sys/bus/pci/devices", string(pci), "drm")
	entries, _ := os.ReadDir(folder)
	var nodes []Node
	for _, entry := range entries {
		node := Node{Path: r.Path("dev/dri", entry.Name())}
		text, _ := os.ReadFile(filepath.Join(folder, entry.Name(), "dev"))
		if _, err := fmt.Sscanf(string(text), "%d:%d", &node.Major, &node.Minor); err == nil {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// NearCores are the CPUs on the card's own NUMA node, or none if that is unknown.
func (r Root) NearCores(pci PCIAddress) inventory.Cores {
	return r.cores("sys/bus/pci/devices", string(pci), "local_cpulist")
}

// Siblings are the threads of one physical core.
func (r Root) Siblings(core inventory.Core) inventory.Cores {
	return r.cores("sys/devices/system/cpu", "cpu"+strconv.Itoa(int(core)), "topology/thread_siblings_list")
}

func (r Root) cores(path ...string) inventory.Cores {
	text, _ := os.ReadFile(r.Path(path...))
	cores, _ := inventory.ParseCores(string(text))
	return cores
}

// BootID differs after each boot.
func (r Root) BootID() (string, error) {
	text, err := os.ReadFile(r.Path("proc/sys/kernel/random/boot_id"))
	return strings.TrimSpace(string(text)), err
}
