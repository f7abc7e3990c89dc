package script

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Variables is a list of NAME=VALUE.
type Variables []string

// Set gives several names, with spaces between them, one value.
func Set[T any](v *Variables, names string, value T) {
	for name := range strings.FieldsSeq(names) {
		*v = append(*v, fmt.Sprint(name, "=", value))
	}
}

// Caller is where a job was submitted from.
type Caller struct {
	Host, Folder string
	Env          job.Environment
}

// Copy adds those of the caller's variables that are set, each with a prefix before its name.
func (c Caller) Copy(v *Variables, prefix, names string) {
	for name := range strings.FieldsSeq(names) {
		if value := c.Env.Get(name); value != "" {
			Set(v, prefix+name, value)
		}
	}
}

// Launch is an attempt on one node, as the dialects count it.
type Launch struct {
	*link.Start
	Nodes []string
	// Slots and cpus are for each node.
	Slots, Cpus int
	// NodeFile is the path of the file that lists the nodes.
	NodeFile string
}

// NewLaunch describes a start to the dialects.
func NewLaunch(start *link.Start, nodeFile string) *Launch {
	l := &Launch{Start: start, Slots: max(start.Request.Origin.Slots, 1), Cpus: max(int(start.Part().CPUs/inventory.OneCPU), 1), NodeFile: nodeFile}
	for _, part := range start.Parts {
		l.Nodes = append(l.Nodes, string(part.Node))
	}
	return l
}

// Hosts names each node once for each of its slots.
func (l *Launch) Hosts() (hosts []string) {
	for _, node := range l.Nodes {
		hosts = append(hosts, slices.Repeat([]string{node}, l.Slots)...)
	}
	return hosts
}
