package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// transcript is output that can be read while it grows.
type transcript struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (s *transcript) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.Write(data)
}

func (s *transcript) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}

// session is a command that a user stays with.
type session struct {
	t              testing.TB
	command        *exec.Cmd
	input          io.WriteCloser
	stdout, stderr *transcript
	exited         chan struct{}
	// terminal is the command's end, and modes are those that it began with.
	terminal *os.File
	modes    unix.Termios
}

// begin gives pipes for the descriptors that the command does not have yet.
func (c *cluster) begin(command *exec.Cmd) *session {
	s := &session{t: c.t, command: command, stdout: &transcript{}, stderr: &transcript{}, exited: make(chan struct{})}
	if command.Stdin == nil {
		s.input = must(command.StdinPipe())
	}
	if command.Stdout == nil {
		command.Stdout = s.stdout
	}
	if command.Stderr == nil {
		command.Stderr = s.stderr
	}
	check(c.t, command.Start())
	go func() {
		defer close(s.exited)
		_ = command.Wait() // Its state has the status.
	}()
	c.t.Cleanup(func() {
		_ = command.Process.Kill()
		<-s.exited
		if c.t.Failed() {
			c.t.Logf("%.200q printed %.2000q and %.2000q", command.Args, s.stdout, s.stderr)
		}
	})
	return s
}

// onTerminal has both streams in stdout, on a terminal of 24 by 80.
func (c *cluster) onTerminal(command *exec.Cmd) *session {
	master := must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	check(c.t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	own := must(os.OpenFile(fmt.Sprint("/dev/pts/", must(unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN))), os.O_RDWR|unix.O_NOCTTY, 0))
	c.t.Cleanup(func() { _, _ = own.Close(), master.Close() })
	check(c.t, unix.IoctlSetWinsize(int(own.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}))
	modes := must(unix.IoctlGetTermios(int(own.Fd()), unix.TCGETS))
	command.Stdin, command.Stdout, command.Stderr = own, own, own
	command.SysProcAttr.Setsid, command.SysProcAttr.Setctty = true, true
	command.Env = append(command.Env, "TERM=dumb", "SHELL=/bin/bash", "HOME="+c.work)
	s := c.begin(command)
	s.input, s.terminal, s.modes = master, own, *modes
	go io.Copy(s.stdout, master) //nolint:errcheck // It ends with the terminal.
	return s
}

func (s *session) send(text string) { must(io.WriteString(s.input, text)) }

func (s *session) signal(which syscall.Signal) { check(s.t, s.command.Process.Signal(which)) }

func (s *session) resize(rows, columns uint16) {
	check(s.t, unix.IoctlSetWinsize(int(s.terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}))
}

func (s *session) raw() bool {
	return *must(unix.IoctlGetTermios(int(s.terminal.Fd()), unix.TCGETS)) != s.modes
}

func (s *session) shows(parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		until(s.t, fmt.Sprintf("%q is shown", part), func() bool { return strings.Contains(s.stdout.String()+s.stderr.String(), part) })
	}
}

// exits also checks that a terminal is left as it was found.
func (s *session) exits(status int, parts ...string) {
	s.t.Helper()
	until(s.t, "the command exits", func() bool {
		select {
		case <-s.exited:
			return true
		default:
			return false
		}
	})
	equal(s.t, s.command.ProcessState.ExitCode(), status)
	s.shows(parts...)
	if s.terminal != nil && s.raw() {
		s.t.Error("the terminal is left raw")
	}
}
