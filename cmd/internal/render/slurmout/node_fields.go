package slurmout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Group is one row of sinfo: nodes that are alike in all that the format shows. It may have none.
type Group struct {
	Partition *Partition
	Nodes     []Node
}

// summed are the fields that add up over a group, and amounts those that give its least with a plus sign if they differ.
const (
	summed  = "nodelist nodes nodeai nodeaiot cpusstate"
	amounts = "cpus memory cores socketcorethread"
)

// Groups merges the rows that a layout would print alike. With exact, their amounts must be the same too.
func Groups(rows []*Group, layout fields.Layout[*Group], exact bool) (groups []*Group) {
	type place struct {
		*Group
		Node
	}
	byKey, counted := map[string]*Group{}, map[place]bool{}
	showsPartitions := slices.ContainsFunc(layout.Columns, func(c fields.Column[*Group]) bool { return strings.HasPrefix(c.Names, "partition") })
	for _, row := range rows {
		if len(row.Nodes) == 0 && !showsPartitions {
			continue
		}
		var key strings.Builder
		for _, column := range layout.Columns {
			if !script.IsOneOf(column.Names, summed) && (exact || !script.IsOneOf(column.Names, amounts)) {
				key.WriteString(column.Value(row) + "\x00")
			}
		}
		group := byKey[key.String()]
		if group == nil {
			group = &Group{Partition: row.Partition}
			byKey[key.String()], groups = group, append(groups, group)
		}
		for _, n := range row.Nodes {
			if !counted[place{group, n}] {
				group.Nodes, counted[place{group, n}] = append(group.Nodes, n), true
			}
		}
	}
	return groups
}

func ofNode(value func(Node) string) func(*Group) string {
	return func(g *Group) string {
		if len(g.Nodes) == 0 {
			return "n/a"
		}
		return value(g.Nodes[0])
	}
}

func leastOf(amount func(Node) int) func(*Group) string {
	return func(g *Group) string {
		if len(g.Nodes) == 0 {
			return "0"
		}
		byAmount := func(a, b Node) int { return cmp.Compare(amount(a), amount(b)) }
		least, most := amount(slices.MinFunc(g.Nodes, byAmount)), amount(slices.MaxFunc(g.Nodes, byAmount))
		if least < most {
			return fmt.Sprint(least, "+")
		}
		return fmt.Sprint(least)
	}
}

// tally is Slurm's allocated, idle and other.
type tally struct{ allocated, idle, other int }

func (t tally) String() string {
	return fmt.Sprintf("%d/%d/%d/%d", t.allocated, t.idle, t.other, t.allocated+t.idle+t.other)
}

func (g *Group) tallies() (nodes, cpus tally) {
	for _, n := range g.Nodes {
		cpus.allocated += n.bookedCPUs()
		if n.inService() {
			cpus.idle += n.cpus() - n.bookedCPUs()
		} else {
			cpus.other += n.cpus() - n.bookedCPUs()
		}
		switch {
		case n.busy() && n.Connected:
			nodes.allocated++
		case n.inService():
			nodes.idle++
		default:
			nodes.other++
		}
	}
	return nodes, cpus
}

func (g *Group) starredName() string {
	if g.Partition.IsDefault {
		return string(g.Partition.Name) + "*"
	}
	return string(g.Partition.Name)
}

func megabytes(size inventory.Bytes) int { return int(size / inventory.MiB) }

// NodeFields are those of sinfo.
func NodeFields() fields.Table[*Group] {
	drainedBy := ofNode(func(n Node) string {
		_, by := n.Reason()
		return cmp.Or(by, "Unknown")
	})
	table := fields.Table[*Group]{
		{Letter: 'P', Names: "partition", Title: "PARTITION", Value: (*Group).starredName},
		{Letter: 'R', Names: "partitionname", Title: "PARTITION", Value: func(g *Group) string { return string(g.Partition.Name) }},
		{Letter: 'l', Names: "time", Title: "TIMELIMIT", Value: func(g *Group) string { return limit(time.Duration(g.Partition.MaxTime), shortClock, "infinite") }},
		{Letter: 'L', Names: "defaulttime", Title: "DEFAULTTIME", Value: func(g *Group) string { return limit(time.Duration(g.Partition.DefaultTime), shortClock, "n/a") }},
		{Letter: 'M', Names: "preemptmode", Title: "PREEMPT_MODE", Value: func(g *Group) string { return g.Partition.preemptMode() }},
		{Letter: 'N', Names: "nodelist", Title: "NODELIST", Value: func(g *Group) string { return nodeList(g.Nodes) }},
		{Letter: 'D', Names: "nodes", Title: "NODES", Value: func(g *Group) string { return fmt.Sprint(len(g.Nodes)) }},
		{Letter: 'A', Names: "nodeai", Title: "NODES(A/I)", Value: func(g *Group) string {
			nodes, _ := g.tallies()
			return fmt.Sprint(nodes.allocated, "/", nodes.idle)
		}},
		{Letter: 'F', Names: "nodeaiot", Title: "NODES(A/I/O/T)", Value: func(g *Group) string {
			nodes, _ := g.tallies()
			return nodes.String()
		}},
		{Letter: 'C', Names: "cpusstate", Title: "CPUS(A/I/O/T)", Value: func(g *Group) string {
			_, cpus := g.tallies()
			return cpus.String()
		}},
		{Letter: 'c', Names: "cpus", Title: "CPUS", Value: leastOf(Node.cpus)},
		{Letter: 'Y', Names: "cores", Title: "CORES", Value: leastOf(Node.cpus)},
		{Letter: 'z', Names: "socketcorethread", Title: "S:C:T", Value: func(g *Group) string { return "1:" + leastOf(Node.cpus)(g) + ":1" }},
		{Letter: 'm', Names: "memory", Title: "MEMORY", Value: leastOf(func(n Node) int { return megabytes(n.Hardware.Memory) })},
		{Names: "allocmem", Title: "ALLOCMEM", Value: leastOf(func(n Node) int { return megabytes(n.BookedMemory) })},
		{Letter: 't', Names: "statecompact", Title: "STATE", Value: ofNode(func(n Node) string {
			_, short := n.State()
			return short
		})},
		{Letter: 'T', Names: "statelong", Title: "STATE", Value: ofNode(func(n Node) string {
			long, _ := n.State()
			return long
		})},
		{Names: "statecomplete", Title: "STATECOMPLETE", Value: ofNode(Node.flags)},
		{Letter: 'E', Names: "reason", Title: "REASON", Value: ofNode(func(n Node) string {
			reason, _ := n.Reason()
			return cmp.Or(reason, "none")
		})},
		{Letter: 'u', Names: "user", Title: "USER", Value: drainedBy},
		{Letter: 'U', Names: "userlong", Title: "USER", Value: drainedBy},
		{Letter: 'n', Names: "nodehost", Title: "HOSTNAMES", Value: ofNode(func(n Node) string { return string(n.Name) })},
		{Letter: 'o', Names: "nodeaddr", Title: "NODE_ADDR", Value: ofNode(func(n Node) string { return cmp.Or(n.Address, string(n.Name)) })},
		{Letter: 'G', Names: "gres", Title: "GRES", Value: ofNode(Node.gres)},
		{Names: "gresused", Title: "GRES_USED", Value: ofNode(Node.usedGres)},
		{Letter: 'f', Names: "features", Title: "AVAIL_FEATURES", Value: ofNode(Node.features)},
		{Letter: 'b', Names: "features_act", Title: "ACTIVE_FEATURES", Value: ofNode(Node.features)},
	}
	return append(table, constantFields[*Group](nodeConstants)...)
}

const nodeConstants = `a available AVAIL up; d disk TMP_DISK 0; e freemem FREE_MEM N/A; g groups GROUPS all; h oversubscribe OVERSUBSCRIBE NO;
	p prioritytier PRIO_TIER 1; r root ROOT no; s size JOB_SIZE 1-infinite; w weight WEIGHT 1; B maxcpuspernode MAX_CPUS_PER_NODE UNLIMITED;
	H timestamp TIMESTAMP Unknown; I priorityjobfactor PRIO_JOB_FACTOR 1; O cpusload CPU_LOAD N/A; S allocnodes ALLOCNODES all;
	X sockets SOCKETS 1; Z threads THREADS 1; - comment COMMENT (null); V cluster CLUSTER ` + job.Server + `; v version VERSION ` + Version
