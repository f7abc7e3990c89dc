package job

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Signal is a Linux signal's number.
type Signal int32

const maxSignal = 64

// ParseSignal reads USR1, SIGUSR1, usr1 or 10, and what String gives.
func ParseSignal(text string) (Signal, error) {
	signal := Signal(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")))
	if number, err := strconv.ParseInt(strings.TrimPrefix(text, "signal "), 10, 32); err == nil {
		signal = Signal(number)
	}
	if !signal.Valid() {
		return 0, fmt.Errorf("%q is not a signal; use a name such as USR1, TERM or INT, or its number", text)
	}
	return signal, nil
}

// Valid reports whether the kernel has such a signal.
func (s Signal) Valid() bool { return s >= 1 && s <= maxSignal }

func (s Signal) String() string {
	if name := unix.SignalName(syscall.Signal(s)); name != "" {
		return name
	}
	return fmt.Sprint("signal ", int32(s))
}

// Warning is a signal sent some time before the time limit.
type Warning struct {
	Signal Signal        `json:"signal"`
	Before time.Duration `json:"before"`
}

// ParseWarning reads USR1@90s. Without a time, the warning comes a minute ahead.
func ParseWarning(text string) (warning Warning, err error) {
	name, before, timed := strings.Cut(text, "@")
	if warning.Signal, err = ParseSignal(name); err != nil {
		return warning, err
	}
	warning.Before = time.Minute
	if timed {
		warning.Before, err = ParseDuration(before)
	}
	return warning, err
}
