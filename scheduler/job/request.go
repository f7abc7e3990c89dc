package job

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// QueueName names a queue.
type QueueName string

// DefaultQueue always exists.
const DefaultQueue QueueName = "default"

// DefaultGrace is the time from SIGTERM to SIGKILL for a job that names none.
const DefaultGrace = 30 * time.Second

// Bounds on what a request may hold.
const (
	MaxNameBytes = 1024
	MaxGrace     = time.Hour
	maxChoices   = 1024
	maxNodes     = 10_000
	maxRetries   = 100
)

// Preemptible is how a job gives way to jobs that are not preemptible. The zero value does not.
type Preemptible string

// The ways to give way.
const (
	PreemptNow Preemptible = "now"
	// PreemptBetween starts no more of an array's members, and lets those that run finish.
	PreemptBetween Preemptible = "between"
)

// ParsePreemptible reads now, between, or no.
func ParsePreemptible(text string) (Preemptible, error) {
	switch strings.ToLower(text) {
	case "now", "true", "yes":
		return PreemptNow, nil
	case "between":
		return PreemptBetween, nil
	case "no", "false":
		return "", nil
	}
	return "", fmt.Errorf("%.40q is not a way to give way; use now, between or no", text)
}

// UnmarshalTOML takes true for now.
func (p *Preemptible) UnmarshalTOML(value any) (err error) {
	*p, err = ParsePreemptible(fmt.Sprint(value))
	return err
}

// Request is what a job asks for, and is visible to everyone. Each amount is per node, and zero
// means that it was not asked for.
type Request struct {
	Name string `json:"name"`
	// Queue is empty until the site's rules have run, unless it was named. Routed means that it was not.
	Queue   QueueName `json:"queue"`
	Routed  bool      `json:"routed,omitempty"`
	QOS     string    `json:"qos,omitempty"`
	Account string    `json:"account,omitempty"`
	Nodes   int       `json:"nodes"`
	GPUNeed
	CPUs   inventory.MilliCPU   `json:"cpus,omitempty"`
	Memory inventory.Bytes      `json:"memory,omitempty"`
	Time   time.Duration        `json:"time,omitempty"`
	Models []string             `json:"models,omitempty"`
	On     []inventory.NodeName `json:"on,omitempty"`
	NotOn  []inventory.NodeName `json:"not_on,omitempty"`
	Begin  time.Time            `json:"begin,omitzero"`
	// Now means start at once or not at all.
	Now     bool          `json:"now,omitempty"`
	Grace   time.Duration `json:"grace"`
	Warning Warning       `json:"warning,omitzero"`

	Preemptible Preemptible  `json:"preemptible,omitempty"`
	Retries     int          `json:"retries,omitempty"`
	Array       Array        `json:"array,omitzero"`
	After       []Dependency `json:"after,omitempty"`
	// Exclusive books all of each node's CPUs, which keeps other jobs off it.
	Exclusive bool `json:"exclusive,omitempty"`
	// EachNode runs the program on all its nodes, and not only on the first.
	EachNode bool `json:"each_node,omitempty"`
	// RerunIfLost has each attempt hold a lease, so that the job can run again if its node falls silent.
	RerunIfLost bool `json:"rerun_if_lost,omitempty"`
	// NoRerun means that the program must never run a second time, whatever ended the first.
	NoRerun bool `json:"no_rerun,omitempty"`
	// Interactive means that a client attaches to it, in place of its output files.
	Interactive bool   `json:"interactive,omitempty"`
	Origin      Origin `json:"origin,omitzero"`
}

// Packed puts the amounts of all its nodes on fewer. It reports false for shards and instances, of which a node gives one.
func (r Request) Packed(nodes int) (Request, bool) {
	each := (r.Nodes + nodes - 1) / nodes
	if r.Devices() > 0 && !r.Whole() || each > maxNodes {
		return r, false
	}
	r.GPUs = inventory.GPUs(min(r.GPUs.Devices()*each, maxNodes))
	r.Nodes, r.CPUs, r.Memory = nodes, r.CPUs*inventory.MilliCPU(each), min(r.Memory, inventory.PiB/4)*inventory.Bytes(each)
	r.Origin.Slots, r.Origin.Packs = min(max(r.Origin.Slots, 1)*each, MaxSlots), false
	return r, true
}

// WarningAhead is how long before its SIGTERM a job that is preempted gets its warning.
func (r *Request) WarningAhead() time.Duration { return min(r.Warning.Before, MaxGrace) }

// Notice is the longest that a job may take to go once it is preempted.
func (r *Request) Notice() time.Duration { return r.WarningAhead() + r.Grace }

// Check finds what is wrong with a request whatever the cluster.
func (r *Request) Check() error {
	switch {
	case len(r.Name) > MaxNameBytes:
		return fmt.Errorf("the name is %d bytes long, and the most is %d; shorten --name", len(r.Name), MaxNameBytes)
	case len(r.Account) > 128 || Printable(r.Account) != r.Account:
		return errors.New("--account may be up to 128 printable bytes")
	case len(r.QOS) > 128 || Printable(r.QOS) != r.QOS:
		return errors.New("--qos may be up to 128 printable bytes")
	case r.Retries < 0 || r.Retries > maxRetries:
		return fmt.Errorf("--retries must be from 0 to %d", maxRetries)
	case r.NoRerun && (r.Retries > 0 || r.RerunIfLost):
		return errors.New("--no-rerun conflicts with --retries and --rerun-if-lost; give one of them, or lift it with --no-rerun=false")
	case r.Preemptible != "" && r.Preemptible != PreemptNow && r.Preemptible != PreemptBetween:
		return errors.New("--preemptible must be now or between")
	case r.Interactive && len(r.Array.Ranges) > 0:
		return errors.New("an array cannot be interactive; submit it, and follow a member with `tessel logs -f`")
	case r.Interactive && r.EachNode:
		return errors.New("an interactive job has one terminal, so it cannot take --each-node; put `tessel exec --each --` before its command")
	case r.Now && len(r.Array.Ranges) > 0:
		return errors.New("--now and --array conflict; give one of them")
	case r.Nodes < 1 || r.Nodes > maxNodes:
		return fmt.Errorf("--nodes must be from 1 to %d", maxNodes)
	case r.CPUs < 0 || r.Memory < 0 || r.Time < 0 || r.Grace < 0 || r.Warning.Before < 0:
		return errors.New("an amount is negative")
	case r.Time > MaxDuration:
		return fmt.Errorf("--time may be at most %s; leave it out for no limit", FormatDuration(MaxDuration))
	case r.Grace > MaxGrace:
		return fmt.Errorf("--grace may be at most %s", FormatDuration(MaxGrace))
	case r.Warning != Warning{} && !r.Warning.Signal.Valid():
		return errors.New("--signal names no signal")
	case r.Time > 0 && r.Warning.Before >= r.Time:
		return fmt.Errorf("--signal would come %s before the end of a job that runs for only %s; make it later",
			FormatDuration(r.Warning.Before), FormatDuration(r.Time))
	case r.Now && !r.Begin.IsZero():
		return errors.New("--now and --begin conflict; give one of them")
	case !r.Begin.IsZero() && (r.Begin.Year() < 1970 || r.Begin.Year() > 2200):
		return errors.New("--begin must be between the years 1970 and 2200")
	}
	return cmp.Or(r.checkGPUs(), r.checkChoices(), r.Array.check(), r.checkDependencies(), r.Origin.check())
}

func (r *Request) checkChoices() error {
	if len(r.Models)+len(r.On)+len(r.NotOn) > maxChoices {
		return fmt.Errorf("--model, --on and --not-on may hold %d names in all", maxChoices)
	}
	if len(r.Models) > 0 && r.Devices() == 0 {
		return errors.New("--model picks among GPUs, but the job asks for none; add --gpus")
	}
	for _, model := range r.Models {
		if model == "" || len(model) > 64 || Printable(model) != model {
			return fmt.Errorf("%.80q is not a model name; `tessel nodes` lists the models", model)
		}
	}
	for _, node := range slices.Concat(r.On, r.NotOn) {
		if _, err := inventory.ParseNodeName(string(node)); err != nil {
			return err
		}
	}
	for _, node := range r.On {
		if slices.Contains(r.NotOn, node) {
			return fmt.Errorf("--on and --not-on both name %s; drop one of them", node)
		}
	}
	return nil
}
