package render

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

// Priority prints a job's terms, each with a bar.
func (s *Screen) Priority(id job.ID, p *rank.Priority) {
	const barWidth = 10
	standing := "; it does not wait"
	if p.Position > 0 {
		standing = fmt.Sprintf(", and is number %d of %d that wait", p.Position, p.Waiting)
	}
	s.Paragraph("", s.paint(heading, fmt.Sprintf("Job %s has priority %d", id, p.Total))+standing+".")
	largest, digits := 1.0, 1
	for _, term := range p.Terms {
		largest, digits = max(largest, math.Abs(float64(term.Points))), max(digits, len(fmt.Sprint(term.Points)))
	}
	for _, term := range p.Terms {
		filled, colour := int(math.Ceil(barWidth*math.Abs(float64(term.Points))/largest)), busy
		if term.Points < 0 {
			colour = bad
		}
		s.Paragraph(fmt.Sprintf("  %-10s  %*d  %s%s  ", strings.ReplaceAll(term.Name, "_", " "), digits, term.Points,
			s.paint(colour, strings.Repeat("█", filled)), strings.Repeat(" ", barWidth-filled)), job.Printable(term.Why))
	}
}

// Preview prints what a change would do.
func (s *Screen) Preview(p *rank.Preview) error {
	const shown = 30
	rows := make([][]cell, min(len(p.Effects), shown))
	for i := range rows {
		e := &p.Effects[i]
		place := fmt.Sprint(e.After.Position)
		if e.Before.Position != e.After.Position {
			place = fmt.Sprintf("%d → %d", e.Before.Position, e.After.Position)
		}
		rows[i] = []cell{
			{text: e.Job.String()}, {text: job.Printable(e.Name)}, {text: job.Printable(e.User)}, {text: place},
			{text: job.FormatStart(p.At, e.Before.Start)}, {text: job.FormatStart(p.At, e.After.Start)}, shiftOf(e),
		}
	}
	var err error
	if len(rows) == 0 {
		s.Paragraph("", "No job's place or start would move.")
	} else {
		err = s.table([]column{
			{title: "ID", right: true}, {title: "NAME", least: 8}, {title: "USER", least: 5}, {title: "PLACE", right: true},
			{title: "STARTS", right: true}, {title: "WOULD START", right: true}, {title: "CHANGE"},
		}, rows)
	}
	if p.Moved > len(rows) {
		s.Paragraph("", fmt.Sprintf("And %d more.", p.Moved-len(rows)))
	}
	if len(p.Preempted) > 0 {
		s.Paragraph("", s.paint(bad, "Would be preempted: ")+job.List(p.Preempted)+".")
	}
	return err
}

func shiftOf(e *rank.Effect) cell {
	switch shift := e.After.Start.Sub(e.Before.Start); {
	case e.Before.Start.IsZero() || e.After.Start.IsZero():
		return cell{"-", faint}
	case shift < 0:
		return cell{job.FormatRoughly(-shift) + " sooner", good}
	case shift > 0:
		return cell{job.FormatRoughly(shift) + " later", bad}
	}
	return cell{"none", faint}
}

// Shares prints a row for each user, and then for each account.
func (s *Screen) Shares(shares *rank.Shares) error {
	section := func(title string, standings []rank.ShareUsage) error {
		rows := make([][]cell, len(standings))
		for i, one := range standings {
			used := cell{text: fmt.Sprintf("%.0f%%", 100*one.Used)}
			if one.Used > one.Due+0.005 {
				used.tone = waiting
			}
			rows[i] = []cell{
				{text: job.Printable(cmp.Or(one.Name, "(none)"))}, {text: fmt.Sprint(one.Weight)}, {text: fmt.Sprintf("%.0f%%", 100*one.Due)}, used,
				{text: fmt.Sprintf("%.2f", one.Use.Hours())}, {text: fmt.Sprintf("%.3f", one.Factor)},
			}
		}
		return s.table([]column{
			{title: title, least: 8}, {title: "SHARE", right: true}, {title: "DUE", right: true}, {title: "USED", right: true},
			{title: "FADED GPU-HOURS", right: true}, {title: "FACTOR", right: true},
		}, rows)
	}
	if err := section("USER", shares.Users); err != nil || len(shares.Accounts) == 1 && shares.Accounts[0].Name == "" {
		return err
	}
	s.Paragraph("", "")
	err := section("ACCOUNT", shares.Accounts)
	if !shares.ByAccount {
		s.Paragraph("", s.paint(faint, "Accounts count towards priority once the configuration has [[account]] tables."))
	}
	return err
}

// Changes prints a row for each.
func (s *Screen) Changes(changes []rank.Change) error {
	rows := make([][]cell, len(changes))
	for i, c := range changes {
		what := cell{text: job.Printable(c.Text)}
		if c.UndoneBy != 0 {
			what = cell{"(undone) " + what.text, faint}
		}
		rows[i] = []cell{{text: fmt.Sprint(c.ID)}, {text: s.clock(c.At)}, {text: job.Printable(c.By.Name)}, what}
	}
	return s.table([]column{{title: "CHANGE", right: true}, {title: "WHEN"}, {title: "BY", least: 5}, {title: "WHAT", least: 30}}, rows)
}

// Settings prints a row for each.
func (s *Screen) Settings(settings []rank.Setting) error {
	rows := make([][]cell, len(settings))
	for i, setting := range settings {
		from := cell{"the configuration", faint}
		if setting.Configured != "" {
			from = cell{"policy set, over " + setting.Configured, waiting}
		}
		rows[i] = []cell{{text: job.Printable(setting.Key)}, {text: job.Printable(setting.Value)}, from}
	}
	return s.table([]column{{title: "KEY"}, {title: "VALUE", right: true}, {title: "FROM", least: 10}}, rows)
}

// SetAsides prints a row for each.
func (s *Screen) SetAsides(all []job.SetAside) error {
	rows := make([][]cell, len(all))
	for i, one := range all {
		from := cell{text: one.From.Local().Format("2006-01-02 15:04")}
		if !one.From.After(s.Now) {
			from.tone = busy
		}
		rows[i] = []cell{
			{text: fmt.Sprint(one.ID)}, {text: job.Printable(one.Purpose())}, {text: one.Where()}, from,
			{text: one.Length()}, {job.Printable(one.Reason), faint},
		}
	}
	return s.table([]column{
		{title: "ID", right: true}, {title: "FOR", least: 8}, {title: "WHERE", least: 10}, {title: "FROM"}, {title: "LASTS", right: true}, {title: "REASON", least: 6},
	}, rows)
}
