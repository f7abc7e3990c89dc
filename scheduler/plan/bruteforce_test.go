package plan_test

import (
	"fmt"
	"math/bits"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// The model judges plans by brute force. It shares no code with the planner: it keeps a list of
// claims, and tries every set of GPUs at every moment at which anything changes.

// unending stands for the end of a job with no time limit.
const unending = 100 * 365 * job.Day

type claim struct {
	job      *job.Job
	part     job.Part
	from, to time.Duration
}

type model struct {
	*world
	// claims are in the order in which their jobs would start at one moment.
	claims []claim
	// held has a claim for each open reservation, from when long jobs must keep off it.
	held []claim
}

func shareAt(claims []claim, gpu inventory.UUID, at time.Duration) (sum inventory.Share) {
	for _, c := range claims {
		if c.from <= at && at < c.to && c.has(gpu) {
			sum += c.part.Devices[0].Share
		}
	}
	return sum
}

func (c claim) has(gpu inventory.UUID) bool {
	return slices.ContainsFunc(c.part.Devices, func(d job.Device) bool { return d.GPU == gpu })
}

func endOf(j *job.Job, start time.Duration) time.Duration {
	if j.Request.Time == 0 {
		return unending
	}
	return start + j.Request.Time
}

func (w *world) model() *model {
	m := &model{world: w}
	for _, j := range w.Jobs {
		if j.State.Placed() {
			m.add(j, j.Last().Parts, j.Last().StartedAt.Sub(w.now))
		}
	}
	return m
}

func (m *model) add(j *job.Job, parts []job.Part, from time.Duration) {
	for _, part := range parts {
		m.claims = append(m.claims, claim{j, part, from, endOf(j, from)})
	}
}

func (m *model) reserve(r plan.Reservation) {
	if !r.Start.IsZero() {
		m.add(m.job(r.Job.Number), r.Parts, r.Start.Sub(m.now))
		return
	}
	for _, part := range r.Parts {
		hold := claim{part: part, to: unending}
		for _, ahead := range m.claims {
			if slices.ContainsFunc(part.Devices, func(d job.Device) bool { return ahead.has(d.GPU) }) {
				hold.from = max(hold.from, ahead.from)
			}
		}
		m.held = append(m.held, hold)
	}
}

func (m *model) oversized(node *plan.Node, part job.Part) bool {
	cpus, memory := m.rules.Keep(&node.Hardware)
	return part.CPUs > node.CPUs-cpus*inventory.MilliCPU(len(node.GPUs)) || part.Memory > node.Memory-memory*inventory.Bytes(len(node.GPUs))
}

// violation starts each claim in turn on a node, and names the first rule that one breaks. The keep
// rule is only for those that have yet to start.
func (m *model) violation(node *plan.Node, claims []claim) string {
	claims = slices.DeleteFunc(slices.Clone(claims), func(c claim) bool { return c.part.Node != node.Name })
	keepCPUs, keepMemory := m.rules.Keep(&node.Hardware)
	for i, starting := range claims {
		at := max(starting.from, 0)
		cpus, memory, free := node.CPUs, node.Memory, inventory.GPUs(len(node.GPUs))
		used := map[inventory.UUID]inventory.Share{}
		for k, c := range claims {
			if c.to <= at || max(c.from, 0) > at || max(c.from, 0) == at && k > i {
				continue
			}
			cpus, memory = cpus-c.part.CPUs, memory-c.part.Memory
			for _, device := range c.part.Devices {
				used[device.GPU] += device.Share
				free -= device.Share
				if used[device.GPU] > inventory.WholeGPU {
					return fmt.Sprintf("GPU %s is overbooked at %v", device.GPU, at)
				}
			}
		}
		if cpus < 0 || memory < 0 {
			return fmt.Sprintf("%s is overbooked at %v", node.Name, at)
		}
		if starting.job.State == job.Queued && len(starting.part.Devices) == 0 && !m.oversized(node, starting.part) &&
			(cpus < inventory.Scale(keepCPUs, free) || starting.part.Memory > 0 && memory < inventory.Scale(keepMemory, free)) {
			return fmt.Sprintf("job %s takes what %s keeps at %v", starting.job.ID, node.Name, at)
		}
	}
	return ""
}

// licenseViolation counts the users of each license at each claim's start.
func (m *model) licenseViolation(claims []claim) string {
	for _, license := range m.rules.Licenses {
		for _, starting := range claims {
			at, users := max(starting.from, 0), map[string]int{}
			for _, c := range claims {
				switch count := c.job.Request.LicenseCount(license.Name); {
				case count == 0 || at < c.from || at >= c.to:
				case license.Per == policy.PerNode:
					users[string(c.part.Node)] = 1
				default:
					users[c.job.ID.String()] = count
				}
			}
			used := 0
			for _, count := range users {
				used += count
			}
			if used > int(*license.Count) {
				return fmt.Sprintf("%d of the license %s are in use at %v", used, license.Name, at)
			}
		}
	}
	return ""
}

// sized gives a job as if it had only one of its sizes.
func sized(j *job.Job, size job.Size) *job.Job {
	fixed := *j
	fixed.Request = j.Request.At(size)
	fixed.Request.Sizes = nil
	return &fixed
}

// sizesOf gives the zero size for a job that is not flexible.
func sizesOf(j *job.Job) []job.Size {
	if !j.Request.Flexible() {
		return []job.Size{{}}
	}
	return j.Request.Sizes
}

// intrudes reports whether a job is too long to fill an open reservation, and would take from one.
func (m *model) intrudes(j *job.Job, part job.Part, from time.Duration) bool {
	if j.Request.Time > 0 && j.Request.Time <= time.Duration(m.rules.OpenBackfill) {
		return false
	}
	for _, moment := range append(slices.Clip(m.claims), claim{from: from}) {
		for _, wanted := range part.Devices {
			at := max(moment.from, from)
			used := wanted.Share + shareAt(m.held, wanted.GPU, at) + shareAt(m.claims, wanted.GPU, at)
			if at < endOf(j, from) && used > inventory.WholeGPU {
				return true
			}
		}
	}
	return false
}

func mayUse(r *job.Request, node *plan.Node) bool {
	return (len(r.On) == 0 || slices.Contains(r.On, node.Name)) && !slices.Contains(r.NotOn, node.Name) &&
		len(node.GPUs) >= r.GPUs.Devices() && (len(r.Models) == 0 || r.Models[0] == node.GPUs[0].Product)
}

func (m *model) partOn(node *plan.Node, r *job.Request, gpus uint) job.Part {
	part := job.Part{Node: node.Name, CPUs: r.CPUs, Memory: r.Memory}
	keepCPUs, keepMemory := m.rules.Keep(&node.Hardware)
	if part.CPUs == 0 && r.GPUs == 0 {
		part.CPUs = inventory.OneCPU
	} else if part.CPUs == 0 {
		part.CPUs = inventory.Scale(keepCPUs, r.GPUs)
	}
	if part.Memory == 0 {
		part.Memory = inventory.Scale(keepMemory, r.GPUs)
	}
	for i, gpu := range node.GPUs {
		if gpus>>i&1 == 1 {
			part.Devices = append(part.Devices, job.Device{GPU: gpu.UUID, Share: r.GPUs.Each()})
		}
	}
	return part
}

// fits reports whether a job could start at a moment, and harm no claim. Only in its turn may an oversized CPU job pass GPU jobs.
func (m *model) fits(j *job.Job, at time.Duration, inTurn bool) bool {
	r, nodes := &j.Request, 0
	for n := range m.Nodes {
		node := &m.Nodes[n]
		wanted := slices.ContainsFunc(m.Jobs, func(other *job.Job) bool {
			return other.State == job.Queued && other.Request.GPUs > 0 && mayUse(&sized(other, other.Request.SmallestSize()).Request, node)
		})
		for gpus := uint(0); gpus < 1<<len(node.GPUs) && mayUse(r, node); gpus++ {
			part := m.partOn(node, r, gpus)
			if bits.OnesCount(gpus) == r.GPUs.Devices() && (r.GPUs > 0 || inTurn || !wanted || !m.oversized(node, part)) &&
				!m.intrudes(j, part, at) && m.licenseViolation(append(slices.Clip(m.claims), claim{j, part, at, endOf(j, at)})) == "" &&
				m.violation(node, append(slices.Clip(m.claims), claim{j, part, at, endOf(j, at)})) == "" {
				nodes++
				break
			}
		}
	}
	return nodes >= r.Nodes
}

// earliest gives unending if the job fits only after one with no time limit.
func (m *model) earliest(j *job.Job) time.Duration {
	moments := []time.Duration{0}
	for _, c := range m.claims {
		moments = append(moments, max(c.from, 0), c.to)
	}
	slices.Sort(moments)
	for _, at := range slices.Compact(moments) {
		if at < unending && m.fits(j, at, true) {
			return at
		}
	}
	return unending
}
