package nvml

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
)

// SetMIGMode needs a process that has not sampled the card, since that holds it.
func (a *Adapter) SetMIGMode(uuid inventory.UUID, enabled bool) error {
	device, err := a.handle(uuid)
	if err != nil {
		return err
	}
	wanted, other := gonvml.DEVICE_MIG_DISABLE, gonvml.DEVICE_MIG_ENABLE
	if enabled {
		wanted, other = other, wanted
	}
	activation, code := device.SetMigMode(wanted)
	// A reset can change the handle and the minor.
	a.mutex.Lock()
	delete(a.handles, uuid)
	a.mutex.Unlock()
	if device, err = a.handle(uuid); err != nil {
		return err
	}
	current, pending, readCode := device.GetMigMode()
	if readCode != gonvml.SUCCESS || current == wanted {
		return failureUnless(readCode, "GetMigMode")
	}
	if pending == wanted {
		_, _ = device.SetMigMode(other) // Left pending, the change would come as a surprise at the next reset.
	}
	return cmp.Or(failureUnless(code, "SetMigMode"), failureUnless(activation, "SetMigMode"), errors.New("NVML SetMigMode: the mode did not change"))
}

// CreateInstance makes a GPU instance at a given place, since the driver's own choice can block later
// ones, and a compute instance that fills it.
func (a *Adapter) CreateInstance(uuid inventory.UUID, profile inventory.ProfileName, start int) error {
	device, err := a.handle(uuid)
	if err != nil {
		return err
	}
	total, err := a.readMemory(device, &inventory.GPU{})
	if err != nil {
		return err
	}
	shapes := shapesOf(device, total)
	i := slices.IndexFunc(shapes, func(s shape) bool { return s.Name == profile && s.placeAt(start) != 0 })
	if i < 0 {
		return fmt.Errorf("the card has no place for %s at position %d", profile, start)
	}
	size := bits.OnesCount16(uint16(shapes[i].placeAt(start) &^ inventory.MediaEngines))
	instance, code := device.CreateGpuInstanceWithPlacement(&shapes[i].info, &gonvml.GpuInstancePlacement{Start: uint32(start), Size: uint32(size)})
	if code != gonvml.SUCCESS {
		return failure("CreateGpuInstance", code)
	}
	code = gonvml.ERROR_NOT_SUPPORTED
	if info, found := filling(instance, shapes[i].Compute); found {
		_, code = instance.CreateComputeInstance(&info)
	}
	if code != gonvml.SUCCESS {
		_ = instance.Destroy() // If this fails too, it is cleared away as a half-made one.
	}
	return failureUnless(code, "CreateComputeInstance")
}

// filling picks the compute profile with the most SMs. Slices are not enough: the first profile of an H100's 1g.20gb uses 16 of 26.
func filling(instance gonvml.GpuInstance, compute int) (best gonvml.ComputeInstanceProfileInfo, found bool) {
	for _, info := range computeProfiles(instance) {
		if int(info.SliceCount) == compute && (!found || info.MultiprocessorCount > best.MultiprocessorCount) {
			best, found = info, true
		}
	}
	return best, found
}

func computeProfiles(instance gonvml.GpuInstance) (profiles []gonvml.ComputeInstanceProfileInfo) {
	for enum := range gonvml.COMPUTE_INSTANCE_PROFILE_COUNT {
		if info, code := instance.GetComputeInstanceProfileInfo(enum, gonvml.COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED); code == gonvml.SUCCESS {
			profiles = append(profiles, info)
		}
	}
	return profiles
}

// DestroyInstance removes a GPU instance, after its compute instances. One that is gone is no fault.
func (a *Adapter) DestroyInstance(uuid inventory.UUID, slot int) error {
	device, err := a.handle(uuid)
	if err != nil {
		return err
	}
	instance, code := device.GetGpuInstanceById(slot)
	if code == gonvml.ERROR_NOT_FOUND {
		return nil
	}
	if code != gonvml.SUCCESS {
		return failure("GetGpuInstanceById", code)
	}
	for _, info := range computeProfiles(instance) {
		parts, _ := instance.GetComputeInstances(&info) // One that is missed makes the last call fail.
		for _, part := range parts {
			if code := part.Destroy(); code != gonvml.SUCCESS {
				return failure("DestroyComputeInstance", code)
			}
		}
	}
	return failureUnless(instance.Destroy(), "DestroyGpuInstance")
}
