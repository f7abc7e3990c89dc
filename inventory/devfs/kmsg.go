package devfs

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
)

// LogSequence numbers the kernel's messages since the boot.
type LogSequence int64

// LoggedXID is an error that the driver wrote to the kernel's log, which has those that nobody was
// listening for.
type LoggedXID struct {
	Sequence LogSequence
	PCI      PCIAddress
	XID      inventory.XID
	// GPUInstance is -1 unless the driver traced the error to a MIG instance.
	GPUInstance int
}

// LoggedXIDs gives none if the log cannot be read, as without root.
func (r Root) LoggedXIDs() (found []LoggedXID) {
	fd, err := unix.Open(r.Path("dev/kmsg"), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var text []byte
	for buffer := make([]byte, 1<<16); ; {
		count, err := unix.Read(fd, buffer)
		if count > 0 {
			text = append(text, buffer[:count]...)
		} else if !errors.Is(err, unix.EPIPE) && !errors.Is(err, unix.EINTR) { // EPIPE: some were overwritten meanwhile.
			break
		}
	}
	for line := range bytes.Lines(text) {
		if logged, ok := parseXID(string(line)); ok {
			found = append(found, logged)
		}
	}
	return found
}

// parseXID reads "4,812,93001,-;NVRM: Xid (PCI:0000:61:00 GPU-I:05): 31, pid=...".
func parseXID(record string) (logged LoggedXID, ok bool) {
	header, message, _ := strings.Cut(record, ";")
	rest, isXID := strings.CutPrefix(message, "NVRM: Xid (PCI:")
	if !isXID {
		return logged, false
	}
	// Only the kernel's own messages have a priority below 8. Programs can write to the log too.
	var priority int
	if _, err := fmt.Sscanf(header, "%d,%d,", &priority, &logged.Sequence); err != nil || priority > 7 {
		return logged, false
	}
	where, rest, _ := strings.Cut(rest, "): ")
	address, instance, _ := strings.Cut(where, " ")
	if _, err := fmt.Sscanf(instance, "GPU-I:%d", &logged.GPUInstance); err != nil {
		logged.GPUInstance = -1
	}
	digits, _, _ := strings.Cut(strings.TrimSpace(rest), ",")
	code, err := strconv.Atoi(digits)
	logged.PCI, logged.XID = PCIAddress(strings.ToLower(strings.TrimSuffix(address, ".0"))+".0"), inventory.XID(code)
	return logged, err == nil
}
