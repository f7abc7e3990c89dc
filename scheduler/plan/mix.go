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

// workloadMix predicts what future jobs will ask for, from what the latest jobs asked for.
type workloadMix struct {
	// jobs are the jobs that the mix was read from.
	jobs []*job.Job
	// common are the most common profiles of GPU job. Their weights add up to 1.
	common []weightedProfile
	// gpusPerCPU and gpusPerByte are the thousandths of a GPU that the jobs use for each unit of CPU and of memory.
	gpusPerCPU, gpusPerByte float64
	// shares has each size of shard, the smallest first, with the fraction of all jobs that ask for it.
	shares []weightedShare
	// leftovers caches the results of leftover.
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

// readMix reads the mix from the latest jobs. It reuses the mix of the previous pass if those jobs are the same.
func (pk *packer) readMix() *workloadMix {
	latest := pk.jobs
	if older := len(latest) - mixJobs; older > 0 {
		latest = latest[older-older%mixStep:][:mixJobs]
	}
	if pk.lastMix != nil && slices.Equal(pk.lastMix.jobs, latest) {
		return pk.lastMix
	}
	m, indexes := &workloadMix{jobs: slices.Clone(latest)}, make(map[requestProfile]int, 4*mixProfiles)
	var cpus, memory, gpus float64
	for _, j := range latest {
		profile, known := pk.profileOf(j)
		if !known {
			continue
		}
		cpus += float64(profile.CPUs())
		memory += float64(profile.Memory())
		gpus += float64(profile.count) * float64(profile.each)
		if profile.count == 0 {
			continue
		}
		index, seen := indexes[profile]
		if !seen {
			index = len(m.common)
			indexes[profile] = index
			m.common = append(m.common, weightedProfile{requestProfile: profile})
		}
		m.common[index].weight++
	}
	m.gpusPerCPU = gpus / max(cpus, 1)
	m.gpusPerByte = gpus / max(memory, 1)
	m.countShares(len(latest))
	m.keepCommonest()
	return m
}

// profileOf describes a placed job by what it was given, and a waiting job by its request. It reports false if the
// share depends on the node, and for a MIG instance, which layoutCost scores instead.
func (pk *packer) profileOf(j *job.Job) (profile requestProfile, known bool) {
	r := &j.Request
	if j.State.Placed() {
		part := &j.Last().Parts[0]
		profile.Resources, profile.count = timeline.Host(part.CPUs, part.Memory), len(part.Devices)
		if profile.count > 0 {
			profile.each = toMilliGPU(part.Devices[0].Share)
		}
		known = profile.count == 0 || part.Devices[0].Positions == 0
	} else {
		profile.Resources = timeline.Host(r.CPUs, r.Memory)
		profile.count = r.Devices()
		profile.each = toMilliGPU(r.GPUs.Each())
		known = profile.count == 0 || r.GPUs > 0
	}
	if known && profile.count > 0 {
		profile.eligible = pk.demands.eligibleFor(r, pk.rules.Queue(r.Queue))
	}
	return profile, known
}

func (m *workloadMix) countShares(jobs int) {
	for _, profile := range m.common {
		if profile.each == 0 || profile.each == milliPerGPU {
			continue
		}
		i, seen := slices.BinarySearchFunc(m.shares, profile.each, func(other weightedShare, each milliGPU) int { return int(other.each - each) })
		if !seen {
			m.shares = slices.Insert(m.shares, i, weightedShare{each: profile.each})
		}
		m.shares[i].weight += profile.weight / float64(jobs)
	}
}

func (m *workloadMix) keepCommonest() {
	slices.SortStableFunc(m.common, func(a, b weightedProfile) int { return cmp.Compare(b.weight, a.weight) })
	m.common = m.common[:min(len(m.common), mixProfiles)]
	var total float64
	for _, profile := range m.common {
		total += profile.weight
	}
	for i := range m.common {
		m.common[i].weight /= total
	}
}
