package server

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"connectrpc.com/connect"
	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

// hub is the nodes' side of the API, and the controller's Transport.
type hub struct {
	controller *controller.Controller
	log        *zap.Logger

	mutex    sync.Mutex
	last     link.Connection
	outboxes map[link.Connection]*link.Outbox[link.Order]
	current  map[inventory.NodeName]context.CancelFunc
	streams  map[link.StreamID]*nodeStream
	readers  map[job.UID]int
}

func newHub(log *zap.Logger) *hub {
	return &hub{
		log: log, outboxes: map[link.Connection]*link.Outbox[link.Order]{},
		current: map[inventory.NodeName]context.CancelFunc{}, streams: map[link.StreamID]*nodeStream{}, readers: map[job.UID]int{},
	}
}

func (h *hub) Send(to link.Connection, order link.Order) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if outbox := h.outboxes[to]; outbox != nil {
		outbox.Put(order)
	}
}

// checkMayReportAs refuses a machine that reports as any node but its own, and a local shim that takes a machine's name.
func (h *hub) checkMayReportAs(from *origin, name inventory.NodeName) (err error) {
	local := from.remote == nil || from.machine() == trust.Standby
	switch machine, enrolled := h.controller.Registry().Machines[name]; {
	case local && enrolled:
		err = fmt.Errorf("%s is the name of a machine that has joined; give this node another", name)
	case local:
		return nil
	case from.machine() != name:
		err = fmt.Errorf("machine %s may not report for node %s", from.machine(), name)
	case machine.Key != from.remote.holder.Key:
		err = fmt.Errorf("the certificate of %s was revoked", name)
	case machine.Login:
		err = fmt.Errorf("%s joined as a login host; join it again, with a token from `tessel token --name %[1]s`", name)
	default:
		return nil
	}
	h.log.Warn("refused a node", zap.Error(err))
	return connect.NewError(connect.CodePermissionDenied, err)
}

func (h *hub) Link(ctx context.Context, stream *connect.BidiStream[v1.LinkRequest, v1.LinkResponse]) error {
	request, err := stream.Receive()
	if err != nil {
		return err
	}
	first := wire.ToMessage(request)
	if first.Report == nil {
		return toConnectError(controller.Invalid(errors.New("a link must open with a report")))
	}
	if err := controller.CheckNode(&first.Report.Node); err != nil {
		return toConnectError(err)
	}
	name, sender := first.Report.Node.Name, originOf(ctx)
	if err := h.checkMayReportAs(sender, name); err != nil {
		return err
	}
	sender.clearDeadline()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from, outbox := h.connect(name, cancel)
	defer h.disconnect(name, from)
	h.log.Info("node connected", zap.String("node", string(name)))
	// The node may be frozen, with a write to it blocked, so silence is noted from here.
	silence := time.AfterFunc(link.SilentAfter, func() {
		cancel()
		h.controller.Disconnected(name, from)
	})
	defer silence.Stop()
	go func() {
		defer cancel()
		for message := first; ctx.Err() == nil && h.checkMayReportAs(sender, name) == nil && h.deliver(name, from, message) == nil; {
			silence.Reset(link.SilentAfter)
			request, err := stream.Receive()
			if err != nil {
				return
			}
			message = wire.ToMessage(request)
		}
	}()
	return toConnectError(outbox.Drain(ctx, func(order link.Order) error { return stream.Send(wire.FromOrder(order)) }))
}

func (h *hub) deliver(name inventory.NodeName, from link.Connection, message link.Message) error {
	if len(message.UsageSamples.List) > link.MaxReadings || len(message.UsageSamples.Spool) > link.MaxIDBytes {
		return fmt.Errorf("node %s sent more readings than a message may hold", name)
	}
	if report := message.Report; report != nil {
		if err := controller.CheckNode(&report.Node); err != nil || report.Node.Name != name {
			return errors.Join(err, fmt.Errorf("node %s sent a report that is not its own", name))
		}
	}
	return h.controller.Receive(name, from, message)
}

// connect ends any earlier link of the node.
func (h *hub) connect(name inventory.NodeName, cancel context.CancelFunc) (link.Connection, *link.Outbox[link.Order]) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if earlier := h.current[name]; earlier != nil {
		earlier()
	}
	h.last++
	h.current[name], h.outboxes[h.last] = cancel, link.NewOutbox[link.Order]()
	return h.last, h.outboxes[h.last]
}

// closeLink ends a node's link, if it has one.
func (h *hub) closeLink(name inventory.NodeName) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if cancel := h.current[name]; cancel != nil {
		cancel()
	}
}

func (h *hub) disconnect(name inventory.NodeName, from link.Connection) {
	h.mutex.Lock()
	delete(h.outboxes, from)
	h.mutex.Unlock()
	h.controller.Disconnected(name, from)
	h.log.Info("node disconnected", zap.String("node", string(name)))
}
