package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const meterEvery = 5 * time.Second

// host is a node's machine. Its attempts and its spool outlast its shim.
type host struct {
	w        *world
	node     link.Node
	clock    wallClock
	bootedAt time.Duration
	// shim is nil while it is down.
	shim     *shimProcess
	attempts []*attempt
	spool    *spool

	upCutUntil, downCutUntil, fullUntil time.Duration
	// mayLoseJobs is set once it has lost power, or was declared dead.
	mayLoseJobs bool
	onChange    func()
}

// shimProcess is one run of a shim.
type shimProcess struct {
	process
	host *host
	core *shim.Core
	link *connection
}

// newHosts gives two nodes of plain cards, and one that also has a card to cut into instances.
func newHosts(w *world) (hosts []*host) {
	for i, name := range []inventory.NodeName{"a", "b", "c"} {
		h := &host{w: w, clock: wallClock{eventQueue: &w.eventQueue}, bootedAt: -time.Second - w.upTo(time.Hour), node: link.Node{
			Name: name, Incarnation: "boot", Fence: link.FenceHard, Hardware: inventory.Hardware{CPUs: 16 * inventory.OneCPU, Memory: 64 * inventory.GiB},
		}}
		for index := range 2 {
			gpu := inventory.GPU{UUID: inventory.UUID(fmt.Sprint("GPU-", name, index)), Index: index, Model: "T4", Memory: 16 * inventory.GiB}
			if i+index == 0 {
				gpu.Model, gpu.Memory, gpu.MIG = "A30", 24*inventory.GiB, &inventory.MIG{
					Enabled: true, Dynamic: true, Switchable: w.oneIn(2), Slices: 4, Profiles: []inventory.Profile{
						{Name: "1g.6gb", Compute: 1, Memory: 6 * inventory.GiB, Places: []inventory.Positions{1, 2, 4, 8}},
						{Name: "2g.12gb", Compute: 2, Memory: 12 * inventory.GiB, Places: []inventory.Positions{3, 12}},
					},
				}
			}
			h.node.Hardware.GPUs = append(h.node.Hardware.GPUs, gpu)
		}
		h.spool, hosts = &spool{id: link.SpoolID(name), host: h}, append(hosts, h)
	}
	return hosts
}

func (h *host) diskFull() bool { return h.w.now < h.fullUntil }

// startShim takes over the attempts as package launcher does.
func (h *host) startShim() {
	h.w.note("the shim of %s starts", h.node.Name)
	var hands shim.Launcher = h
	if wrap := h.w.planted.launcher; wrap != nil {
		hands = wrap(hands)
	}
	s := &shimProcess{process: process{eventQueue: &h.w.eventQueue}, host: h, core: shim.NewCore(hands, h.spool, func() bool { return false })}
	h.shim = s
	for _, a := range h.attempts {
		a.endTold = false
		a.observe(link.Progress{StartedAt: a.StartedAt, Grant: a.Grant, Stopping: a.Stopping})
		a.tell()
	}
	h.tellNode()
	s.after(h.w.upTo(200*time.Millisecond), s.dial)
	s.every(link.ReportEvery, s.core.Report)
	s.every(meterEvery, func() {
		for _, a := range h.attempts {
			if a.running() {
				a.meter()
			}
		}
	})
}

func (h *host) tellNode() {
	if h.shim != nil {
		h.shim.core.Observe(shim.Observation{Node: new(h.node)})
	}
}

// killShim loses the attempts that have no supervisor yet, and the commands on their way to the others.
func (h *host) killShim() {
	s := h.shim
	if s == nil {
		return
	}
	h.w.note("the shim of %s dies", h.node.Name)
	s.dead, h.shim = true, nil
	if s.link != nil {
		s.link.closeAtNode()
	}
	h.attempts = slices.DeleteFunc(h.attempts, func(a *attempt) bool { return !a.recorded })
	h.spool.reopen()
	h.w.after(h.w.outage(), h.startShim)
}

// cutPower keeps only some of what was written, since a node syncs little.
func (h *host) cutPower() {
	h.w.note("%s loses power", h.node.Name)
	if h.shim != nil && h.shim.link != nil {
		h.shim.link.closedAtNode = true // Nothing tells the controller.
	}
	h.killShim()
	for _, a := range h.attempts {
		a.end(job.Reason{Code: job.ReasonNodeLost}, nil)
	}
	h.attempts = slices.DeleteFunc(h.attempts, func(*attempt) bool { return h.w.oneIn(2) })
	h.spool.loseTail()
	h.node.Incarnation, h.bootedAt, h.mayLoseJobs = h.node.Incarnation+"+", h.w.now-time.Second, true
}

func (h *host) setGPUProblem(index int, problem string) {
	h.node.Hardware.GPUs = slices.Clone(h.node.Hardware.GPUs)
	h.node.Hardware.GPUs[index].Problem = problem
	h.tellNode()
}

func (h *host) breakGPU() {
	index := h.w.random.IntN(len(h.node.Hardware.GPUs))
	h.setGPUProblem(index, "it fell off the bus")
	for _, a := range h.attempts {
		if slices.ContainsFunc(a.Part().Devices, func(d job.Device) bool { return d.Index == index }) {
			h.Stop(a.Attempt, job.Reason{Code: job.ReasonGPUFault})
		}
	}
	h.w.after(h.w.outage(), func() { h.setGPUProblem(index, "") })
}

func (h *host) fillDisk() {
	h.fullUntil = max(h.fullUntil, h.w.now+h.w.outage())
	h.w.after(h.fullUntil-h.w.now, func() {
		if !h.diskFull() {
			h.node.Problem = ""
			h.tellNode()
		}
	})
}

func (h *host) killSupervisor() {
	if len(h.attempts) == 0 {
		return
	}
	if a := pick(h.w, h.attempts...); a.recorded {
		a.end(job.Reason{Code: job.ReasonSupervisorLost}, nil)
	}
}
