package forecast

import (
	"hash/maphash"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Kind is all that a forecast goes by. Its fields from Nodes on are the job's shape.
type Kind struct {
	User string `json:"user"`
	Name string `json:"name"`
	// Array is 0 for a job that is no array, and no member of one.
	Array job.Number `json:"array,omitempty"`
	Nodes int        `json:"nodes"`
	job.GPUNeed
	CPUs   inventory.MilliCPU `json:"cpus,omitempty"`
	Memory inventory.Bytes    `json:"memory,omitempty"`
	Models []string           `json:"models,omitempty"`
	Time   time.Duration      `json:"time,omitempty"`
}

func kindOf(j *job.Job) Kind {
	r := j.Request.Preferred()
	return Kind{j.Owner.Name, r.Name, arrayOf(j), r.Nodes, r.GPUNeed, r.CPUs, r.Memory, r.Models, r.Time}
}

func arrayOf(j *job.Job) job.Number {
	if j.ID.Member || j.Members != nil {
		return j.ID.Number
	}
	return 0
}

// Basis names the group of runs that a forecast comes from.
type Basis uint8

// The groups, from narrow to wide. But for the last, all of a group's jobs have the same time limit, or none.
const (
	ByArray Basis = iota
	ByName
	ByShape
	ByUser
	BySiteShape
	BySite
	ByShapeAtAnyLimit
	groupCount
)

func (b Basis) isSiteWide() bool { return b == BySiteShape || b == BySite }

func (b Basis) describe() string {
	return [groupCount]string{
		"the array's members", "the owner's jobs with this name and shape", "the owner's jobs of this shape", "the owner's jobs",
		"everyone's jobs of this shape", "everyone's jobs",
		"the owner's jobs of this shape with other time limits",
	}[b]
}

// groupKey is a hash of what a group's jobs share. It is never stored, and a collision would only blur a forecast.
type groupKey uint64

var seed = maphash.MakeSeed()

func (k groupKey) with(amount int64) groupKey {
	const scatter = 0x9e3779b97f4a7c15
	return (k ^ k>>29 + groupKey(amount) + 1) * scatter
}

func (k groupKey) withText(text string) groupKey {
	if text == "" {
		return k.with(0)
	}
	return k.with(int64(maphash.String(seed, text)))
}

// anyLimit is a time limit that no job has.
const anyLimit = -time.Hour

func limitKey(limit time.Duration) groupKey { return groupKey(0).with(int64(limit)) }

func shapeKeyOf(limit groupKey, r *job.Request) groupKey {
	if r.Flexible() {
		first := r.Preferred()
		return shapeKey(limit, first.Nodes, &first.GPUNeed, first.CPUs, first.Memory, first.Models)
	}
	return shapeKey(limit, r.Nodes, &r.GPUNeed, r.CPUs, r.Memory, r.Models)
}

func shapeKey(limit groupKey, nodes int, gpus *job.GPUNeed, cpus inventory.MilliCPU, memory inventory.Bytes, models []string) groupKey {
	key := limit.with(int64(nodes)).with(int64(gpus.GPUs)).with(int64(gpus.Shards)).with(int64(gpus.GPUMemory)).
		with(int64(cpus)).with(int64(memory)).withText(string(gpus.MIG))
	for _, model := range models {
		key = key.withText(model)
	}
	return key
}

func keysOf(kind *Kind) [groupCount]groupKey {
	limit := limitKey(kind.Time)
	shape := shapeKey(limit, kind.Nodes, &kind.GPUNeed, kind.CPUs, kind.Memory, kind.Models)
	name := shape.withText(kind.Name)
	return [groupCount]groupKey{
		ByArray: name.with(int64(kind.Array)), ByName: name, ByShape: shape, ByUser: limit, BySiteShape: shape, BySite: limit,
		ByShapeAtAnyLimit: shapeKey(limitKey(anyLimit), kind.Nodes, &kind.GPUNeed, kind.CPUs, kind.Memory, kind.Models),
	}
}
