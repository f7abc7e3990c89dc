// Package cgroup fences and limits jobs on hosts with cgroup v2, v1 or both.
//
// Where there is a v2 hierarchy, it holds the job's processes and its device filter, and v1 serves
// only the limits that v2 lacks there. All groups lie beneath those that the shim was started in,
// or those of a unit that systemd has delegated for them.
package cgroup

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/containerd/cgroups/v3"
	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Controller is a kind of limit, by the kernel's name.
type Controller string

// The controllers in use.
const (
	Memory  Controller = "memory"
	CPU     Controller = "cpu"
	cpuset  Controller = "cpuset"
	devices Controller = "devices"
	freezer Controller = "freezer"
	// deviceMemory is how NVIDIA's driver caps a group's GPU memory, from Linux 6.14 on. Only the driver writes to it.
	deviceMemory Controller = "dmem"
)

// Place is a group's folder in one hierarchy.
type Place struct {
	// Base is the mount point on v1. On v2 it is the shim's own group or the jobs' unit, above which nothing is written.
	Base string `json:"base"`
	Path string `json:"path"`
}

func (p Place) folder() string          { return filepath.Join(p.Base, p.Path) }
func (p Place) file(name string) string { return filepath.Join(p.Base, p.Path, name) }
func (p Place) child(name string) Place { return Place{p.Base, filepath.Join(p.Path, name)} }

// Tree is where one node's groups go.
type Tree struct {
	Unified Place                `json:"unified,omitzero"`
	Legacy  map[Controller]Place `json:"legacy,omitempty"`
	// delegated are the controllers that v2 offers here.
	delegated []Controller
	unit      Unit
	// pinsCores means that some of the node's jobs may have cores of their own.
	pinsCores bool
}

// Locate finds the place of a node's tree, tessel-INSTANCE/node-NAME, and makes nothing. It is in the
// unit of a process that has called Anchor, or with 0 beneath this one's own groups.
func Locate(anchor inventory.PID, instance, node string) (*Tree, error) {
	whose := "self"
	if anchor != 0 {
		whose = fmt.Sprint(anchor)
	}
	legacy, unified, err := cgroups.ParseCgroupFileUnified(filepath.Join("/proc", whose, "cgroup"))
	if err != nil {
		return nil, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	own := filepath.Join("/tessel-"+instance, "node-"+node)
	tree := &Tree{Legacy: map[Controller]Place{}}
	for _, mount := range mounts {
		if inside, ok := within(mount, unified); ok && mount.FSType == "cgroup2" {
			tree.Unified = Place{filepath.Join(mount.Mountpoint, inside), own}
			if anchor != 0 {
				tree.unit.Unified, tree.Unified.Base = Place{mount.Mountpoint, inside}, filepath.Dir(tree.Unified.Base)
			}
		}
		for option := range strings.SplitSeq(mount.VFSOptions, ",") {
			if inside, ok := within(mount, legacy[option]); ok && anchor != 0 {
				tree.unit.Legacy = append(tree.unit.Legacy, Place{mount.Mountpoint, inside})
				break
			}
		}
		for _, controller := range []Controller{Memory, CPU, cpuset, devices, freezer} {
			// The library finds a controller by its name, which is a link where several share a mount.
			base := filepath.Join(filepath.Dir(mount.Mountpoint), string(controller))
			inside, ok := within(mount, legacy[string(controller)])
			if ok && slices.Contains(strings.Split(mount.VFSOptions, ","), string(controller)) && isCgroup(base) {
				tree.Legacy[controller] = Place{base, filepath.Join(inside, own)}
			}
		}
	}
	if _, ok := tree.Legacy[devices]; !ok && tree.Unified == (Place{}) {
		return nil, errors.New("neither cgroup v2 nor v1's devices controller is mounted")
	}
	return tree, nil
}

// within gives a group's path relative to a mount, if it can be reached there.
func within(mount *mountinfo.Info, group string) (string, bool) {
	relative, err := filepath.Rel(mount.Root, group)
	return filepath.Join("/", relative), err == nil && filepath.IsLocal(relative) && isCgroup(mount.Mountpoint)
}

// isCgroup is false for a mount that another has since covered.
func isCgroup(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && (stat.Type == unix.CGROUP_SUPER_MAGIC || stat.Type == unix.CGROUP2_SUPER_MAGIC)
}

// Delegate makes v2's controllers usable in the tree, as far as the kernel allows. A group with
// processes cannot hand them down, so a shim that is alone in its group first moves to a leaf.
func (t *Tree) Delegate() {
	if t.Unified == (Place{}) {
		return
	}
	own := Place{Base: t.Unified.Base}
	offered, _ := os.ReadFile(own.file("cgroup.controllers"))
	pids, _ := os.ReadFile(own.file("cgroup.procs"))
	if self := strconv.Itoa(os.Getpid()); len(strings.Fields(string(offered))) > 0 && strings.TrimSpace(string(pids)) == self {
		if leaf := t.Unified.child("shim"); os.MkdirAll(leaf.folder(), 0o755) == nil {
			_ = write(leaf.file("cgroup.procs"), self) // If this fails, so do the writes below.
		}
	}
	enable := func(controller Controller) bool {
		enabled := slices.Contains(strings.Fields(string(offered)), string(controller)) &&
			write(own.file("cgroup.subtree_control"), "+"+string(controller)) == nil
		if enabled {
			t.delegated = append(t.delegated, controller)
		}
		return enabled
	}
	enable(deviceMemory)
	// The kernel refuses to enable memory in a group with processes. It would allow cpu and cpuset there, but that
	// makes the group threaded, and no job could run beneath it. So they are enabled only if memory was.
	if enable(Memory) {
		enable(CPU)
		enable(cpuset)
	}
}

// Has reports whether the kernel can hold a kind of limit here.
func (t *Tree) Has(controller Controller) bool {
	_, legacy := t.Legacy[controller]
	return legacy || slices.Contains(t.delegated, controller)
}

// Prune removes what is empty of the tree, and the instance's own group if that leaves it empty.
func (t *Tree) Prune() {
	for _, place := range (Group{Unified: t.Unified, Legacy: t.Legacy}).places() {
		_ = removeAll(place.folder()) // The kernel refuses whatever is in use.
		_ = unix.Rmdir(filepath.Dir(place.folder()))
	}
}

// write never creates the file, so a missing one is reported as such.
func write(path, value string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// Mode is v1, v2 or hybrid.
func (t *Tree) Mode() string {
	switch {
	case t.Unified == (Place{}):
		return "v1"
	case len(t.Legacy) > 0:
		return "hybrid"
	default:
		return "v2"
	}
}

func (t *Tree) String() string {
	if t.Unified == (Place{}) {
		return t.Mode()
	}
	return fmt.Sprintf("%s, under %s", t.Mode(), t.Unified.Base)
}
