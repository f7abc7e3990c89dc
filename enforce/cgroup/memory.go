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

// ReachedMemoryLimit reports whether the group has come to its own limit, and not only to that of a group above it.
func (g Group) ReachedMemoryLimit() bool {
	place, ok := g.Legacy[Memory]
	if !ok {
		return sumOf(g.Unified.file("memory.events"), "oom") > 0
	}
	number := func(name string) int64 {
		text, _ := os.ReadFile(place.file(name))
		value, _ := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		return value
	}
	// The kernel charges in batches, so the peak may stop a little short of the limit.
	return number("memory.max_usage_in_bytes") >= number("memory.limit_in_bytes")/10*9
}

// SharedMemory is what the group's processes have put in tmpfs and System V segments. It stays when they have gone.
func (g Group) SharedMemory() inventory.Bytes {
	if place, ok := g.Legacy[Memory]; ok {
		return inventory.Bytes(sumOf(place.file("memory.stat"), "total_shmem"))
	}
	return inventory.Bytes(sumOf(g.Unified.file("memory.stat"), "shmem"))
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
