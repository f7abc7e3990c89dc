package tuning

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/tui/pane"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

func meaning(key policy.Key) string {
	_, _, field := key.Split()
	if text := map[string]string{"budget": "GPU time for each period", "period": "how often the budget renews", "when_spent": "what new jobs then do"}[field]; text != "" {
		return text
	} else if isLimit(key) {
		return "the most at once; none lifts it"
	}
	return cmp.Or(map[policy.Key]string{
		"priority.age": "points for each day of waiting", "priority.fair_share": "points for having used nothing", "priority.size": "points for each GPU asked for",
		"priority.run_time":  "points lost for a long forecast",
		"priority.half_life": "past use counts half after this", "scheduler.order": "priority, fifo or small-first", "scheduler.reservations": "jobs that hold a start time",
	}[key], map[string]string{"queue": "points for each of its jobs", "user": "weight among users", "account": "weight among accounts"}[tableOf(key)])
}

// scaleOf names the settings that a bar compares this one with, or is "" for one that has no bar.
func scaleOf(key policy.Key) string {
	switch table, _, field := key.Split(); {
	case field == "share":
		return table
	case field == "priority" || table == "priority" && field != "half_life":
		return "points"
	}
	return ""
}

func sizeOf(setting rank.Setting) float64 {
	number, _ := strconv.ParseFloat(setting.Value, 64)
	return math.Abs(number)
}

// View lists the settings, and beneath them the latest changes.
func (s *Screen) View(frame pane.Frame) []theme.Line {
	if len(s.settings) == 0 {
		return []theme.Line{nil, theme.Text(theme.Faint, "  Loading the policy…")}
	}
	largest := map[string]float64{}
	for _, setting := range s.settings {
		largest[scaleOf(setting.Key)] = max(largest[scaleOf(setting.Key)], sizeOf(setting))
	}
	from, to := s.cursor.Window(frame.Height - 1 - max(frame.Height/5, 3))
	var rows [][]theme.Line
	for _, setting := range s.settings[from:to] {
		value, note := theme.Text(theme.Strong, setting.Value), theme.Text(theme.Faint, meaning(setting.Key))
		if setting.Configured != "" {
			value, note = value.In(theme.Waiting), theme.Text(theme.Waiting, "set live, in place of "+setting.Configured)
		}
		var bar theme.Line
		if scale := scaleOf(setting.Key); scale != "" {
			tone := map[bool]theme.Tone{false: theme.Accent, true: theme.Bad}[strings.HasPrefix(setting.Value, "-")]
			bar = theme.Meter(tone, sizeOf(setting), largest[scale], min(max(frame.Width-70, 8), 40))
		}
		rows = append(rows, []theme.Line{theme.Text(theme.Plain, string(setting.Key)), value, bar, note})
	}
	lines := theme.Table([]theme.Column{{Title: "SETTING", Least: 24}, {Title: "VALUE", Right: true}, {}, {Title: "MEANING", Least: 12}}, rows, frame.Width-2)
	for i := range lines {
		lines[i] = pane.Row(lines[i], i > 0 && from+i-1 == s.cursor.At, false, frame.Width)
	}
	title := theme.Text(theme.Strong, "Changes to the order")
	if s.env.Cluster != nil && !s.env.Cluster.Operator {
		title = title.Add(theme.Faint, "  only operators can change the policy")
	}
	if len(lines) < frame.Height-4 {
		lines = append(lines, nil)
	}
	return append(append(lines, theme.Rule(title, frame.Width)), s.changeLines(frame.Height-len(lines))...)
}

func (s *Screen) changeLines(most int) (lines []theme.Line) {
	for _, c := range slices.Backward(s.changes[max(len(s.changes)-max(most, 0), 0):]) {
		what := theme.Text(theme.Plain, " "+c.Text)
		if c.UndoneBy != 0 {
			what = theme.Text(theme.Faint, " (undone) "+c.Text)
		}
		lines = append(lines, theme.Join(theme.Textf(theme.Faint, "  %3d  %s  ", c.ID, c.At.Local().Format(time.Stamp)), s.env.Owners.Name(c.By.Name), what))
	}
	if len(lines) == 0 {
		return []theme.Line{theme.Text(theme.Faint, "  Nobody has made one.")}
	}
	return lines
}
