// Package attach joins this process's terminal, or its pipes, to a process of a job.
package attach

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// localStdio is this process's standard input, output and error. Only one goroutine may call its methods, except for
// write and recordWriteError.
type localStdio struct {
	setup console.Setup
	// cooked is the terminal's earlier state, and is nil unless the terminal is in raw mode.
	cooked *term.State
	// input is read only once a process is there to take it.
	input func() <-chan []byte
	// writeErrors receives the first error from writing output, which ends this client.
	writeErrors chan error
}

func newLocalStdio(shell bool, task *console.Task) *localStdio {
	l := &localStdio{setup: console.Setup{Shell: shell, Task: task}, input: sync.OnceValue(readInput), writeErrors: make(chan error, 1)}
	if modes, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS); err == nil && term.IsTerminal(unix.Stdout) && !inBackground() {
		l.setup.Terminal = &console.Terminal{Name: os.Getenv("TERM"), Modes: modes, ErrorsApart: !term.IsTerminal(unix.Stderr)}
	}
	return l
}

// inBackground reports whether this process is in a background group, where reading the terminal would stop it with SIGTTIN.
func inBackground() bool {
	group, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	return err == nil && group > 0 && group != unix.Getpgrp()
}

func readInput() <-chan []byte {
	input := make(chan []byte)
	go func() {
		defer close(input)
		for buffer := make([]byte, console.MaxData); !inBackground(); {
			s, err := os.Stdin.Read(buffer)
			if s > 0 {
				input <- append([]byte(nil), buffer[:s]...)
			}
			if err != nil {
				return
			}
		}
	}()
	return input
}

// peekInput gives the next byte of a file or a pipe, and leaves it there. It gives none for any other input, or at the end.
func peekInput() []byte {
	first := make([]byte, 1)
	var status unix.Stat_t
	if offset, err := unix.Seek(unix.Stdin, 0, io.SeekCurrent); err == nil && unix.Fstat(unix.Stdin, &status) == nil && status.Mode&unix.S_IFMT == unix.S_IFREG {
		count, _ := unix.Pread(unix.Stdin, first, offset)
		return first[:max(count, 0)]
	}
	from, to, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer from.Close()
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		_, err = unix.Tee(unix.Stdin, int(to.Fd()), len(first), 0)
	}
	_ = to.Close()
	count, _ := from.Read(first)
	return first[:count]
}

func (l *localStdio) write(to io.Writer, data []byte) {
	_, err := to.Write(data)
	l.recordWriteError(err)
}

func (l *localStdio) recordWriteError(err error) {
	switch {
	case err == nil:
		return
	case errors.Is(err, unix.EPIPE):
		err = Interrupted(unix.SIGPIPE)
	default:
		err = fmt.Errorf("cannot pass on the output: %w", err)
	}
	select {
	case l.writeErrors <- err:
	default:
	}
}

// outputError checks for a failed write after a stream is done, when nothing else reads writeErrors any more.
func (l *localStdio) outputError() error {
	select {
	case err := <-l.writeErrors:
		return err
	default:
		return nil
	}
}

func size() console.Size {
	columns, rows, _ := term.GetSize(unix.Stdout)
	return console.Size{Rows: uint16(rows), Columns: uint16(columns)}
}

// setRaw hands every key to the job's own terminal, or takes them back.
func (l *localStdio) setRaw(raw bool) {
	switch {
	case raw && l.cooked == nil && l.setup.Terminal != nil:
		l.cooked, _ = term.MakeRaw(unix.Stdin) // A terminal that has gone needs no mode.
	case !raw && l.cooked != nil:
		_, l.cooked = term.Restore(unix.Stdin, l.cooked), nil
	}
}

// restoreRawMode makes the terminal raw again after a stop, during which the user's shell had it.
func (l *localStdio) restoreRawMode(sig unix.Signal) {
	if sig == unix.SIGCONT && l.cooked != nil {
		_, _ = term.MakeRaw(unix.Stdin)
	}
}

// printLine prints a message on a line of its own, even on a raw terminal.
func (l *localStdio) printLine(text string) {
	before, after := "", "\n"
	if l.cooked != nil && !l.setup.Terminal.ErrorsApart {
		before, after = "\r\n", "\r\n"
	}
	fmt.Fprint(os.Stderr, before+job.Printable(text)+after)
}
