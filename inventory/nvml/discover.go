package nvml

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

// Card is a GPU with what only its own node needs to know.
type Card struct {
	inventory.GPU
	PCI   devfs.PCIAddress
	Minor devfs.Minor
	// Slots has the driver's ids for each GPU instance, whether or not it has a compute instance yet.
	Slots []Slot
	// NoDeviceNode means that the card has no minor number, as on WSL2, so no fence can single it out.
	NoDeviceNode bool
	// IsNUMANode means that the kernel counts the card's memory as part of the machine's.
	IsNUMANode bool
}

// Discovery is what the driver says of the machine.
type Discovery struct {
	// Cards are in PCI order.
	Cards   []Card
	Version DriverVersion
	// Failures give the cause for each card that NVML counts, but that cannot even be named.
	Failures []string
}

// found is a card that answered.
type found struct {
	Card
	device gonvml.Device
	links  nvLinks
}

// description is the work of describing one card. It can outlast the discovery that began it, and the next one then collects it.
type description struct {
	done chan struct{}
	card found
	err  error
}

// Discover lists the GPUs. A card that fails, or does not answer within patience, does not hold up the others. It is
// listed with a Problem if the kernel module knows its UUID, and otherwise among the failures. The cards in avoid are
// listed in the same way, without being queried.
func (a *Adapter) Discover(patience time.Duration, avoid []inventory.UUID) (Discovery, error) {
	count, code := a.library.DeviceGetCount()
	if code != gonvml.SUCCESS {
		return Discovery{}, failure("GetCount", code)
	}
	bound := a.root.BoundCards()
	descriptions := make([]*description, min(count, inventory.MaxGPUsPerNode))
	for index := range descriptions {
		if len(bound) != count || !slices.Contains(avoid, bound[index].UUID) {
			descriptions[index] = a.beginDescribing(index)
		}
	}
	timeout, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	discovery := Discovery{Version: a.version}
	var cards []found
	var firstProblem error
	for index, pending := range descriptions {
		card, err := a.collect(timeout, index, pending)
		if err == nil {
			cards = append(cards, card)
		} else if !errors.Is(err, errHidden) {
			firstProblem = cmp.Or(firstProblem, err)
			discovery.Failures = append(discovery.Failures, fmt.Sprintf("GPU %d cannot be used: %v", index, err))
		}
	}
	if firstProblem != nil {
		described := len(cards)
		for _, silent := range silentCards(bound, firstProblem) {
			if !slices.ContainsFunc(cards, func(c found) bool { return c.UUID == silent.UUID }) {
				cards = append(cards, found{Card: silent})
			}
		}
		if len(cards)-described >= len(discovery.Failures) {
			discovery.Failures = nil
		}
	}
	slices.SortFunc(cards, func(x, y found) int { return cmp.Compare(x.PCI, y.PCI) })
	for i, card := range cards {
		card.Closeness = closenessRow(cards, i)
		discovery.Cards = append(discovery.Cards, card.Card)
	}
	return discovery, nil
}

// beginDescribing gives the description that is under way, if there is one, so that none pile up behind a hung card.
func (a *Adapter) beginDescribing(index int) *description {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.describing[index] == nil {
		pending := &description{done: make(chan struct{})}
		a.describing[index] = pending
		go func() {
			pending.card, pending.err = a.describeAt(index)
			close(pending.done)
		}()
	}
	return a.describing[index]
}

// collect waits for a card's description. pending is nil for a card that was not queried.
func (a *Adapter) collect(timeout context.Context, index int, pending *description) (found, error) {
	if pending == nil {
		return found{}, ErrHung
	}
	select {
	case <-pending.done:
	case <-timeout.Done():
	}
	select {
	case <-pending.done: // An answer counts even if an earlier card has used up the time.
		a.mutex.Lock()
		defer a.mutex.Unlock()
		delete(a.describing, index)
		return pending.card, pending.err
	default:
		return found{}, ErrHung
	}
}

// silentCards gives the cards that the kernel module can name, with the reason that NVML does not describe them.
func silentCards(bound []devfs.BoundCard, problem error) (cards []Card) {
	for index, card := range bound {
		if card.UUID != "" {
			cards = append(cards, Card{PCI: card.PCI, GPU: inventory.GPU{
				UUID: card.UUID, Index: index, Product: card.Product, Model: inventory.ModelOf(card.Product), Problem: problem.Error(),
			}})
		}
	}
	return cards
}

// errHidden marks a card that is counted but that this process may not use, as in a container.
var errHidden = errors.New("hidden")

func (a *Adapter) describeAt(index int) (found, error) {
	device, code := a.library.DeviceGetHandleByIndex(index)
	if code == gonvml.ERROR_NO_PERMISSION {
		return found{}, errHidden
	}
	if code != gonvml.SUCCESS {
		return found{}, failure("GetHandleByIndex", code)
	}
	card, err := a.describe(device)
	if err != nil {
		return found{}, err
	}
	card.Index = index
	a.remember(card.UUID, device)
	return found{card, device, a.nvLinks(device)}, nil
}

// Describe reads one card again, but for its index and its closeness to the others.
func (a *Adapter) Describe(uuid inventory.UUID) (Card, error) {
	device, err := a.handle(uuid)
	if err != nil {
		return Card{}, err
	}
	return a.describe(device)
}

func (a *Adapter) describe(device gonvml.Device) (Card, error) {
	uuid, code := device.GetUUID()
	if code != gonvml.SUCCESS {
		return Card{}, failure("GetUUID", code)
	}
	product, code := device.GetName()
	if code != gonvml.SUCCESS {
		return Card{}, failure("GetName", code)
	}
	minor, minorCode := device.GetMinorNumber()
	if minorCode != gonvml.SUCCESS && minorCode != gonvml.ERROR_NOT_SUPPORTED {
		return Card{}, failure("GetMinorNumber", minorCode)
	}
	pci, code := device.GetPciInfo()
	if code != gonvml.SUCCESS {
		return Card{}, failure("GetPciInfo", code)
	}
	card := Card{PCI: pciAddress(pci), Minor: devfs.Minor(minor), NoDeviceNode: minorCode != gonvml.SUCCESS, IsNUMANode: a.isNUMANode(device), GPU: inventory.GPU{
		UUID: inventory.UUID(uuid), Product: product, Model: inventory.ModelOf(product), Arch: a.architecture(device),
	}}
	total, err := a.readMemory(device, &card.GPU)
	if err == nil {
		err = a.readMIG(device, &card, total)
	}
	return card, err
}

func pciAddress(pci gonvml.PciInfo) devfs.PCIAddress {
	return devfs.PCIAddress(fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device))
}

// readMemory sets what jobs can use, and gives the card's total.
func (a *Adapter) readMemory(device gonvml.Device, gpu *inventory.GPU) (total inventory.Bytes, err error) {
	if a.has("nvmlDeviceGetMemoryInfo_v2") {
		if memory, code := device.GetMemoryInfo_v2(); code == gonvml.SUCCESS {
			gpu.Memory = inventory.Bytes(memory.Total - memory.Reserved)
			return inventory.Bytes(memory.Total), nil
		}
	}
	switch memory, code := device.GetMemoryInfo(); code {
	case gonvml.SUCCESS: // Drivers without the second version leave their reserve out of the total.
		gpu.Memory = inventory.Bytes(memory.Total)
	case gonvml.ERROR_NOT_SUPPORTED: // The GPU shares the host's memory, as on a GB10. A job that took all of it would freeze the host.
		total, err = a.root.Memory()
		gpu.Memory, gpu.Unified = total-total/16, true
	case gonvml.ERROR_NO_PERMISSION: // A card in MIG mode tells only root.
	default:
		err = failure("GetMemoryInfo", code)
	}
	return gpu.Memory, err
}

func (a *Adapter) isNUMANode(device gonvml.Device) bool {
	if !a.has("nvmlDeviceGetNumaNodeId") {
		return false
	}
	_, code := device.GetNumaNodeId()
	return code == gonvml.SUCCESS
}

func (a *Adapter) architecture(device gonvml.Device) inventory.Arch {
	if !a.has("nvmlDeviceGetArchitecture") {
		return ""
	}
	arch, code := device.GetArchitecture()
	if code != gonvml.SUCCESS {
		return ""
	}
	return map[gonvml.DeviceArchitecture]inventory.Arch{
		gonvml.DEVICE_ARCH_KEPLER: "kepler", gonvml.DEVICE_ARCH_MAXWELL: "maxwell", gonvml.DEVICE_ARCH_PASCAL: "pascal",
		gonvml.DEVICE_ARCH_VOLTA: "volta", gonvml.DEVICE_ARCH_TURING: "turing", gonvml.DEVICE_ARCH_AMPERE: "ampere",
		gonvml.DEVICE_ARCH_ADA: "ada", gonvml.DEVICE_ARCH_HOPPER: "hopper", gonvml.DEVICE_ARCH_BLACKWELL: "blackwell",
		gonvml.DEVICE_ARCH_RUBIN: "rubin",
	}[arch]
}
