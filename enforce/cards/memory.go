package cards

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

const memoryFormat = 1

// memory is what a node remembers of its cards across restarts. Its values are replaced, never changed.
type memory struct {
	Format int `json:"format"`
	// Known has each card that was ever seen, without its transient state.
	Known   map[inventory.UUID]inventory.GPU         `json:"known"`
	Faults  map[inventory.UUID]fault                 `json:"faults"`
	Layouts map[inventory.UUID]layout                `json:"layouts"`
	Errors  map[inventory.UUID]inventory.ErrorCounts `json:"errors,omitempty"`
	// The kernel's log has been dealt with up to LogRead, in the boot LogBoot.
	LogBoot string            `json:"log_boot"`
	LogRead devfs.LogSequence `json:"log_read"`

	unsaved bool
}

type fault struct {
	// Text is empty once an operator has overruled the fault.
	Text string `json:"text"`
	// UntilReset means that the driver asked for a reset. When it no longer does, the fault is over.
	UntilReset bool `json:"until_reset"`
	// Mild means that the jobs on the card may finish.
	Mild bool `json:"mild,omitempty"`
}

// layout is a dynamic card's last set of MIG instances, and the boot in which they were made.
type layout struct {
	Boot      string      `json:"boot"`
	Instances []placement `json:"instances"`
}

type placement struct {
	Profile   inventory.ProfileName `json:"profile"`
	Positions inventory.Positions   `json:"positions"`
}

func recall(path string) (memory, error) {
	m := memory{Known: map[inventory.UUID]inventory.GPU{}, Faults: map[inventory.UUID]fault{}, Layouts: map[inventory.UUID]layout{}}
	m.Errors = map[inventory.UUID]inventory.ErrorCounts{}
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &m)
	}
	switch {
	case m.Format > memoryFormat:
		return m, fmt.Errorf("%s was written by a newer Tessel; install that one", path)
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return m, fmt.Errorf("cannot read %s: %w; deleting it forgets which GPUs are faulty or missing", path, err)
	}
	m.Format = memoryFormat
	return m, nil
}

func (m *memory) clone() memory {
	clone := *m
	clone.Known, clone.Faults, clone.Layouts = maps.Clone(m.Known), maps.Clone(m.Faults), maps.Clone(m.Layouts)
	clone.Errors = maps.Clone(m.Errors)
	return clone
}

func (m *memory) save(path string) (err error) {
	defer func() { m.unsaved = err != nil }()
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(m), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// note remembers a card. It also restores the card's MIG profiles, which some drivers hide while MIG mode is off.
func (m *memory) note(gpu *inventory.GPU) {
	if old := m.Known[gpu.UUID].MIG; gpu.MIG != nil && len(gpu.MIG.Profiles) == 0 && old != nil && len(old.Profiles) > 0 {
		gpu.MIG.Profiles, gpu.MIG.Slices = old.Profiles, old.Slices
	}
	lasting := *gpu
	lasting.Closeness, lasting.DevicePath, lasting.MIG = nil, "", gpu.MIG.Clone()
	if lasting.MIG != nil {
		lasting.MIG.Instances = nil
	}
	m.Known[gpu.UUID] = lasting
}

func (m *memory) inOrder() []inventory.GPU {
	return slices.SortedFunc(maps.Values(m.Known), func(a, b inventory.GPU) int { return cmp.Or(a.Index-b.Index, cmp.Compare(a.UUID, b.UUID)) })
}
