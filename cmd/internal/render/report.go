package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// band is one part of a stacked bar. Each has its own letter, so that a bar reads without colour.
type band struct {
	name, letter string
	tone         tone
	amount       usage.GPUSeconds
}

func bandsOf(a *usage.Amounts) []band {
	return []band{
		{"whole", "█", good, a.Whole}, {"MIG", "▓", carved, a.MIG}, {"shard", "▒", shared, a.Shard}, {"spare", "░", busy, a.Spare},
		{"planned", "+", waiting, a.Planned}, {"idle", "·", faint, a.Idle}, {"down", "x", bad, a.Down},
	}
}

func hours(amount usage.GPUSeconds) string {
	switch h := amount.Hours(); {
	case h == 0 || h >= 100:
		return fmt.Sprintf("%.0fh", h)
	case h >= 1:
		return fmt.Sprintf("%.1fh", h)
	case amount < 1:
		return "<1s"
	default:
		return job.FormatDuration(time.Duration(amount) * time.Second)
	}
}

func percent(part, whole usage.GPUSeconds) string {
	if whole <= 0 {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", 100*part/whole)
}

func (s *Screen) period(r *usage.Report) string {
	return fmt.Sprintf("from %s to %s", r.From.Local().Format(time.DateTime), r.To.Local().Format(time.DateTime))
}

// Report prints a bar for each row, cut into what its time went to.
func (s *Screen) Report(query *usage.Query, r *usage.Report) error {
	if len(r.Rows) == 0 {
		s.Paragraph("", "No GPU time is recorded for that, "+s.period(r)+".")
		return nil
	}
	s.Paragraph("", s.paint(heading, "GPU time")+" "+s.period(r)+"\n")
	hardware, priced := query.OfHardware(), slices.ContainsFunc(r.Rows, func(row usage.Row) bool { return row.Cost != nil })
	var total usage.Amounts
	var most usage.GPUSeconds
	for i := range r.Rows {
		total.Add(&r.Rows[i].Amounts)
		most = max(most, r.Rows[i].Allocated())
	}
	columns := []column{{title: strings.ToUpper(strings.Join(texts(query.By), "/")), least: 10}, {title: "ALLOCATED", right: true}, {title: "OF ALL", right: true}}
	if hardware {
		columns = append(columns, column{title: "IDLE", right: true})
	}
	columns = append(columns, column{title: "BUSY", right: true}, column{title: "ENERGY", right: true})
	if priced {
		columns = append(columns, column{title: "COST", right: true})
	}
	shown := r.Rows
	if len(shown) > 1 {
		shown = append(slices.Clone(shown), usage.Row{Keys: []string{"(all)"}, Amounts: total, Cost: costOfAll(r.Rows)})
	}
	rows := make([][]cell, len(shown))
	for i, row := range shown {
		rows[i] = []cell{{text: job.Printable(cmp.Or(strings.Join(row.Keys, "/"), "(none)"))}, {text: hours(row.Allocated())}, {text: percent(row.Allocated(), total.Allocated())}}
		if hardware {
			rows[i][2].text = percent(row.Allocated(), row.Capacity())
			rows[i] = append(rows[i], cell{text: percent(row.Idle, row.Capacity())})
		}
		rows[i] = append(rows[i], cell{text: percent(min(row.Busy, row.Sampled), row.Sampled)}, cell{text: map[bool]string{true: describeEnergy(row.Energy), false: "-"}[row.Metered > 0]})
		if priced && row.Cost != nil {
			rows[i] = append(rows[i], cell{text: fmt.Sprintf("%.2f", *row.Cost)})
		} else if priced {
			rows[i] = append(rows[i], cell{text: "-"})
		}
	}
	width := s.roomBeside(columns, rows)
	for i := range shown {
		full := most
		if hardware {
			full = shown[i].Capacity()
		} else if i == len(r.Rows) { // The sum would dwarf the others, so it has no bar.
			full = 0
		}
		rows[i] = append(rows[i], cell{text: s.bar(&shown[i].Amounts, full, width)})
	}
	if err := s.table(append(columns, column{}), rows); err != nil {
		return err
	}
	s.Paragraph("", "")
	for _, b := range bandsOf(&total) {
		if b.amount > 0 {
			s.Paragraph("", fmt.Sprintf("%s %-7s %9s %4s", s.paint(b.tone, b.letter), b.name, hours(b.amount), percent(b.amount, total.Capacity())))
		}
	}
	s.Paragraph("", s.paint(faint, "Busy is of the allocated time that was measured."+map[bool]string{true: " The energy of shards and instances is an estimate."}[!hardware && total.MIG+total.Shard > 0]))
	return nil
}

// costOfAll is unknown if that of any row is.
func costOfAll(rows []usage.Row) *float64 {
	var sum float64
	for _, row := range rows {
		if row.Cost == nil {
			return nil
		}
		sum += *row.Cost
	}
	return &sum
}

func (s *Screen) roomBeside(columns []column, rows [][]cell) int {
	room := cmp.Or(s.Width, 120)
	for i, c := range columns {
		width := len(c.title)
		for _, row := range rows {
			width = max(width, widthOf(row[i].text))
		}
		room -= width + gap
	}
	return min(max(room, 12), 60)
}

// bar rounds each band's far edge, so that the bands fill it exactly.
func (s *Screen) bar(amounts *usage.Amounts, full usage.GPUSeconds, width int) string {
	var out strings.Builder
	var sum usage.GPUSeconds
	drawn := 0
	for _, b := range bandsOf(amounts) {
		sum += b.amount
		if full > 0 {
			edge := int(math.Round(float64(sum/full) * float64(width)))
			out.WriteString(s.paint(b.tone, strings.Repeat(b.letter, max(edge-drawn, 0))))
			drawn = edge
		}
	}
	return out.String()
}

// Waste prints the jobs, and then the users, that held the most GPU time without using it.
func (s *Screen) Waste(r *usage.Report) error {
	if len(r.Jobs) == 0 {
		s.Paragraph("", "No unused GPU time was measured "+s.period(r)+".")
		return nil
	}
	amounts := func(w *usage.Waste) []cell {
		return []cell{{text: job.Printable(w.User)}, {hours(w.Unused()), waiting}, {text: hours(w.Sampled)}, {text: percent(w.Busy, w.Sampled)}}
	}
	columns := []column{{title: "USER", least: 8}, {title: "UNUSED", right: true}, {title: "MEASURED", right: true}, {title: "BUSY", right: true}}
	s.Paragraph("", s.paint(heading, "Unused GPU time")+" "+s.period(r)+"\n")
	err := s.table(append([]column{{title: "JOB", right: true}, {title: "NAME", least: 8}}, columns...),
		list(r.Jobs, func(w usage.Waste) []cell {
			return append([]cell{{text: w.Job}, {text: job.Printable(w.Name)}}, amounts(&w)...)
		}))
	s.Paragraph("", "")
	return cmp.Or(err, s.table(columns, list(r.Owners, func(w usage.Waste) []cell { return amounts(&w) })))
}
