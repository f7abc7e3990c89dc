package plan

import (
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
)

// lines keeps a user's jobs of one shape in order, although their names give them different forecasts.
type lines struct {
	numbers map[forecast.ShapeID]int32
	// waiting has, at a line's number less one, whether a job of the line has been left waiting in this pass.
	waiting []bool
}

func (l *lines) numberOf(id forecast.ShapeID) int32 {
	number := l.numbers[id]
	if number == 0 {
		if l.numbers == nil {
			l.numbers = map[forecast.ShapeID]int32{}
		}
		l.waiting = append(l.waiting, false)
		number = int32(len(l.waiting))
		l.numbers[id] = number
	}
	return number
}

func (l *lines) hasWaiting(line int32) bool { return line > 0 && l.waiting[line-1] }

func (l *lines) noteWaiting(line int32) {
	if line > 0 {
		l.waiting[line-1] = true
	}
}
