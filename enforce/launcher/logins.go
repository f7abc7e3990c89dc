package launcher

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// LoginsOpen begins the note of a node whose login fence is not as its configuration asks.
const LoginsOpen = "fence_logins cannot be applied: "

// LoginFence says which of a node's GPUs are closed to logins.
type LoginFence int

const (
	// FenceNoGPUs leaves them all open.
	FenceNoGPUs LoginFence = iota
	// FenceHeldGPUs closes those that a job holds, but for one that drives a display.
	FenceHeldGPUs
	// FenceAllGPUs closes the whole driver.
	FenceAllGPUs
)

// loginState is the fence around logins as this shim last set it.
type loginState struct {
	// mutex is taken before the launcher's own.
	mutex sync.Mutex
	// lifted means that there is surely no fence.
	lifted bool
	// closed are the cards that FenceHeldGPUs has dealt with.
	closed []inventory.UUID
}

// FenceLogins closes a machine's GPUs to its logins, as to a job that has none.
func (f Folder) FenceLogins(root devfs.Root) error {
	majors, err := root.Majors()
	if err != nil {
		return err
	}
	return cgroup.Logins{Owner: string(f)}.Set(&cgroup.Fence{Closed: majors.Guarded(), Denied: drmNumbers(root)})
}

// UnfenceLogins undoes that, if it was done.
func (f Folder) UnfenceLogins() error {
	if os.Geteuid() != 0 {
		return nil
	}
	return cgroup.Logins{Owner: string(f)}.Set(nil)
}

// tendLogins keeps the login fence as configured. It reopens the cards whose jobs have ended, and looks
// again since a driver that is loaded later brings new device numbers.
func (l *Launcher) tendLogins(ctx context.Context) {
	for ticks := time.Tick(testEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			l.applyLogins()
		}
	}
}

// closeToLogins comes before a job's start. It costs nothing for cards that the last job has only just left.
func (l *Launcher) closeToLogins(devices []job.Device) {
	if l.FenceLogins() != FenceHeldGPUs {
		return
	}
	l.logins.mutex.Lock()
	anyOpen := slices.ContainsFunc(devices, func(device job.Device) bool { return !slices.Contains(l.logins.closed, device.GPU) })
	l.logins.mutex.Unlock()
	if anyOpen {
		l.applyLogins()
	}
}

func (l *Launcher) applyLogins() {
	l.logins.mutex.Lock()
	defer l.logins.mutex.Unlock()
	note := ""
	if err := l.setLoginFence(l.FenceLogins()); err != nil {
		note = LoginsOpen + err.Error()
	}
	l.mutex.Lock()
	changed := l.loginNote != note
	l.loginNote = note
	l.mutex.Unlock()
	if changed {
		l.tellNode()
	}
}

func (l *Launcher) setLoginFence(wanted LoginFence) error {
	var held []nvml.Card
	if wanted == FenceHeldGPUs {
		held = slices.DeleteFunc(l.gpuManager.Cards(), func(card nvml.Card) bool {
			return len(l.tenantsOf(card.UUID)) == 0 || card.DevicePath == "" || l.gpuManager.DrivesDisplay(card.UUID)
		})
	}
	l.logins.closed = nil
	if wanted != FenceAllGPUs && len(held) == 0 {
		if l.logins.lifted {
			return nil
		}
		err := l.Folder.UnfenceLogins()
		l.logins.lifted = err == nil
		return err
	}
	l.logins.lifted = false
	switch {
	case os.Geteuid() != 0:
		return errors.New("it needs root")
	case l.Anchor == 0 && cgroup.InLogin():
		return errors.New("this shim runs in a login, so its jobs would be shut out too; start it with `tessel up`")
	case wanted == FenceAllGPUs:
		return l.Folder.FenceLogins(l.Root)
	default:
		return l.closeCards(held)
	}
}

// closeCards leaves the driver's shared nodes open, so that logins can use the other cards.
func (l *Launcher) closeCards(held []nvml.Card) error {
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
	if err := (cgroup.Logins{Owner: string(l.Folder)}).Set(&fence); err != nil {
		return err
	}
	l.logins.closed = closed
	return nil
}
