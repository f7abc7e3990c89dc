package supervisor

import (
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/terminal"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// clientTimeout lets the daemons restart under an interactive job. A client that merely leaves is seen at once, by the controller.
	clientTimeout = 30 * time.Second
	clientEvery   = 100 * time.Millisecond
)

var clientGone = job.Reason{Code: job.ReasonCancelled, Text: "its client went away"}

// DialConsole fails until an interactive job's supervisor is ready for its client.
func (r Record) DialConsole() (*net.UnixConn, error) { return socket.Dial(r.file("console")) }

// awaitClient delays the job's start until a client is there to take its output. It gives a reason if the job must not start.
func (s *supervisor) awaitClient() *job.Reason {
	listener, err := socket.Listen(s.record.file("console"), 0o600)
	if err != nil {
		return &job.Reason{Code: job.ReasonLaunchFailed, Text: "cannot listen for its client: " + err.Error()}
	}
	session, opened := terminal.New(), make(chan error, 1)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go session.Serve(conn) //nolint:errcheck // The client connects again, or its time runs out.
		}
	}()
	go func() { opened <- session.Open(s.spec.Owner) }()
	for deadline := time.After(clientTimeout); ; {
		select {
		case err := <-opened:
			if err != nil && !errors.Is(err, terminal.ErrNoClient) {
				return &job.Reason{Code: job.ReasonLaunchFailed, Text: job.Printable(err.Error())}
			}
			s.session, s.clientSeen = session, time.Now()
			return nil
		case command := <-s.commands:
			if command.Stop != nil {
				return command.Stop
			} else if command.Limit != nil {
				s.spec.Request.Time = *command.Limit
			}
		case <-s.told:
			return &shutDown
		case <-deadline:
			return &clientGone
		}
	}
}

// mindClient ends a job whose client has gone.
func (s *supervisor) mindClient() {
	switch {
	case s.session.Connected():
		s.clientSeen = time.Now()
	case s.state.Stopping.Code == job.ReasonCancelled:
		s.hangUp()
	case time.Since(s.clientSeen) > clientTimeout:
		s.stop(clientGone, s.spec.Request.Grace)
		s.hangUp()
	}
}

// hangUp keeps the terminal open for as long as a program may be saving, since closing it sends SIGHUP.
func (s *supervisor) hangUp() {
	if slices.ContainsFunc(s.members(), isSaver) {
		s.session.Close()
	} else {
		s.session.HangUp()
	}
}

// awaitReturn holds back the end of a job that finished while the daemons were away, since its client
// can connect for the last of the output only while it counts as running.
func (s *supervisor) awaitReturn() {
	for !s.session.Connected() && s.state.Stopping.Code == "" && time.Since(s.clientSeen) < clientTimeout {
		select {
		case command := <-s.commands:
			if command.Stop != nil {
				return
			}
		case <-s.told:
			return
		case <-time.After(clientEvery):
		}
	}
}

// seeClientOut sends the last of the output. It runs after the result is recorded, so that a slow reader does not hold the GPUs.
func (s *supervisor) seeClientOut() {
	if s.session != nil {
		s.session.End()
	}
}

// endShell sends SIGHUP to an interactive shell, which ignores SIGTERM.
func (s *supervisor) endShell() {
	if s.session != nil && s.session.Setup.Shell && s.status == nil {
		_ = syscall.Kill(s.job.pid, syscall.SIGHUP)
	}
}
