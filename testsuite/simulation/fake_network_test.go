package simulation

import (
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// networkFaults says until when the network drops, repeats and delays messages.
type networkFaults struct{ dropsUntil, repeatsUntil, delaysUntil time.Duration }

// pipe is one direction of a connection. Like TCP it keeps its order, though another connection may overtake it.
type pipe struct {
	w *world
	// cutUntil is its host's, for this direction.
	cutUntil  *time.Duration
	busyUntil time.Duration
}

// carry is sure to deliver, some time.
func (p *pipe) carry(deliver func()) {
	w, delay := p.w, p.w.upTo(20*time.Millisecond)
	if w.now < w.networkFaults.delaysUntil && w.oneIn(3) {
		delay = w.upTo(15 * time.Second)
	}
	if w.now < *p.cutUntil { // TCP waits ever longer before it tries again.
		delay += *p.cutUntil - w.now + w.upTo(5*time.Second)
	}
	p.busyUntil = max(p.busyUntil, w.now+delay)
	w.after(p.busyUntil-w.now, deliver)
}

func (p *pipe) send(deliver func()) {
	if p.w.now < p.w.networkFaults.dropsUntil && p.w.oneIn(3) {
		return
	}
	for p.carry(deliver); p.w.now < p.w.networkFaults.repeatsUntil && p.w.oneIn(2); {
		p.carry(deliver)
	}
}

// connection does what the server's hub does at one end, and shim.Run at the other.
type connection struct {
	host     *host
	shim     *shimProcess
	daemon   *daemon
	up, down pipe
	// number is 0 until its first report arrives.
	number                                   link.Connection
	opened, closedAtController, closedAtNode bool
	heardAt                                  time.Duration
}

func (a *shimProcess) dial() {
	h, w := a.host, a.host.w
	if w.controllerHost.daemon == nil || w.now < max(h.upCutUntil, h.downCutUntil) {
		a.after(time.Second, a.dial)
		return
	}
	a.link = &connection{host: h, shim: a, daemon: w.controllerHost.daemon, up: pipe{w: w, cutUntil: &h.upCutUntil}, down: pipe{w: w, cutUntil: &h.downCutUntil}}
	a.core.Connect(a.link.sendUp)
}

func (c *connection) sendUp(message link.Message) {
	if c.closedAtNode {
		return
	}
	if c.host.w.seed.thorough() {
		message = wire.ToMessage(wire.FromMessage(message))
	}
	boot := c.host.node.Incarnation
	deliver := func() {
		if boot == c.host.node.Incarnation { // What a machine has yet to get through goes with its power.
			c.arriveAtController(message)
		}
	}
	if c.opened {
		c.up.send(deliver)
	} else {
		c.opened = true
		c.up.carry(deliver)
	}
}

func (c *connection) arriveAtController(message link.Message) {
	d := c.daemon
	if d.dead {
		c.closeAtController()
	}
	if c.closedAtController {
		return
	}
	c.heardAt = d.w.now
	if c.number == 0 {
		d.accept(c)
	}
	d.post(task{step: func(now time.Time) { d.core.Receive(now, c.host.node.Name, c.number, message) }})
}

func (d *daemon) accept(c *connection) {
	for _, earlier := range d.links {
		if earlier.host == c.host && !earlier.closedAtController {
			d.after(d.w.upTo(100*time.Millisecond), earlier.closeAtController)
		}
	}
	d.links = append(d.links, c)
	c.number = link.Connection(len(d.links))
	d.w.note("%s has connection %d", c.host.node.Name, c.number)
	c.watchForSilence()
}

func (c *connection) watchForSilence() {
	if left := c.heardAt + link.SilentAfter - c.host.w.now; left > 0 && !c.closedAtController {
		c.daemon.after(left, c.watchForSilence)
	} else {
		c.closeAtController()
	}
}

func (d *daemon) Send(to link.Connection, order link.Order) {
	c := d.links[to-1]
	if alter := d.w.planted.order; c.closedAtController || alter != nil && !alter(&order) {
		return
	}
	if d.w.seed.thorough() {
		order = wire.ToOrder(wire.FromOrder(order))
	}
	c.down.send(func() {
		if !c.closedAtNode && !c.shim.dead && !c.shim.core.Obey(c.host.clock.now(), order) {
			c.closeAtNode()
		}
	})
}

func (c *connection) closeAtController() {
	if c.closedAtController {
		return
	}
	c.closedAtController = true
	if d := c.daemon; c.number != 0 {
		d.post(task{step: func(now time.Time) { d.core.Disconnected(now, c.host.node.Name, c.number) }})
	}
	c.down.carry(c.closeAtNode)
}

func (c *connection) closeAtNode() {
	if c.closedAtNode {
		return
	}
	c.closedAtNode = true
	c.up.carry(c.closeAtController)
	c.shim.after(c.host.w.upTo(500*time.Millisecond), c.shim.dial)
}
