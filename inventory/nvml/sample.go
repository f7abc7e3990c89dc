package nvml

import (
	"math"
	"slices"
	"strings"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Sample is the state of one card at one moment.
type Sample struct {
	Processes []inventory.Process
	// Errors are those since the last sample. They are given even if the rest fails.
	Errors   []CardError
	Recovery Recovery
	// Registered means that this sample began to listen, so earlier errors are only in the kernel's log.
	Registered bool
	// Condition and Readout are set only in a sample that is metered.
	Condition Condition
	Readout
}

// sampling makes the calls of one sample. A card that has fallen off the bus still answers some calls,
// so it counts as lost if any call says so.
type sampling struct {
	*Adapter
	device gonvml.Device
	lost   bool
}

func (s *sampling) succeeded(code gonvml.Return) bool {
	s.lost = s.lost || code == gonvml.ERROR_GPU_IS_LOST
	return code == gonvml.SUCCESS
}

// Sample registers for the card's events on first use, and from then on holds the card.
func (a *Adapter) Sample(uuid inventory.UUID, scope Scope) (sample Sample, err error) {
	device, err := a.handle(uuid)
	if err != nil {
		return sample, err
	}
	s := &sampling{Adapter: a, device: device}
	sample.Errors, sample.Registered = a.takeErrors(uuid, device)
	sample.Recovery = s.recovery()
	sample.Processes, err = a.processes(device)
	if err == nil && scope.Metered {
		sample.Condition, sample.Readout = s.condition(), s.readout(uuid, scope)
	}
	if s.lost {
		return Sample{Errors: sample.Errors, Registered: sample.Registered}, ErrLost
	}
	return sample, err
}

// processes lists a GPU's users. A process can be in several of the driver's lists, and counts once.
func (a *Adapter) processes(device gonvml.Device) ([]inventory.Process, error) {
	var processes []inventory.Process
	for _, list := range []struct {
		symbol string
		read   func() ([]gonvml.ProcessInfo, gonvml.Return)
	}{
		{"nvmlDeviceGetComputeRunningProcesses", device.GetComputeRunningProcesses},
		{"nvmlDeviceGetGraphicsRunningProcesses", device.GetGraphicsRunningProcesses},
		{"nvmlDeviceGetMPSComputeRunningProcesses", device.GetMPSComputeRunningProcesses},
	} {
		if !a.has(list.symbol) && !a.has(list.symbol+"_v2") && !a.has(list.symbol+"_v3") {
			continue
		}
		infos, code := list.read()
		// A card in MIG mode tells only root.
		if code != gonvml.SUCCESS && code != gonvml.ERROR_NOT_SUPPORTED && code != gonvml.ERROR_NO_PERMISSION {
			return nil, failure(list.symbol, code)
		}
		for _, info := range infos {
			processes = mergeProcess(processes, info, strings.Contains(list.symbol, "Graphics"))
		}
	}
	return processes, nil
}

// maxPID is the kernel's. A driver whose rows have another layout than go-nvml's gives pids above it, such as all ones.
const maxPID = 1 << 22

func mergeProcess(processes []inventory.Process, info gonvml.ProcessInfo, graphics bool) []inventory.Process {
	if info.Pid == 0 || info.Pid > maxPID {
		return processes
	}
	pid := inventory.PID(info.Pid)
	i := slices.IndexFunc(processes, func(p inventory.Process) bool { return p.PID == pid })
	if i < 0 {
		i, processes = len(processes), append(processes, inventory.Process{
			PID: pid, GPUInstance: int(int32(info.GpuInstanceId)), ComputeInstance: int(int32(info.ComputeInstanceId)),
		})
	}
	processes[i].Graphics = processes[i].Graphics || graphics
	// All ones means "not available".
	if used := inventory.Bytes(info.UsedGpuMemory); info.UsedGpuMemory <= math.MaxInt64 &&
		(processes[i].Memory == nil || *processes[i].Memory < used) {
		processes[i].Memory = &used
	}
	return processes
}
