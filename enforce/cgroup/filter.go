package cgroup

import (
	"fmt"
	"os"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/containerd/cgroups/v3/cgroup2"
	"golang.org/x/sys/unix"
)

// load has the kernel check and compile a fence as a v2 device filter.
func (f *Fence) load(name string) (*ebpf.Program, error) {
	instructions, license, err := cgroup2.DeviceFilter(f.unifiedRules())
	if err != nil {
		return nil, err
	}
	return ebpf.NewProgram(&ebpf.ProgramSpec{Name: name, Type: ebpf.CGroupDevice, Instructions: instructions, License: license})
}

func attach(group int, filter *ebpf.Program) error {
	return link.RawAttachProgram(link.RawAttachProgramOptions{Target: group, Program: filter, Attach: ebpf.AttachCGroupDevice, Flags: unix.BPF_F_ALLOW_MULTI})
}

// filters caches loaded device filters by their rules, since loading a filter costs more than all the rest of making a cgroup.
type filters struct {
	mutex  sync.Mutex
	loaded map[string]*ebpf.Program
}

const maxCachedFilters = 64

func (f *filters) attachTo(folder string, fence *Fence) (err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.loaded == nil || len(f.loaded) >= maxCachedFilters {
		for _, filter := range f.loaded {
			_ = filter.Close() // The kernel keeps a filter for as long as a group has it attached.
		}
		f.loaded = map[string]*ebpf.Program{}
	}
	rules := fmt.Sprint(*fence)
	filter := f.loaded[rules]
	if filter == nil {
		if filter, err = fence.load("tessel_job"); err != nil {
			return err
		}
		f.loaded[rules] = filter
	}
	group, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer group.Close()
	return attach(int(group.Fd()), filter)
}
