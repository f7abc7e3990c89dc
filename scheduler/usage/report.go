package usage

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Dimension is something to group a report by.
type Dimension string

// The dimensions. The first five are about hardware.
const (
	ByModel   Dimension = "model"
	ByNode    Dimension = "node"
	ByGPU     Dimension = "gpu"
	ByDay     Dimension = "day"
	ByMonth   Dimension = "month"
	ByUser    Dimension = "user"
	ByAccount Dimension = "account"
	ByQueue   Dimension = "queue"
	// ByJob and ByName take an array as one job.
	ByJob  Dimension = "job"
	ByName Dimension = "name"
)

// dimensions lists them all.
func dimensions() []Dimension {
	return []Dimension{ByModel, ByNode, ByGPU, ByDay, ByMonth, ByUser, ByAccount, ByQueue, ByJob, ByName}
}

// Query asks for a report. A zero From is the first record, and a zero To is now.
type Query struct {
	From, To time.Time
	// Zone is where days begin, by its IANA name. Empty means the controller's.
	Zone string
	By   []Dimension
	// These are filters, where they are set.
	User, Account, Queue, Model, Node string
	// Waste asks for who held the most unused GPU time, in place of rows.
	Waste bool
	// BusyBelow, unless it is 0, keeps the waste to the jobs that used less than this part of their time.
	BusyBelow float64
	// Reprice asks for all use at today's prices.
	Reprice bool
}

// Check refuses what could only be a mistake.
func (q *Query) Check() error {
	if !q.To.IsZero() && !q.From.Before(q.To) {
		return errors.New("the period ends before it begins; swap --from and --to")
	}
	for i, by := range q.By {
		if !slices.Contains(dimensions(), by) || slices.Contains(q.By[:i], by) {
			return fmt.Errorf("cannot report by %.40q; name each of these at most once: %s", by, strings.Join(dimensionNames(), ", "))
		}
	}
	return nil
}

// OfHardware reports whether the rows have a capacity. A user has none.
func (q *Query) OfHardware() bool {
	return q.User+q.Account+q.Queue == "" && !q.HasAny(ByUser, ByAccount, ByQueue, ByJob, ByName)
}

// HasAny reports whether the rows are grouped by any of some dimensions.
func (q *Query) HasAny(some ...Dimension) bool {
	return slices.ContainsFunc(q.By, func(by Dimension) bool { return slices.Contains(some, by) })
}

// CountsCPUs is false where the rows are about GPUs alone.
func (q *Query) CountsCPUs() bool { return q.Model == "" && !q.HasAny(ByModel, ByGPU) }

// CPUSeconds is time on one CPU.
type CPUSeconds float64

// Amounts add up over time and over GPUs.
type Amounts struct {
	Whole, MIG, Shard GPUSeconds
	// Spare is the free part of a GPU that has a tenant, and Planned is free but reserved.
	Spare, Planned, Idle, Down GPUSeconds
	// Busy is how much of Sampled, the allocated time with a reading, was used.
	Busy, Sampled GPUSeconds
	// Energy is known for the time Metered.
	Energy  Joules
	Metered GPUSeconds
	// CPUBooked is what jobs held, and CPUUsed what their processes ran for.
	CPUBooked, CPUUsed CPUSeconds
}

// Add adds other amounts to these.
func (a *Amounts) Add(b *Amounts) {
	*a = Amounts{
		a.Whole + b.Whole, a.MIG + b.MIG, a.Shard + b.Shard, a.Spare + b.Spare, a.Planned + b.Planned, a.Idle + b.Idle, a.Down + b.Down,
		a.Busy + b.Busy, a.Sampled + b.Sampled, a.Energy + b.Energy, a.Metered + b.Metered, a.CPUBooked + b.CPUBooked, a.CPUUsed + b.CPUUsed,
	}
}

// Allocated is what jobs held.
func (a *Amounts) Allocated() GPUSeconds { return a.Whole + a.MIG + a.Shard }

// Capacity is all the time that the GPUs were there.
func (a *Amounts) Capacity() GPUSeconds { return a.Allocated() + a.Spare + a.Planned + a.Idle + a.Down }

// Row is one group of a report.
type Row struct {
	// Keys has a value for each of the query's dimensions.
	Keys []string
	Amounts
	// Cost is nil unless every model in the row has a price.
	Cost *float64
}

// Waste is the measured GPU time of one job, or with no Job of one user, and how much of it was used.
type Waste struct {
	Job, Name, User string
	Sampled, Busy   GPUSeconds
}

// Unused is what was held and not used. A shard can use more than its share.
func (w *Waste) Unused() GPUSeconds { return max(w.Sampled-w.Busy, 0) }

// Report is the answer to a Query.
type Report struct {
	From, To     time.Time
	Rows         []Row
	Jobs, Owners []Waste
	// Notes say what a reader might otherwise take amiss.
	Notes []string
}

// LicenseHold is one attempt's time with some licenses on one node.
type LicenseHold struct {
	// Attempt is the same for the nodes of one attempt, and for no others.
	Attempt  string
	Node     inventory.NodeName
	User     string
	From, To time.Time
	// Licenses is as --license takes them.
	Licenses string
}

func dimensionNames() (names []string) {
	for _, dimension := range dimensions() {
		names = append(names, string(dimension))
	}
	return names
}
