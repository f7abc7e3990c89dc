package render

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func toneOf(state job.State) tone {
	switch state {
	case job.Held, job.Queued:
		return waiting
	case job.Starting, job.Running, job.Stopping:
		return busy
	case job.Succeeded:
		return good
	case job.Failed:
		return bad
	case job.Cancelled:
	}
	return faint
}

// Queue is a table of jobs, whose rows are laid out as they arrive.
type Queue struct {
	screen *Screen
	rows   [][]cell
	// These say whether any row needs those columns.
	withQueue, withValues, withEnd bool
}

// Queue begins one.
func (s *Screen) Queue() *Queue { return &Queue{screen: s} }

// Add takes a job.
func (q *Queue) Add(j *job.Line) {
	id, ended := j.ID.String(), ""
	if j.Array {
		id += "[]"
	}
	if j.State.Ended() {
		ended = q.screen.date(j.EndedAt)
	}
	q.withQueue, q.withValues, q.withEnd = q.withQueue || j.Queue != job.DefaultQueue, q.withValues || j.Parameters != "", q.withEnd || ended != ""
	q.rows = append(q.rows, []cell{
		{text: id}, {text: job.Printable(j.Name)}, {text: j.Parameters}, {text: job.Printable(j.User)}, {text: job.Printable(j.Queue)},
		{string(j.State), toneOf(j.State)}, {text: j.GPUs}, {text: q.screen.timeUsed(j)}, {text: ended}, q.screen.whereOrWhy(j),
	})
}

// date has the time of day for this year, and else the year.
func (s *Screen) date(t time.Time) string {
	if t = t.Local(); t.Year() != s.Now.Local().Year() {
		return t.Format(time.DateOnly)
	}
	return t.Format("Jan _2 15:04")
}

// Empty reports whether it has no job.
func (q *Queue) Empty() bool { return len(q.rows) == 0 }

// Print leaves out the columns that would say nothing.
func (q *Queue) Print() error {
	columns := []column{
		{title: "ID", right: true}, {title: "NAME", least: 8}, {title: "VALUES", least: 20}, {title: "USER", least: 5}, {title: "QUEUE", least: 6}, {title: "STATE"},
		{title: "GPUS", right: true}, {title: "TIME", right: true}, {title: "ENDED"}, {title: "WHERE OR WHY", least: 16},
	}
	drop := func(title string) {
		if at := slices.IndexFunc(columns, func(c column) bool { return c.title == title }); at >= 0 {
			columns = slices.Delete(columns, at, at+1)
			for i, row := range q.rows {
				q.rows[i] = slices.Delete(row, at, at+1)
			}
		}
	}
	for title, needed := range map[string]bool{"VALUES": q.withValues, "QUEUE": q.withQueue, "ENDED": q.withEnd} {
		if !needed {
			drop(title)
		}
	}
	// Where the table cannot be made to fit, the columns go that have one value in all rows, and then the time of the end.
	for _, title := range []string{"USER", "QUEUE", "NAME", "ENDED"} {
		at := slices.IndexFunc(columns, func(c column) bool { return c.title == title })
		if at < 0 || title == "NAME" && !q.withValues || title != "ENDED" && !isConstant(q.rows, at) {
			continue
		}
		if q.screen.overflows(columns, q.rows) {
			drop(title)
		}
	}
	return q.screen.table(columns, q.rows)
}

func isConstant(rows [][]cell, column int) bool {
	return !slices.ContainsFunc(rows, func(row []cell) bool { return row[column].text != rows[0][column].text })
}

// ran is how long an attempt has run, and false if it has not started.
func (s *Screen) ran(attempt *job.Attempt) (time.Duration, bool) {
	if attempt == nil || attempt.StartedAt.IsZero() {
		return 0, false
	}
	if attempt.Exit != nil {
		return attempt.Exit.At.Sub(attempt.StartedAt), true
	}
	return max(s.Now.Sub(attempt.StartedAt), 0), true
}

func (s *Screen) timeUsed(j *job.Line) string {
	text := "-"
	if !j.StartedAt.IsZero() {
		text = job.FormatDuration(max(cmp.Or(j.EndedAt, s.Now).Sub(j.StartedAt), 0))
	}
	if j.Limit > 0 {
		text += "/" + job.FormatDuration(j.Limit)
	}
	return text
}

func (s *Screen) whereOrWhy(j *job.Line) cell {
	switch {
	case j.State == job.Running && !j.Array && j.Where != "" && j.Forecast > 0 && !j.StartedAt.IsZero():
		return cell{text: j.Where + ", " + job.FormatTimeLeft(j.Forecast, j.StartedAt, s.Now)}
	case j.Where != "":
		return cell{text: j.Where}
	case j.State == job.Running: // It is idle.
		return cell{j.Why, bad}
	case j.StartIsForecast:
		return cell{"starts " + s.around(j.ExpectedStart) + ": " + j.Why, faint}
	case !j.ExpectedStart.IsZero():
		return cell{s.until(j.ExpectedStart) + ": " + j.Why, faint}
	default:
		return cell{j.Why, faint}
	}
}

func (s *Screen) until(t time.Time) string { return "in " + job.FormatRoughly(t.Sub(s.Now)) }

func (s *Screen) around(t time.Time) string { return job.FormatAround(t, s.Now.Local()) }

// aroundAndIn gives a forecast start both ways, such as "around 14:10, in about 40 min".
func (s *Screen) aroundAndIn(t time.Time) string {
	return s.around(t) + ", in about " + job.FormatForecast(t.Sub(s.Now))
}
