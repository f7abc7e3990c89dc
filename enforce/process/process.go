// Package process finds, measures and signals processes through /proc, and starts Tessel's own helpers.
package process

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

func read(pid inventory.PID, name string) []byte {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name)) // A process may end at any moment.
	return text
}

// field gives the first word after a key, in a file such as status.
func field(text []byte, key string) string {
	_, rest, _ := bytes.Cut(text, []byte("\n"+key+":"))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	for word := range bytes.FieldsSeq(line) {
		return string(word)
	}
	return ""
}

func alive(status []byte) bool {
	// A leader that has exited is a zombie while its other threads run on.
	state := field(status, "State")
	return state != "" && (state != "Z" && state != "X" || field(status, "Threads") != "1")
}

// Alive is false for a process that has exited, even if nobody has reaped it.
func Alive(pid inventory.PID) bool {
	status := read(pid, "status")
	// With hidepid, another user's process shows only by refusing a signal.
	return alive(status) || len(status) == 0 && errors.Is(syscall.Kill(int(pid), 0), syscall.EPERM)
}

// Birth tells a process from any other that has had its pid. It is empty for one that is gone.
func Birth(pid inventory.PID) string {
	const startTime = 19 // Among the fields after the command, which may hold anything.
	stat := read(pid, "stat")
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > startTime {
		return string(fields[startTime])
	}
	return ""
}

// Identity gives a process's user and name, or -1 if it cannot be seen.
func Identity(pid inventory.PID) (uid int, command string) {
	uid, err := strconv.Atoi(field(read(pid, "status"), "Uid"))
	if err != nil {
		return -1, ""
	}
	return uid, strings.TrimSuffix(string(read(pid, "comm")), "\n")
}

// Signal signals each process that list gives. It takes a handle on each and lists them again, so a
// pid that was reused in between is never hit.
func Signal(list func() []inventory.PID, signal syscall.Signal) {
	handles := map[inventory.PID]*os.Process{}
	for _, pid := range list() {
		if signal != syscall.SIGKILL && IsRuntime(pid) {
			continue
		}
		if handle, err := os.FindProcess(int(pid)); err == nil {
			handles[pid] = handle
			defer handle.Release() //nolint:errcheck // It only closes the handle.
		}
	}
	if len(handles) == 0 {
		return
	}
	for _, pid := range list() {
		if handle := handles[pid]; handle != nil {
			_ = handle.Signal(signal) // It may have ended.
			delete(handles, pid)
		}
	}
}

// Family lists the living descendants of an ancestor, and of any process that has a marker in its
// environment. It stands in for a cgroup where there is none. Either argument may be zero.
func Family(ancestor inventory.PID, marker string) []inventory.PID {
	children := map[inventory.PID][]inventory.PID{}
	var family []inventory.PID
	for _, pid := range all() {
		status := read(pid, "status")
		parent, _ := strconv.Atoi(field(status, "PPid"))
		switch {
		case !alive(status):
		case ancestor != 0 && inventory.PID(parent) == ancestor,
			marker != "" && HasVariable(pid, marker):
			family = append(family, pid)
		default:
			children[inventory.PID(parent)] = append(children[inventory.PID(parent)], pid)
		}
	}
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
		delete(children, family[i])
	}
	return family
}

// Exceed reports whether some processes hold more memory than a limit, not counting file caches.
func Exceed(pids []inventory.PID, limit inventory.Bytes) bool {
	sum := func(file string, keys ...string) (total inventory.Bytes) {
		for _, pid := range pids {
			text := read(pid, file)
			for _, key := range keys {
				kib, _ := strconv.ParseInt(field(text, key), 10, 64)
				total += inventory.Bytes(kib) * inventory.KiB
			}
		}
		return total
	}
	// The first sum is cheap, but counts a page once for each process that shares it.
	return sum("status", "RssAnon", "RssShmem") > limit && sum("smaps_rollup", "Pss_Anon", "Pss_Shmem") > limit
}

// Helpers lists those of Tessel's helpers whose first argument has a prefix, among this user's processes.
func Helpers(prefix string) []inventory.PID {
	return slices.DeleteFunc(all(), func(pid inventory.PID) bool {
		args := strings.Split(string(read(pid, "cmdline")), "\x00")
		if len(args) < 3 || args[0] != "tessel" || !strings.HasPrefix(args[2], prefix) {
			return true
		}
		uid, _ := Identity(pid)
		return uid != os.Getuid()
	})
}

func all() (pids []inventory.PID) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, inventory.PID(pid))
		}
	}
	return pids
}

// Use adds up the CPU time of some processes and of the children that they have reaped, and the memory
// that they hold now. A page that several share counts for each.
func Use(pids []inventory.PID) (cpu time.Duration, memory inventory.Bytes) {
	const tick, firstTime, resident = 10 * time.Millisecond, 11, 21
	for _, pid := range pids {
		stat := read(pid, "stat")
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= resident {
			continue
		}
		for _, text := range fields[firstTime : firstTime+4] {
			ticks, _ := strconv.Atoi(text)
			cpu += time.Duration(ticks) * tick
		}
		pages, _ := strconv.Atoi(fields[resident])
		memory += inventory.Bytes(pages * os.Getpagesize())
	}
	return cpu, memory
}

// OwnPeak is the most memory that this process has held. Unlike getrusage, it leaves out its parent's.
func OwnPeak() inventory.Bytes {
	kib, _ := strconv.ParseInt(field(read(inventory.PID(os.Getpid()), "status"), "VmHWM"), 10, 64)
	return inventory.Bytes(kib) * inventory.KiB
}

// HasVariable reports whether a process began with NAME=VALUE in its environment.
func HasVariable(pid inventory.PID, variable string) bool {
	return slices.Contains(strings.Split(string(read(pid, "environ")), "\x00"), variable)
}
