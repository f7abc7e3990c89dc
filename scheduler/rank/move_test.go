package rank_test

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

type queue struct {
	jobs  []*job.Job
	rules policy.Policy
	runs  *forecast.History
}

func drawQueue(t *rapid.T) *queue {
	q, waited := &queue{rules: policy.Default()}, rapid.SampledFrom([]time.Duration{30 * job.Day, 30 * time.Hour}).Draw(t, "longest wait")
	q.rules.Order = rapid.SampledFrom([]policy.Order{policy.ByPriority, policy.FIFO}).Draw(t, "order")
	for i := range rapid.IntRange(2, 9).Draw(t, "jobs") {
		waited -= min(waited, rapid.SampledFrom([]time.Duration{0, time.Second, time.Hour, 2 * job.Day}).Draw(t, "gap"))
		j := waiting(i+1, rapid.SampledFrom([]string{"ann", "ann", "bob", "cy"}).Draw(t, "user"), rapid.IntRange(0, 3).Draw(t, "gpus"), waited)
		if rapid.IntRange(0, 6).Draw(t, "array") == 6 {
			j.Members = &job.Members{Tally: job.Tally{Waiting: 3}, Unstarted: job.Run(0, 3)}
		}
		j.Request.CPUs = 16_000
		q.jobs = append(q.jobs, j)
		if ran := rapid.SampledFrom([]time.Duration{0, 0, 10 * time.Minute, 2 * job.Day}).Draw(t, "ran before"); ran > 0 {
			earlier := *j
			earlier.Attempts = []job.Attempt{{StartedAt: noon.Add(-ran), Exit: &job.Exit{At: noon}}}
			q.runs, _ = q.runs.Learn(&earlier)
		}
	}
	return q
}

func (q *queue) ranker() *rank.Ranker {
	return rank.New(rank.Past{Uses: rank.Uses{{User: "bob"}: {Amount: 900, At: noon}}, Runs: q.runs}, q.jobs, &q.rules, noon)
}

func (q *queue) line() []*job.Job { return q.ranker().Waiting(q.jobs) }

func (q *queue) apply(shifts []rank.Shift) {
	for _, shift := range shifts {
		q.jobs[shift.Job.Number-1].Place = shift.To
	}
}

func drawMove(t *rapid.T, mine, all []*job.Job) rank.Move {
	m := rank.Move{Job: mine[rapid.IntRange(0, len(mine)-1).Draw(t, "job")].ID, Side: rapid.SampledFrom([]rank.Side{rank.Top, rank.Bottom, rank.Before, rank.After}).Draw(t, "side")}
	if m.Side == rank.Before || m.Side == rank.After {
		m.Other = all[rapid.IntRange(0, len(all)-1).Draw(t, "other")].ID
	}
	return m
}

// moved is the line that a move asks for, or nil if the other job is not in it.
func moved(line []*job.Job, m rank.Move) []*job.Job {
	at := func(id job.ID) int { return slices.IndexFunc(line, func(j *job.Job) bool { return j.ID == id }) }
	j := line[at(m.Job)]
	line = slices.Delete(slices.Clone(line), at(m.Job), at(m.Job)+1)
	if m.Other != (job.ID{}) && at(m.Other) < 0 {
		return nil
	}
	return slices.Insert(line, map[rank.Side]int{rank.Bottom: len(line), rank.Before: at(m.Other), rank.After: at(m.Other) + 1}[m.Side], j)
}

func TestAnOperatorsMoveIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := drawQueue(t)
		q.rules.Priority.Size = 100
		for range 6 {
			m := drawMove(t, q.jobs, q.jobs)
			want := moved(q.line(), m)
			shifts, err := q.ranker().Move(m, q.jobs)
			q.apply(shifts)
			if (err != nil) != (want == nil) || err == nil && !slices.Equal(q.line(), want) {
				t.Fatalf("%s: %v", m, err)
			}
		}
	})
}

func anns(line []*job.Job) []*job.Job {
	return slices.DeleteFunc(line, func(j *job.Job) bool { return j.Owner.Name != "ann" })
}

func (q *queue) secondsOf(j *job.Job) int {
	match, length := q.runs.Match(j), job.MaxDuration
	if expected := match.OfShape(); expected.Known() && q.rules.UsesForecasts() {
		length = expected.Length
	}
	return int(length.Seconds())
}

// behindAnn gives, for each other job, how many of her jobs go first, and how many GPU-seconds those are expected to take.
func (q *queue) behindAnn() map[job.ID][2]int {
	behind, sum := map[job.ID][2]int{}, [2]int{}
	for _, j := range q.line() {
		count := 1
		if j.Members != nil {
			count = j.Members.Waiting
		}
		if j.Owner.Name == "ann" {
			sum = [2]int{sum[0] + count, sum[1] + count*j.Request.Devices()*q.secondsOf(j)}
		} else {
			behind[j.ID] = sum
		}
	}
	return behind
}

func TestAnOwnerNeverGainsOnOthers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q := drawQueue(t)
		q.jobs[0].Owner = job.User{Name: "ann", UID: 'a'}
		start := q.behindAnn()
		check := func(before map[job.ID][2]int) {
			for id, now := range q.behindAnn() {
				if now[0] > before[id][0] || now[1] > before[id][1] {
					t.Fatalf("job %s was behind %v, and is behind %v", id, before[id], now)
				}
			}
		}
		adjust := func(j *job.Job, to job.Points) {
			shifts, _ := rank.Adjust(j, to, false)
			q.apply(shifts)
			check(start)
		}
		for range 6 {
			own := anns(q.line())
			adjust(own[rapid.IntRange(0, len(own)-1).Draw(t, "adjusted")], rapid.SampledFrom([]job.Points{0, 9000, -1_000_000}).Draw(t, "to"))
			m, before := drawMove(t, own, q.jobs), q.behindAnn()
			want := moved(anns(q.line()), m)
			shifts, err := q.ranker().MoveOwn(m, q.jobs)
			q.apply(shifts)
			if want != nil && (err != nil || !slices.Equal(anns(q.line()), want)) {
				t.Fatalf("%s: %v", m, err)
			}
			check(before)
		}
		for _, j := range anns(q.line()) {
			adjust(j, 0)
		}
	})
}

func TestAnOwnerMovesDownNoFurtherThanAsked(t *testing.T) {
	for _, order := range []policy.Order{policy.ByPriority, policy.FIFO} {
		q := &queue{jobs: []*job.Job{waiting(1, "ann", 1, 3*time.Second), waiting(2, "cy", 1, 2*time.Second), waiting(3, "cy", 1, time.Second)}, rules: policy.Default()}
		q.rules.Order = order
		m := rank.Move{Job: q.jobs[0].ID, Side: rank.After, Other: q.jobs[1].ID}
		want := moved(q.line(), m)
		shifts, err := q.ranker().MoveOwn(m, q.jobs)
		q.apply(shifts)
		if !slices.Equal(q.line(), want) {
			t.Error(order, shifts, err)
		}
	}
}

func TestAnOwnerCannotLiftWhatAnOperatorLowered(t *testing.T) {
	q := &queue{jobs: []*job.Job{waiting(1, "ann", 1, time.Hour), waiting(2, "ann", 1, 0)}, rules: policy.Default()}
	q.jobs[0].Place.Given = -9000
	if shifts, err := q.ranker().MoveOwn(rank.Move{Job: q.jobs[1].ID, Side: rank.Bottom}, q.jobs); err == nil {
		t.Error(shifts)
	}
}
