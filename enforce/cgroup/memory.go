package cgroup

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// OutOfMemory reports whether the kernel has killed a member for want of memory.
func (g Group) OutOfMemory() bool {
	if place, ok := g.Legacy[Memory]; ok {
		return sumOf(place.file("memory.oom_control"), "oom_kill") > 0
	}
	return g.Has(Memory) && sumOf(g.Unified.file("memory.events"), "oom_kill") > 0
}

// HeldMemory is the part of the group's memory that the kernel cannot take back without killing, so it
// leaves out the page cache. It is 0 for a group with no memory controller.
func (g Group) HeldMemory() inventory.Bytes {
	if place, ok := g.Legacy[Memory]; ok {
		return inventory.Bytes(sumOf(place.file("memory.stat"), "total_rss", "total_shmem"))
	}
	if g.Has(Memory) {
		return inventory.Bytes(sumOf(g.Unified.file("memory.stat"), "anon", "shmem"))
	}
	return 0
}

// sumOf adds up some counters of a file that has a name and a number on each line.
func sumOf(path string, names ...string) (sum int64) {
	text, _ := os.ReadFile(path) // A group that is gone has none.
	for line := range strings.Lines(string(text)) {
		if name, digits, _ := strings.Cut(strings.TrimSpace(line), " "); slices.Contains(names, name) {
			count, _ := strconv.ParseInt(digits, 10, 64)
			sum += count
		}
	}
	return sum
}
