package process

import (
	"fmt"
	"os"
	"strconv"

	"github.com/tessel-scheduler/tessel/inventory"
)

// OOMAdjustment is a process's oom_score_adj. When memory runs out, the kernel kills the process with the highest
// score: the memory that it holds, plus this many thousandths of all the memory.
type OOMAdjustment int

const (
	// DaemonOOMAdjustment is as low as can be while a hook that runs away can still be killed.
	DaemonOOMAdjustment OOMAdjustment = -999
	// MostOOMAdjustment is the kernel's limit.
	MostOOMAdjustment OOMAdjustment = 1000
)

// SetOOMAdjustment needs CAP_SYS_RESOURCE to go below 0, which root lacks in many containers.
func SetOOMAdjustment(pid inventory.PID, adjustment OOMAdjustment) error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), strconv.AppendInt(nil, int64(adjustment), 10), 0)
}

// ProtectFromOOM is for a daemon. It reports whether the kernel allowed it.
func ProtectFromOOM() bool {
	return SetOOMAdjustment(inventory.PID(os.Getpid()), DaemonOOMAdjustment) == nil
}

// HeldMemory is what a process holds that is not page cache.
func HeldMemory(pid inventory.PID) (total inventory.Bytes) {
	status := read(pid, "status")
	for _, key := range []string{"RssAnon", "RssShmem"} {
		kib, _ := strconv.ParseInt(field(status, key), 10, 64)
		total += inventory.Bytes(kib) * inventory.KiB
	}
	return total
}
