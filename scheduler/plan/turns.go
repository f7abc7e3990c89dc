package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// A job that gives way gets a turn after it has waited for as long as its queue's turn lasts. So that many such jobs
// cannot keep out the jobs that they give way to, a queue that has had turns on half its nodes then rests for as long.

// isOnTurn reports whether a job has waited for its turn, and has yet to use it up. A job that an operator has raised
// need not wait for its first.
func (t *classTable) isOnTurn(j *job.Job, turn time.Duration) bool {
	last := j.Last()
	if j.State.Placed() {
		end := last.AssignedAt.Add(turn)
		if last.Standing.OnTurn {
			t.noteChange(end)
		}
		return last.Standing.OnTurn && end.After(t.now)
	}
	if last == nil && j.Place.Given > 0 {
		return true
	}
	since := later(j.QueuePosition().Since, t.turnsEnd[j.Request.Queue])
	if last != nil {
		since = later(since, last.Exit.At)
	}
	t.noteChange(since.Add(turn))
	return !since.Add(turn).After(t.now)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// noteTurns works out the plan's TurnsEnd.
func (s *schedule) noteTurns() {
	for i := range s.rules.Queues {
		queue := &s.rules.Queues[i]
		if queue.Turn == 0 {
			continue
		}
		end, nodes, ends := s.snapshot.TurnsEnd[queue.Name], 0, []time.Time(nil)
		for k := range s.nodes.all {
			n := &s.nodes.all[k]
			nodes += int(oneIf(n.Unavailable == "" && n.healthy != 0 && queue.Uses(n.Name)))
			if i := slices.IndexFunc(n.bookings, func(b booking) bool { return !b.Reserved() && b.class.onTurn && b.class.queueName == queue.Name }); i < 0 {
				continue
			} else if j := n.bookings[i].job; j.State.Placed() {
				ends = append(ends, j.Last().AssignedAt.Add(time.Duration(queue.Turn)))
			} else {
				ends = append(ends, s.now.Add(time.Duration(queue.Turn)))
			}
		}
		if len(ends) >= max(nodes/2, 1) {
			end = slices.MaxFunc(ends, time.Time.Compare)
		} else if end.After(s.now) {
			end = s.now
			s.wakeAt(end.Add(time.Duration(queue.Turn)))
		}
		if s.plan.TurnsEnd == nil {
			s.plan.TurnsEnd = map[job.QueueName]time.Time{}
		}
		s.plan.TurnsEnd[queue.Name] = end
	}
}
