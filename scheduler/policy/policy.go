// Package policy holds the settings that steer the planner.
package policy

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Order is how waiting jobs are ranked.
type Order string

// The orders.
const (
	ByPriority Order = "priority"
	FIFO       Order = "fifo"
	SmallFirst Order = "small-first"
)

// UnmarshalText refuses an unknown order.
func (o *Order) UnmarshalText(text []byte) error {
	*o = Order(strings.ToLower(string(text)))
	if *o != ByPriority && *o != FIFO && *o != SmallFirst {
		return fmt.Errorf("%q is not an order; use %q, %q or %q", text, ByPriority, FIFO, SmallFirst)
	}
	return nil
}

// Duration is a time.Duration in the forms that users type.
type Duration time.Duration

// UnmarshalTOML lets configuration files hold durations.
func (d *Duration) UnmarshalTOML(value any) error {
	parsed, err := job.ParseDuration(fmt.Sprint(value))
	*d = Duration(parsed)
	return err
}

// Depth is a number of reservations.
type Depth int

// maxDepth keeps a planning pass short.
const maxDepth Depth = 1000

// UnmarshalTOML refuses a depth out of range.
func (d *Depth) UnmarshalTOML(value any) error {
	count, ok := value.(int64)
	*d = Depth(count)
	if !ok || *d < 0 || *d > maxDepth {
		return fmt.Errorf("%#v is not a whole number from 0 to %d", value, maxDepth)
	}
	return nil
}

// Shards is how many make one GPU. 0 forbids sharing.
type Shards int

// UnmarshalTOML refuses a count that would not add up to exactly one GPU.
func (s *Shards) UnmarshalTOML(value any) error {
	const most = 1000
	count, ok := value.(int64)
	*s = Shards(count)
	if !ok || count < 0 || count > most {
		return fmt.Errorf("%#v is not a whole number from 0 to %d", value, most)
	}
	exact := count
	for exact > 0 && inventory.WholeGPU%inventory.Share(exact) != 0 {
		exact--
	}
	if exact != count {
		return fmt.Errorf("a GPU cannot be cut into exactly %d; the next count down that works is %d", count, exact)
	}
	return nil
}

// NodeShards overrides ShardsPerGPU for the nodes that match a glob.
type NodeShards struct {
	Nodes  Glob
	Shards Shards
}

// ShardsOn gives a node's setting. Of several that match, the last counts.
func (p *Policy) ShardsOn(node inventory.NodeName) Shards {
	for _, override := range slices.Backward(p.NodeShards) {
		if override.Nodes.Matches(node) {
			return override.Shards
		}
	}
	return p.ShardsPerGPU
}

// Policy is the [scheduler] table of the configuration.
type Policy struct {
	Order Order `toml:"order"`
	// Reservations is how many waiting jobs hold a start time.
	Reservations Depth        `toml:"reservations"`
	ShardsPerGPU Shards       `toml:"shards_per_gpu"`
	NodeShards   []NodeShards `toml:"-"`
	// KeepCPUsPerGPU and KeepMemoryPerGPU are nil unless configured. See Keep.
	KeepCPUsPerGPU   *inventory.MilliCPU `toml:"keep_cpus_per_gpu"`
	KeepMemoryPerGPU *inventory.Bytes    `toml:"keep_mem_per_gpu"`
	// OpenBackfill is the longest job that may fill GPUs reserved behind jobs with no time limit.
	OpenBackfill Duration `toml:"open_backfill"`
	// MaxHold is how long such GPUs are kept idle. Nil means for good.
	MaxHold *Duration `toml:"max_hold"`
	// GrowAfter is how long more room must have been free before a flexible job is restarted on it.
	GrowAfter Duration `toml:"grow_after"`
	// Forecasts lets run times that were learnt from history steer the plan. See UsesForecasts.
	Forecasts bool `toml:"forecasts"`
	// JobLease is how long a job with --rerun-if-lost runs on while its node has no word from the controller.
	JobLease Lease `toml:"job_lease"`
	// ModelAliases maps a site's own word to the models that it stands for.
	ModelAliases map[string][]string `toml:"model_aliases"`
	// Site comes from tables of its own.
	Site `toml:"-"`
}

// Default is the policy with no configuration.
func Default() Policy {
	return Policy{
		Order: ByPriority, Reservations: 16, Forecasts: true, ShardsPerGPU: 8, OpenBackfill: Duration(time.Hour), JobLease: Lease(5 * time.Minute),
		GrowAfter: Duration(time.Minute),
		Site:      Site{Priority: Weights{Age: 6000, FairShare: 10_000, RunTime: 12_000, HalfLife: Duration(7 * job.Day)}},
	}
}

// UsesForecasts is false under FIFO, which goes by submission and time limits alone.
func (p *Policy) UsesForecasts() bool { return p.Forecasts && p.Order != FIFO }

const (
	defaultKeepCPUs   = 4 * inventory.OneCPU
	defaultKeepMemory = 16 * inventory.GiB
)

// Keep is what a node keeps from CPU-only jobs for each free GPU, and what a GPU job that names no
// amounts is booked at. Defaults take at most half the node in all, and configured amounts at most
// the whole, so that every GPU can always be used.
func (p *Policy) Keep(node *inventory.Hardware) (inventory.MilliCPU, inventory.Bytes) {
	return keep(p.KeepCPUsPerGPU, defaultKeepCPUs, node.CPUs, len(node.GPUs)),
		keep(p.KeepMemoryPerGPU, defaultKeepMemory, node.Memory, len(node.GPUs))
}

func keep[T ~int64](configured *T, usual, total T, gpus int) T {
	switch {
	case gpus == 0:
		return 0
	case configured != nil:
		return min(*configured, total/T(gpus))
	default:
		return min(usual, total/T(2*gpus))
	}
}

// Matches reports whether a GPU answers to a name that a user typed, or to the alias of that name.
func (p *Policy) Matches(gpu *inventory.GPU, name string) bool {
	for alias, models := range p.ModelAliases {
		for _, model := range models {
			if strings.EqualFold(alias, name) && gpu.Is(model) {
				return true
			}
		}
	}
	return gpu.Is(name)
}
