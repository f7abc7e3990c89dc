package cards

import (
	"cmp"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	resetAsked  = "the driver asks for it to be reset"
	afterJobs   = " once its jobs have ended"
	rebootAsked = "the NVIDIA driver asks for a reboot; jobs on healthy GPUs run on, so reboot the machine when they have ended"
)

// followRecovery takes the driver's own advice for a card. It is called under the mutex.
func (c *card) followRecovery(advice nvml.Recovery) {
	known, faulty := c.manager.memory.Faults[c.uuid]
	switch {
	case advice == nvml.RecoveryDrainAndReset && !faulty:
		known = fault{Text: resetAsked + afterJobs, UntilReset: true, Mild: true}
	case advice == nvml.RecoveryDrainAndReset, advice == nvml.RecoveryReboot && faulty:
		known.UntilReset = true
	case advice == nvml.RecoveryReset && known.Mild:
		known = fault{Text: resetAsked, UntilReset: true}
	case advice == nvml.RecoveryReset && !known.UntilReset:
		known = fault{Text: cmp.Or(known.Text, resetAsked), UntilReset: true}
	case advice == nvml.RecoveryNone && known.UntilReset:
		c.manager.Log.Info("a GPU has been reset", zap.String("gpu", string(c.uuid)))
		delete(c.manager.memory.Faults, c.uuid)
		return
	default:
		return
	}
	c.manager.memory.Faults[c.uuid] = known
}

// recordError counts an error, and takes the card out of service if it must. It is called under the mutex.
func (c *card) recordError(reported nvml.CardError) {
	var positions inventory.Positions
	if i := slices.IndexFunc(c.Slots, func(slot nvml.Slot) bool { return slot.ID == reported.GPUInstance }); i >= 0 {
		positions = c.Slots[i].Positions
	}
	c.manager.memory.Errors[c.uuid] = c.manager.memory.Errors[c.uuid].With(reported.XID, positions)
	known := c.manager.memory.Faults[c.uuid]
	switch severity := reported.XID.SeverityOn(c.Arch); {
	case severity == inventory.Fatal && (known.Text == "" || known.Mild):
		known.Text, known.Mild = fmt.Sprintf("it reported %s; reset it, then run `tessel resume`", reported.XID.Describe()), false
	case severity == inventory.NeedsDrain && known.Text == "":
		known.Text, known.Mild = fmt.Sprintf("it reported %s; reset it%s, then run `tessel resume`", reported.XID.Describe(), afterJobs), true
	default:
		return
	}
	c.manager.memory.Faults[c.uuid] = known
	c.manager.Log.Warn("a GPU is out of service", zap.String("gpu", string(c.uuid)), zap.Int("xid", int(reported.XID)))
}

// An error can come by two ways: as an NVML event, and in the kernel's log. The log also has those that came
// while nobody listened, but only root can read it. Each error is recorded from whichever way gives it first.
const (
	fromEvent = -1
	fromLog   = +1
)

// recordOnce is called under the mutex.
func (c *card) recordOnce(reported nvml.CardError, source int) {
	if c.unmatched == nil {
		c.unmatched = map[inventory.XID]int{}
	}
	if givenByTheOther := c.unmatched[reported.XID]*source < 0; !givenByTheOther {
		c.recordError(reported)
	}
	c.unmatched[reported.XID] += source
}

// readKernelLog records the errors that have been logged since the last call.
func (m *Manager) readKernelLog() {
	log := m.Root.LoggedXIDs()
	m.update(func() {
		// Errors from before Tessel first ran here may have been repaired long ago.
		isFirstRun := m.memory.LogBoot == ""
		if m.memory.LogBoot != m.Boot {
			m.memory.LogBoot, m.memory.LogRead = m.Boot, 0
		}
		for _, logged := range log {
			if logged.Sequence <= m.memory.LogRead {
				continue
			}
			m.memory.LogRead = logged.Sequence
			if i := slices.IndexFunc(m.cards, func(c *card) bool { return c.PCI == logged.PCI }); i >= 0 && !isFirstRun {
				m.cards[i].recordOnce(nvml.CardError{XID: logged.XID, GPUInstance: logged.GPUInstance}, fromLog)
			}
		}
	})
}

// Fault gives the card's fault that explains a job's failure, or zero. A driver that merely hangs does not count as a fault.
func (m *Manager) Fault(gpu inventory.UUID) job.Reason {
	reason, _ := m.faultOf(gpu)
	return reason
}

// faultOf also reports whether the card's jobs are to be ended.
func (m *Manager) faultOf(gpu inventory.UUID) (reason job.Reason, fatal bool) {
	c := m.find(gpu)
	m.mutex.Lock()
	defer m.mutex.Unlock()
	known := m.memory.Faults[gpu]
	if c == nil || !c.lost && known.Text == "" {
		return job.Reason{}, false
	}
	return job.Reason{Code: job.ReasonGPUFault, Text: fmt.Sprintf("GPU %d broke under it: %s", c.Index, c.view().Problem)}, c.lost || !known.Mild
}

// Clear is called when an operator says that a card is healthy, or that a missing card is gone for good.
func (m *Manager) Clear(gpu inventory.UUID) {
	c := m.find(gpu)
	if c == nil {
		return
	}
	c.driverMutex.Lock()
	defer c.driverMutex.Unlock()
	if !c.currentState().missing {
		_, _ = c.sample(true) // Collect pending errors now, so that they do not fault the card again afterwards.
	}
	m.readKernelLog()
	defer m.RecheckCUDA()
	m.update(func() {
		c.stuck, c.stuckCount = "", 0
		if c.missing {
			m.cards = slices.DeleteFunc(m.cards, func(other *card) bool { return other == c })
			delete(m.memory.Known, gpu)
			delete(m.memory.Layouts, gpu)
			delete(m.memory.Errors, gpu)
		}
		if known, faulty := m.memory.Faults[gpu]; faulty {
			m.memory.Faults[gpu] = (fault{UntilReset: true, Mild: known.Mild})
			if !known.UntilReset || c.missing {
				delete(m.memory.Faults, gpu)
			}
		}
	})
}
