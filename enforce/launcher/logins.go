package launcher

import (
	"context"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// maintainLoginFence keeps the login fence as configured. It reopens the cards whose jobs have ended, and looks
// again since a driver that is loaded later brings new device numbers.
func (l *Launcher) maintainLoginFence(ctx context.Context) {
	for ticks := time.Tick(recheckEvery); ; {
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
	if l.FenceLogins() != fence.CloseHeldGPUs {
		return
	}
	l.loginsMutex.Lock()
	anyOpen := slices.ContainsFunc(devices, func(device job.Device) bool { return !l.logins.IsClosed(device.GPU) })
	l.loginsMutex.Unlock()
	if anyOpen {
		l.applyLogins()
	}
}

func (l *Launcher) applyLogins() {
	l.loginsMutex.Lock()
	defer l.loginsMutex.Unlock()
	note := ""
	wanted := l.FenceLogins()
	var held []nvml.Card
	if wanted == fence.CloseHeldGPUs {
		held = slices.DeleteFunc(l.gpuManager.Cards(), func(card nvml.Card) bool {
			return len(l.tenantsOf(card.UUID)) == 0 || card.DevicePath == "" || l.gpuManager.DrivesDisplay(card.UUID)
		})
	}
	if err := l.logins.Set(wanted, held); err != nil {
		note = fence.LoginsOpen + err.Error()
	}
	l.mutex.Lock()
	changed := l.loginNote != note
	l.loginNote = note
	l.mutex.Unlock()
	if changed {
		l.reportNode()
	}
}
