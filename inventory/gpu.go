// Package inventory is the model of a node's hardware, and the units in which it is counted.
package inventory

import (
	"fmt"
	"regexp"
	"sync"
)

// NodeName names a node. It is also used in file and cgroup names.
type NodeName string

var nodeNamePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`) })

// ParseNodeName checks that text is safe as a node's name.
func ParseNodeName(text string) (NodeName, error) {
	if len(text) > 64 || !nodeNamePattern().MatchString(text) {
		return "", fmt.Errorf("%q is not a node name; use up to 64 letters, digits, dots, dashes and underscores", text)
	}
	return NodeName(text), nil
}

// UUID identifies a GPU. Index, minor and CUDA ordinal all differ and change; this does not.
type UUID string

// Closeness scores the link between two GPUs of a node. Higher is closer, and 0 is unknown.
type Closeness int32

// GPU is one card, as the controller knows it.
type GPU struct {
	UUID UUID `json:"uuid"`
	// Index is the card's place in PCI order, as nvidia-smi shows it outside any fence.
	Index   int    `json:"index"`
	Product string `json:"product"`
	Model   Model  `json:"model"`
	Arch    Arch   `json:"arch,omitempty"`
	// Memory is what jobs can use: the total less the driver's reserve.
	Memory     Bytes  `json:"memory"`
	DevicePath string `json:"device_path,omitempty"`
	// Closeness has an entry for each GPU of the node, in the order of Hardware.GPUs, or none.
	Closeness []Closeness `json:"closeness,omitempty"`
	// Problem says why the card takes no new jobs, and is empty if it does.
	Problem string `json:"problem,omitempty"`
	Outage  Outage `json:"outage,omitempty"`
	// Unified means that the GPU's memory is the host's, though no cgroup counts it.
	Unified bool `json:"unified,omitempty"`
	// MIG is nil for a card that cannot be partitioned.
	MIG       *MIG       `json:"mig,omitempty"`
	Outsiders []Outsider `json:"outsiders,omitempty"`
	// ExclusiveMode means that its compute mode admits one CUDA process at a time, so it takes no shards.
	ExclusiveMode bool `json:"exclusive_mode,omitempty"`
	// Unreachable means that the driver gives no answer for it, so no earlier reading still holds.
	Unreachable bool        `json:"unreachable,omitempty"`
	Errors      ErrorCounts `json:"errors,omitempty"`
}

// Fault is empty for a GPU that works, even if it is drained or busy with what is no job.
func (g *GPU) Fault() string {
	if g.Outage != "" {
		return ""
	}
	return g.Problem
}

// Hardware is what a node offers.
type Hardware struct {
	CPUs   MilliCPU `json:"cpus"`
	Memory Bytes    `json:"memory"`
	GPUs   []GPU    `json:"gpus,omitempty"`
	// Runtime is the name of the program that runs its containers, and is empty if it has none.
	Runtime string `json:"runtime,omitempty"`
}

// Find gives the position of a GPU in GPUs, or -1.
func (h Hardware) Find(uuid UUID) int {
	for i := range h.GPUs {
		if h.GPUs[i].UUID == uuid {
			return i
		}
	}
	return -1
}

// PID is a process id, in the host's namespace.
type PID int

// Process is one user of a GPU, as the driver lists it.
type Process struct {
	PID PID
	// Memory is nil where the driver does not say.
	Memory *Bytes
	// Graphics is set if it draws, whether or not it also computes.
	Graphics bool
	// GPUInstance and ComputeInstance are -1 outside MIG.
	GPUInstance, ComputeInstance int
}
