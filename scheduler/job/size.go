package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// MaxSizes bounds the sizes of one request.
const MaxSizes = 256

// Size is one of the sizes at which a flexible job can run. It has only the amounts in which its job's sizes differ.
// An amount of zero is the request's own.
type Size struct {
	Nodes  int                `json:"nodes,omitempty"`
	GPUs   inventory.Share    `json:"gpus,omitempty"`
	CPUs   inventory.MilliCPU `json:"cpus,omitempty"`
	Memory inventory.Bytes    `json:"memory,omitempty"`
	Slots  int                `json:"slots,omitempty"`
}

// Below reports whether it is smaller than another size of the same job.
func (s Size) Below(other Size) bool {
	return cmp.Or(cmp.Compare(s.Nodes, other.Nodes), cmp.Compare(s.GPUs, other.GPUs), cmp.Compare(s.CPUs, other.CPUs)) < 0
}

// Flexible reports whether the job can run at several sizes.
func (r *Request) Flexible() bool { return len(r.Sizes) > 0 }

// At gives the request with the amounts of one of its sizes.
func (r Request) At(size Size) Request {
	r.Nodes, r.GPUs = cmp.Or(size.Nodes, r.Nodes), cmp.Or(size.GPUs, r.GPUs)
	r.CPUs, r.Memory = cmp.Or(size.CPUs, r.CPUs), cmp.Or(size.Memory, r.Memory)
	r.Origin.Slots = cmp.Or(size.Slots, r.Origin.Slots)
	return r
}

// Preferred gives the request at its first size.
func (r Request) Preferred() Request {
	if !r.Flexible() {
		return r
	}
	return r.At(r.Sizes[0])
}

// Size gives the size that the request is at. It is zero unless the request is flexible.
func (r *Request) Size() Size {
	for _, size := range r.Sizes {
		if cmp.Or(size.Nodes, r.Nodes) == r.Nodes && cmp.Or(size.GPUs, r.GPUs) == r.GPUs && cmp.Or(size.CPUs, r.CPUs) == r.CPUs {
			return size
		}
	}
	return Size{}
}

// SmallestSize is zero unless the request is flexible.
func (r *Request) SmallestSize() (smallest Size) {
	for i, size := range r.Sizes {
		if i == 0 || size.Below(smallest) {
			smallest = size
		}
	}
	return smallest
}

// UsableSizes leaves out each size that comes after a smaller one, since that one can start whenever it can.
func (r *Request) UsableSizes() []Size {
	usable := make([]Size, 0, len(r.Sizes))
	for i, size := range r.Sizes {
		if i == 0 || size.Below(usable[len(usable)-1]) {
			usable = append(usable, size)
		}
	}
	return usable
}

// Slowdown is how many times as long the job is taken to run at a size as at its first. It assumes that the work
// divides evenly among its GPUs, or among its CPUs if it has no GPU.
func (r *Request) Slowdown(size Size) float64 {
	if !r.Flexible() {
		return 1
	}
	workers := func(s Size) float64 {
		return float64(cmp.Or(s.Nodes, r.Nodes)) * cmp.Or(s.GPUs.Float(), r.GPUs.Float(), s.CPUs.Float(), 1)
	}
	return workers(r.Sizes[0]) / workers(size)
}

// SetSizes takes sizes in the order of preference, and puts the request at the first. It drops repeats, and the amounts
// that all the sizes share. With only one size left, the request is not flexible.
func (r *Request) SetSizes(sizes []Size) {
	r.Sizes = nil
	if len(sizes) == 0 {
		return
	}
	*r, sizes = r.At(sizes[0]), slices.Clone(sizes)
	dropIfShared(sizes, func(s *Size) *int { return &s.Nodes })
	dropIfShared(sizes, func(s *Size) *inventory.Share { return &s.GPUs })
	dropIfShared(sizes, func(s *Size) *inventory.MilliCPU { return &s.CPUs })
	dropIfShared(sizes, func(s *Size) *inventory.Bytes { return &s.Memory })
	dropIfShared(sizes, func(s *Size) *int { return &s.Slots })
	for _, size := range sizes {
		if !slices.ContainsFunc(r.Sizes, size.equals) {
			r.Sizes = append(r.Sizes, size)
		}
	}
	if len(r.Sizes) == 1 {
		r.Sizes = nil
	}
}

func (s Size) equals(other Size) bool { return !s.Below(other) && !other.Below(s) }

func dropIfShared[T comparable](sizes []Size, amount func(*Size) *T) {
	if slices.ContainsFunc(sizes, func(s Size) bool { return *amount(&s) != *amount(&sizes[0]) }) {
		return
	}
	var none T
	for i := range sizes {
		*amount(&sizes[i]) = none
	}
}

// without gives the size with none of the amounts that some fields set.
func (s Size) without(fields []Field) Size {
	for _, field := range fields {
		switch field { //nolint:exhaustive // The other fields are no part of a size.
		case FieldNodes:
			s.Nodes = 0
		case FieldGPUs, FieldShards, FieldMIG:
			s.GPUs = 0
		case FieldCPUs:
			s.CPUs, s.Slots = 0, 0
		case FieldMemory:
			s.Memory = 0
		}
	}
	return s
}

// Fix makes some amounts the same at every size, as they are at the first.
func (r *Request) Fix(fields ...Field) {
	if !r.Flexible() {
		return
	}
	*r = r.Preferred()
	sizes := slices.Clone(r.Sizes)
	for i := range sizes {
		sizes[i] = sizes[i].without(fields)
	}
	r.SetSizes(sizes)
}

// SetGPUs reads the value of --gpus: a count, a share of one GPU, or a list of counts such as 8,4,2.
func (r *Request) SetGPUs(text string) (err error) {
	r.Sizes = nil
	if !strings.Contains(text, ",") {
		r.GPUs, err = inventory.ParseGPUs(text)
		if low, high, isRange := strings.Cut(text, "-"); err != nil && isRange && low != "" && high != "" {
			return errors.New("list the counts that the job can use, the best first, as in 8,4,2")
		}
		return err
	}
	if strings.Count(text, ",") >= MaxSizes {
		return fmt.Errorf("a job may list at most %d counts", MaxSizes)
	}
	var sizes []Size
	for item := range strings.SplitSeq(text, ",") {
		count, err := inventory.ParseGPUs(strings.TrimSpace(item))
		switch size := (Size{GPUs: count}); {
		case strings.TrimSpace(item) == "":
			return errors.New("one of its counts is empty; write the list like 8,4,2")
		case err != nil || count < inventory.WholeGPU:
			return fmt.Errorf("%.40q is not a count of whole GPUs; write a list like 8,4,2, or a share of one GPU like 0.5", item)
		case slices.Contains(sizes, size):
			return fmt.Errorf("%s is in the list twice; give each count once", count)
		default:
			sizes = append(sizes, size)
		}
	}
	r.SetSizes(sizes)
	return nil
}

// GPUCounts gives the distinct counts of GPUs on each node, in the order of preference. It is nil if there is only one.
func (r *Request) GPUCounts() []int { return r.distinct(func(s Size) int { return s.GPUs.Devices() }) }

// NodeCounts does the same for nodes.
func (r *Request) NodeCounts() []int { return r.distinct(func(s Size) int { return s.Nodes }) }

// CPUCounts does the same for whole CPUs.
func (r *Request) CPUCounts() []int {
	return r.distinct(func(s Size) int { return int(s.CPUs / inventory.OneCPU) })
}

func (r *Request) distinct(count func(Size) int) (counts []int) {
	for _, size := range r.Sizes {
		if one := count(size); one > 0 && !slices.Contains(counts, one) {
			counts = append(counts, one)
		}
	}
	return counts
}

func joinCounts(counts []int) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(counts), "[]"), " ", ",")
}

// Describe gives a phrase such as "4 GPUs" or "2 nodes".
func (s Size) Describe() string {
	var parts []string
	if s.Nodes > 0 {
		parts = append(parts, Count(s.Nodes, "node"))
	}
	if s.GPUs > 0 {
		parts = append(parts, GPUCount(s.GPUs))
	} else if s.CPUs > 0 {
		parts = append(parts, Count(int(s.CPUs/inventory.OneCPU), "CPU"))
	}
	return strings.Join(parts, " with ")
}

func (r *Request) checkSizes() error {
	if len(r.Sizes) == 1 || len(r.Sizes) > MaxSizes {
		return fmt.Errorf("a flexible job must have from 2 to %d sizes", MaxSizes)
	}
	for i, size := range r.Sizes {
		first := r.Sizes[0]
		sameAmounts := (size.Nodes == 0) == (first.Nodes == 0) && (size.GPUs == 0) == (first.GPUs == 0) && (size.CPUs == 0) == (first.CPUs == 0) &&
			(size.Memory == 0) == (first.Memory == 0) && (size.Slots == 0) == (first.Slots == 0)
		if !sameAmounts || size.GPUs%inventory.WholeGPU != 0 || slices.ContainsFunc(r.Sizes[:i], size.equals) {
			return errors.New("a job's sizes must give the same amounts, count whole GPUs, and differ in nodes, GPUs or CPUs")
		}
		fixed := r.At(size)
		fixed.Sizes = nil
		if err := fixed.Check(); err != nil {
			return err
		}
	}
	return nil
}
