package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Pipe names one by its inode.
type Pipe string

// Relations are how a process is tied to others.
type Relations struct {
	Parent  inventory.PID
	Threads int
	// Input is the pipe on its standard input, or empty. Outputs are those on its standard output and error.
	Input   Pipe
	Outputs []Pipe
}

// RelationsOf gives the zero value for a process that is gone.
func RelationsOf(pid inventory.PID) Relations {
	status := read(pid, "status")
	parent, _ := strconv.Atoi(field(status, "PPid"))
	threads, _ := strconv.Atoi(field(status, "Threads"))
	relations := Relations{Parent: inventory.PID(parent), Threads: threads}
	for fd := range 3 {
		switch target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", pid, fd)); {
		case !strings.HasPrefix(target, "pipe:"):
		case fd == 0:
			relations.Input = Pipe(target)
		default:
			relations.Outputs = append(relations.Outputs, Pipe(target))
		}
	}
	return relations
}
