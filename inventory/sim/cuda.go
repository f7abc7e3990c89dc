package sim

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

// RootVariable tells a job's programs which simulated machine they are on.
const RootVariable = "TESSEL_SIM_ROOT"

// Target is a device as CUDA sees it: a whole card, or a compute instance.
type Target struct {
	UUID, Card inventory.UUID
	// These are -1 for a whole card.
	GPUInstance, ComputeInstance int

	card   int
	memory inventory.Bytes
}

func denied(node devfs.Node) bool { return errors.Is(node.Open(), unix.EPERM) }

// permitted lists the devices whose nodes the kernel lets this process open.
func (m *Machine) permitted() (targets []Target, err error) {
	majors, err := m.Root.Majors()
	if err != nil {
		return nil, err
	}
	caps, err := m.Root.Caps(majors)
	if err != nil {
		return nil, err
	}
	// With no device nodes at all, as without root, there is nothing to deny.
	_, noNodes := os.Lstat(m.Root.ControlNode(majors).Path)
	closed := func(node devfs.Node) bool {
		return denied(node) || noNodes == nil && errors.Is(node.Open(), unix.ENOENT)
	}
	for i, state := range m.state() {
		card := m.Cards[i]
		if state.Absent || state.Lost || denied(m.Root.CardNode(majors, card.Minor)) {
			continue
		}
		if !state.MIG {
			targets = append(targets, Target{card.UUID, card.UUID, -1, -1, i, m.memory()})
		}
		for _, g := range state.Instances {
			p, _ := m.model.profileWithID(g.Profile)
			for _, c := range g.Computes {
				if nodes, err := caps.Of(card.Minor, g.ID, c.ID); err == nil && !slices.ContainsFunc(nodes, closed) {
					targets = append(targets, Target{c.UUID, card.UUID, g.ID, c.ID, i, inventory.Bytes(p.memoryMiB) * inventory.MiB})
				}
			}
		}
	}
	return targets, nil
}

// Visible lists the devices that CUDA would show this process: the permitted ones, numbered from 0,
// then filtered by CUDA_VISIBLE_DEVICES if that is set. An instance hides all others.
func (m *Machine) Visible(filter string, filtered bool) ([]Target, error) {
	visible, err := m.permitted()
	if permitted := visible; filtered {
		visible = nil
		for entry := range strings.SplitSeq(filter, ",") {
			target, ok := resolve(permitted, strings.TrimSpace(entry))
			if !ok || slices.Contains(visible, target) {
				break // An invalid entry hides itself and all that follow.
			}
			visible = append(visible, target)
		}
	}
	if i := slices.IndexFunc(visible, func(t Target) bool { return t.GPUInstance >= 0 }); i >= 0 {
		visible = visible[i : i+1]
	}
	return visible, err
}

// resolve reads an ordinal or a unique prefix of a UUID.
func resolve(permitted []Target, entry string) (Target, bool) {
	if ordinal, err := strconv.Atoi(entry); err == nil && ordinal >= 0 && ordinal < len(permitted) {
		return permitted[ordinal], true
	}
	matches := slices.DeleteFunc(slices.Clone(permitted), func(t Target) bool {
		return len(entry) < len("GPU-") || !strings.HasPrefix(string(t.UUID), entry)
	})
	if len(matches) != 1 {
		return Target{}, false
	}
	return matches[0], true
}
