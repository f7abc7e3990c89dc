package process

import (
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
)

// FileID tells apart the files that a process has open.
type FileID struct{ mount, inode string }

// OutputPositions gives where a process has come to in its standard output and error. That stays 0 for a pipe or a terminal.
// Of a relay it takes every file that is open for writing, since srun writes those of its tasks.
func OutputPositions(pid inventory.PID) map[FileID]int64 {
	descriptors := []string{"1", "2"}
	if IsRelay(pid) {
		entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fdinfo", pid)) // It may have ended.
		for _, entry := range entries {
			descriptors = append(descriptors, entry.Name())
		}
	}
	positions := map[FileID]int64{}
	for _, descriptor := range descriptors {
		info := read(pid, "fdinfo/"+descriptor)
		position, _ := strconv.ParseInt(field(append([]byte("\n"), info...), "pos"), 10, 64)
		flags, _ := strconv.ParseInt(field(info, "flags"), 8, 64)
		// Before Linux 5.14 there is no inode, and the files of one mount count as one.
		if file := (FileID{field(info, "mnt_id"), field(info, "ino")}); flags&unix.O_ACCMODE != unix.O_RDONLY {
			positions[file] += position
		}
	}
	return positions
}
