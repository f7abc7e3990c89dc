package plan

import (
	"cmp"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// The mix is read from the jobs that have not ended. So it needs no record of its own, outlasts a
// restart, and is the same in a replay.
const (
	mixJobs, mixProfiles = 1024, 32
	// mixStep is how many jobs a full window moves by at once, so that a series need seldom read it again.
	mixStep = 64
)

// milliGPU counts thousandths of a GPU, which is fine enough for a forecast.
type milliGPU int32

const milliPerGPU milliGPU = 1000

func toMilliGPU(share inventory.Share) milliGPU { return milliGPU(share / (inventory.WholeGPU / 1000)) }

// workloadMix is what the jobs to come are expected to ask for: the same as the latest did.
type workloadMix struct {
	// jobs are those that it was read from.
	jobs []*job.Job
	// common are the commonest shapes of GPU job. Their weights add up to 1.
	common []weightedProfile
	// gpusPerCPU and gpusPerByte are the thousandths of a GPU that a unit of each has gone with.
	gpusPerCPU, gpusPerByte float64
	// shares has each size of shard, the least first, with its part of all jobs.
	shares []weightedShare
	// leftovers has what leftover has worked out so far.
	leftovers [milliPerGPU + 1]float64
}

type requestProfile struct {
	eligible *eligibleNodes
	count    int
	each     milliGPU
	timeline.Resources
}

type weightedProfile struct {
	requestProfile
	weight float64
}

type weightedShare struct {
	each   milliGPU
	weight float64
}

// readMix gives the mix of the pass before, if that was read from the same jobs.
func (pk *packer) readMix() *workloadMix {
	latest := pk.jobs
	if older := len(latest) - mixJobs; older > 0 {
		latest = latest[older-older%mixStep:][:mixJobs]
	}
	if pk.lastMix != nil && slices.Equal(pk.lastMix.jobs, latest) {
		return pk.lastMix
	}
	m, places := &workloadMix{jobs: slices.Clone(latest)}, make(map[requestProfile]int, 4*mixProfiles)
	var cpus, memory, gpus float64
	for _, j := range latest {
		f, known := pk.profileOf(j)
		if !known {
			continue
		}
		cpus += float64(f.CPUs())
		memory += float64(f.Memory())
		gpus += float64(f.count) * float64(f.each)
		if f.count == 0 {
			continue
		}
		place, seen := places[f]
		if !seen {
			place = len(m.common)
			places[f] = place
			m.common = append(m.common, weightedProfile{requestProfile: f})
		}
		m.common[place].weight++
	}
	m.gpusPerCPU = gpus / max(cpus, 1)
	m.gpusPerByte = gpus / max(memory, 1)
	m.countShares(len(latest))
	m.keepCommonest()
	return m
}

// profileOf goes by what a placed job was given. For one that waits it goes by the request, and
// reports false where that leaves the share to the node. Instances have a layout in place of slivers.
func (pk *packer) profileOf(j *job.Job) (f requestProfile, known bool) {
	r := &j.Request
	if j.State.Placed() {
		part := &j.Last().Parts[0]
		f.Resources, f.count = timeline.Host(part.CPUs, part.Memory), len(part.Devices)
		if f.count > 0 {
			f.each = toMilliGPU(part.Devices[0].Share)
		}
		known = f.count == 0 || part.Devices[0].Positions == 0
	} else {
		f.Resources = timeline.Host(r.CPUs, r.Memory)
		f.count = r.Devices()
		f.each = toMilliGPU(r.GPUs.Each())
		known = f.count == 0 || r.GPUs > 0
	}
	if known && f.count > 0 {
		f.eligible = pk.demands.eligibleFor(r, pk.rules.Queue(r.Queue))
	}
	return f, known
}

func (m *workloadMix) countShares(jobs int) {
	for _, s := range m.common {
		if s.each == 0 || s.each == milliPerGPU {
			continue
		}
		i, seen := slices.BinarySearchFunc(m.shares, s.each, func(other weightedShare, each milliGPU) int { return int(other.each - each) })
		if !seen {
			m.shares = slices.Insert(m.shares, i, weightedShare{each: s.each})
		}
		m.shares[i].weight += s.weight / float64(jobs)
	}
}

func (m *workloadMix) keepCommonest() {
	slices.SortStableFunc(m.common, func(a, b weightedProfile) int { return cmp.Compare(b.weight, a.weight) })
	m.common = m.common[:min(len(m.common), mixProfiles)]
	var total float64
	for _, s := range m.common {
		total += s.weight
	}
	for i := range m.common {
		m.common[i].weight /= total
	}
}
