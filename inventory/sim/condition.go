package sim

import (
	"fmt"
	"os"
	"slices"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"
)

func (d device) GetComputeMode() (gonvml.ComputeMode, gonvml.Return) {
	card, code := d.look()
	return card.ComputeMode, code
}

// GetTemperature rises from 30 to 75 degrees with the load.
func (d device) GetTemperature(gonvml.TemperatureSensors) (uint32, gonvml.Return) {
	card, code := d.look()
	return uint32(30 + 45*d.busy(&card)), code
}

// GetRemappedRows reports a failure that was injected on any model, though only Ampere and later remap rows.
func (d device) GetRemappedRows() (corrected, uncorrected int, pending, failed bool, code gonvml.Return) {
	card, code := d.look()
	if !card.RemapFailed && (d.machine.model.arch < gonvml.DEVICE_ARCH_AMPERE || len(card.Instances) > 0) {
		code = max(code, gonvml.ERROR_NOT_SUPPORTED)
	}
	return 0, 0, card.NeedsDrain, card.RemapFailed, code
}

// GetGpuFabricInfo answers from Hopper on. An A100 behind a switch gives no sign that its fabric is down.
func (d device) GetGpuFabricInfo() (info gonvml.GpuFabricInfo, code gonvml.Return) {
	card, code := d.look()
	switch {
	case d.machine.model.arch < gonvml.DEVICE_ARCH_HOPPER:
		code = max(code, gonvml.ERROR_NOT_SUPPORTED)
	case d.machine.model.fabric != switched:
		info.State = gonvml.GPU_FABRIC_STATE_NOT_SUPPORTED
	case card.FabricDown:
		info.State = gonvml.GPU_FABRIC_STATE_IN_PROGRESS
	default:
		info.State = gonvml.GPU_FABRIC_STATE_COMPLETED
	}
	return info, code
}

// GetDisplayActive takes a graphics client that is named Xorg for a display.
func (d device) GetDisplayActive() (gonvml.EnableState, gonvml.Return) {
	_, code := d.look()
	if slices.ContainsFunc(d.machine.clientsOf(d.card().UUID), func(user attached) bool {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", user.pid))
		return user.Graphics && string(name) == "Xorg\n"
	}) {
		return gonvml.FEATURE_ENABLED, code
	}
	return gonvml.FEATURE_DISABLED, code
}

func (d device) GetNumaNodeId() (int, gonvml.Return) { //nolint:revive // go-nvml's name.
	if !d.machine.model.isSuperchip() {
		return 0, gonvml.ERROR_NOT_SUPPORTED
	}
	return d.index + 1, gonvml.SUCCESS
}
