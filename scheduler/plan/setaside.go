package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// indexedSetAside is a set-aside with its position in the snapshot.
type indexedSetAside struct {
	*job.SetAside
	position int
}

// noJob stands for the job of a booking that is a set-aside.
var noJob = &job.Job{}

// untilResumed is the end of a set-aside that lasts until an operator ends it. It comes after any chain of jobs with no
// time limit, so a job reserves other nodes if it can.
const untilResumed = timeline.Horizon << 12

// bookSetAsides books each as a reservation, even once it has begun, since jobs may be running there.
func (s *schedule) bookSetAsides() {
	for i := range s.snapshot.SetAsides {
		aside := &indexedSetAside{&s.snapshot.SetAsides[i], i}
		if s.instantOf(aside.To) <= 1 {
			continue
		}
		s.wakeAt(aside.To)
		if aside.From.After(s.now) {
			s.wakeAt(aside.From)
		}
		for k := range aside.Parts {
			if n := s.nodes.byName[aside.Parts[k].Node]; n != nil {
				b := n.bookingOf(&aside.Parts[k])
				b.job = noJob
				b.setAside = aside
				b.From = max(s.instantOf(aside.From), 1)
				b.To = s.instantOf(aside.To)
				if aside.UntilResumed { // No start is promised behind it.
					b.To = untilResumed
				}
				b.latestEnd = b.To
				n.book(b)
				if aside.Maintenance() && aside.Active(s.now) && aside.Parts[k].CPUs > 0 {
					s.maintenance.add(n)
				}
				s.nodes.anyBarsForecasts = true
			}
		}
	}
}

// SetAside fills in a set-aside's parts, with the GPUs that free up first. It gives the jobs that may
// still be running there when it begins.
func SetAside(snapshot Snapshot, rules *policy.Policy, s *job.SetAside, nodes []inventory.NodeName, gpus int, now time.Time) (inTheWay []job.ID, err error) {
	var booked schedule
	booked.begin(snapshot, rules, now)
	booked.nodes.layOut(snapshot.Nodes, booked.rules)
	for _, j := range snapshot.Jobs {
		if j.State.Placed() {
			booked.bookPlaced(j)
		}
	}
	booked.bookSetAsides()
	for _, name := range nodes {
		n := booked.nodes.byName[name]
		if n == nil {
			return nil, fmt.Errorf("there is no node named %.80s; `tessel nodes` lists them", name)
		}
		part, late, err := n.pickSetAside(s, gpus, max(booked.instantOf(s.From), 0), booked.instantOf(s.To))
		if err != nil {
			return nil, err
		}
		s.Parts = append(s.Parts, part)
		inTheWay = append(inTheWay, late...)
	}
	slices.SortFunc(inTheWay, job.ID.Compare)
	return slices.Compact(inTheWay), nil
}

func (n *node) pickSetAside(s *job.SetAside, count int, from, to timeline.Instant) (part job.Part, late []job.ID, err error) {
	free, busyUntil := timeline.AllGPUs(len(n.GPUs)), make([]timeline.Instant, len(n.GPUs))
	for _, b := range n.bookings {
		for gpu := range b.GPUs.All() {
			if b.setAside == nil {
				busyUntil[gpu] = max(busyUntil[gpu], b.To)
			} else if b.From < to && from < b.To {
				free &^= timeline.OneGPU(gpu)
			}
		}
	}
	chosen := slices.Collect(free.All())
	forOthers := slices.IndexFunc(n.bookings, func(b booking) bool {
		return b.setAside != nil && !b.setAside.Maintenance() && b.From < to && from < b.To
	})
	part.Node = n.Name
	switch {
	case count == 0 && !s.Maintenance() && forOthers >= 0: // Each set-aside would keep the other's jobs out.
		return part, nil, fmt.Errorf("reservation %d has GPUs of node %s in that period; give -g, or another period", n.bookings[forOthers].setAside.ID, n.Name)
	case count == 0:
		part.CPUs = n.CPUs
		part.Memory = n.Memory
		chosen = slices.Collect(timeline.AllGPUs(len(n.GPUs)).All())
	case count > len(n.GPUs):
		return part, nil, fmt.Errorf("node %s has only %s; ask for fewer", n.Name, job.Count(len(n.GPUs), "GPU"))
	case count > len(chosen):
		return part, nil, fmt.Errorf("node %s has only %s that no other reservation takes in that period; `tessel reserve list` shows them",
			n.Name, job.Count(len(chosen), "GPU"))
	default:
		slices.SortStableFunc(chosen, func(a, b int) int {
			return cmp.Or(cmp.Compare(oneIf(n.healthy.Has(b)), oneIf(n.healthy.Has(a))), cmp.Compare(max(busyUntil[a], from), max(busyUntil[b], from)))
		})
		chosen = chosen[:count]
		slices.Sort(chosen)
	}
	var taken timeline.GPUSet
	for _, i := range chosen {
		gpu := &n.GPUs[i]
		taken |= timeline.OneGPU(i)
		part.Devices = append(part.Devices, job.Device{
			Kind: job.KindGPU, GPU: gpu.UUID, Index: gpu.Index, Model: gpu.Model,
			Share: inventory.WholeGPU, Memory: gpu.Memory, Limit: job.LimitHard,
		})
	}
	for _, b := range n.bookings {
		if b.setAside == nil && b.To > from && (count == 0 || b.GPUs&taken != 0) {
			late = append(late, b.job.ID)
		}
	}
	return part, late, nil
}

const (
	// A job with no time limit is taken to reach a set-aside that begins within some multiple of the longest run like it,
	// or within leastReach. With no such runs it is unknownReach.
	reachPerLongestRun = 3
	leastReach         = time.Hour
	unknownReach       = 3 * job.Day
)

// setAsidesOf gives the set-asides that a job may use, and those that begin later than it is likely to run.
func (t *classTable) setAsidesOf(j *job.Job) (admitted, outOfReach setAsideSet) {
	reach := unknownReach
	if j.Request.Time == 0 {
		match := t.runs.Match(j)
		if longest := match.Longest(); longest > 0 {
			reach = max(reachPerLongestRun*longest, leastReach)
		}
	}
	for i := range t.setAsides {
		if t.setAsides[i].Admits(j) {
			admitted = admitted.with(i)
		} else if j.Request.Time == 0 && t.setAsides[i].From.Sub(t.now) > reach {
			outOfReach = outOfReach.with(i)
		}
	}
	return admitted, outOfReach
}
