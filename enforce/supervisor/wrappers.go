package supervisor

import (
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
)

// A program that saves its work on SIGTERM needs the processes around it for as long as that takes. If the shell
// above it died, its EXIT trap could delete the folder that is being written, and if the tee after it died, its next
// print would kill it. It may also need its own workers. So all those get SIGTERM only once the savers that they serve have gone.

// flushTime is how long the reader of a pipe has to end by itself, once its writers have.
const flushTime = time.Second

// wrapper is a process whose SIGTERM is put off.
type wrapper struct {
	// savers are the processes that it is above, works for, or whose output it reads.
	savers []inventory.PID
	// above means that it started one of them.
	above bool
	// freeAt is when the last of them was seen to be gone.
	freeAt time.Time
}

// isSaver reports whether a process handles SIGTERM, and so may save its work. A relay counts, since its tasks may save theirs.
func isSaver(pid inventory.PID) bool { return process.Handles(pid, syscall.SIGTERM) }

// findWrappers gives those of a job's processes that do not handle SIGTERM, and serve one that does.
func findWrappers(members []inventory.PID) map[inventory.PID]*wrapper {
	savers := slices.DeleteFunc(slices.Clone(members), func(pid inventory.PID) bool { return !isSaver(pid) })
	if len(savers) == 0 {
		return nil
	}
	parents, children := map[inventory.PID]inventory.PID{}, map[inventory.PID][]inventory.PID{}
	outputs, readers := map[inventory.PID][]process.Stream{}, map[process.Stream][]inventory.PID{}
	for _, pid := range members {
		parents[pid] = process.RelationsOf(pid).Parent
		children[parents[pid]] = append(children[parents[pid]], pid)
		var inputs []process.Stream
		inputs, outputs[pid] = process.StreamsOf(pid)
		for _, input := range inputs {
			readers[input] = append(readers[input], pid)
		}
	}
	wrappers := map[inventory.PID]*wrapper{}
	for _, saver := range savers {
		seen := map[inventory.PID]bool{saver: true}
		serve := func(pid inventory.PID, above bool) (isNew bool) {
			if _, member := parents[pid]; !member || seen[pid] {
				return false
			}
			seen[pid] = true
			if wrappers[pid] == nil {
				wrappers[pid] = &wrapper{}
			}
			wrappers[pid].savers, wrappers[pid].above = append(wrappers[pid].savers, saver), wrappers[pid].above || above
			return true
		}
		for pid := parents[saver]; serve(pid, true); {
			pid = parents[pid]
		}
		for team := []inventory.PID{saver}; len(team) > 0; team = team[1:] {
			for _, child := range children[team[0]] {
				if process.IsWorkerOf(child, team[0]) && serve(child, false) {
					team = append(team, child)
				}
			}
		}
		for streams := slices.Clone(outputs[saver]); len(streams) > 0; streams = streams[1:] {
			for _, reader := range readers[streams[0]] {
				if serve(reader, false) {
					streams = append(streams, outputs[reader]...)
				}
			}
		}
	}
	for _, saver := range savers {
		delete(wrappers, saver)
	}
	return wrappers
}

func (s *supervisor) membersWhere(test func(inventory.PID) bool) func() []inventory.PID {
	return func() []inventory.PID {
		return slices.DeleteFunc(s.members(), func(pid inventory.PID) bool { return !test(pid) })
	}
}

// askToEnd sends SIGTERM to all but the wrappers.
func (s *supervisor) askToEnd() {
	s.wrappers = findWrappers(s.members())
	// A shell is paused, or it would go on to its next command as if the program had finished. A program with
	// several threads may be serving its children, so it runs on.
	process.Signal(s.membersWhere(func(pid inventory.PID) bool {
		return s.wrappers[pid] != nil && s.wrappers[pid].above && process.RelationsOf(pid).Threads == 1
	}), syscall.SIGSTOP)
	s.sendTerm(func(pid inventory.PID) bool { return s.wrappers[pid] == nil })
}

func (s *supervisor) sendTerm(to func(inventory.PID) bool) {
	deliver(s.membersWhere(to), syscall.SIGTERM)
	if to(inventory.PID(s.job.pid)) {
		s.endShell()
	}
	process.Signal(s.membersWhere(to), syscall.SIGCONT) // A stopped process cannot act on it.
}

// releaseWrappers sends SIGTERM to those whose savers have gone. Near the kill it does so to all, so that their
// EXIT traps still run.
func (s *supervisor) releaseWrappers() {
	now, released := time.Now(), map[inventory.PID]bool{}
	lastCall := s.killAt.Sub(now) < min(s.spec.Request.Grace/10, flushTime)
	for pid, w := range s.wrappers {
		w.savers = slices.DeleteFunc(w.savers, func(saver inventory.PID) bool { return !process.Alive(saver) })
		if len(w.savers) == 0 && w.freeAt.IsZero() {
			w.freeAt = now
		}
		if w.above && (len(w.savers) == 0 || lastCall) || len(w.savers) == 0 && now.Sub(w.freeAt) > flushTime {
			released[pid] = true
		}
	}
	if len(released) > 0 {
		maps.DeleteFunc(s.wrappers, func(pid inventory.PID, _ *wrapper) bool { return released[pid] })
		s.sendTerm(func(pid inventory.PID) bool { return released[pid] })
	}
}
