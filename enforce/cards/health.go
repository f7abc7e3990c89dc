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
func (k *Manager) followRecovery(c *card, advice nvml.Recovery) {
	known, faulty := k.memory.Faults[c.uuid]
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
		k.Log.Info("a GPU has been reset", zap.String("gpu", string(c.uuid)))
		delete(k.memory.Faults, c.uuid)
		return
	default:
		return
	}
	k.memory.Faults[c.uuid] = known
}

// recordError counts an error, and takes the card out of service if it must. It is called under the mutex.
func (k *Manager) recordError(c *card, reported nvml.CardError) {
	var positions inventory.Positions
	if i := slices.IndexFunc(c.Slots, func(slot nvml.Slot) bool { return slot.ID == reported.GPUInstance }); i >= 0 {
		positions = c.Slots[i].Positions
	}
	k.memory.Errors[c.uuid] = k.memory.Errors[c.uuid].With(reported.XID, positions)
	known := k.memory.Faults[c.uuid]
	switch severity := reported.XID.SeverityOn(c.Arch); {
	case severity == inventory.Fatal && (known.Text == "" || known.Mild):
		known.Text, known.Mild = fmt.Sprintf("it reported %s; reset it, then run `tessel resume`", reported.XID.Describe()), false
	case severity == inventory.NeedsDrain && known.Text == "":
		known.Text, known.Mild = fmt.Sprintf("it reported %s; reset it%s, then run `tessel resume`", reported.XID.Describe(), afterJobs), true
	default:
		return
	}
	k.memory.Faults[c.uuid] = known
	k.Log.Warn("a GPU is out of service", zap.String("gpu", string(c.uuid)), zap.Int("xid", int(reported.XID)))
}

// An error can come by two ways: as an NVML event, and in the kernel's log. The log also has those that came
// while nobody listened, but only root can read it. Each error is recorded from whichever way gives it first.
const (
	fromEvent = -1
	fromLog   = +1
)

// recordOnce is called under the mutex.
func (k *Manager) recordOnce(c *card, reported nvml.CardError, source int) {
	if c.unmatched == nil {
		c.unmatched = map[inventory.XID]int{}
	}
	if givenByTheOther := c.unmatched[reported.XID]*source < 0; !givenByTheOther {
		k.recordError(c, reported)
	}
	c.unmatched[reported.XID] += source
}

// readKernelLog records the errors that have been logged since the last call.
func (k *Manager) readKernelLog() {
	log := k.Root.LoggedXIDs()
	k.update(func() {
		// What happened before Tessel came may long be mended.
		isFirstRun := k.memory.LogBoot == ""
		if k.memory.LogBoot != k.Boot {
			k.memory.LogBoot, k.memory.LogRead = k.Boot, 0
		}
		for _, logged := range log {
			if logged.Sequence <= k.memory.LogRead {
				continue
			}
			k.memory.LogRead = logged.Sequence
			if i := slices.IndexFunc(k.cards, func(c *card) bool { return c.PCI == logged.PCI }); i >= 0 && !isFirstRun {
				k.recordOnce(k.cards[i], nvml.CardError{XID: logged.XID, GPUInstance: logged.GPUInstance}, fromLog)
			}
		}
	})
}

// Fault is what a job's failure on a card is put down to, or zero. A driver that only hangs is none.
func (k *Manager) Fault(gpu inventory.UUID) job.Reason {
	reason, _ := k.faultOf(gpu)
	return reason
}

// faultOf also reports whether the card's jobs are to be ended.
func (k *Manager) faultOf(gpu inventory.UUID) (reason job.Reason, fatal bool) {
	c := k.find(gpu)
	k.mutex.Lock()
	defer k.mutex.Unlock()
	known := k.memory.Faults[gpu]
	if c == nil || !c.lost && known.Text == "" {
		return job.Reason{}, false
	}
	return job.Reason{Code: job.ReasonGPUFault, Text: fmt.Sprintf("GPU %d broke under it: %s", c.Index, k.view(c).Problem)}, c.lost || !known.Mild
}

// Clear takes an operator's word that a card is sound, or that a missing one is gone for good.
func (k *Manager) Clear(gpu inventory.UUID) {
	c := k.find(gpu)
	if c == nil {
		return
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	if !k.stateOf(c).missing {
		_, _ = k.look(c, true) // So that an error from before this does not come up after it.
	}
	k.readKernelLog()
	defer k.RecheckCUDA()
	k.update(func() {
		c.stuck, c.stuckCount = "", 0
		if c.missing {
			k.cards = slices.DeleteFunc(k.cards, func(other *card) bool { return other == c })
			delete(k.memory.Known, gpu)
			delete(k.memory.Layouts, gpu)
			delete(k.memory.Errors, gpu)
		}
		if known, faulty := k.memory.Faults[gpu]; faulty {
			k.memory.Faults[gpu] = (fault{UntilReset: true, Mild: known.Mild})
			if !known.UntilReset || c.missing {
				delete(k.memory.Faults, gpu)
			}
		}
	})
}
