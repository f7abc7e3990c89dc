package alert

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Outbox is the store, as a Courier needs it.
type Outbox interface {
	AlertRecipients(ctx context.Context) ([]Recipient, error)
	Alerts(ctx context.Context, to Recipient, limit int) ([]Message, error)
	DropAlerts(ctx context.Context, to Recipient, first, last ID) error
}

const (
	// A recipient gets up to burst messages one by one, and then one digest in each interval.
	burst    = 10
	interval = 30 * time.Second
	// gatherFor lets the events of one cause arrive together.
	gatherFor   = 200 * time.Millisecond
	mostAtOnce  = 10_000
	sendTimeout = 30 * time.Second
	// A failure is tried again after a pause that doubles, until the message is too old to matter.
	firstPause, longestPause = time.Second, 5 * time.Minute
	giveUpAfter              = 3 * job.Day
)

// Courier delivers what is in the outbox. Chat and mail each have their own goroutine, so neither waits for the other.
type Courier struct {
	Outbox   Outbox
	Settings func() *Settings
	Log      *zap.Logger
	// Failed is told of each try that fails.
	Failed     func()
	chat, mail chan struct{}
}

// Start delivers until ctx ends or stop is called. Stop waits up to grace for a delivery that is under way.
// The next controller could not know whether that arrived, and would send it again.
func (c *Courier) Start(ctx context.Context) (stop func(grace time.Duration)) {
	c.chat, c.mail = make(chan struct{}, 1), make(chan struct{}, 1)
	deliveries, abort := context.WithCancel(context.WithoutCancel(ctx))
	serving, finish := context.WithCancel(ctx)
	var goroutines sync.WaitGroup
	goroutines.Go(func() { c.serve(serving, deliveries, c.chat, true) })
	goroutines.Go(func() { c.serve(serving, deliveries, c.mail, false) })
	return func(grace time.Duration) {
		finish()
		defer abort()
		finished := make(chan struct{})
		go func() {
			goroutines.Wait()
			close(finished)
		}()
		select {
		case <-finished:
		case <-time.After(grace):
		}
	}
}

// Wake says that there are new messages. It never blocks.
func (c *Courier) Wake() {
	for _, channel := range []chan struct{}{c.chat, c.mail} {
		select {
		case channel <- struct{}{}:
		default:
		}
	}
}

// route is how a recipient's deliveries stand.
type route struct {
	allowance *rate.Limiter
	notBefore time.Time
	pause     time.Duration
}

// serve begins deliveries until ctx ends. Those that it has begun go on until deliveries ends.
func (c *Courier) serve(ctx, deliveries context.Context, wake <-chan struct{}, chat bool) {
	routes, due := map[Recipient]*route{}, time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return
		case <-due.C:
		case <-wake:
			time.Sleep(gatherFor)
		}
		recipients, err := c.Outbox.AlertRecipients(ctx)
		next := longestPause
		if err != nil {
			next = interval
		}
		maps.DeleteFunc(routes, func(to Recipient, r *route) bool {
			return r.allowance.Tokens() >= burst && !slices.Contains(recipients, to)
		})
		for _, to := range recipients {
			if to.isChat() != chat || ctx.Err() != nil {
				continue
			}
			if routes[to] == nil {
				routes[to] = &route{allowance: rate.NewLimiter(rate.Every(interval), burst)}
			}
			next = min(next, c.takeTurn(deliveries, to, routes[to]))
		}
		due.Reset(next)
	}
}

// takeTurn delivers to a recipient if it is time to. It gives how long it is until the next turn.
func (c *Courier) takeTurn(ctx context.Context, to Recipient, r *route) time.Duration {
	if wait := max(time.Until(r.notBefore), time.Duration((1-r.allowance.Tokens())*float64(interval))); wait > 0 {
		return wait
	}
	err := c.deliver(ctx, to, r)
	if err == nil {
		r.pause = 0
		return 0
	}
	if ctx.Err() == nil {
		c.Failed()
		c.Log.Warn("cannot deliver a message", zap.String("to", string(to)), zap.Error(err))
	}
	r.pause = min(max(2*r.pause, firstPause), longestPause)
	r.notBefore = time.Now().Add(r.pause)
	return r.pause
}

// deliver sends a recipient's oldest message, or all that wait if there are more than it may have one by one.
func (c *Courier) deliver(ctx context.Context, to Recipient, r *route) error {
	messages, err := c.Outbox.Alerts(ctx, to, mostAtOnce)
	if err != nil || len(messages) == 0 {
		return err
	}
	if len(messages) <= int(r.allowance.Tokens()) {
		messages = messages[:1]
	}
	sending, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	// A recipient that the settings no longer have is sent nothing.
	if settings := c.Settings(); to.isChat() && settings.Webhook != "" {
		err = postToChat(sending, settings.Webhook, messages)
	} else if settings.AddressOf(string(to)) == to {
		err = sendMail(sending, settings, messages)
	}
	if err == nil {
		r.allowance.Allow()
	} else if !errors.Is(err, errNoSuchRecipient) {
		messages = slices.DeleteFunc(messages, func(m Message) bool { return time.Since(m.At) < giveUpAfter })
	}
	if len(messages) == 0 {
		return err
	}
	return errors.Join(err, c.Outbox.DropAlerts(ctx, to, messages[0].ID, messages[len(messages)-1].ID))
}
