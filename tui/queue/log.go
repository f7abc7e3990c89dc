package queue

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

const (
	// openedBytes is how much of a log's end is read. Lines would not do: one of progress bars can be gigabytes.
	openedBytes = 256 << 10
	redrawEvery = 100 * time.Millisecond
)

// logTail is the end of a log, as a terminal would leave it. It is safe for concurrent use.
type logTail struct {
	attempt     job.AttemptID
	grew, ended chan struct{}

	mutex sync.Mutex
	page
	err error
	// drawn is how many lines there had been at the last view.
	drawn int
}

type logGrew struct{ *logTail }

func newLogTail(attempt job.AttemptID) *logTail {
	return &logTail{attempt: attempt, grew: make(chan struct{}, 1), ended: make(chan struct{})}
}

func (l *logTail) read(ctx context.Context, env *pane.Env) tea.Cmd {
	return func() tea.Msg {
		defer close(l.ended)
		err := env.Client.Output(ctx, api.OutputQuery{Job: l.attempt.Job, Follow: !env.Once, LastBytes: openedBytes}, l)
		l.mutex.Lock()
		l.err = err
		l.mutex.Unlock()
		_, _ = l.Write(nil)
		return nil
	}
}

// outdated reports whether reading has stopped, though there is more to read.
func (l *logTail) outdated(latest job.AttemptID) bool {
	select {
	case <-l.ended:
		return latest != l.attempt || errors.Is(l.err, api.ErrUnreachable)
	default:
		return false
	}
}

func (l *logTail) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for _, b := range data {
		l.put(b)
	}
	select {
	case l.grew <- struct{}{}:
	default:
	}
	return len(data), nil
}

// await gives a message when there is more to draw, and no more often than an eye can follow.
func (l *logTail) await(ctx context.Context) tea.Cmd {
	return func() tea.Msg {
		select {
		case <-ctx.Done():
			return nil
		case <-l.ended:
			if len(l.grew) == 0 {
				return nil
			}
			<-l.grew
		case <-l.grew:
			time.Sleep(redrawEvery)
		}
		return logGrew{l}
	}
}

// view gives the rows that end some lines back from the end, and how far back that now is. What is being read
// stays in place as more is written.
func (l *logTail) view(height, back int, sought string, draw func(theme.Line) []theme.Line) (rows []theme.Line, went int, err error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	lines := l.written()
	if back > 0 {
		back = max(back+l.dropped+len(lines)-l.drawn, 0)
	}
	l.drawn = l.dropped + len(lines)
	onFirstPage := 0
	for ; onFirstPage < len(lines) && len(rows) < height; onFirstPage++ {
		rows = append(rows, draw(toLine(lines[onFirstPage], sought))...)
	}
	if furthest := len(lines) - onFirstPage; back > 0 && back >= furthest {
		return rows[:min(len(rows), max(height, 0))], furthest, l.err
	}
	rows = nil
	for i := len(lines) - back - 1; i >= 0 && len(rows) < height; i-- {
		rows = slices.Insert(rows, 0, draw(toLine(lines[i], sought))...)
	}
	return rows[max(len(rows)-max(height, 0), 0):], back, l.err
}

// written leaves out a last line that is yet to be begun.
func (l *logTail) written() [][]character {
	if last := len(l.lines) - 1; last >= 0 && len(l.lines[last]) == 0 {
		return l.lines[:last]
	}
	return l.lines
}

// matches gives the lines that have some text, in any case. They are numbered from the first that was read, and so is the last of all.
func (l *logTail) matches(sought string) (numbers []int, last int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for i, line := range l.written() {
		if strings.Contains(string(lowerText(line)), strings.ToLower(sought)) {
			numbers = append(numbers, l.dropped+i)
		}
	}
	l.drawn = l.dropped + len(l.written())
	return numbers, l.drawn - 1
}
