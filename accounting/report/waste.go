package report

import (
	"cmp"
	"context"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// maxListed is how many jobs, and how many users, a report of waste names.
const maxListed = 20

// waste adds up the GPU time that jobs held and did not use. Time with no reading is left out, because it may not be idle.
type waste struct {
	filter *grouping
	// A year has a million jobs. Jobs with adjacent ids share a page, which is several times faster than one map of jobs.
	pages       map[pageKey]*page
	order       []*page
	users       []string
	userIndexes map[string]ownerIndex
}

const pageSize = 32

type (
	page    [pageSize]jobTotals
	pageKey struct {
		array job.Number // zero for the jobs that are no members
		part  int64
	}
)

type jobTotals struct {
	job           job.ID
	user          ownerIndex
	sampled, busy usage.GPUSeconds
}

func newWaste(filter *grouping) *waste {
	return &waste{filter: filter, pages: map[pageKey]*page{}, userIndexes: map[string]ownerIndex{}}
}

func (w *waste) totalsOf(id job.ID) *jobTotals {
	array, position := job.Number(0), int64(id.Number)
	if id.Member {
		array, position = id.Number, int64(id.Index)
	}
	key := pageKey{array, position / pageSize}
	p := w.pages[key]
	if p == nil {
		p = &page{}
		w.pages[key], w.order = p, append(w.order, p)
	}
	return &p[position%pageSize]
}

func (w *waste) find(ctx context.Context, reader *segmentReader, segments []segment) (jobs, owners []usage.Waste, err error) {
	for _, part := range segments {
		packed, err := reader.read(ctx, part, true)
		if err == nil {
			err = w.add(packed, part.Period)
		}
		if err != nil {
			return nil, nil, err
		}
	}
	return w.worst(ctx, reader.ledger.Source)
}

func (w *waste) add(packed *Packed, within Period) error {
	s, err := packed.decodeNames()
	if err != nil {
		return err
	}
	cards, users, wanted := w.filter.infoOfAll(s.Cards, 0), make([]ownerIndex, len(s.Owners)), make([]bool, len(s.Owners))
	for i, owner := range s.Owners {
		users[i], wanted[i] = intern(owner.User, &w.users, w.userIndexes), w.filter.wants(&owner)
	}
	return s.decode(packed.Pieces, within, func(p *piece) {
		if p.Sampled+p.Busy > 0 && p.job.Number != 0 && cards[p.card].wanted && wanted[p.owner] {
			one := w.totalsOf(p.job)
			*one = jobTotals{p.job, users[p.owner], one.sampled + p.Sampled, one.busy + p.Busy}
		}
	})
}

func (w *waste) worst(ctx context.Context, source Source) (jobs, owners []usage.Waste, err error) {
	for _, user := range w.users {
		owners = append(owners, usage.Waste{User: user})
	}
	var top []jobTotals
	for _, p := range w.order {
		for _, one := range p {
			// One job's excess does not make up for another's waste.
			owners[one.user].Sampled += one.sampled
			owners[one.user].Busy += min(one.busy, one.sampled)
			if one.sampled > one.busy && float64(one.busy/one.sampled) < cmp.Or(w.filter.query.BusyBelow, 1) && (len(top) < maxListed || mostWastedFirst(one, top[maxListed-1]) < 0) {
				i, _ := slices.BinarySearchFunc(top, one, mostWastedFirst)
				top = slices.Insert(top, i, one)[:min(len(top)+1, maxListed)]
			}
		}
	}
	for _, one := range top {
		listed := usage.Waste{Job: one.job.String(), User: w.users[one.user], Sampled: one.sampled, Busy: one.busy}
		if j, err := source.Job(ctx, one.job); err != nil {
			return nil, nil, err
		} else if j != nil {
			listed.Name = j.Request.Name
		}
		jobs = append(jobs, listed)
	}
	owners = slices.DeleteFunc(owners, func(one usage.Waste) bool { return one.Unused() == 0 })
	slices.SortFunc(owners, func(a, b usage.Waste) int {
		return cmp.Or(cmp.Compare(b.Unused(), a.Unused()), cmp.Compare(a.User, b.User))
	})
	return jobs, owners[:min(len(owners), maxListed)], nil
}

func mostWastedFirst(a, b jobTotals) int {
	return cmp.Or(cmp.Compare(b.sampled-b.busy, a.sampled-a.busy), a.job.Compare(b.job))
}
