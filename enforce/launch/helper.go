package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"unicode"
)

// A task that cannot start exits with the status that a shell would give.
const ownFailure, cannotRun, notFound = 125, 126, 127

// Help is the launch helper's main function. It returns an exit status, unless it has exec'd the program.
func Help() int {
	// Only this thread joins the v1 groups, so it must be the one that runs the program.
	runtime.LockOSThread()
	var order Order
	decoder := json.NewDecoder(os.NewFile(OrderFD, "order"))
	decoder.DisallowUnknownFields() // A field that a newer Tessel added may be a restriction, so it must not be ignored.
	if err := decoder.Decode(&order); err != nil {
		return order.fail(fmt.Errorf("the launch helper cannot read its order: %w", err), false)
	}
	if err := order.Fence.Enter(); err != nil {
		return order.fail(err, true)
	}
	fallbackFolder, err := order.prepare()
	if err != nil {
		return order.fail(err, false)
	}
	if err := order.Container.check(); err != nil {
		if order.Place.Output != nil {
			printError(err.Error())
		}
		return order.fail(err, false)
	}
	if order.Program == nil {
		return 0
	}
	if output := order.Place.Output; output != nil {
		if info, err := os.Stderr.Stat(); err == nil && info.Size() > 0 {
			send(Report{LogStart: info.Size()})
		}
		for line := range strings.Lines(output.Preface) {
			printError(strings.TrimSuffix(line, "\n"))
		}
	}
	err = order.Program.run(fallbackFolder, order.Container)
	if order.Place.Output != nil { // The job's output is where its owner looks first.
		printError(err.Error())
	}
	order.fail(err, false)
	if errors.Is(err, os.ErrPermission) {
		return cannotRun
	}
	return notFound
}

// prepare gives the folder that the program runs in, if that is not the one that was asked for.
func (o *Order) prepare() (fallbackFolder string, err error) {
	switch {
	case o.Refusal != "":
		return "", errors.New(o.Refusal)
	case o.Process == nil && (o.Place != nil || o.Program != nil || o.LastLine != nil || o.Connect != 0), o.Place == nil && (o.Program != nil || o.Container != nil):
		return "", errors.New("the launch helper's order leaves out a step")
	case o.Process == nil:
		return "", nil
	}
	switch err := o.Process.become(); {
	case err != nil:
		return "", err
	case o.LastLine != nil:
		return "", o.LastLine.write()
	case o.Connect != 0:
		return "", connect(o.Connect)
	case o.Place != nil:
		return o.Place.enter()
	default:
		return "", nil
	}
}

func (o *Order) fail(err error, fence bool) int {
	if o.Program != nil && o.Program.Task || o.Connect != 0 {
		printError(err.Error())
	} else {
		send(Report{Failure: &Failure{Text(err.Error()), fence}})
	}
	return ownFailure
}

// send writes to the bare descriptor, because an os.File would close it when it is collected.
func send(part Report) {
	text, _ := json.Marshal(part)        // It has no value that could fail.
	_, _ = syscall.Write(ReportFD, text) // Its reader may have gone.
}

// printError replaces control characters, so that a file's name cannot send escape sequences to a terminal.
func printError(text string) {
	fmt.Fprintln(os.Stderr, "tessel:", strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text))
}
