package devfs

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Memory is the machine's RAM, as the kernel counts it.
func (r Root) Memory() (inventory.Bytes, error) { return r.memTotal("proc/meminfo") }

// CPUMemory is the RAM of the NUMA nodes that have CPUs. On a GH200 or a GB200 the kernel also manages
// the GPUs' memory, as NUMA nodes without CPUs, and Memory counts that too.
func (r Root) CPUMemory() (total inventory.Bytes, err error) {
	const folder = "sys/devices/system/node"
	text, err := os.ReadFile(r.Path(folder, "has_cpu"))
	if err != nil {
		return 0, err
	}
	numaNodes, err := inventory.ParseCores(string(text)) // The list has the same form.
	if err != nil {
		return 0, err
	}
	for _, number := range numaNodes {
		memory, err := r.memTotal(folder, "node"+strconv.Itoa(int(number)), "meminfo")
		if err != nil {
			return 0, err
		}
		total += memory
	}
	return total, nil
}

func (r Root) memTotal(path ...string) (inventory.Bytes, error) {
	text, err := os.ReadFile(r.Path(path...))
	if err != nil {
		return 0, err
	}
	var kib inventory.Bytes
	_, figure, _ := strings.Cut(string(text), "MemTotal:")
	if _, err := fmt.Sscan(figure, &kib); err != nil {
		return 0, fmt.Errorf("read %s: %w", r.Path(path...), err)
	}
	return kib * inventory.KiB, nil
}

// IsWSL reports whether the machine is a WSL2 guest, which reaches all its GPUs through one device node.
func (r Root) IsWSL() bool {
	_, err := os.Lstat(r.Path("dev/dxg"))
	return err == nil
}

// InPIDNamespace reports whether this process sees other pids than the kernel's own.
func InPIDNamespace() bool {
	const initialNamespace = "pid:[4026531836]" // The kernel fixes this number, as PROC_PID_INIT_INO.
	namespace, err := os.Readlink("/proc/self/ns/pid")
	return err == nil && namespace != initialNamespace
}
