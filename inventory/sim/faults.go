package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
)

// faultsOfCards gives the effect of each fault on the card that it names. An XID is apart, since it has a number.
func (m *Machine) faultsOfCards() map[string]func(*cardState) {
	return map[string]func(*cardState){
		"lost":         func(card *cardState) { card.Lost = true },
		"hang":         func(card *cardState) { card.Hung = true },
		"busy":         func(card *cardState) { card.Busy = true },
		"missing":      func(card *cardState) { card.Missing = true },
		"exclusive":    func(card *cardState) { card.ComputeMode = gonvml.COMPUTEMODE_EXCLUSIVE_PROCESS },
		"prohibited":   func(card *cardState) { card.ComputeMode = gonvml.COMPUTEMODE_PROHIBITED },
		"remap-failed": func(card *cardState) { card.RemapFailed = true },
		"double-bit": func(card *cardState) {
			card.DoubleBitErrors++
			m.applyXID(card, inventory.DoubleBitXID)
		},
		"clear": clearCard,
	}
}

func clearCard(card *cardState) {
	card.ComputeMode, card.RemapFailed = gonvml.COMPUTEMODE_DEFAULT, false
	card.Lost, card.Hung, card.Busy, card.NeedsReset, card.NeedsDrain, card.Missing = false, false, false, false, false, false
}

// faultsOfMachines gives the effect of each fault on every card.
func faultsOfMachines() map[string]func(*cardState) {
	return map[string]func(*cardState){
		"driver-mismatch": func(card *cardState) { card.DriverMismatch = true },
		"fabric":          func(card *cardState) { card.FabricDown = true },
		"reboot-needed":   func(card *cardState) { card.NeedsReboot = true },
		"clear": func(card *cardState) {
			card.DriverMismatch, card.FabricDown, card.NeedsReboot = false, false, false
			clearCard(card)
		},
	}
}

// ErrUnknownFault is in the error for a fault that the simulator does not have.
var ErrUnknownFault = errors.New("not a fault")

func (m *Machine) unknownFault(fault, of string) error {
	ofCards, ofMachines := slices.Sorted(maps.Keys(m.faultsOfCards())), slices.Sorted(maps.Keys(faultsOfMachines()))
	return fmt.Errorf("%q is %w of %s; %s:INDEX takes xid=N, %s; and %[4]s alone takes %[6]s",
		fault, ErrUnknownFault, of, m.Spec.Name, strings.Join(ofCards, ", "), strings.Join(ofMachines, ", "))
}

// BreakMachine applies a fault of the whole machine. With "clear" it mends the machine and all its cards.
func (m *Machine) BreakMachine(fault string) error {
	effect, known := faultsOfMachines()[fault]
	if !known {
		return m.unknownFault(fault, "a whole machine")
	}
	return m.change(func(cards []cardState) {
		for i := range cards {
			effect(&cards[i])
		}
	})
}

// BreakCard applies a fault to a card, by an index that must be in range.
func (m *Machine) BreakCard(index int, fault string) error {
	// Cards that are absent are counted last, as Tessel lists them.
	order := m.present()
	for i := range m.Cards {
		if !slices.Contains(order, i) {
			order = append(order, i)
		}
	}
	index = order[index]
	effect, known := m.faultsOfCards()[fault]
	var logged inventory.XID
	digits, isXID := strings.CutPrefix(fault, "xid=")
	switch code, _ := strconv.Atoi(digits); {
	case isXID && code > 0 && code < 1000:
		logged = inventory.XID(code)
		effect = func(card *cardState) { m.applyXID(card, logged) }
	case !known:
		return m.unknownFault(fault, "one GPU")
	case fault == "double-bit" && m.containsErrors():
		logged = containedErrorXID
	}
	var logErr error
	err := m.change(func(cards []cardState) {
		effect(&cards[index])
		if logged != 0 {
			address := strings.TrimSuffix(string(m.Cards[index].pci()), ".0")
			logErr = m.log(fmt.Sprintf("NVRM: Xid (PCI:%s): %d, pid='<unknown>', name=<unknown>", address, logged))
		}
	})
	return errors.Join(err, logErr)
}

const containedErrorXID inventory.XID = 94

func (m *Machine) containsErrors() bool { return m.model.arch >= gonvml.DEVICE_ARCH_AMPERE }

// applyXID does not use inventory's table of XIDs, so that tests can catch a mistake in that table.
func (m *Machine) applyXID(card *cardState, xid inventory.XID) {
	switch {
	case xid == containedErrorXID || xid == inventory.DoubleBitXID && m.containsErrors():
		card.NeedsDrain = true
	case slices.Contains([]inventory.XID{48, 62, 64, 79, 95, 110, 119, 120, 140, 143, 154, 158}, xid):
		card.NeedsReset = true
	}
	card.Lost = card.Lost || xid == 79
}

// anyCard tells whether a fault of the whole machine is present.
func (m *Machine) anyCard(has func(cardState) bool) bool { return slices.ContainsFunc(m.state(), has) }

func (m *Machine) driverMismatch() bool {
	return m.anyCard(func(card cardState) bool { return card.DriverMismatch })
}
