package nvml

import (
	"slices"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
)

// CardError is one error that the driver reported.
type CardError struct {
	XID inventory.XID
	// GPUInstance is -1 unless the driver traced the error to a MIG instance.
	GPUInstance int
}

// maxEvents keeps a storm of errors from holding up a sample.
const maxEvents = 256

// takeErrors gives a card's errors since the last call, and reports whether it has just begun to listen for them.
func (a *Adapter) takeErrors(uuid inventory.UUID, device gonvml.Device) (errs []CardError, registered bool) {
	a.mutex.Lock()
	set, tried := a.events[uuid]
	a.mutex.Unlock()
	if !tried {
		set, registered = a.register(device)
	}
	var events []gonvml.EventData
	for set != nil && len(events) < maxEvents {
		// GPU_IS_LOST here can be about any card. The sample's other calls tell whether it is this one.
		event, code := set.Wait(0)
		if code != gonvml.SUCCESS {
			break
		}
		events = append(events, event)
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if registered {
		a.events[uuid] = set
	}
	for _, event := range events {
		if !repeatsAnXID(event, events) {
			a.route(event, uuid)
		}
	}
	errs = a.pendingErrors[uuid]
	delete(a.pendingErrors, uuid)
	return errs, registered
}

// repeatsAnXID detects a double-bit event that the driver also reported as XID 48.
func repeatsAnXID(event gonvml.EventData, all []gonvml.EventData) bool {
	return event.EventType == gonvml.EventTypeDoubleBitEccError && slices.ContainsFunc(all, func(other gonvml.EventData) bool {
		return other.Device == event.Device && other.EventType == gonvml.EventTypeXidCriticalError && other.EventData == uint64(inventory.DoubleBitXID)
	})
}

// route files an event under the card that it names, which need not be the one whose set gave it. It is called under the mutex.
func (a *Adapter) route(event gonvml.EventData, waitedOn inventory.UUID) {
	owner := waitedOn
	for uuid, handle := range a.handles {
		if handle == event.Device {
			owner = uuid
		}
	}
	reported := CardError{inventory.XID(event.EventData), int(int32(event.GpuInstanceId))}
	if event.EventType == gonvml.EventTypeDoubleBitEccError {
		reported.XID = inventory.DoubleBitXID
	}
	if len(a.pendingErrors[owner]) < maxEvents {
		a.pendingErrors[owner] = append(a.pendingErrors[owner], reported)
	}
}

// register gives nil for a card that has no events, and reports false if it is worth another try.
func (a *Adapter) register(device gonvml.Device) (set gonvml.EventSet, settled bool) {
	if !a.has("nvmlDeviceGetSupportedEventTypes") {
		return nil, true
	}
	supported, code := device.GetSupportedEventTypes()
	wanted := supported & (gonvml.EventTypeXidCriticalError | gonvml.EventTypeDoubleBitEccError)
	if code == gonvml.SUCCESS && wanted != 0 {
		set, code = a.library.EventSetCreate()
		if code == gonvml.SUCCESS {
			code = device.RegisterEvents(wanted, set)
			if code == gonvml.SUCCESS {
				return set, true
			}
			_ = set.Free()
		}
	}
	return nil, code == gonvml.SUCCESS || code == gonvml.ERROR_NOT_SUPPORTED
}
