package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Port is a TCP port.
type Port uint16

// Rendezvous is where the processes of an attempt find those of its first node.
type Rendezvous struct {
	Address string `json:"address"`
	Port    Port   `json:"port"`
}

// PartEnd is how an attempt with several parts ended on one node, which then holds nothing for it.
type PartEnd struct {
	Node inventory.NodeName `json:"node"`
	Exit
	LogStart inventory.Bytes `json:"log_start,omitempty"`
}

// MultiNode reports whether the attempt has several nodes. They then start in two steps, and end one by one.
func (a *Attempt) MultiNode() bool { return len(a.Parts) > 1 }

// AwaitingBarrier reports whether the nodes have yet to be told to go, so that the program has run nowhere.
func (a *Attempt) AwaitingBarrier() bool { return a.MultiNode() && a.Rendezvous == Rendezvous{} }

// Rank is a node's place among the parts, or -1.
func (a *Attempt) Rank(node inventory.NodeName) int {
	return slices.IndexFunc(a.Parts, func(part Part) bool { return part.Node == node })
}

// EndOn gives how the attempt ended on a node, or nil while it holds its part there.
func (a *Attempt) EndOn(node inventory.NodeName) *Exit {
	for i := range a.Ends {
		if a.Ends[i].Node == node {
			return &a.Ends[i].Exit
		}
	}
	return a.Exit
}

// LogStartOn gives where the output of an attempt that has ended begins, in a node's file of standard error.
func (a *Attempt) LogStartOn(node inventory.NodeName) inventory.Bytes {
	for _, end := range a.Ends {
		if end.Node == node {
			return end.LogStart
		}
	}
	return a.LogStart
}

// Holding gives the parts that a placed job has not given up. The caller must not change them.
func (a *Attempt) Holding() []Part {
	if len(a.Ends) == 0 {
		return a.Parts
	}
	ended := make(map[inventory.NodeName]bool, len(a.Ends))
	for i := range a.Ends {
		ended[a.Ends[i].Node] = true
	}
	return slices.DeleteFunc(slices.Clone(a.Parts), func(part Part) bool { return ended[part.Node] })
}

// Blamed is the node that the attempt's end is put down to.
func (a *Attempt) Blamed() inventory.NodeName {
	if a.Exit == nil {
		return a.Parts[0].Node
	}
	return cmp.Or(a.Exit.Reason.Node, a.Parts[0].Node)
}

// RunsOn reports whether the program runs on the node of a rank. The others only hold their fence.
func (r *Request) RunsOn(rank int) bool { return rank == 0 || r.EachNode }

// Succeeded reports whether a program ended by itself, with 0.
func (e *Exit) Succeeded() bool { return e.Reason.Code == ReasonExit && e.Code != nil && *e.Code == 0 }

// clockSlack is how far the clocks of two nodes are taken to differ.
const clockSlack = time.Second

// Verdict makes one end of those of all the parts.
//
// A program often exits because its processes on another node were killed, and that news may come first. So
// a reason from another node outranks an exit, unless the exit clearly came before it.
func (a *Attempt) Verdict(request *Request) Exit {
	program := a.programEnd(request)
	verdict := program
	for _, end := range a.Ends {
		if end.At.After(verdict.At) {
			verdict.At = end.At
		}
		if verdict.Reason.Code == ReasonExit && a.outranks(end.Reason, &program) {
			verdict.Reason = end.Reason
		}
	}
	return verdict
}

func (a *Attempt) outranks(reason Reason, program *Exit) bool {
	switch {
	case reason.Code == ReasonExit:
		return false
	case reason.Code == ReasonOutOfMemory || reason.Code == ReasonGPUQuota:
		return true // A script may well go on to succeed after one of its tasks was killed.
	case program.Succeeded():
		return program.At.After(a.StoppingAt)
	default:
		return reason.Node != "" || program.At.Add(clockSlack).After(a.StoppingAt)
	}
}

// programEnd is the first node's end or, where the program ran on each, the earliest failure that no other caused.
func (a *Attempt) programEnd(request *Request) Exit {
	failures := slices.DeleteFunc(slices.Clone(a.Ends), func(end PartEnd) bool {
		return !request.EachNode || end.Succeeded() || end.Reason.Node != "" && end.Reason.Node != end.Node
	})
	if len(failures) == 0 {
		return *a.EndOn(a.Parts[0].Node)
	}
	return slices.MinFunc(failures, func(x, y PartEnd) int { return x.At.Compare(y.At) }).Exit
}
