package inventory

import (
	"fmt"
	"slices"
)

// XID is the driver's code for an error.
type XID int

// DoubleBitXID is a memory error that ECC could detect but not correct.
const DoubleBitXID XID = 48

// Severity says what an XID means for the card that reported it.
type Severity int

const (
	// Harmless errors leave the card in service. Most are a program's own fault.
	Harmless Severity = iota
	// NeedsDrain means that the card takes no new jobs until it is reset, but running jobs may finish.
	NeedsDrain
	// Fatal means that no job on the card can be trusted to go on.
	Fatal
)

type xidInfo struct {
	meaning  string
	severity Severity
}

// info leaves the codes whose effect depends on details as Harmless. For those, the driver's recovery action decides.
func (x XID) info() xidInfo {
	return map[XID]xidInfo{
		13:  {"an exception in a program's kernel", Harmless},
		31:  {"an illegal memory access by a program", Harmless},
		43:  {"a program was stopped after a fault", Harmless},
		45:  {"a program's work was aborted", Harmless},
		48:  {"a double-bit memory error", Fatal},
		62:  {"its controller halted", Fatal},
		63:  {"a memory row will be remapped at the next reset", Harmless},
		64:  {"a memory row could not be remapped", Fatal},
		74:  {"an NVLink error", Fatal},
		79:  {"it fell off the bus", Fatal},
		92:  {"many single-bit memory errors, all corrected", Harmless},
		94:  {"a contained memory error", Harmless},
		95:  {"an uncontained memory error", Fatal},
		110: {"a security fault", Fatal},
		119: {"its firmware timed out", Fatal},
		120: {"a firmware error", Fatal},
		140: {"an unrecovered memory error", Fatal},
		143: {"it failed to initialise", Fatal},
		154: {"the driver's advice for recovery changed", Harmless},
		158: {"a fatal timeout", Fatal},
	}[x]
}

// Describe gives the code with its meaning, if that is known.
func (x XID) Describe() string {
	if meaning := x.info().meaning; meaning != "" {
		return fmt.Sprintf("XID %d, %s", x, meaning)
	}
	return fmt.Sprint("XID ", int(x))
}

// SeverityOn depends on the card. From Ampere on, the driver confines a double-bit error to the
// program that hit it, and reports XID 95 as well if it cannot.
func (x XID) SeverityOn(arch Arch) Severity {
	withoutContainment := []Arch{"", "kepler", "maxwell", "pascal", "volta", "turing"}
	if x == DoubleBitXID && !slices.Contains(withoutContainment, arch) {
		return NeedsDrain
	}
	return x.info().severity
}

// ErrorCount says how often a card has reported one XID.
type ErrorCount struct {
	XID XID `json:"xid"`
	// Positions is set for errors that the driver traced to one MIG instance.
	Positions Positions `json:"positions,omitempty"`
	Count     int64     `json:"count"`
}

// ErrorCounts are all the errors of a card since Tessel first saw it. Its methods leave it unchanged.
type ErrorCounts []ErrorCount

// MaxErrorCounts bounds the list, at several times the number of XIDs that exist.
const MaxErrorCounts = 1024

func (e ErrorCounts) index(xid XID, positions Positions) int {
	return slices.IndexFunc(e, func(c ErrorCount) bool { return c.XID == xid && c.Positions == positions })
}

// With counts one more error.
func (e ErrorCounts) With(xid XID, positions Positions) ErrorCounts {
	counts := slices.Clone(e)
	if i := counts.index(xid, positions); i >= 0 {
		counts[i].Count++
	} else if len(counts) < MaxErrorCounts {
		counts = append(counts, ErrorCount{xid, positions, 1})
	}
	return counts
}

// Since gives the errors that have been added to an earlier list.
func (e ErrorCounts) Since(earlier ErrorCounts) (added ErrorCounts) {
	for _, count := range e {
		if i := earlier.index(count.XID, count.Positions); i >= 0 {
			count.Count -= earlier[i].Count
		}
		if count.Count > 0 {
			added = append(added, count)
		}
	}
	return added
}

// ByXID adds up the counts of the card and of its instances.
func (e ErrorCounts) ByXID() map[XID]int64 {
	sums := map[XID]int64{}
	for _, count := range e {
		sums[count.XID] += count.Count
	}
	return sums
}

// Total counts all the errors.
func (e ErrorCounts) Total() (total int64) {
	for _, count := range e {
		total += count.Count
	}
	return total
}
