package sim

import (
	"slices"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/google/uuid"

	"github.com/tessel-scheduler/tessel/inventory"
)

type gpuInstance struct {
	ID, Profile, Start int
	Computes           []computeInstance
}

type computeInstance struct {
	ID, Slices int
	UUID       inventory.UUID
	Wide       bool
}

// place adds a GPU instance to a card if the driver would, and gives nil if it would not.
func (m model) place(card *cardState, p profile, start int) *gpuInstance {
	whole := m.profiles()[len(m.profiles())-1]
	// Ids follow size, not position: 0 is the whole card, 1 and 2 are halves, and so on.
	id, compute, scarce := whole.size/p.size-1, p.compute, p.most < len(p.starts)
	for _, other := range card.Instances {
		its, _ := m.profileWithID(other.Profile)
		compute += its.compute
		if start < other.Start+its.size && other.Start < start+p.size || scarce && its.most < len(its.starts) {
			return nil
		}
	}
	if compute > whole.compute {
		return nil
	}
	for slices.ContainsFunc(card.Instances, func(other gpuInstance) bool { return other.ID == id }) {
		id++
	}
	card.Instances = append(slices.Clip(card.Instances), gpuInstance{ID: id, Profile: p.id, Start: start})
	return &card.Instances[len(card.Instances)-1]
}

func (g *gpuInstance) addCompute(count int, wide bool) int {
	id := 0
	for slices.ContainsFunc(g.Computes, func(other computeInstance) bool { return other.ID == id }) {
		id++
	}
	g.Computes = append(g.Computes, computeInstance{id, count, inventory.UUID("MIG-" + uuid.NewString()), wide})
	return id
}

func (c *cardState) instance(id int) *gpuInstance {
	if i := slices.IndexFunc(c.Instances, func(g gpuInstance) bool { return g.ID == id }); i >= 0 {
		return &c.Instances[i]
	}
	return nil
}

// alter changes the card if it can be reached and the caller may.
func (d device) alter(change func(*cardState) gonvml.Return) gonvml.Return {
	_, code := d.look()
	if code == gonvml.SUCCESS && d.machine.change(func(cards []cardState) { code = change(&cards[d.index]) }) != nil {
		return gonvml.ERROR_NO_PERMISSION
	}
	return code
}

func modeNumber(enabled bool) int {
	if enabled {
		return gonvml.DEVICE_MIG_ENABLE
	}
	return gonvml.DEVICE_MIG_DISABLE
}

func (d device) GetMigMode() (current, pending int, code gonvml.Return) {
	card, code := d.look()
	if code == gonvml.SUCCESS && d.machine.model.profiles() == nil {
		code = gonvml.ERROR_NOT_SUPPORTED
	}
	return modeNumber(card.MIG), modeNumber(card.Pending), code
}

// SetMigMode leaves the mode pending while any client holds the card, the caller included.
func (d device) SetMigMode(mode int) (activation, code gonvml.Return) {
	if _, _, code := d.GetMigMode(); code != gonvml.SUCCESS {
		return code, code
	}
	code = d.alter(func(card *cardState) gonvml.Return {
		card.Pending = mode == gonvml.DEVICE_MIG_ENABLE
		if card.Pending == card.MIG {
			return gonvml.SUCCESS
		}
		if card.Busy || len(card.Instances) > 0 || d.isHeld() || len(d.machine.clientsOf(d.card().UUID)) > 0 {
			activation = gonvml.ERROR_IN_USE
		} else {
			card.MIG = card.Pending
		}
		return gonvml.SUCCESS
	})
	return activation, code
}

// GetGpuInstanceProfileInfo answers for Ampere only with the mode on, as older drivers do.
func (d device) GetGpuInstanceProfileInfo(enum int) (gonvml.GpuInstanceProfileInfo, gonvml.Return) {
	card, code := d.look()
	profiles := d.machine.model.profiles()
	i := slices.IndexFunc(profiles, func(p profile) bool { return p.enum == enum })
	switch {
	case code != gonvml.SUCCESS:
		return gonvml.GpuInstanceProfileInfo{}, code
	case enum > gonvml.GPU_INSTANCE_PROFILE_1_SLICE_REV2:
		return gonvml.GpuInstanceProfileInfo{}, gonvml.ERROR_INVALID_ARGUMENT
	case i < 0 || !card.MIG && d.machine.model.arch < gonvml.DEVICE_ARCH_HOPPER:
		return gonvml.GpuInstanceProfileInfo{}, gonvml.ERROR_NOT_SUPPORTED
	}
	p := profiles[i]
	return gonvml.GpuInstanceProfileInfo{Id: uint32(p.id), SliceCount: uint32(p.compute), InstanceCount: uint32(p.most), MemorySizeMB: p.memoryMiB}, code
}

func (d device) GetGpuInstancePossiblePlacements(info *gonvml.GpuInstanceProfileInfo) (places []gonvml.GpuInstancePlacement, code gonvml.Return) {
	p, known := d.machine.model.profileWithID(int(info.Id))
	if !known {
		return nil, gonvml.ERROR_INVALID_ARGUMENT
	}
	for _, start := range p.starts {
		places = append(places, gonvml.GpuInstancePlacement{Start: uint32(start), Size: uint32(p.size)})
	}
	return places, gonvml.SUCCESS
}

func (d device) CreateGpuInstanceWithPlacement(info *gonvml.GpuInstanceProfileInfo, place *gonvml.GpuInstancePlacement) (gonvml.GpuInstance, gonvml.Return) {
	p, known := d.machine.model.profileWithID(int(info.Id))
	if !known || int(place.Size) != p.size || !slices.Contains(p.starts, int(place.Start)) {
		return nil, gonvml.ERROR_INVALID_ARGUMENT
	}
	handle := gpuInstanceHandle{parent: d}
	code := d.alter(func(card *cardState) gonvml.Return {
		if !card.MIG {
			return gonvml.ERROR_NOT_SUPPORTED
		}
		if card.Busy {
			return gonvml.ERROR_INSUFFICIENT_RESOURCES
		}
		made := d.machine.model.place(card, p, int(place.Start))
		if made == nil {
			return gonvml.ERROR_INSUFFICIENT_RESOURCES
		}
		handle.gpuInstance = *made
		return gonvml.SUCCESS
	})
	return handle, code
}

func (d device) GetGpuInstances(info *gonvml.GpuInstanceProfileInfo) (handles []gonvml.GpuInstance, code gonvml.Return) {
	card, code := d.look()
	for _, g := range card.Instances {
		if g.Profile == int(info.Id) {
			handles = append(handles, gpuInstanceHandle{parent: d, gpuInstance: g})
		}
	}
	return handles, code
}

func (d device) GetGpuInstanceById(id int) (gonvml.GpuInstance, gonvml.Return) { //nolint:revive // go-nvml's name.
	card, code := d.look()
	if g := card.instance(id); g != nil {
		return gpuInstanceHandle{parent: d, gpuInstance: *g}, code
	}
	return nil, max(code, gonvml.ERROR_NOT_FOUND)
}

func (d device) GetMaxMigDeviceCount() (int, gonvml.Return) {
	if profiles := d.machine.model.profiles(); profiles != nil {
		return profiles[len(profiles)-1].compute, gonvml.SUCCESS
	}
	return 0, gonvml.SUCCESS
}

// GetMigDeviceHandleByIndex numbers devices by position, which leaves holes.
func (d device) GetMigDeviceHandleByIndex(index int) (gonvml.Device, gonvml.Return) {
	card, code := d.look()
	for _, g := range card.Instances {
		if i := index - g.Start/d.machine.model.profiles()[0].size; i >= 0 && i < len(g.Computes) {
			p, _ := d.machine.model.profileWithID(g.Profile)
			return migDevice{product: d.machine.model.product, profile: p, gpuInstance: g.ID, compute: g.Computes[i]}, code
		}
	}
	return nil, max(code, gonvml.ERROR_NOT_FOUND)
}
