package cgroup

import (
	"os"
	"slices"
	"strconv"
	"syscall"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Unit is where supervisors live when systemd holds the jobs apart from the shim: the groups of that
// unit's anchor, in every hierarchy. In the zero Unit they stay in the shim's.
type Unit struct {
	Unified Place `json:"unified,omitzero"`
	// Legacy includes systemd's own hierarchy, by which it decides what to kill with the shim, and what
	// to move back into the shim's groups at a reload.
	Legacy []Place `json:"legacy,omitempty"`
}

// Unit gives the one that holds the tree.
func (t *Tree) Unit() Unit { return t.unit }

const anchorLeaf = "/supervisors"

// Anchor moves the main process of a delegated unit to a leaf, so that the unit can hand down controllers.
func Anchor() error {
	tree, err := Locate(0, "", "")
	if err != nil || tree.Unified == (Place{}) {
		return err
	}
	leaf := Place{tree.Unified.Base, anchorLeaf}
	if err := os.MkdirAll(leaf.folder(), 0o755); err != nil {
		return err
	}
	return write(leaf.file("cgroup.procs"), "0")
}

// Spawn starts a process that is to call Enter.
func (u Unit) Spawn(start func(*syscall.SysProcAttr) error) error {
	return Group{Unified: u.Unified}.Spawn(start)
}

// Enter moves the whole of this process.
func (u Unit) Enter() error {
	places := u.Legacy
	if u.Unified != (Place{}) && !slices.Contains(processesUnder(u.Unified.folder()), inventory.PID(os.Getpid())) {
		places = append(slices.Clone(places), u.Unified)
	}
	for _, place := range places {
		if err := write(place.file("cgroup.procs"), strconv.Itoa(os.Getpid())); err != nil {
			return err
		}
	}
	return nil
}
