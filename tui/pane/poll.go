package pane

import (
	"time"

	tea "charm.land/bubbletea/v2"
)

// Poll paces the requests of a screen that fetches for itself, and drops the replies to older ones.
type Poll struct {
	serial int
	// due is zero while a request is under way.
	due time.Time
}

// Reply is the tag of one request.
type Reply struct {
	serial int
	began  time.Time
}

// Ask tags a new request.
func (p *Poll) Ask() Reply {
	p.serial, p.due = p.serial+1, time.Time{}
	return Reply{p.serial, time.Now()}
}

// Take reports whether a reply is to the latest request. A costly one is repeated seldom.
func (p *Poll) Take(reply Reply) bool {
	const least, most = 5 * time.Second, 30 * time.Second
	if reply.serial == p.serial {
		p.due = time.Now().Add(min(max(least, 100*time.Since(reply.began)), most))
	}
	return reply.serial == p.serial
}

// Due reports whether a message calls for a new request.
func (p *Poll) Due(msg tea.Msg) bool {
	tick, ticks := msg.(Tick)
	return msg == Shown{} || ticks && !p.due.IsZero() && time.Time(tick).After(p.due)
}
