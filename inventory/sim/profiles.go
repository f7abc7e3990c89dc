package sim

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// profile is a row of the driver's table. enum is what a query takes, and id what creation takes.
type profile struct {
	enum, id      int
	compute, size int
	starts        []int
	most          int
	name          inventory.ProfileName
	memoryMiB     uint64
}

// sevenSlices takes the nominal GB of an eighth, a quarter, a half and the whole, and then the usable MiB of each.
func sevenSlices(gb [4]int, mib [4]uint64) []profile {
	name := func(compute, part int) inventory.ProfileName {
		return inventory.ProfileName(fmt.Sprintf("%dg.%dgb", compute, gb[part]))
	}
	return []profile{
		{0, 19, 1, 1, []int{0, 1, 2, 3, 4, 5, 6}, 7, name(1, 0), mib[0]},
		{7, 20, 1, 1, []int{0, 1, 2, 3, 4, 5, 6}, 1, name(1, 0) + "+me", mib[0]},
		{9, 15, 1, 2, []int{0, 2, 4, 6}, 4, name(1, 1), mib[1]},
		{1, 14, 2, 2, []int{0, 2, 4}, 3, name(2, 1), mib[1]},
		{2, 9, 3, 4, []int{0, 4}, 2, name(3, 2), mib[2]},
		{3, 5, 4, 4, []int{0}, 1, name(4, 2), mib[2]},
		{4, 0, 7, 8, []int{0}, 1, name(7, 3), mib[3]},
	}
}

// profiles is empty for a card without MIG. The last is the whole card.
func (m model) profiles() []profile {
	switch m.name {
	case "A30":
		return []profile{
			{0, 14, 1, 1, []int{0, 1, 2, 3}, 4, "1g.6gb", 5952}, {7, 21, 1, 1, []int{0, 1, 2, 3}, 1, "1g.6gb+me", 5952},
			{1, 5, 2, 2, []int{0, 2}, 2, "2g.12gb", 11968}, {8, 6, 2, 2, []int{0, 2}, 1, "2g.12gb+me", 11968},
			{3, 0, 4, 4, []int{0}, 1, "4g.24gb", 24000},
		}
	case "A100-40":
		return sevenSlices([4]int{5, 10, 20, 40}, [4]uint64{4864, 9856, 19968, 40192})
	case "A100-80":
		return sevenSlices([4]int{10, 20, 40, 80}, [4]uint64{9728, 19968, 40192, 80640})
	case "H100":
		return sevenSlices([4]int{10, 20, 40, 80}, [4]uint64{9984, 20096, 40448, 81152})
	case "H200":
		return sevenSlices([4]int{18, 35, 71, 141}, [4]uint64{16384, 33280, 71424, 143360})
	case "B200":
		return sevenSlices([4]int{23, 45, 90, 180}, [4]uint64{20992, 45312, 91648, 182784})
	case "RTXPRO6000":
		return []profile{
			{0, 14, 1, 3, []int{0, 3, 6, 9}, 4, "1g.24gb", 24192}, {1, 5, 2, 6, []int{0, 6}, 2, "2g.48gb", 48512},
			{3, 0, 4, 12, []int{0}, 1, "4g.96gb", 97280},
		}
	default:
		return nil
	}
}

func (m model) profileNamed(name string) (profile, error) {
	var names []string
	for _, p := range m.profiles() {
		if string(p.name) == name {
			return p, nil
		}
		names = append(names, string(p.name))
	}
	return profile{}, fmt.Errorf("a %s has no profile %q; it has %s", m.name, name, strings.Join(names, ", "))
}

func (m model) profileWithID(id int) (profile, bool) {
	for _, p := range m.profiles() {
		if p.id == id {
			return p, true
		}
	}
	return profile{}, false
}

// layOut places some profiles on an empty card, as an operator would by hand.
func (m model) layOut(names []string, card cardState) (cardState, error) {
	if len(names) == 0 {
		return card, nil
	}
	p, err := m.profileNamed(names[0])
	if err != nil {
		return card, err
	}
	for _, start := range p.starts {
		with := card
		if made := m.place(&with, p, start); made != nil {
			made.addCompute(p.compute, false)
			if with, err = m.layOut(names[1:], with); err == nil {
				return with, nil
			}
		}
	}
	return card, cmp.Or(err, fmt.Errorf("those instances do not fit on one %s", m.name))
}
