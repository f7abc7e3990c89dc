package sim

import (
	"encoding/binary"
	"os"
	"sync"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

// eventQueue has the events of all the cards that this process has registered for. Any event set may give
// any of them, so a caller must go by the device that the event names.
type eventQueue struct {
	sync.Mutex
	// cursors says how far each registered card's events have been given out, by the card's index.
	cursors map[int]*eventCursor
}

type eventCursor struct {
	logged          devfs.LogSequence
	doubleBitErrors int
}

type eventSet struct {
	gonvml.EventSet
	machine *Machine
	// hold is a shared lock that stands for the client's grip on the card.
	hold *os.File
}

const supportedEvents = gonvml.EventTypeXidCriticalError | gonvml.EventTypeDoubleBitEccError

func (l library) EventSetCreate() (gonvml.EventSet, gonvml.Return) {
	return &eventSet{machine: l.machine}, gonvml.SUCCESS
}

func (d device) GetSupportedEventTypes() (uint64, gonvml.Return) {
	_, code := d.look()
	return supportedEvents, code
}

func (d device) lock(kind int) (*os.File, error) {
	file, err := os.OpenFile(d.machine.Root.Path("run", string(d.card().UUID)), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), kind); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (d device) isHeld() bool {
	file, err := d.lock(unix.LOCK_EX | unix.LOCK_NB)
	if err == nil {
		_ = file.Close()
	}
	return err != nil
}

func (d device) RegisterEvents(types uint64, set gonvml.EventSet) gonvml.Return {
	own, ok := set.(*eventSet)
	if !ok || types&^supportedEvents != 0 {
		return gonvml.ERROR_NOT_SUPPORTED
	}
	var err error
	if own.hold, err = d.lock(unix.LOCK_SH); err != nil {
		return gonvml.ERROR_NO_PERMISSION
	}
	cursor := &eventCursor{doubleBitErrors: d.machine.state()[d.index].DoubleBitErrors}
	for _, logged := range d.machine.Root.LoggedXIDs() {
		cursor.logged = logged.Sequence
	}
	queue := &d.machine.events
	queue.Lock()
	defer queue.Unlock()
	if queue.cursors == nil {
		queue.cursors = map[int]*eventCursor{}
	}
	queue.cursors[d.index] = cursor
	return gonvml.SUCCESS
}

// Wait never waits: a timeout may always come early.
func (s *eventSet) Wait(uint32) (gonvml.EventData, gonvml.Return) {
	m := s.machine
	m.events.Lock()
	defer m.events.Unlock()
	log, states := m.Root.LoggedXIDs(), m.state()
	for index, cursor := range m.events.cursors {
		event := gonvml.EventData{Device: device{machine: m, index: index}, GpuInstanceId: noInstance, ComputeInstanceId: noInstance}
		if cursor.doubleBitErrors < states[index].DoubleBitErrors {
			cursor.doubleBitErrors++
			event.EventType = gonvml.EventTypeDoubleBitEccError
			return event, gonvml.SUCCESS
		}
		for _, logged := range log {
			if logged.Sequence > cursor.logged && logged.PCI == m.Cards[index].pci() {
				cursor.logged = logged.Sequence
				event.EventType, event.EventData, event.GpuInstanceId = gonvml.EventTypeXidCriticalError, uint64(logged.XID), uint32(logged.GPUInstance)
				return event, gonvml.SUCCESS
			}
		}
	}
	return gonvml.EventData{}, gonvml.ERROR_TIMEOUT
}

func (s *eventSet) Free() gonvml.Return {
	if s.hold != nil {
		_ = s.hold.Close()
	}
	return gonvml.SUCCESS
}

func (d device) GetFieldValues(values []gonvml.FieldValue) gonvml.Return {
	card, code := d.look()
	for i := range values {
		switch {
		case values[i].FieldId != gonvml.FI_DEV_GET_GPU_RECOVERY_ACTION || d.machine.Spec.Driver < recoveryActionsSince:
			values[i].NvmlReturn = uint32(gonvml.ERROR_NOT_SUPPORTED)
		case card.NeedsReboot: // It hides whatever else the card needs.
			binary.NativeEndian.PutUint32(values[i].Value[:], uint32(gonvml.GPU_RECOVERY_ACTION_NODE_REBOOT))
		case card.NeedsReset:
			binary.NativeEndian.PutUint32(values[i].Value[:], uint32(gonvml.GPU_RECOVERY_ACTION_GPU_RESET))
		case card.NeedsDrain:
			binary.NativeEndian.PutUint32(values[i].Value[:], uint32(gonvml.GPU_RECOVERY_ACTION_DRAIN_AND_RESET))
		}
	}
	return code
}
