package attach

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"sync/atomic"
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
	// Without SIGPIPE, a write to a closed pipe returns an error, so the terminal's mode can still be restored.
	signal.Ignore(syscall.SIGPIPE)
	return signals, func() { signal.Stop(signals) }
}

// forwardSignal sends a signal to the job's process. It reports false for a signal that should end this client instead.
func (s *stream) forwardSignal(sig syscall.Signal) bool {
	switch sig {
	case syscall.SIGTERM, syscall.SIGHUP:
		return false
	case syscall.SIGWINCH, syscall.SIGCONT:
		s.Send(size().Frame())
	default:
		s.Send(console.Frame{Kind: console.KindSignal, Data: []byte{byte(sig)}})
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
	// Prefix begins each message. Waiting, unless it is empty, is said before the first reason why the job waits.
	Prefix, Waiting string
	// Announce gives what to say when the job starts. Without it, only a job that has waited is announced.
	Announce func(j *job.View, waited bool) []string
	// Quiet leaves out all of those.
	Quiet bool
	// Beside, if set, has the terminal in place of the job. It is called once the job runs, and its result is the job's only input.
	Beside func(*job.View) job.ExitCode

	*localStdio
	latest *job.View
	// started is the latest view of a job that runs, for other goroutines.
	started atomic.Pointer[job.View]
	attempt job.AttemptID
	stream  *stream
	// shownReason is the last reason that was printed, and since is when this client began to wait.
	shownReason job.Reason
	since       time.Time
	// cancelledBy is the signal for which the job was cancelled, and interrupted when SIGINT last came.
	cancelledBy  syscall.Signal
	interrupted  time.Time
	outputCutOff bool
	// controllerLostAt is cleared when the controller is back, or once the user has been told.
	controllerLostAt time.Time
	// dialledAt is when this client first dialled the job's node. It is cleared once the node's silence has been reported.
	dialledAt time.Time
}

// Attend gives the job once it has ended and all its output is written.
func (r *Run) Attend(ctx context.Context) (*job.View, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.localStdio, r.since = newLocalStdio(r.Shell, nil), time.Now()
	signals, release := catchSignals()
	defer release()
	defer r.setRaw(false)
	if r.Beside != nil {
		var running sync.WaitGroup
		defer running.Wait()
		r.setup.Terminal, r.input = nil, r.besideInput(&running)
	}
	views, followErrors := make(chan *job.View), make(chan error, 1)
	controllerLost := make(chan struct{})
	go func() {
		followErrors <- r.Client.FollowInteractive(ctx, r.Job, func(view *job.View) { views <- view }, func() { controllerLost <- struct{}{} })
	}()
	for ticks := time.Tick(100 * time.Millisecond); ; {
		// Once an attempt has ended, further updates of the job wait until the last of its output is written.
		next, written := views, (<-chan struct{})(nil)
		if r.stream != nil && (!r.latest.State.Placed() || r.latest.AttemptID() != r.attempt) {
			next, written = nil, r.stream.done
			r.stream.noRedial.Store(true) // The controller would refuse another connection, if it is there at all.
		}
		select {
		case r.latest = <-next:
			r.controllerLostAt = time.Time{}
		case <-written:
			r.outputCutOff, r.stream = r.outputCutOff || r.stream.exit == nil && r.stream.Answered(), nil
		case err := <-r.writeErrors:
			return nil, err
		case <-controllerLost:
			r.controllerLostAt = time.Now()
		case err := <-followErrors:
			if err != nil {
				return nil, err
			}
		case caught := <-signals:
			if sig, _ := caught.(syscall.Signal); !r.handleSignal(ctx, sig) {
				return nil, Interrupted(sig)
			}
		case <-ticks:
		}
		if r.latest != nil && r.stream == nil && r.latest.State.Ended() {
			return r.ended()
		}
		if err := r.syncWithJob(ctx); err != nil {
			return nil, err
		}
	}
}

func (r *Run) ended() (*job.View, error) {
	r.setRaw(false)
	if r.outputCutOff && r.latest.Last() != nil && !r.latest.Last().StartedAt.IsZero() {
		r.printLine(r.Prefix + "the connection was lost as the job ended, so the last of its output may be missing")
	}
	if err := r.outputError(); err != nil {
		return nil, err
	}
	if last := r.latest.Last(); r.cancelledBy != 0 && (last == nil || last.Exit.Code == nil) {
		return r.latest, Interrupted(r.cancelledBy)
	}
	return r.latest, nil
}

// syncWithJob updates the connection, the terminal's mode and the messages to match the job's latest state.
func (r *Run) syncWithJob(ctx context.Context) (err error) {
	// A quick restart of the controller is not worth a message.
	if !r.controllerLostAt.IsZero() && time.Since(r.controllerLostAt) > 2*time.Second {
		r.controllerLostAt = time.Time{}
		r.printLine(r.Prefix + "the controller has gone; waiting for it to come back")
	}
	j := r.latest
	if j == nil {
		return nil
	}
	if attempt := j.AttemptID(); j.State.Placed() && r.stream == nil && attempt != r.attempt {
		r.attempt = attempt
		r.announce(j)
		r.shownReason, r.dialledAt = job.Reason{}, time.Now()
		if r.stream, err = r.openStream(func() (io.ReadWriteCloser, error) { return r.Client.Attach(ctx, attempt) }, true); err != nil {
			return err
		}
	}
	if err := r.checkNodeSilence(); err != nil {
		return err
	}
	// While there is no connection, Ctrl-C must reach this process.
	live := r.stream != nil && r.stream.Connected() && j.State != job.Starting
	if live && r.cooked == nil && r.setup.Terminal != nil {
		r.stream.Send(size().Frame())
	}
	r.setRaw(live)
	if live {
		r.started.Store(j)
		r.stream.forwardInput(r.localStdio)
	}
	r.printReason()
	return nil
}

func (r *Run) announce(j *job.View) {
	var lines []string
	if waited := r.shownReason.Code != ""; r.Announce != nil {
		lines = r.Announce(j, waited)
	} else if waited {
		lines = []string{fmt.Sprintf("job %s starts on %s", j.ID, j.Last().Parts[0].Place())}
	}
	for i := 0; i < len(lines) && !r.Quiet; i++ {
		r.printLine(r.Prefix + lines[i])
	}
}

// besideInput gives the input of a job that has something running beside it. The channel is closed when that has ended.
func (r *Run) besideInput(running *sync.WaitGroup) func() <-chan []byte {
	return sync.OnceValue(func() <-chan []byte {
		input, j := make(chan []byte, 1), r.started.Load()
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // Ignored, it would stay so in the program that is run.
		running.Go(func() {
			defer close(input)
			input <- fmt.Appendln(nil, r.Beside(j))
		})
		return input
	})
}

// checkNodeSilence reports a node that does not answer, and does not wait for it once the job is cancelled.
func (r *Run) checkNodeSilence() error {
	const silenceTimeout = 5 * time.Second
	if r.stream == nil || r.stream.Answered() || !r.latest.State.Placed() || time.Since(r.dialledAt) < silenceTimeout {
		return nil
	}
	if r.cancelledBy != 0 {
		return Interrupted(r.cancelledBy)
	}
	if !r.dialledAt.IsZero() {
		r.dialledAt = time.Time{}
		r.printLine(fmt.Sprintf("%sjob %s is waiting for node %s to start it; Ctrl-C cancels it", r.Prefix, r.latest.ID, r.latest.Last().Parts[0].Node))
	}
	return nil
}

func (r *Run) printReason() {
	// Most jobs start at once, so a short wait is not worth a message.
	const quiet = 500 * time.Millisecond
	j := r.latest
	switch {
	case r.Quiet || j.Reason.Code == "" || j.Reason.Code == r.shownReason.Code || j.State.Ended() || time.Since(r.since) < quiet && j.State == job.Queued:
	case j.State == job.Queued:
		start := ""
		if j.StartIsForecast {
			start = "; forecast to start " + job.FormatAround(j.ExpectedStart, time.Now())
		} else if !j.ExpectedStart.IsZero() {
			start = "; expected start in " + job.FormatDuration(time.Until(j.ExpectedStart).Round(time.Second))
		}
		if r.Waiting != "" && r.shownReason.Code == "" {
			r.printLine(r.Prefix + r.Waiting)
		}
		r.shownReason = j.Reason
		r.printLine(fmt.Sprintf("%sjob %s waits: it %s%s", r.Prefix, j.ID, j.Reason.Text, start))
	case j.State == job.Held || j.State == job.Running || j.Reason.Code.Requeues():
		r.shownReason = j.Reason
		r.printLine(fmt.Sprintf("%sjob %s is %s", r.Prefix, j.ID, j.Reason.Text))
	}
}

var terminatingSignals = []syscall.Signal{syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGHUP}

// handleSignal forwards a signal, or cancels the job. It reports false if this client must exit at once, which also cancels the job.
func (r *Run) handleSignal(ctx context.Context, sig syscall.Signal) bool {
	r.restoreRawMode(sig)
	twice := sig == syscall.SIGINT && time.Since(r.interrupted) < time.Second
	if sig == syscall.SIGINT {
		r.interrupted = time.Now()
	}
	running := r.stream != nil && r.stream.Connected() && r.latest.State.Placed() && r.latest.State != job.Starting
	if running && !twice && r.stream.forwardSignal(sig) || !slices.Contains(terminatingSignals, sig) {
		return true
	}
	if r.cancelledBy != 0 || sig == syscall.SIGHUP {
		return false
	}
	r.cancelledBy = sig
	// No other signal is handled during this call, so a controller that hangs must not block it for long.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, err := r.Client.Control(ctx, &job.Selector{IDs: []job.ID{r.Job}}, job.Cancel, 0)
	return err == nil
}
