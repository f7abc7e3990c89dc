package configs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Node is a [[node]] table. What it leaves out stays as earlier tables that match had it.
type Node struct {
	Name policy.Glob `toml:"name"`
	// GPUs narrows the MIG settings to some of the node's cards.
	GPUs         []Card         `toml:"gpus"`
	ShardsPerGPU *policy.Shards `toml:"shards_per_gpu"`
	MIG          MIGMode        `toml:"mig"`
	// MIGReset allows the reset that a change of MIG mode costs on Ampere.
	MIGReset     *bool      `toml:"mig_reset"`
	DCGMExporter MetricsURL `toml:"dcgm_exporter"`
	// FenceLogins closes all of the node's GPUs to logins, or none. Unset, it closes those that a job holds.
	FenceLogins *bool `toml:"fence_logins"`
}

// Card is a GPU's index or its UUID.
type Card string

// UnmarshalTOML takes a number or a string.
func (c *Card) UnmarshalTOML(value any) error {
	*c = Card(fmt.Sprint(value))
	if _, err := strconv.ParseUint(string(*c), 10, 16); err != nil && !strings.HasPrefix(string(*c), "GPU-") {
		return fmt.Errorf("%#v is neither a GPU's index nor its UUID", value)
	}
	return nil
}

// MIGMode says whether Tessel may change a card's instances.
type MIGMode string

// The modes.
const (
	Static  MIGMode = "static"
	Dynamic MIGMode = "dynamic"
)

// UnmarshalText refuses an unknown mode.
func (m *MIGMode) UnmarshalText(text []byte) error {
	*m = MIGMode(text)
	if *m != Static && *m != Dynamic {
		return fmt.Errorf("%q is not a MIG mode; use %q or %q", text, Static, Dynamic)
	}
	return nil
}

func (n *Node) check() error {
	if n.Name == "" {
		return errors.New(`the table has no name; add name = "*" for all nodes`)
	}
	if len(n.GPUs) > 0 && n.ShardsPerGPU != nil {
		return errors.New("shards_per_gpu is for a whole node, so it cannot stand beside gpus; give it a table of its own")
	}
	if len(n.GPUs) > 0 && n.FenceLogins != nil {
		return errors.New("fence_logins is for a whole node, so it cannot stand beside gpus; give it a table of its own")
	}
	return nil
}

// FenceLoginsFor gives a node's fence_logins, or nil if no table sets it.
func (c *Config) FenceLoginsFor(node inventory.NodeName) (fenced *bool) {
	for _, table := range c.Nodes {
		if table.Name.Matches(node) && table.FenceLogins != nil {
			fenced = table.FenceLogins
		}
	}
	return fenced
}

// MIGFor gives a card's MIG settings. It uses defaultMode if no table sets a mode.
func (c *Config) MIGFor(node inventory.NodeName, gpu *inventory.GPU, defaults MIGMode) (dynamic, reset bool) {
	for _, table := range c.Nodes {
		if !table.Name.Matches(node) || len(table.GPUs) > 0 && !slices.Contains(table.GPUs, Card(gpu.UUID)) && !slices.Contains(table.GPUs, Card(strconv.Itoa(gpu.Index))) {
			continue
		}
		if table.MIG != "" {
			defaults = table.MIG
		}
		if table.MIGReset != nil {
			reset = *table.MIGReset
		}
	}
	return defaults == Dynamic, reset
}

// ExporterFor gives a node's dcgm-exporter, or "".
func (c *Config) ExporterFor(node inventory.NodeName) (exporter MetricsURL) {
	for _, table := range c.Nodes {
		if table.Name.Matches(node) && table.DCGMExporter != "" {
			exporter = table.DCGMExporter
		}
	}
	return exporter
}
