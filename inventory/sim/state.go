package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/google/uuid"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
)

const (
	stateFile = "state.json"
	bootFile  = "proc/sys/kernel/random/boot_id"
	logFile   = "dev/kmsg"
)

// cardState is what can change in a card.
type cardState struct {
	MIG, Pending bool
	Instances    []gpuInstance
	// Caps are the memory limits of cgroups.
	Caps map[string]inventory.Bytes
	// Busy stands for another client, such as DCGM, that keeps MIG from being changed.
	Lost, Hung, Busy, NeedsReset bool
	// NeedsDrain is for a contained memory error, whose reset can wait.
	NeedsDrain bool
	// Missing takes effect at the next boot, when it becomes Absent.
	Missing, Absent bool
	ComputeMode     gonvml.ComputeMode `json:",omitempty"`
	RemapFailed     bool               `json:",omitempty"`
	// DoubleBitErrors counts the events of that kind since the boot.
	DoubleBitErrors int `json:",omitempty"`
	// These are faults of the whole machine, and are alike in all its cards.
	DriverMismatch, FabricDown, NeedsReboot bool `json:",omitempty"`
}

// parsedState saves parsing the file again for each call of the driver.
type parsedState struct {
	text  []byte
	cards []cardState
}

// state gives the cards' current state. The result is shared, so the caller must not change it.
func (m *Machine) state() []cardState {
	text := m.stateText()
	last := m.parsed.Load()
	if last == nil || !bytes.Equal(text, last.text) {
		last = &parsedState{text, m.parse(text)}
		m.parsed.Store(last)
	}
	return last.cards
}

func (m *Machine) stateText() []byte {
	text, _ := os.ReadFile(m.Root.Path(stateFile)) // A new machine has none.
	return text
}

func (m *Machine) parse(text []byte) (cards []cardState) {
	if json.Unmarshal(text, &cards) != nil || len(cards) != len(m.Cards) {
		return make([]cardState, len(m.Cards))
	}
	return cards
}

// change takes turns with other processes, and replaces the file whole so that readers need no lock.
func (m *Machine) change(alter func([]cardState)) error {
	lock, err := os.OpenFile(m.Root.Path("state.lock"), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return err
	}
	cards := m.parse(m.stateText())
	alter(cards)
	text, err := json.Marshal(cards)
	if err == nil {
		err = writeForAll(m.Root.Path(stateFile+".new"), text)
	}
	if err != nil {
		return err
	}
	return os.Rename(m.Root.Path(stateFile+".new"), m.Root.Path(stateFile))
}

// log appends a record in the form of the kernel's log.
func (m *Machine) log(message string) error {
	old, _ := os.ReadFile(m.Root.Path(logFile))
	file, err := os.OpenFile(m.Root.Path(logFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "4,%d,0,-;%s\n", strings.Count(string(old), "\n")+1, message)
	return errors.Join(err, file.Close())
}

// Reboot loses all instances, and from Hopper on the MIG mode too. It mends what a reset would.
func (m *Machine) Reboot() error {
	err := m.change(func(cards []cardState) {
		for i, card := range cards {
			mode := card.Pending && m.model.arch < gonvml.DEVICE_ARCH_HOPPER
			cards[i] = cardState{MIG: mode, Pending: mode, Missing: card.Missing, Absent: card.Missing, RemapFailed: card.RemapFailed}
		}
	})
	return errors.Join(err, m.boot())
}

func (m *Machine) boot() error {
	err := errors.Join(os.RemoveAll(m.Root.Path(logFile)), os.RemoveAll(m.Root.Path("proc/driver/nvidia/gpus")),
		writeForAll(m.Root.Path(bootFile), []byte(uuid.NewString()+"\n")))
	if m.Spec.WSL {
		return err
	}
	for _, i := range m.present() {
		card := m.Cards[i]
		err = errors.Join(err, writeForAll(m.Root.Path("proc/driver/nvidia/gpus", string(card.pci()), "information"), fmt.Appendf(nil,
			"Model: \t\t %s\nGPU UUID: \t %s\nBus Location: \t %s\nDevice Minor: \t %d\nGPU Excluded:\t No\n",
			m.model.product, card.UUID, card.pci(), card.Minor)))
	}
	return err
}

// present lists the cards that the driver found at the boot.
func (m *Machine) present() (indices []int) {
	for i, card := range m.state() {
		if !card.Absent {
			indices = append(indices, i)
		}
	}
	return indices
}
