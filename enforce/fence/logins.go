package fence

import (
	"errors"
	"os"
	"slices"

	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
)

// LoginsOpen begins the note of a node whose login fence is not as its configuration asks.
const LoginsOpen = "fence_logins cannot be applied: "

// LoginPolicy says which of a node's GPUs are closed to logins.
type LoginPolicy int

const (
	// CloseNoGPUs leaves them all open.
	CloseNoGPUs LoginPolicy = iota
	// CloseHeldGPUs closes those that a job holds, but for one that drives a display.
	CloseHeldGPUs
	// CloseAllGPUs closes the whole driver.
	CloseAllGPUs
)

// CloseLogins closes a machine's GPUs to its logins, as to a job that has none. The node's folder names the fence's owner.
func CloseLogins(folder string, root devfs.Root) error {
	majors, err := root.Majors()
	if err != nil {
		return err
	}
	return cgroup.Logins{Owner: folder}.Set(&cgroup.Fence{Closed: majors.Guarded(), Denied: drmNumbers(root)})
}

// OpenLogins lifts a node's fence around logins, if it has one.
func OpenLogins(folder string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return cgroup.Logins{Owner: folder}.Set(nil)
}

// Logins is the fence around logins as this shim last set it. It is not safe for concurrent use.
type Logins struct {
	Options
	// lifted means that there is surely no fence.
	lifted bool
	// closed are the cards that CloseHeldGPUs has dealt with.
	closed []inventory.UUID
}

// IsClosed reports whether a card was closed because a job held it.
func (l *Logins) IsClosed(gpu inventory.UUID) bool { return slices.Contains(l.closed, gpu) }

// Set applies a policy. The held cards are for CloseHeldGPUs, and otherwise none.
func (l *Logins) Set(wanted LoginPolicy, held []nvml.Card) error {
	l.closed = nil
	if wanted != CloseAllGPUs && len(held) == 0 {
		if l.lifted {
			return nil
		}
		err := OpenLogins(l.Folder)
		l.lifted = err == nil
		return err
	}
	l.lifted = false
	switch {
	case os.Geteuid() != 0:
		return errors.New("it needs root")
	case l.Anchor == 0 && cgroup.InLogin():
		return errors.New("this shim runs in a login, so its jobs would be shut out too; start it with `tessel up`")
	case wanted == CloseAllGPUs:
		return CloseLogins(l.Folder, l.Root)
	default:
		return l.closeCards(held)
	}
}

// closeCards leaves the driver's shared nodes open, so that logins can use the other cards.
func (l *Logins) closeCards(held []nvml.Card) error {
	majors, err := l.Root.Majors()
	if err != nil {
		return err
	}
	var fence cgroup.Fence
	var closed []inventory.UUID
	for _, card := range held {
		closed = append(closed, card.UUID)
		for _, node := range append(l.Root.DRMNodes(card.PCI), l.Root.CardNode(majors, card.Minor)) {
			fence.Denied = append(fence.Denied, node.Number)
		}
	}
	if err := (cgroup.Logins{Owner: l.Folder}).Set(&fence); err != nil {
		return err
	}
	l.closed = closed
	return nil
}
