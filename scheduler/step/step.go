// Package step shares a running job's CPUs, GPUs and memory among its steps. It does no I/O.
package step

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// All stands for as many as the job has on a node.
const All = -1

// Need is what a step asks for on one node.
type Need struct {
	Tasks int `json:"tasks"`
	// CPUs is cut down to what the job has, since tasks can share CPUs.
	CPUs int `json:"cpus,omitempty"`
	GPUs int `json:"gpus,omitempty"`
	// Memory counts only in a job that has a limit on it.
	Memory inventory.Bytes `json:"memory,omitempty"`
}

// Request asks for a step.
type Request struct {
	Name string `json:"name"`
	// Needs has one for each node, in the order of the job's nodes.
	Needs []Need `json:"needs"`
	// It gets as many of the nodes in On as it needs, and none of those in NotOn.
	On    []inventory.NodeName `json:"on,omitempty"`
	NotOn []inventory.NodeName `json:"not_on,omitempty"`
	// Models, if any, are the only ones that its GPUs may be. Profile, if set, is that of the MIG instance that it needs.
	Models  []string              `json:"models,omitempty"`
	Profile inventory.ProfileName `json:"profile,omitempty"`
	// Overlap means that it holds nothing, and waits for nothing.
	Overlap bool `json:"overlap,omitempty"`
	// SharesGPUs means the same for its GPUs alone.
	SharesGPUs bool `json:"shares_gpus,omitempty"`
	// Parent is the step that the caller is a task of. It may use what that one holds, since it would otherwise wait for good.
	Parent *job.StepID `json:"parent,omitempty"`
}

// Share is what a step has on one node. CPUs and GPUs are places among the job's there, from 0.
type Share struct {
	Node inventory.NodeName `json:"node"`
	CPUs []int              `json:"cpus,omitempty"`
	GPUs []int              `json:"gpus,omitempty"`
	// Indices are the node's own numbers for those GPUs.
	Indices []int `json:"indices,omitempty"`
}

// Grant lets a step start. It has a share for each need.
type Grant struct {
	ID     job.StepID `json:"id"`
	Shares []Share    `json:"shares"`
	// Grace is the job's, from SIGTERM to SIGKILL.
	Grace time.Duration `json:"grace"`
}

// Control cancels a step, or with a Signal sends that to its tasks. Step may be All.
type Control struct {
	Step   job.StepID `json:"step"`
	Signal job.Signal `json:"signal,omitempty"`
}

// Message passes between a step's client and the node that keeps the job's steps. One field is set.
type Message struct {
	// These are from the node.
	Waiting bool     `json:"waiting,omitempty"`
	Grant   *Grant   `json:"grant,omitempty"`
	Refusal string   `json:"refusal,omitempty"`
	Control *Control `json:"control,omitempty"`
	// Result is the client's last word.
	Result *job.StepResult `json:"result,omitempty"`
}

// Table says which step holds what.
type Table struct {
	nodes []node
	held  map[job.StepID]*holding
	// countsCPUs means that the job asked for its number of them.
	countsCPUs bool
	// jobModels are those that the job asked for.
	jobModels []string
}

type node struct {
	name inventory.NodeName
	// cpus and gpus have, for each place, the steps that hold it. Of several, each is the parent of the next.
	cpus, gpus [][]job.StepID
	devices    []job.Device
	// memory is the job's limit, or 0.
	memory inventory.Bytes
}

type holding struct {
	parent *job.StepID
	memory map[inventory.NodeName]inventory.Bytes
}

// NewTable has all of an attempt free.
func NewTable(request *job.Request, parts []job.Part) *Table {
	t := &Table{held: map[job.StepID]*holding{}, countsCPUs: request.CPUs > 0, jobModels: request.Models}
	for _, part := range parts {
		cpus := max(int(part.CPUs/inventory.OneCPU), request.Origin.Slots, 1)
		n := node{name: part.Node, cpus: make([][]job.StepID, cpus), gpus: make([][]job.StepID, len(part.Devices)), memory: request.Memory}
		// This is the order in which CUDA numbers them.
		n.devices = slices.SortedFunc(slices.Values(part.Devices), func(a, b job.Device) int { return a.Index - b.Index })
		t.nodes = append(t.nodes, n)
	}
	return t
}

// Check refuses a request that could not start even with no other step.
func (t *Table) Check(r *Request) error {
	usable := slices.DeleteFunc(slices.Clone(t.nodes), func(n node) bool { return slices.Contains(r.NotOn, n.name) })
	for _, name := range r.On {
		if !slices.ContainsFunc(usable, func(n node) bool { return n.name == name }) {
			return fmt.Errorf("the job has no node %.80s for the step", name)
		}
	}
	switch {
	case len(r.Needs) == 0 || slices.ContainsFunc(r.Needs, func(n Need) bool {
		return n.Tasks < 1 || n.Tasks > job.MaxSlots || min(n.CPUs, n.GPUs) < All || n.Memory < 0
	}):
		return errors.New("the step's request is malformed")
	case len(r.Needs) > len(usable):
		return fmt.Errorf("the step needs %s, and the job has %d for it", job.Count(len(r.Needs), "node"), len(usable))
	}
	most := r.most()
	if err := t.checkKindOfGPU(usable, r); err != nil {
		return err
	}
	for _, n := range usable {
		if t.countsCPUs && slices.ContainsFunc(r.Needs, func(need Need) bool { return need.CPUs/need.Tasks > len(n.cpus) }) {
			return fmt.Errorf("a task of the step needs more CPUs than the %d that the job has on a node; ask for fewer, or submit a larger job", len(n.cpus))
		}
		if most.GPUs > len(n.gpus) {
			return fmt.Errorf("the step needs %s on a node, and the job has %d there; ask for fewer, or submit a larger job", job.Count(most.GPUs, "GPU"), len(n.gpus))
		}
		if n.memory > 0 && most.Memory > n.memory {
			return fmt.Errorf("the step needs %s of memory on a node, and the job has %s there; ask for less, or submit a larger job", most.Memory, n.memory)
		}
	}
	return nil
}

// checkKindOfGPU refuses a step if too few of the nodes that it may have hold the model or profile that it names.
func (t *Table) checkKindOfGPU(usable []node, r *Request) error {
	most := r.most()
	lacking := slices.DeleteFunc(slices.Clone(usable), func(n node) bool { return t.hasKindOfGPU(&n, most, r) })
	named := slices.IndexFunc(lacking, func(n node) bool { return slices.Contains(r.On, n.name) })
	if named < 0 && len(usable)-len(lacking) >= len(r.Needs) {
		return nil
	}
	n := &lacking[max(named, 0)]
	return fmt.Errorf("the step needs %s of the type %.80s, and the job has %d on %s; leave the type out, or submit a job that asks for it",
		job.Count(max(most.GPUs, 1), "GPU"), cmp.Or(string(r.Profile), strings.Join(r.Models, " or ")), len(t.gpusFor(n, r)), n.name)
}

// hasKindOfGPU holds for any node if the step names no kind, or wants no GPU.
func (t *Table) hasKindOfGPU(n *node, need Need, r *Request) bool {
	return len(r.Models) == 0 && r.Profile == "" || need.GPUs == 0 || len(t.gpusFor(n, r)) >= max(need.GPUs, 1)
}

// most is the largest of each amount, with All counting as the largest of all.
func (r *Request) most() (most Need) {
	larger := func(a, b int) int {
		if a == All || b == All {
			return All
		}
		return max(a, b)
	}
	for _, need := range r.Needs {
		most = Need{CPUs: larger(most.CPUs, need.CPUs), GPUs: larger(most.GPUs, need.GPUs), Memory: max(most.Memory, need.Memory)}
	}
	return most
}

// isAncestor reports whether a step is the request's parent, or above that.
func (t *Table) isAncestor(id job.StepID, r *Request) bool {
	for parent := r.Parent; parent != nil && t.held[*parent] != nil; parent = t.held[*parent].parent {
		if *parent == id {
			return true
		}
	}
	return false
}

// gpusFor gives the places of a node's GPUs that a step may have. A job's devices have only their models' short names, so a
// step that repeats the job's own words, such as a product's full name, may have any.
func (t *Table) gpusFor(n *node, r *Request) (places []int) {
	anyModel := len(r.Models) == 0 || slices.EqualFunc(r.Models, t.jobModels, strings.EqualFold)
	for place, device := range n.devices {
		if gpu := (inventory.GPU{Model: device.Model}); (anyModel || slices.ContainsFunc(r.Models, gpu.Is)) && (r.Profile == "" || r.Profile == device.Profile) {
			places = append(places, place)
		}
	}
	return places
}

func (t *Table) pickCPUs(n *node, count int, r *Request) (picked []int, free bool) {
	all := make([]int, len(n.cpus))
	for place := range all {
		all[place] = place
	}
	return t.pick(n.cpus, all, count, r)
}

func (t *Table) pickGPUs(n *node, count int, r *Request) (picked []int, free bool) {
	return t.pick(n.gpus, t.gpusFor(n, r), count, r)
}

// pick gives the lowest free places among some. If there are too few it reports false, and fills up with others.
func (t *Table) pick(holdersAt [][]job.StepID, places []int, count int, r *Request) (picked []int, free bool) {
	if count == All || count > len(places) {
		count = len(places)
	}
	var taken []int
	for _, place := range places {
		if len(picked) == count {
			break
		}
		if holders := holdersAt[place]; len(holders) == 0 || t.isAncestor(holders[len(holders)-1], r) {
			picked = append(picked, place)
		} else {
			taken = append(taken, place)
		}
	}
	free = len(picked) == count
	return slices.Sorted(slices.Values(append(picked, taken...)[:count])), free
}

func (t *Table) hasRoom(n *node, need Need, r *Request) bool {
	_, cpusFree := t.pickCPUs(n, need.CPUs, r)
	if r.Overlap || !cpusFree {
		return r.Overlap
	}
	_, gpusFree := t.pickGPUs(n, need.GPUs, r)
	memory := need.Memory
	for id, other := range t.held {
		if need.Memory > 0 && !t.isAncestor(id, r) {
			memory += other.memory[n.name]
		}
	}
	return (gpusFree || r.SharesGPUs) && (n.memory == 0 || memory <= n.memory)
}

// chooseNodes gives nil if the step must wait.
func (t *Table) chooseNodes(r *Request) (chosen []*node) {
	most, others := r.most(), len(r.Needs)-len(r.On)
	for i := range t.nodes {
		n := &t.nodes[i]
		named := slices.Contains(r.On, n.name)
		if len(chosen) == len(r.Needs) || !named && others <= 0 || slices.Contains(r.NotOn, n.name) {
			continue
		}
		need := most
		if len(r.Needs) == len(t.nodes) { // Each node's own need is known.
			need = r.Needs[i]
		}
		if t.hasKindOfGPU(n, need, r) && t.hasRoom(n, need, r) {
			chosen = append(chosen, n)
			if !named {
				others--
			}
		}
	}
	if len(chosen) < len(r.Needs) {
		return nil
	}
	return chosen
}

// Take gives nil if a request that passed Check must wait.
func (t *Table) Take(id job.StepID, r *Request) *Grant {
	chosen := t.chooseNodes(r)
	if chosen == nil {
		return nil
	}
	grant, held := &Grant{ID: id}, &holding{memory: map[inventory.NodeName]inventory.Bytes{}}
	if r.Parent != nil && t.held[*r.Parent] != nil {
		held.parent = r.Parent
	}
	for i, n := range chosen {
		share := Share{Node: n.name}
		share.CPUs, _ = t.pickCPUs(n, r.Needs[i].CPUs, r)
		share.GPUs, _ = t.pickGPUs(n, r.Needs[i].GPUs, r)
		for _, place := range share.GPUs {
			share.Indices = append(share.Indices, n.devices[place].Index)
		}
		grant.Shares = append(grant.Shares, share)
		if r.Overlap {
			continue
		}
		held.memory[n.name] = r.Needs[i].Memory
		hold(n.cpus, share.CPUs, id)
		if !r.SharesGPUs {
			hold(n.gpus, share.GPUs, id)
		}
	}
	t.held[id] = held
	return grant
}

func hold(places [][]job.StepID, picked []int, id job.StepID) {
	for _, place := range picked {
		places[place] = append(places[place], id)
	}
}

// Release frees what a step held.
func (t *Table) Release(id job.StepID) {
	delete(t.held, id)
	for _, n := range t.nodes {
		for _, places := range [][][]job.StepID{n.cpus, n.gpus} {
			for place := range places {
				places[place] = slices.DeleteFunc(places[place], func(holder job.StepID) bool { return holder == id })
			}
		}
	}
}
