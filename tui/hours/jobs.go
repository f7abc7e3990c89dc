package hours

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// jobList is the jobs of one row of a report. The keys of its rows are a job's id, name and user.
type jobList struct {
	title  string
	rows   []usage.Row
	cursor pane.Cursor
	// note stands in for the rows while there are none.
	note string
}

type jobsFetched struct {
	list *jobList
	rows []usage.Row
	err  error
}

func (s *Screen) listJobs() tea.Cmd {
	if s.selected() == nil {
		return nil
	}
	query, key := s.figures.query, s.selected().Keys[0]
	by := query.By[0]
	list := &jobList{title: fmt.Sprintf("Jobs of the %s %s, in the last %s", by, cmp.Or(key, "(none)"), s.figures.period.name), note: "Adding up the GPU time…"}
	s.jobs, query.By = list, []usage.Dimension{usage.ByJob, usage.ByName, usage.ByUser, usage.ByAccount}
	if filter := map[usage.Dimension]*string{
		usage.ByModel: &query.Model, usage.ByUser: &query.User, usage.ByAccount: &query.Account, usage.ByQueue: &query.Queue, usage.ByNode: &query.Node,
	}[by]; filter != nil {
		*filter = key
	} else if day, err := time.ParseInLocation(time.DateOnly, key, time.Local); err == nil {
		list.title, query.From, query.To = "Jobs of "+key, day, day.AddDate(0, 0, 1)
	}
	return s.env.Call(func(ctx context.Context, client *api.Client) tea.Msg {
		report, err := client.Report(ctx, &query)
		// No filter can ask for the jobs that have no account.
		rows := slices.DeleteFunc(report.Rows, func(row usage.Row) bool { return by == usage.ByAccount && row.Keys[3] != key })
		slices.SortStableFunc(rows, func(a, b usage.Row) int { return cmp.Compare(b.Allocated(), a.Allocated()) })
		return &jobsFetched{list, rows, err}
	})
}

func (s *Screen) listWaste() {
	if s.figures == nil || s.figures.err != nil {
		return
	}
	s.jobs = &jobList{title: "Held but not used, in the last " + s.figures.period.name, note: noWaste}
	for _, w := range s.figures.waste.Jobs {
		s.jobs.rows = append(s.jobs.rows, usage.Row{Keys: []string{w.Job, w.Name, w.User}, Amounts: usage.Amounts{Whole: w.Sampled, Sampled: w.Sampled, Busy: w.Busy}})
	}
	s.jobs.cursor.Resize(len(s.jobs.rows), 0)
}

func (l *jobList) take(fetched *jobsFetched) {
	if l.rows, l.note = fetched.rows, "No job held any."; fetched.err != nil {
		l.note = fetched.err.Error()
	}
	l.cursor.Resize(len(l.rows), 0)
}

func (l *jobList) open() tea.Cmd {
	if len(l.rows) == 0 {
		return nil
	}
	id, _ := job.ParseID(l.rows[l.cursor.At].Keys[0]) // The controller wrote it.
	return pane.Send(pane.Jump(id))
}

func (l *jobList) view(owners theme.Owners, frame pane.Frame) []theme.Line {
	title := theme.Text(theme.Strong, " "+l.title)
	if len(l.rows) == 0 {
		return []theme.Line{title, nil, theme.Text(theme.Faint, "  "+l.note)}
	}
	from, to := l.cursor.Window(frame.Height - 2)
	var rows [][]theme.Line
	for _, row := range l.rows[from:to] {
		used := row.Allocated() * min(row.Busy/max(row.Sampled, 1), 1)
		rows = append(rows, []theme.Line{
			theme.Text(theme.Plain, row.Keys[0]), theme.Text(theme.Plain, row.Keys[1]), owners.Name(row.Keys[2]), length(row.Allocated()), percent(row.Busy, row.Sampled), cost(&row),
			theme.Stack([]theme.Band{{Tone: theme.Good, Glyph: "■", Amount: float64(used)}, {Tone: theme.Faint, Glyph: "■", Amount: float64(row.Allocated() - used)}},
				float64(l.rows[0].Allocated()), frame.Width*2/5),
		})
	}
	columns := []theme.Column{
		{Title: "JOB", Right: true}, {Title: "NAME", Least: 10}, {Title: "USER", Least: 7}, {Title: "HELD", Right: true}, {Title: "BUSY", Right: true}, {Title: "COST", Right: true}, {Least: 8},
	}
	if !slices.ContainsFunc(l.rows, func(row usage.Row) bool { return row.Cost != nil }) {
		at := slices.IndexFunc(columns, func(c theme.Column) bool { return c.Title == "COST" })
		columns = slices.Delete(columns, at, at+1)
		for i := range rows {
			rows[i] = slices.Delete(rows[i], at, at+1)
		}
	}
	lines := theme.Table(columns, rows, frame.Width-2)
	for i := range lines {
		lines[i] = pane.Row(lines[i], i > 0 && from+i-1 == l.cursor.At, false, frame.Width)
	}
	return append([]theme.Line{title.Apart(theme.Textf(theme.Faint, "%d of %d ", l.cursor.At+1, len(l.rows)), frame.Width)}, lines...)
}
