// Package feed keeps the queue as rows, and tells any number of watchers of its changes.
//
// The work is done once for all of them. A watcher has only a position in a short log, so one that is slow costs no
// memory: it falls off the log, and is given a new snapshot.
package feed

import (
	"context"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/link"
)

const (
	// The log has at most so many messages, and beside its latest so many rows.
	logMessages, logRows = 64, 20_000
	// firstRows fill the first screen of a snapshot, and pageRows each of its further messages.
	firstRows, pageRows = 500, 2000
	// recentEvents is how many a snapshot has, and the most that any message has.
	recentEvents = 200
)

// serial counts the messages of a feed.
type serial int64

// changeLog is the latest messages, with what a snapshot begins with.
type changeLog struct {
	messages []*link.Changes
	// next is the serial of the message to come, and grew is closed when that has.
	next serial
	grew chan struct{}
	// latest has the last overview, the counts and the recent events.
	latest link.Changes
}

func (l *changeLog) append(changes *link.Changes) {
	l.messages, l.next = append(l.messages, changes), l.next+1
	rows := 0
	for i, message := range slices.Backward(l.messages[:len(l.messages)-1]) {
		if rows += len(message.Rows); rows > logRows || len(l.messages)-i > logMessages {
			l.messages = slices.Delete(l.messages, 0, i+1)
			break
		}
	}
	if changes.Overview != nil {
		l.latest.Overview = changes.Overview
	}
	if len(changes.Events) > 0 {
		l.latest.Events = lastOf(slices.Concat(l.latest.Events, changes.Events), recentEvents)
	}
	l.latest.Running, l.latest.Waiting = changes.Running, changes.Waiting
	close(l.grew)
	l.grew = make(chan struct{})
}

func lastOf[T any](items []T, count int) []T { return items[max(len(items)-count, 0):] }

// at gives a message, or else a channel that is closed when it has come. It gives neither for one that has been dropped.
func (f *Feed) at(position serial) (*link.Changes, <-chan struct{}) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	switch back := int(f.log.next - position); {
	case back <= 0:
		return nil, f.log.grew
	case back > len(f.log.messages):
		return nil, nil
	default:
		return f.log.messages[len(f.log.messages)-back], nil
	}
}

// Watch sends a snapshot and then each change, until ctx ends or sending fails. The messages are shared, and must not be changed.
func (f *Feed) Watch(ctx context.Context, send func(*link.Changes) error) error {
	for position, inStep := serial(0), false; ; {
		changes, grew := f.at(position)
		var err error
		switch {
		case grew != nil:
			select {
			case <-grew:
			case <-ctx.Done():
				return ctx.Err()
			}
		case changes == nil || !inStep:
			position, err = f.sendSnapshot(send)
			inStep = true
		default:
			position, err = position+1, send(changes)
		}
		if err != nil {
			return err
		}
	}
}

// sendSnapshot gives the position to go on from. Each page has its rows as they are by then, which the log then catches up with.
func (f *Feed) sendSnapshot(send func(*link.Changes) error) (serial, error) {
	f.mutex.Lock()
	position, page, rest := f.log.next, f.log.latest, [][]*entry{f.table.placed, f.table.unranked, f.table.ranked}
	f.mutex.Unlock()
	page.BeginsSnapshot = true
	for size := firstRows; ; size = pageRows {
		f.mutex.Lock()
		for len(rest) > 0 && len(page.Rows) < size {
			if len(rest[0]) == 0 {
				rest = rest[1:]
				continue
			}
			if row := rest[0][0].Row; row.Line != nil {
				page.Rows = append(page.Rows, row)
			}
			rest[0] = rest[0][1:]
		}
		f.mutex.Unlock()
		page.EndsSnapshot = len(rest) == 0
		if err := send(new(page)); err != nil || page.EndsSnapshot {
			return position, err
		}
		page = link.Changes{Running: page.Running, Waiting: page.Waiting}
	}
}
