package attach

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func catchSignals() (<-chan os.Signal, func()) {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGWINCH, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGCONT)
	if !signal.Ignored(syscall.SIGHUP) { // As under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	// A write then fails instead, and the terminal can be put back.
	signal.Ignore(syscall.SIGPIPE)
	return signals, func() { signal.Stop(signals) }
}

// pass gives a signal to the process, and reports false for one that is meant to end this client.
func (n *line) pass(which syscall.Signal) bool {
	switch which {
	case syscall.SIGTERM, syscall.SIGHUP:
		return false
	case syscall.SIGWINCH, syscall.SIGCONT:
		n.Send(size().Frame())
	default:
		n.Send(console.Frame{Kind: console.KindSignal, Data: []byte{byte(which)}})
	}
	return true
}

// Interrupted is a signal that ended the client before its job or command had started or ended.
type Interrupted syscall.Signal

func (i Interrupted) Error() string { return "ended by " + job.Signal(i).String() }

// Run is an interactive job that has been submitted.
type Run struct {
	Client *api.Client
	Job    job.ID
	// Shell means that it runs a shell at its prompt.
	Shell bool
	// Prefix begins each message, and Ready is said when the job starts, unless it is empty.
	Prefix, Ready string

	*local
	latest  *job.View
	attempt job.AttemptID
	line    *line
	// told is the last reason that was shown, and since when the job has waited.
	told  job.Reason
	since time.Time
	// cancelledBy is the signal for which the job was cancelled, and interrupted when SIGINT last came.
	cancelledBy syscall.Signal
	interrupted time.Time
	cut         bool
	// awaySince is when the controller was lost, until it is back or that has been said.
	awaySince time.Time
	// calledAt is when the job's node was first called, until it answers or its silence has been reported.
	calledAt time.Time
}

// Attend gives the job once it has ended and all its output is written.
func (r *Run) Attend(ctx context.Context) (*job.View, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.local, r.since = newLocal(r.Shell, nil), time.Now()
	signals, release := catchSignals()
	defer release()
	defer r.setRaw(false)
	views, tended := make(chan *job.View), make(chan error, 1)
	away := make(chan struct{})
	go func() {
		tended <- r.Client.FollowInteractive(ctx, r.Job, func(view *job.View) { views <- view }, func() { away <- struct{}{} })
	}()
	for ticks := time.Tick(100 * time.Millisecond); ; {
		// What comes after an attempt waits for the last of its output.
		next, written := views, (<-chan struct{})(nil)
		if r.line != nil && (!r.latest.State.Placed() || r.latest.AttemptID() != r.attempt) {
			next, written = nil, r.line.done
			r.line.last.Store(true) // The controller would refuse another connection, if it is there at all.
		}
		select {
		case r.latest = <-next:
			r.awaySince = time.Time{}
		case <-written:
			r.cut, r.line = r.cut || r.line.exit == nil && r.line.Answered(), nil
		case err := <-r.unwritable:
			return nil, err
		case <-away:
			r.awaySince = time.Now()
		case err := <-tended:
			if err != nil {
				return nil, err
			}
		case caught := <-signals:
			if which, _ := caught.(syscall.Signal); !r.heed(ctx, which) {
				return nil, Interrupted(which)
			}
		case <-ticks:
		}
		if r.latest != nil && r.line == nil && r.latest.State.Ended() {
			return r.ended()
		}
		if err := r.follow(ctx); err != nil {
			return nil, err
		}
	}
}

func (r *Run) ended() (*job.View, error) {
	r.setRaw(false)
	if r.cut && r.latest.Last() != nil && !r.latest.Last().StartedAt.IsZero() {
		r.say(r.Prefix + "the connection was lost as the job ended, so the last of its output may be missing")
	}
	if err := r.lostOutput(); err != nil {
		return nil, err
	}
	if last := r.latest.Last(); r.cancelledBy != 0 && (last == nil || last.Exit.Code == nil) {
		return r.latest, Interrupted(r.cancelledBy)
	}
	return r.latest, nil
}

// follow brings this end into line with the job.
func (r *Run) follow(ctx context.Context) (err error) {
	// A restart needs no word.
	if !r.awaySince.IsZero() && time.Since(r.awaySince) > 2*time.Second {
		r.awaySince = time.Time{}
		r.say(r.Prefix + "the controller has gone; waiting for it to come back")
	}
	j := r.latest
	if j == nil {
		return nil
	}
	if attempt := j.AttemptID(); j.State.Placed() && r.line == nil && attempt != r.attempt {
		r.attempt = attempt
		if r.told.Code != "" && r.Ready == "" {
			r.say(fmt.Sprintf("%sjob %s starts on %s", r.Prefix, j.ID, j.Last().Parts[0].Place()))
		} else if r.Ready != "" {
			r.say(r.Ready)
		}
		r.told, r.calledAt = job.Reason{}, time.Now()
		if r.line, err = r.openLine(func() (io.ReadWriteCloser, error) { return r.Client.Attach(ctx, attempt) }, true); err != nil {
			return err
		}
	}
	if err := r.mindSilence(); err != nil {
		return err
	}
	// While there is no connection, Ctrl-C must reach this process.
	live := r.line != nil && r.line.Connected() && j.State != job.Starting
	if live && r.cooked == nil && r.setup.Terminal != nil {
		r.line.Send(size().Frame())
	}
	r.setRaw(live)
	if live {
		r.line.feed(r.local)
	}
	r.tellReason()
	return nil
}

// mindSilence reports a node that does not answer, and does not wait for it once the job is cancelled.
func (r *Run) mindSilence() error {
	const patience = 5 * time.Second
	if r.line == nil || r.line.Answered() || !r.latest.State.Placed() || time.Since(r.calledAt) < patience {
		return nil
	}
	if r.cancelledBy != 0 {
		return Interrupted(r.cancelledBy)
	}
	if !r.calledAt.IsZero() {
		r.calledAt = time.Time{}
		r.say(fmt.Sprintf("%sjob %s is waiting for node %s to start it; Ctrl-C cancels it", r.Prefix, r.latest.ID, r.latest.Last().Parts[0].Node))
	}
	return nil
}

func (r *Run) tellReason() {
	// Most jobs start at once, and need no word.
	const quiet = 500 * time.Millisecond
	j := r.latest
	switch {
	case j.Reason.Code == "" || j.Reason.Code == r.told.Code || j.State.Ended() || time.Since(r.since) < quiet && j.State == job.Queued:
	case j.State == job.Queued:
		start := ""
		if !j.ExpectedStart.IsZero() {
			start = "; expected start in " + job.FormatDuration(time.Until(j.ExpectedStart).Round(time.Second))
		}
		r.told = j.Reason
		r.say(fmt.Sprintf("%sjob %s waits: it %s%s", r.Prefix, j.ID, j.Reason.Text, start))
	case j.State == job.Held || j.State == job.Running || j.Reason.Code.Requeues():
		r.told = j.Reason
		r.say(fmt.Sprintf("%sjob %s is %s", r.Prefix, j.ID, j.Reason.Text))
	}
}

var ending = []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP}

// heed passes a signal on, or cancels the job for it. It reports false if this client is to end at once, which cancels it too.
func (r *Run) heed(ctx context.Context, which syscall.Signal) bool {
	r.notice(which)
	twice := which == syscall.SIGINT && time.Since(r.interrupted) < time.Second
	if which == syscall.SIGINT {
		r.interrupted = time.Now()
	}
	running := r.line != nil && r.line.Connected() && r.latest.State.Placed() && r.latest.State != job.Starting
	if running && !twice && r.line.pass(which) || !slices.Contains(ending, which) {
		return true
	}
	if r.cancelledBy != 0 || which == syscall.SIGHUP {
		return false
	}
	r.cancelledBy = which
	// Nothing else is heeded meanwhile, so a controller that hangs must not hold this up.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := r.Client.Control(ctx, &job.Selector{IDs: []job.ID{r.Job}}, job.Cancel, 0)
	return err == nil
}
