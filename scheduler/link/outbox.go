package link

import (
	"context"
	"errors"
	"sync"
)

const maxOutbox = 1 << 16

// Outbox queues one connection's messages, so that a slow peer never holds up a step.
type Outbox[T any] struct {
	mutex      sync.Mutex
	queue      []T
	overflowed bool
	ready      chan struct{}
}

// NewOutbox is empty.
func NewOutbox[T any]() *Outbox[T] { return &Outbox[T]{ready: make(chan struct{}, 1)} }

// Put never blocks.
func (o *Outbox[T]) Put(message T) {
	o.mutex.Lock()
	o.overflowed = o.overflowed || len(o.queue) >= maxOutbox
	if !o.overflowed {
		o.queue = append(o.queue, message)
	}
	o.mutex.Unlock()
	select {
	case o.ready <- struct{}{}:
	default:
	}
}

// Drain sends in order until that fails, ctx ends or the peer falls too far behind. The connection
// should then be closed: the report that opens the next makes up for what was lost.
func (o *Outbox[T]) Drain(ctx context.Context, send func(T) error) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-o.ready:
		}
		o.mutex.Lock()
		queue, overflowed := o.queue, o.overflowed
		o.queue = nil
		o.mutex.Unlock()
		if overflowed {
			return errors.New("the peer does not keep up")
		}
		for _, message := range queue {
			if err := send(message); err != nil {
				return err
			}
		}
	}
}
