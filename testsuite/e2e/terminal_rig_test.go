package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

const (
	enter, escape     = "\r", "\x1b"
	up, down          = "\x1b[A", "\x1b[B"
	right, left       = "\x1b[C", "\x1b[D"
	wheelDown, endKey = "\x1b[<65;10;10M", "\x1b[F"
)

// terminal runs a command on a pseudo-terminal, and shows what a user would see.
type terminal struct {
	c           *cluster
	command     *exec.Cmd
	master      *os.File
	modesBefore unix.Termios
	// drawn has a token when the screen has changed, and hungUp is closed when the command has let go of it.
	drawn, hungUp chan struct{}

	mutex    sync.Mutex
	emulator *vt.Emulator
	received []byte
	modesOn  map[ansi.Mode]bool
}

// top opens the TUI at 80x24, in colour and UTF-8 unless env says otherwise.
func (c *cluster) top(env ...string) *terminal { return c.onScreen(80, 24, env, "top") }

func (c *cluster) onScreen(width, height int, env []string, args ...string) *terminal {
	c.t.Helper()
	master, own, err := pty.Open()
	check(c.t, err)
	defer own.Close()
	t := &terminal{
		c: c, command: c.command(args...), master: master, drawn: make(chan struct{}, 1), hungUp: make(chan struct{}),
		emulator: vt.NewEmulator(width, height), modesOn: map[ansi.Mode]bool{},
	}
	t.emulator.SetCallbacks(vt.Callbacks{EnableMode: func(mode ansi.Mode) { t.modesOn[mode] = true }, DisableMode: func(mode ansi.Mode) { delete(t.modesOn, mode) }})
	t.resize(width, height)
	t.modesBefore = t.lineModes()
	t.command.Env = slices.Concat(t.command.Env, []string{"TERM=xterm-256color", "LC_ALL=C.UTF-8"}, env)
	t.command.Stdin, t.command.Stdout, t.command.Stderr = own, own, own
	t.command.SysProcAttr.Setsid, t.command.SysProcAttr.Setctty = true, true
	if _, measuring := c.t.(*testing.B); measuring {
		t.command.Cancel = nil // It may outlast the time that a command is given.
	}
	check(c.t, t.command.Start())
	go t.answerQueries()
	go t.draw()
	c.t.Cleanup(func() {
		_, _ = t.command.Process.Signal(unix.SIGTERM), t.command.Wait()
		<-t.hungUp
		_, _ = t.emulator.Close(), master.Close()
	})
	return t
}

// answerQueries goes on after the command's end, since an answer that is not read would block the emulator.
func (t *terminal) answerQueries() {
	_, _ = io.Copy(t.master, t.emulator)
	_, _ = io.Copy(io.Discard, t.emulator)
}

func (t *terminal) draw() {
	defer close(t.hungUp)
	for buffer := make([]byte, 1<<16); ; {
		n, err := t.master.Read(buffer)
		if err != nil {
			return
		}
		t.mutex.Lock()
		t.received = append(t.received, buffer[:n]...)
		must(t.emulator.Write(buffer[:n]))
		t.mutex.Unlock()
		select {
		case t.drawn <- struct{}{}:
		default:
		}
	}
}

func (t *terminal) lineModes() unix.Termios {
	return *must(unix.IoctlGetTermios(int(t.master.Fd()), unix.TCGETS))
}

func (t *terminal) resize(width, height int) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.emulator.Resize(width, height)
	check(t.c.t, pty.Setsize(t.master, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

func (t *terminal) screen() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.emulator.String()
}

// raw is every byte that the terminal was sent.
func (t *terminal) raw() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return string(t.received)
}

// press sends keys as a terminal does. Escape must come last, or it would join the next key.
func (t *terminal) press(keys ...string) *terminal {
	must(t.master.WriteString(strings.Join(keys, "")))
	return t
}

// click presses the mouse on the first place where some text is.
func (t *terminal) click(text string) *terminal {
	t.c.t.Helper()
	before, _, _ := strings.Cut(t.shows(regexp.QuoteMeta(text)), text)
	x, y := ansi.StringWidth(before[strings.LastIndex(before, "\n")+1:])+1, strings.Count(before, "\n")+1
	return t.press(fmt.Sprintf("\x1b[<0;%d;%dM\x1b[<0;%[1]d;%[2]dm", x, y))
}

// shows waits for a screen that matches each pattern, and none of those that begin with "!".
func (t *terminal) shows(patterns ...string) string {
	t.c.t.Helper()
	for late := time.After(patience); ; {
		screen := t.screen()
		unmet := slices.IndexFunc(patterns, func(pattern string) bool {
			pattern, absent := strings.CutPrefix(pattern, "!")
			return regexp.MustCompile("(?m)"+pattern).MatchString(screen) == absent
		})
		if unmet < 0 {
			return screen
		}
		select {
		case <-t.drawn:
		case <-late:
			t.c.t.Fatalf("the screen never met %q:\n%s", patterns[unmet], screen)
		}
	}
}

// endsRestored waits for the command's end, and checks that a shell would find the terminal as it left it.
func (t *terminal) endsRestored() {
	t.c.t.Helper()
	check(t.c.t, t.command.Wait())
	<-t.hungUp
	equal(t.c.t, t.lineModes(), t.modesBefore)
	for _, mode := range []ansi.Mode{ansi.ModeAltScreenSaveCursor, ansi.ModeMouseButtonEvent, ansi.ModeMouseExtSgr, ansi.ModeBracketedPaste} {
		if t.modesOn[mode] {
			t.c.t.Errorf("mode %v was left on", mode)
		}
	}
	equal(t.c.t, t.emulator.CursorHidden(), false)
}
