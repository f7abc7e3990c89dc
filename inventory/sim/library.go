package sim

import (
	"fmt"
	"os"
	"strings"
	"time"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Library is the machine's NVML. A call that it does not simulate panics, much as a symbol that a
// real driver lacks kills its caller.
func (m *Machine) Library() gonvml.Interface { return library{machine: m} }

type library struct {
	gonvml.Interface
	machine *Machine
}

// Init is the only call that notices a driver upgrade, so a process that has made it goes on getting answers.
func (l library) Init() gonvml.Return {
	if l.machine.driverMismatch() {
		return gonvml.ERROR_LIB_RM_VERSION_MISMATCH
	}
	return gonvml.SUCCESS
}

func (l library) SystemGetDriverVersion() (string, gonvml.Return) {
	return l.machine.driverVersion(), gonvml.SUCCESS
}

func (m *Machine) driverVersion() string { return fmt.Sprintf("%d.00", m.Spec.Driver) }

func (library) Shutdown() gonvml.Return                { return gonvml.SUCCESS }
func (l library) Extensions() gonvml.ExtendedInterface { return l }

func (l library) LookupSymbol(symbol string) error {
	if strings.Contains(symbol, "MemoryLimits") && l.machine.Spec.Driver < memoryLimitsSince {
		return fmt.Errorf("undefined symbol: %s", symbol)
	}
	return nil
}

func (l library) DeviceGetCount() (int, gonvml.Return) {
	return len(l.machine.present()), gonvml.SUCCESS
}

func (l library) DeviceGetHandleByIndex(index int) (gonvml.Device, gonvml.Return) {
	present := l.machine.present()
	if index < 0 || index >= len(present) {
		return nil, gonvml.ERROR_INVALID_ARGUMENT
	}
	handle := device{machine: l.machine, index: present[index]}
	_, code := handle.look()
	return handle, code
}

func (l library) DeviceGetHandleByUUID(uuid string) (gonvml.Device, gonvml.Return) {
	for index, i := range l.machine.present() {
		if string(l.machine.Cards[i].UUID) == uuid {
			return l.DeviceGetHandleByIndex(index)
		}
	}
	return nil, gonvml.ERROR_NOT_FOUND
}

type device struct {
	gonvml.Device
	machine *Machine
	index   int
}

func (d device) card() Card { return d.machine.Cards[d.index] }

// look gives the card's state. For a hung card it returns only once that is cleared.
func (d device) look() (cardState, gonvml.Return) {
	for {
		switch card := d.machine.state()[d.index]; {
		case card.Hung:
			time.Sleep(50 * time.Millisecond)
		case card.Lost:
			return cardState{}, gonvml.ERROR_GPU_IS_LOST
		default:
			return card, gonvml.SUCCESS
		}
	}
}

func (d device) GetUUID() (string, gonvml.Return) { return string(d.card().UUID), gonvml.SUCCESS }
func (d device) GetName() (string, gonvml.Return) { return d.machine.model.product, gonvml.SUCCESS }

func (d device) GetMinorNumber() (int, gonvml.Return) {
	if d.machine.Spec.WSL {
		return 0, gonvml.ERROR_NOT_SUPPORTED
	}
	return int(d.card().Minor), gonvml.SUCCESS
}

func (d device) GetArchitecture() (gonvml.DeviceArchitecture, gonvml.Return) {
	return d.machine.model.arch, gonvml.SUCCESS
}

func (d device) GetPciInfo() (gonvml.PciInfo, gonvml.Return) {
	return pciInfo(d.card().Bus), gonvml.SUCCESS
}

func pciInfo(bus uint32) gonvml.PciInfo {
	info := gonvml.PciInfo{Bus: bus}
	for i, letter := range fmt.Appendf(nil, "00000000:%02X:00.0", bus) {
		info.BusId[i] = int8(letter)
	}
	return info
}

func (d device) GetMemoryInfo_v2() (gonvml.Memory_v2, gonvml.Return) { //nolint:revive // go-nvml's name.
	if d.machine.model.usableMiB == 0 {
		return gonvml.Memory_v2{}, gonvml.ERROR_NOT_SUPPORTED
	}
	usable, reserved := d.machine.memory(), d.machine.model.reservedMiB*inventory.MiB
	var used inventory.Bytes
	for _, user := range d.machine.clientsOf(d.card().UUID) {
		used = min(used+user.Memory, usable)
	}
	_, code := d.look()
	return gonvml.Memory_v2{
		Total: uint64(usable + reserved), Reserved: uint64(reserved), Used: uint64(used), Free: uint64(usable - used),
	}, code
}

// GetMemoryInfo counts the reserve as used, as drivers that have both versions do.
func (d device) GetMemoryInfo() (gonvml.Memory, gonvml.Return) {
	memory, code := d.GetMemoryInfo_v2()
	return gonvml.Memory{Total: memory.Total, Free: memory.Free, Used: memory.Used + memory.Reserved}, code
}

const noInstance = 0xFFFFFFFF

// processes answers for a lost card too, as the driver can.
func (d device) processes(graphics bool) (infos []gonvml.ProcessInfo, code gonvml.Return) {
	_, _ = d.look()
	for _, user := range d.machine.clientsOf(d.card().UUID) {
		if user.Graphics == graphics {
			infos = append(infos, gonvml.ProcessInfo{
				Pid: uint32(user.pid), UsedGpuMemory: uint64(user.Memory),
				GpuInstanceId: uint32(user.GPUInstance), ComputeInstanceId: uint32(user.ComputeInstance),
			})
		}
	}
	return infos, gonvml.SUCCESS
}

func (d device) GetComputeRunningProcesses() ([]gonvml.ProcessInfo, gonvml.Return) {
	return d.processes(false)
}
func (d device) GetGraphicsRunningProcesses() ([]gonvml.ProcessInfo, gonvml.Return) {
	return d.processes(true)
}

func (d device) GetMPSComputeRunningProcesses() ([]gonvml.ProcessInfo, gonvml.Return) {
	if d.machine.model.arch < gonvml.DEVICE_ARCH_VOLTA {
		return nil, gonvml.ERROR_NOT_SUPPORTED
	}
	return nil, gonvml.SUCCESS
}

func (d device) SetMemoryLimits_v1(cgroup string, soft, hard uint64) gonvml.Return { //nolint:revive // go-nvml's name.
	if _, err := os.Stat(cgroup + "/cgroup.events"); err != nil { // Only v2 has that file.
		return gonvml.ERROR_OPERATING_SYSTEM
	}
	// Where the kernel has the dmem controller the driver uses it, so it must be enabled for the cgroup.
	controllers, _ := os.ReadFile(d.machine.Root.Path("proc/cgroups"))
	if _, err := os.Stat(cgroup + "/dmem.max"); err != nil && strings.Contains(string(controllers), "\ndmem\t") {
		return gonvml.ERROR_NOT_FOUND
	}
	return d.alter(func(card *cardState) gonvml.Return {
		switch {
		case card.MIG || d.machine.model.usableMiB == 0:
			return gonvml.ERROR_NOT_SUPPORTED
		case hard == gonvml.DEVICE_MEMORY_LIMIT_MAX && soft == 0:
			delete(card.Caps, cgroup)
		case soft > hard || hard > uint64(d.machine.memory()):
			return gonvml.ERROR_INVALID_ARGUMENT
		case card.Caps == nil:
			card.Caps = map[string]inventory.Bytes{cgroup: inventory.Bytes(hard)}
		default:
			card.Caps[cgroup] = inventory.Bytes(hard)
		}
		return gonvml.SUCCESS
	})
}

func (d device) GetMemoryLimits_v1(cgroup string) (gonvml.MemoryLimits_v1, gonvml.Return) { //nolint:revive // go-nvml's name.
	card, code := d.look()
	limit, set := card.Caps[cgroup]
	if !set {
		code = max(code, gonvml.ERROR_NOT_FOUND)
	}
	return gonvml.MemoryLimits_v1{NameSpace: cgroup, HardLimit: uint64(limit)}, code
}
