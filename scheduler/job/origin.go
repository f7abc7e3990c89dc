package job

import (
	"errors"
	"slices"
)

// Dialect is another scheduler, whose directives a script has or whose command submitted it.
type Dialect string

// The dialects.
const (
	PBS   Dialect = "pbs"
	Slurm Dialect = "slurm"
	LSF   Dialect = "lsf"
	SGE   Dialect = "sge"
)

// Dialects gives them all.
func Dialects() []Dialect { return []Dialect{PBS, Slurm, LSF, SGE} }

// NeedsAlias reports whether a job is a member that Slurm's programs must be able to name by one number, and has none yet.
func (j *Job) NeedsAlias() bool {
	return j.ID.Member && j.Alias == 0 && slices.Contains(j.Request.Origin.Dialects, Slurm)
}

// Origin is what a request brings from a script that was written for another cluster.
type Origin struct {
	// Dialects are those whose variables the job gets.
	Dialects []Dialect `json:"dialects,omitempty"`
	// Slots is how many processes it means to start on each node, where 0 is 1.
	Slots int `json:"slots,omitempty"`
	// Queue is the one that it named, which workflow tools go on looking in wherever the job is now.
	Queue QueueName `json:"queue,omitempty"`
	// Singleton makes it wait for its owner's jobs of the same name: those that run, and those with lower ids.
	Singleton bool `json:"singleton,omitempty"`

	// The rest only the controller can settle, which it does at submission.

	// Packs means that its nodes are PBS chunks, which may share a node.
	Packs bool `json:"-"`
	// Spreads has the amounts that are for the whole job, which named no count of nodes. If no node holds them, several share them.
	Spreads Amounts `json:"-"`
	// AllGPUs asks for as many GPUs as a node can give.
	AllGPUs bool `json:"-"`
	// Range means that its sizes come from a range, so those that this cluster cannot give are dropped.
	Range bool `json:"-"`
	// Features count if they name a GPU model, and the job names none.
	Features []string `json:"-"`
	// Resources are amounts under a site's own names. Each counts if it names a license.
	Resources []License `json:"-"`
	// AfterNames are dependencies on the owner's jobs that have not ended.
	AfterNames []NamedDependency `json:"-"`
}

// Amounts picks some of the amounts of a request.
type Amounts struct {
	CPUs   bool `json:"-"`
	GPUs   bool `json:"-"`
	Memory bool `json:"-"`
}

// NamedDependency has a glob, or "" for the job's own name.
type NamedDependency struct {
	Name string
	On   Condition
}

// MaxSlots bounds the lines of a job's file of nodes.
const MaxSlots = 4096

func (o *Origin) check() error {
	known := Dialects()
	switch {
	case o.Slots < 0 || o.Slots > MaxSlots:
		return errors.New("a job may have at most 4096 tasks on a node")
	case len(o.Dialects) > len(known) || slices.ContainsFunc(o.Dialects, func(d Dialect) bool { return !slices.Contains(known, d) }),
		len(o.Queue) > MaxNameBytes, len(o.Features)+len(o.AfterNames)+len(o.Resources) > maxChoices,
		slices.ContainsFunc(o.AfterNames, func(d NamedDependency) bool { return !slices.Contains(Conditions(), d.On) }):
		return errors.New("the request's dialect, queue, features or named dependencies are not valid")
	}
	return nil
}

// Server is what follows the dot in the ids that qsub gives.
const Server = "tessel"

// PBS is an id as qsub gives it.
func (id ID) PBS(array bool) string {
	if array {
		return id.String() + "[]." + Server
	}
	return id.String() + "." + Server
}
