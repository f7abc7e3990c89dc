package inventory

import (
	"math/bits"
	"slices"
	"strings"
)

// ProfileName is a MIG profile as nvidia-smi spells it, such as 1g.10gb.
type ProfileName string

// Positions has a bit for each of a card's memory positions. Instances cannot overlap.
type Positions uint16

// MediaEngines is taken by the profiles of which a card can have only one, such as 1g.10gb+me.
const MediaEngines Positions = 1 << 14

// Span is size positions from a start.
func Span(start, size int) Positions { return (1<<size - 1) << start }

// Start is the first position.
func (p Positions) Start() int { return bits.TrailingZeros16(uint16(p)) }

// Profile is a shape of instance that a card can make.
type Profile struct {
	Name ProfileName `json:"name"`
	// Compute counts compute slices.
	Compute int   `json:"compute"`
	Memory  Bytes `json:"memory"`
	// Places are where it can go.
	Places []Positions `json:"places"`
}

// Plain is false for a variant with other engines, which is given only to a job that names it.
func (n ProfileName) Plain() bool { return !strings.ContainsAny(string(n), "+-") }

// Instance is a MIG device that exists now. Its UUID, ids and caps may all be used again by a later one.
type Instance struct {
	UUID      UUID        `json:"uuid"`
	Profile   ProfileName `json:"profile"`
	Positions Positions   `json:"positions"`
	Compute   int         `json:"compute"`
	Memory    Bytes       `json:"memory"`
	// SharesMemory marks one of several compute instances in a GPU instance. Memory is then its part.
	SharesMemory bool     `json:"shares_memory,omitempty"`
	CapPaths     []string `json:"cap_paths,omitempty"`
	// Problem says why it takes no job, and is empty if it does.
	Problem string `json:"problem,omitempty"`
}

// MIG is the state of a card that can be partitioned.
type MIG struct {
	Enabled bool `json:"enabled,omitempty"`
	// Dynamic lets Tessel make and destroy instances, and Switchable lets it also change the mode.
	Dynamic    bool `json:"dynamic,omitempty"`
	Switchable bool `json:"switchable,omitempty"`
	// Stuck says why the driver refused the last change. For a while the card is then used as it is.
	Stuck string `json:"stuck,omitempty"`
	// Slices counts the whole card's compute slices.
	Slices int `json:"slices,omitempty"`
	// Profiles can be empty while the mode is off, since some drivers then do not tell.
	Profiles  []Profile  `json:"profiles,omitempty"`
	Instances []Instance `json:"instances,omitempty"`
}

// CanBeWhole reports whether the card can serve whole-GPU and shard jobs. m may be nil.
func (m *MIG) CanBeWhole() bool { return m == nil || !m.Enabled || m.Switchable && m.Stuck == "" }

// CanCarve reports whether instances can be made on demand. m may be nil.
func (m *MIG) CanCarve() bool {
	return m != nil && m.Dynamic && m.Stuck == "" && (m.Enabled || m.Switchable)
}

// ShareOf is the share of the card that some compute slices are.
func (m *MIG) ShareOf(compute int) Share {
	return WholeGPU * Share(compute) / Share(max(m.Slices, compute, 1))
}

// Width is how many memory positions the card has, going by the driver's own placements: 8 on an
// A100, and 12 on an RTX PRO 6000. m may be nil.
func (m *MIG) Width() int {
	if m == nil {
		return 0
	}
	var all Positions
	for i := range m.Profiles {
		for _, place := range m.Profiles[i].Places {
			all |= place
		}
	}
	for i := range m.Instances {
		all |= m.Instances[i].Positions
	}
	return max(bits.Len16(uint16(all&^MediaEngines)), m.Slices)
}

// Room rates the positions that are left when some are taken. compute is the most slices that
// instances could still use there; variety breaks ties, and favours leaving room for large ones.
func (m *MIG) Room(taken Positions) (compute, variety int) {
	// best[i] is the most that fits from position i on.
	var best [17]int
	for i := min(m.Width(), MediaEngines.Start()) - 1; i >= 0; i-- {
		best[i] = best[i+1]
		for p := range m.Profiles {
			profile := &m.Profiles[p]
			for _, place := range profile.Places {
				if place&taken == 0 && place.Start() == i && place&MediaEngines == 0 {
					best[i] = max(best[i], profile.Compute+best[bits.Len16(uint16(place))])
					variety += profile.Compute * profile.Compute
				}
			}
		}
	}
	return best[0], variety
}

// Clone shares nothing that a caller would change. m may be nil.
func (m *MIG) Clone() *MIG {
	if m == nil {
		return nil
	}
	clone := *m
	clone.Instances = slices.Clone(m.Instances)
	return &clone
}
