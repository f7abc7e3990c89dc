package steps

import (
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"go.uber.org/zap/zaptest"

	"github.com/tessel-scheduler/tessel/enforce/shim"
	"github.com/tessel-scheduler/tessel/enforce/spool"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// multiNodeRig is a farm whose nodes run the shim's own logic, over links that deliver when a test says.
type multiNodeRig struct {
	*farm
	hosts       []*host
	connections link.Connection
	// prepared and went have the nodes on which each attempt was ready, and began.
	prepared, went map[job.AttemptID][]inventory.NodeName
}

// host is a machine, and its shim's launcher. Its parts outlast the shim.
type host struct {
	multiNodeRig *multiNodeRig
	node         link.Node
	spool        string
	shim         *shim.Core
	parts        map[job.AttemptID]*part
	// connection is 0 while the node is silent.
	connection link.Connection
	orders     []link.Order
	messages   []link.Message
}

// part is what a supervisor would know, with the orders that it has yet to act on.
type part struct {
	*link.Start
	link.Progress
	toGo   bool
	toStop job.Reason
	// These are what reached it.
	signals []job.Signal
	limit   time.Duration
}

func newMultiNodeRig(t *testing.T, gpusOfEach ...int) *multiNodeRig {
	t.Helper()
	f := &multiNodeRig{farm: newFarm(t, "", gpusOfEach...), prepared: map[job.AttemptID][]inventory.NodeName{}, went: map[job.AttemptID][]inventory.NodeName{}}
	for _, node := range f.nodes {
		f.hosts = append(f.hosts, &host{multiNodeRig: f, node: node, spool: filepath.Join(t.TempDir(), "readings"), parts: map[job.AttemptID]*part{}})
	}
	f.restartController()
	for _, h := range f.hosts {
		h.restartShim()
	}
	f.settle()
	return f
}

// restartController leaves every node silent, until it connects.
func (f *multiNodeRig) restartController() {
	f.core = must(controller.NewCore(f.t.Context(), controller.Options{
		Store: f.store, Transport: f, Policy: f.policy, Allowance: controller.DefaultAllowance(), Log: zaptest.NewLogger(f.t),
	}, f.now))
	for _, h := range f.hosts {
		h.connection, h.orders, h.messages = 0, nil, nil
	}
}

func (f *multiNodeRig) Send(to link.Connection, order link.Order) {
	for _, h := range f.hosts {
		if h.connection == to {
			h.orders = append(h.orders, order)
		}
	}
}

// settle delivers all messages, and has each part do as it is told, but for those on some stalled hosts.
func (f *multiNodeRig) settle(stalled ...*host) {
	for range 8 {
		f.core.Adopt(f.now, f.plan())
		f.commit()
		for _, h := range f.hosts {
			h.obey(len(h.orders))
			if !slices.Contains(stalled, h) {
				for _, p := range h.live() {
					h.work(p)
				}
			}
			h.speak(len(h.messages))
		}
		f.commit()
	}
}

func (f *multiNodeRig) spread(nodes int, each bool) job.ID {
	request := gpus(1)
	request.Nodes, request.EachNode = nodes, each
	defer f.commit()
	return must(f.offer(user, request, false))
}

func (h *host) disconnect() {
	if h.connection != 0 {
		h.multiNodeRig.core.Disconnected(h.multiNodeRig.now, h.node.Name, h.connection)
	}
	h.connection, h.orders, h.messages = 0, nil, nil
}

func (h *host) connect() {
	h.disconnect()
	h.multiNodeRig.connections += 2 // The controller skips one at a disconnection.
	h.connection = h.multiNodeRig.connections
	h.shim.Connect(func(message link.Message) {
		if h.connection != 0 {
			h.messages = append(h.messages, message)
		}
	})
}

// restartShim loses the parts that were still in their prolog, and the orders that the others had yet to get.
func (h *host) restartShim() {
	h.shim = shim.NewCore(h, must(spool.Open(h.spool)), func() bool { return false })
	h.shim.Observe(shim.Observation{Node: new(h.node)})
	maps.DeleteFunc(h.parts, func(_ job.AttemptID, p *part) bool { return p.ReadyPort == 0 && p.StartedAt.IsZero() && p.Exit == nil })
	for _, p := range h.parts {
		p.toGo, p.toStop = false, job.Reason{}
		h.tell(p)
	}
	h.connect()
}

func (h *host) reboot() {
	clear(h.parts)
	h.node.Incarnation += "+"
	h.restartShim()
}

// obey and speak deliver the first few of what is on its way, each twice.
func (h *host) obey(count int) {
	for range count {
		h.shim.Obey(h.multiNodeRig.now, h.orders[0])
		h.shim.Obey(h.multiNodeRig.now, h.orders[0])
		h.orders = h.orders[1:]
	}
}

func (h *host) speak(count int) {
	for range count {
		h.multiNodeRig.core.Receive(h.multiNodeRig.now, h.node.Name, h.connection, h.messages[0])
		h.multiNodeRig.core.Receive(h.multiNodeRig.now, h.node.Name, h.connection, h.messages[0])
		h.messages = h.messages[1:]
	}
}

func (h *host) live() (parts []*part) {
	for _, id := range slices.SortedFunc(maps.Keys(h.parts), job.AttemptID.Compare) {
		if h.parts[id].Exit == nil {
			parts = append(parts, h.parts[id])
		}
	}
	return parts
}

func (h *host) tell(p *part) {
	h.shim.Observe(shim.Observation{Attempt: &shim.Attempt{ID: p.Attempt, Devices: p.Part().Devices, Progress: p.Progress}})
}

// work takes a part one step on.
func (h *host) work(p *part) {
	switch f := h.multiNodeRig; {
	case p.Stopping.Code != "" && p.Runs() && !p.StartedAt.IsZero():
		h.end(p, p.Stopping, new(job.ExitCode(143)))
	case p.Stopping.Code != "":
		h.end(p, p.Stopping, nil)
	case p.toStop.Code != "":
		p.Stopping = p.toStop
		h.tell(p)
	case p.ReadyPort == 0 && p.MultiNode():
		p.ReadyPort, f.prepared[p.Attempt] = 10_000+job.Port(p.Rank), append(f.prepared[p.Attempt], h.node.Name)
		h.tell(p)
	case p.StartedAt.IsZero() && (p.toGo || !p.MultiNode()):
		if slices.Contains(f.went[p.Attempt], h.node.Name) {
			f.t.Fatalf("attempt %s began twice on %s", p.Attempt, h.node.Name)
		}
		p.StartedAt, f.went[p.Attempt] = f.now, append(f.went[p.Attempt], h.node.Name)
		h.tell(p)
	}
}

func (h *host) end(p *part, reason job.Reason, code *job.ExitCode) {
	p.Exit = &job.Exit{At: h.multiNodeRig.now, Code: code, Reason: reason}
	h.tell(p)
}

// exit ends the one part that the host has.
func (h *host) exit(code job.ExitCode) {
	h.end(h.live()[0], job.Reason{Code: job.ReasonExit, Text: "exited"}, &code)
}

func (h *host) Launch(start *link.Start) { h.parts[start.Attempt] = &part{Start: start} }

func (h *host) Go(id job.AttemptID, first job.Rendezvous) {
	p := h.parts[id]
	for _, other := range p.Parts {
		if !slices.Contains(h.multiNodeRig.prepared[id], other.Node) {
			h.multiNodeRig.t.Fatalf("attempt %s was told to go before %s was ready", id, other.Node)
		}
	}
	p.toGo = true
	if first != (job.Rendezvous{Address: string(p.Parts[0].Node), Port: 10_000}) {
		h.multiNodeRig.t.Fatalf("attempt %s is to meet at %+v", id, first)
	}
}

func (h *host) Stop(id job.AttemptID, reason job.Reason) { h.parts[id].toStop = reason }
func (h *host) Signal(id job.AttemptID, which job.Signal) {
	h.parts[id].signals = append(h.parts[id].signals, which)
}
func (h *host) SetLimit(id job.AttemptID, limit time.Duration) { h.parts[id].limit = limit }
func (h *host) Forget(id job.AttemptID)                        { delete(h.parts, id) }
func (h *host) Uptime() link.Uptime                            { return 1 }
func (h *host) Renew(job.AttemptID, link.Uptime)               {}
func (h *host) HangUp(link.Task)                               {}
func (h *host) ClearFault(inventory.UUID)                      {}
