package process

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/tessel-scheduler/tessel/inventory"
)

// cleanUpAndExit are programs that catch a signal only to delete their output or to pass the signal on, and then die.
// The last is a worker of PyTorch's data loader, whose death raises an error in the program that is saving.
var cleanUpAndExit = []string{
	"gzip", "pigz", "bzip2", "pbzip2", "xz", "zstd", "lz4", "sort", "pv", "timeout", "make", "gmake", "ninja", "pt_data_worker",
}

// Handles reports whether a process has code of its own for a signal, and so may act on it and live.
//
// The kernel's word is not enough for bash. Once a script has an EXIT trap, bash catches every fatal signal, only to
// run that trap and die. Its own table of traps tells the two cases apart.
func Handles(pid inventory.PID, signal syscall.Signal) bool {
	caught, _ := strconv.ParseUint(field(read(pid, "status"), "SigCgt"), 16, 64)
	catches := func(sig syscall.Signal) bool { return caught>>(sig-1)&1 == 1 }
	if !catches(signal) {
		return false
	}
	if !strings.HasPrefix(programOf(pid), "bash") {
		return !slices.Contains(cleanUpAndExit, strings.TrimSpace(string(read(pid, "comm")))) && !IsRuntime(pid)
	}
	if trapped, known := bashTraps(pid, signal); known {
		return trapped
	}
	return !catches(syscall.SIGVTALRM) // No script traps SIGVTALRM, so if bash catches it, bash is catching every signal.
}

// bashTraps reads a signal's entry in trap_list, which bash exports for its loadable builtins.
func bashTraps(pid inventory.PID, signal syscall.Signal) (trapped, known bool) {
	const pointerBytes = 8
	table, found := symbolAddress(pid, "trap_list")
	if !found {
		return false, false
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return false, false
	}
	defer memory.Close()
	var entry [pointerBytes]byte
	_, err = memory.ReadAt(entry[:], int64(table)+int64(signal)*pointerBytes)
	return binary.NativeEndian.Uint64(entry[:]) != 0, err == nil
}

// symbolAddress finds an exported variable in a running 64-bit program. It parses only a program of root's or of
// this user's, since debug/elf is not made for hostile files.
func symbolAddress(pid inventory.PID, name string) (address uint64, found bool) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/exe", pid))
	if err != nil {
		return 0, false
	}
	defer file.Close()
	var status syscall.Stat_t
	if syscall.Fstat(int(file.Fd()), &status) != nil || status.Uid != 0 && int(status.Uid) != os.Geteuid() {
		return 0, false
	}
	program, err := elf.NewFile(file)
	if err != nil || program.Class != elf.ELFCLASS64 {
		return 0, false
	}
	symbols, _ := program.DynamicSymbols() // A static program has none.
	i := slices.IndexFunc(symbols, func(symbol elf.Symbol) bool { return symbol.Name == name })
	entry := entryPoint(pid)
	if i < 0 || entry == 0 {
		return 0, false
	}
	return symbols[i].Value + entry - program.Entry, true
}

// entryPoint is where a program began in memory, which shows where it was loaded. It is 0 if that is not known.
func entryPoint(pid inventory.PID) uint64 {
	const atEntry, pairBytes = 9, 16
	for pair := range slices.Chunk(read(pid, "auxv"), pairBytes) {
		if len(pair) == pairBytes && binary.NativeEndian.Uint64(pair) == atEntry {
			return binary.NativeEndian.Uint64(pair[pairBytes/2:])
		}
	}
	return 0
}
