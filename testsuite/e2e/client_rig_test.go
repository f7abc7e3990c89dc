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

// syncBuffer is output that can be read while it grows.
type syncBuffer struct {
	mutex sync.Mutex
	text  strings.Builder
}

func (s *syncBuffer) Write(data []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.Write(data)
}

func (s *syncBuffer) String() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.text.String()
}

// clientProcess is a running command whose input a test writes, and whose output it reads while the command runs.
type clientProcess struct {
	t              testing.TB
	command        *exec.Cmd
	input          io.WriteCloser
	stdout, stderr *syncBuffer
	exited         chan struct{}
	// terminal is the command's end, and modes are those that it began with.
	terminal *os.File
	modes    unix.Termios
}

// begin gives pipes for the descriptors that the command does not have yet.
func (c *cluster) begin(command *exec.Cmd) *clientProcess {
	s := &clientProcess{t: c.t, command: command, stdout: &syncBuffer{}, stderr: &syncBuffer{}, exited: make(chan struct{})}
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
func (c *cluster) onTerminal(command *exec.Cmd) *clientProcess {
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

func (s *clientProcess) send(text string) { must(io.WriteString(s.input, text)) }

func (s *clientProcess) signal(which syscall.Signal) { check(s.t, s.command.Process.Signal(which)) }

func (s *clientProcess) resize(rows, columns uint16) {
	check(s.t, unix.IoctlSetWinsize(int(s.terminal.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns}))
}

func (s *clientProcess) raw() bool {
	return *must(unix.IoctlGetTermios(int(s.terminal.Fd()), unix.TCGETS)) != s.modes
}

func (s *clientProcess) shows(parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		until(s.t, fmt.Sprintf("%q is shown", part), func() bool { return strings.Contains(s.stdout.String()+s.stderr.String(), part) })
	}
}

// exits also checks that a terminal is left as it was found.
func (s *clientProcess) exits(status int, parts ...string) {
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
