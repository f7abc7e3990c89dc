package attach

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// stream is the connection to the console of one attempt, or of one exec.
type stream struct {
	*console.Channel
	// setupSent is closed once the setup frames are sent. No input may be sent before them.
	setupSent chan struct{}
	// done is closed when all output is written. Then exit is the final frame, or is nil and lost says why it did not come.
	done chan struct{}
	exit *console.Frame
	lost error
	// use is set by then too, unless the node is too old to tell it.
	use job.StepResult
	// cause waits until no connection is tried any more, and gives why the last one ended.
	cause func() error
	// noRedial is set once no new connection is to be tried.
	noRedial atomic.Bool

	forwardingInput bool
}

// openStream connects the standard streams to a process. With mayRedial it reconnects after a break, until it is refused.
func (l *localStdio) openStream(dial func() (io.ReadWriteCloser, error), mayRedial bool) (*stream, error) {
	if l.setup.Terminal != nil {
		l.setup.Terminal.Size = size()
	}
	retry := func(_ *stream, err error) bool { return mayRedial && !errors.Is(err, api.ErrRefused) }
	return l.connect(route{l.setup, func(*stream) (io.ReadWriteCloser, error) { return dial() }, retry, os.Stdout, os.Stderr, nil, nil})
}

// route is how to reach one process, and where its output goes.
type route struct {
	setup          console.Setup
	dial           func(*stream) (io.ReadWriteCloser, error)
	retry          func(*stream, error) bool
	output, errors io.Writer
	// wantsPMI is called when the process has begun to use its PMI socket.
	wantsPMI func()
	// tookInput is called when it has read what it was offered.
	tookInput func()
}

// dialStream keeps a console connected, for as long as its route allows.
func dialStream(to route) (*stream, error) {
	const retryEvery = 100 * time.Millisecond
	setup, err := json.Marshal(to.setup)
	if err == nil && len(setup) > console.MaxSetup {
		err = errors.New("the command and its environment are too long; put the data in a file")
	}
	if err != nil {
		return nil, err
	}
	s := &stream{Channel: console.NewChannel(func(console.Frame) {}), setupSent: make(chan struct{}), done: make(chan struct{})}
	connErrors := make(chan error, 1)
	s.cause = sync.OnceValue(func() error { return <-connErrors })
	go s.sendSetup(setup)
	go func() {
		defer s.Close()
		for ; ; time.Sleep(retryEvery) {
			conn, err := to.dial(s)
			if err == nil {
				err = s.Serve(conn)
			}
			if s.noRedial.Load() || errors.Is(err, console.ErrClosed) || !to.retry(s, err) {
				connErrors <- err
				return
			}
		}
	}()
	return s, nil
}

// connect passes on the output of a process.
func (l *localStdio) connect(to route) (*stream, error) {
	s, err := dialStream(to)
	if err != nil {
		return nil, err
	}
	go func() {
		defer close(s.done)
		defer s.Close()
		for f, ok := s.Receive(); ok; f, ok = s.Receive() {
			switch f.Kind {
			case console.KindOutput:
				l.write(to.output, f.Data)
			case console.KindErrors:
				l.write(to.errors, f.Data)
			case console.KindUse:
				_ = json.Unmarshal(f.Data, &s.use) // It then stays unknown.
			case console.KindWantsPMI:
				if to.wantsPMI != nil {
					go to.wantsPMI()
				}
			case console.KindInputTaken:
				if to.tookInput != nil {
					to.tookInput()
				}
			case console.KindExit:
				s.exit = &f
				return
			}
		}
		s.lost = s.cause()
	}()
	return s, nil
}

func (s *stream) sendSetup(setup []byte) {
	defer close(s.setupSent)
	for ; len(setup) > console.MaxData; setup = setup[console.MaxData:] {
		s.Send(console.Frame{Kind: console.KindSetupPart, Data: setup[:console.MaxData]})
	}
	s.Send(console.Frame{Kind: console.KindSetup, Data: setup})
}

// status gives a task's exit code. It may be called only after done is closed.
func (s *stream) status() (job.ExitCode, error) {
	switch {
	case s.exit != nil && len(s.exit.Data) == 1:
		return job.ExitCode(s.exit.Data[0]), nil
	case s.exit != nil:
		return 0, errors.New("the command could not be started in the job")
	case errors.Is(s.lost, io.EOF):
		return 0, errors.New("the connection to the job's node was lost")
	}
	return 0, s.lost
}

// forwardInput begins to pass on the input.
func (s *stream) forwardInput(from *localStdio) {
	if s.forwardingInput {
		return
	}
	s.forwardingInput = true
	go func() {
		<-s.setupSent
		for input := from.input(); ; {
			select {
			case data, open := <-input:
				if !open {
					s.Send(console.Frame{Kind: console.KindInputEnd})
					return
				}
				s.Send(console.Frame{Kind: console.KindInput, Data: data})
			case <-s.done:
				return
			}
		}
	}()
}
