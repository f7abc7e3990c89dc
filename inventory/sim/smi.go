package sim

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
)

// SMI stands in for nvidia-smi. It answers -L, and takes any other arguments for the self-test's query of
// index, uuid, name, memory.total and driver_version.
func (m *Machine) SMI(args []string, out io.Writer) error {
	if m.driverMismatch() {
		return errors.New("failed to initialize NVML: driver/library version mismatch")
	}
	states := m.state()
	for index, i := range m.present() {
		uuid := m.Cards[i].UUID
		switch {
		case states[i].Lost:
			return fmt.Errorf("unable to determine the device handle for GPU%d", index)
		case slices.Contains(args, "-L"):
			fmt.Fprintf(out, "GPU %d: %s (UUID: %s)\n", index, m.model.product, uuid)
			m.listInstances(states[i], out)
		case m.model.usableMiB == 0:
			fmt.Fprintf(out, "%d, %s, %s, [N/A], %s\n", index, uuid, m.model.product, m.driverVersion())
		default:
			fmt.Fprintf(out, "%d, %s, %s, %d, %s\n", index, uuid, m.model.product, int64(m.model.usableMiB+m.model.reservedMiB), m.driverVersion())
		}
	}
	return nil
}

func (m *Machine) listInstances(card cardState, out io.Writer) {
	var listed []inventory.UUID
	for _, g := range card.Instances {
		p, _ := m.model.profileWithID(g.Profile)
		for _, c := range g.Computes {
			fmt.Fprintf(out, "  MIG %-11s Device %2d: (UUID: %s)\n", p.name, len(listed), c.UUID)
			listed = append(listed, c.UUID)
		}
	}
}
