package simulation

import (
	"math/rand/v2"
	"slices"
	"sort"
	"time"
)

// eventQueue holds virtual time and the events that are yet to happen. Simulated processes read only their own clocks.
type eventQueue struct {
	now time.Duration
	// events has the next one last. Those that are due together keep the order in which they were added.
	events []event
	random *rand.Rand
}

type event struct {
	at  time.Duration
	run func()
}

func (a *eventQueue) after(delay time.Duration, run func()) {
	at := a.now + delay
	a.events = slices.Insert(a.events, sort.Search(len(a.events), func(i int) bool { return a.events[i].at <= at }), event{at, run})
}

func (a *eventQueue) advance() {
	next := a.events[len(a.events)-1]
	a.now, a.events = next.at, a.events[:len(a.events)-1]
	next.run()
}

func (a *eventQueue) upTo(most time.Duration) time.Duration {
	return time.Duration(a.random.Int64N(most.Milliseconds()+1)) * time.Millisecond
}

func (a *eventQueue) oneIn(n int) bool { return a.random.IntN(n) == 0 }

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

// wallClock is a clock that tells the date, and can be set.
type wallClock struct {
	eventQueue *eventQueue
	skew       time.Duration
}

func (c wallClock) now() time.Time { return time.Unix(2e9, 0).UTC().Add(c.eventQueue.now + c.skew) }

// process is one run of a daemon. What it has put off dies with it.
type process struct {
	eventQueue *eventQueue
	dead       bool
}

func (p *process) after(delay time.Duration, run func()) {
	p.eventQueue.after(delay, func() {
		if !p.dead {
			run()
		}
	})
}

func (p *process) every(period time.Duration, run func()) {
	p.after(period, func() {
		run()
		p.every(period, run)
	})
}
