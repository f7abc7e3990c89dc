package console

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// A node's task server has all of an attempt's consoles behind one socket. A connection begins by saying which one it is for.

const (
	idBytes                 = 32
	wantsNew, wantsExisting = 'n', 'e'
	accepted, unknown, full = 'y', 'u', 'f'
)

// These are why a task server turns a connection down.
var (
	ErrLost = errors.New("the task was lost, and its status is unknown")
	ErrFull = errors.New("the job has too many tasks and steps on this node at once; start fewer at a time")
)

// Greet asks for a console. With resume it must exist already.
func Greet(conn io.ReadWriter, id link.TaskID, resume bool) error {
	kind := wantsNew
	if resume {
		kind = wantsExisting
	}
	if _, err := fmt.Fprintf(conn, "%c%-*s", kind, idBytes, id); err != nil {
		return err
	}
	var answer [1]byte
	if _, err := io.ReadFull(conn, answer[:]); err != nil {
		return err
	}
	return map[byte]error{unknown: ErrLost, full: ErrFull}[answer[0]]
}

// ReadGreeting is the server's side of Greet. It must be followed by Answer.
func ReadGreeting(conn io.Reader) (id link.TaskID, resume bool, err error) {
	var text [1 + idBytes]byte
	_, err = io.ReadFull(conn, text[:])
	return link.TaskID(strings.TrimRight(string(text[1:]), " ")), text[0] != wantsNew, err
}

// Answer takes nil, ErrLost or ErrFull.
func Answer(conn io.Writer, refusal error) error {
	_, err := conn.Write([]byte{map[error]byte{nil: accepted, ErrLost: unknown, ErrFull: full}[refusal]})
	return err
}
