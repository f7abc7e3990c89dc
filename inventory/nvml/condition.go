package nvml

import (
	"cmp"
	"encoding/binary"
	"fmt"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Recovery is the driver's own advice for a card.
type Recovery int

const (
	// RecoveryUnknown is all that drivers before R570 give.
	RecoveryUnknown Recovery = iota
	// RecoveryNone means that the card is healthy.
	RecoveryNone
	// RecoveryDrainAndReset can wait until the card's jobs have ended, as after a contained memory error.
	RecoveryDrainAndReset
	// RecoveryReset means that the card cannot go on as it is.
	RecoveryReset
	// RecoveryReboot is about the whole machine. Every card gives it, so it says nothing of this one.
	RecoveryReboot
)

func (s *sampling) recovery() Recovery {
	field := []gonvml.FieldValue{{FieldId: gonvml.FI_DEV_GET_GPU_RECOVERY_ACTION}}
	if !s.has("nvmlDeviceGetFieldValues") || !s.succeeded(s.device.GetFieldValues(field)) || !s.succeeded(gonvml.Return(field[0].NvmlReturn)) {
		return RecoveryUnknown
	}
	switch gonvml.DeviceGpuRecoveryAction(binary.NativeEndian.Uint32(field[0].Value[:])) {
	case gonvml.GPU_RECOVERY_ACTION_NONE:
		return RecoveryNone
	case gonvml.GPU_RECOVERY_ACTION_DRAIN_AND_RESET:
		return RecoveryDrainAndReset
	case gonvml.GPU_RECOVERY_ACTION_GPU_RESET, gonvml.GPU_RECOVERY_ACTION_BUS_RESET:
		return RecoveryReset
	case gonvml.GPU_RECOVERY_ACTION_NODE_REBOOT, gonvml.GPU_RECOVERY_ACTION_SYSTEM_REBOOT:
		return RecoveryReboot
	default: // The others concern links between cards.
		return RecoveryUnknown
	}
}

// Condition is the state of a card that answers. What cannot be read counts as sound.
type Condition struct {
	// Problem says why no job should start on the card, and what to do about it. It is empty if nothing is wrong.
	Problem string
	// ExclusiveMode means that the compute mode admits one CUDA process at a time.
	ExclusiveMode bool
	// DrivesDisplay and Temperature are nil if the driver does not say.
	DrivesDisplay *bool
	Temperature   *inventory.Celsius
}

// hottest is far above any real reading, and below the driver's marks for "unknown".
const hottest = 200

func (s *sampling) condition() (condition Condition) {
	var modeProblem string
	if s.has("nvmlDeviceGetComputeMode") {
		switch mode, code := s.device.GetComputeMode(); {
		case !s.succeeded(code) || mode == gonvml.COMPUTEMODE_DEFAULT:
		case mode == gonvml.COMPUTEMODE_PROHIBITED:
			modeProblem = "its compute mode is prohibited, so no CUDA program can start on it; run `nvidia-smi -c DEFAULT`, also wherever the mode is set at boot"
		default:
			condition.ExclusiveMode = true
		}
	}
	condition.Problem = cmp.Or(s.remappingProblem(), s.fabricProblem(), modeProblem)
	if s.has("nvmlDeviceGetDisplayActive") {
		if state, code := s.device.GetDisplayActive(); s.succeeded(code) {
			condition.DrivesDisplay = new(state == gonvml.FEATURE_ENABLED)
		}
	}
	if s.has("nvmlDeviceGetTemperature") {
		if degrees, code := s.device.GetTemperature(gonvml.TEMPERATURE_GPU); s.succeeded(code) && degrees < hottest {
			condition.Temperature = new(inventory.Celsius(degrees))
		}
	}
	return condition
}

func (s *sampling) remappingProblem() string {
	if !s.has("nvmlDeviceGetRemappedRows") {
		return ""
	}
	if _, _, _, failed, code := s.device.GetRemappedRows(); s.succeeded(code) && failed {
		return "row remapping has failed, so it cannot set its faulty memory aside; have the card replaced"
	}
	return ""
}

// fabricProblem is for the cards of an NVSwitch machine, from Hopper on. Only CUDA can tell the same of an A100.
func (s *sampling) fabricProblem() string {
	if !s.has("nvmlDeviceGetGpuFabricInfo") {
		return ""
	}
	switch info, code := s.device.GetGpuFabricInfo(); {
	case !s.succeeded(code) || info.State == gonvml.GPU_FABRIC_STATE_NOT_SUPPORTED:
		return ""
	case info.State != gonvml.GPU_FABRIC_STATE_COMPLETED:
		return "its NVLink fabric is not ready, so CUDA cannot start; start Fabric Manager with `systemctl start nvidia-fabricmanager`"
	case gonvml.Return(info.Status) != gonvml.SUCCESS:
		return fmt.Sprintf("it failed to join the NVLink fabric (code %d), so CUDA cannot start; see `journalctl -u nvidia-fabricmanager`", info.Status)
	}
	return ""
}
