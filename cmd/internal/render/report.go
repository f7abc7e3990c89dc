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
	"github.com/tessel-scheduler/tessel/tui/fit"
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

func (s *Screen) period(from, to time.Time) string {
	return fmt.Sprintf("from %s to %s", from.Local().Format(time.DateTime), to.Local().Format(time.DateTime))
}

// percentages rounds parts to whole percents that add up to 100. Those that lost most to rounding get what is left.
func percentages(parts ...usage.GPUSeconds) []int {
	var whole usage.GPUSeconds
	for _, part := range parts {
		whole += part
	}
	percents, left := make([]int, len(parts)), 100
	if whole <= 0 {
		return percents
	}
	for i, part := range parts {
		percents[i] = int(100 * part / whole)
		left -= percents[i]
	}
	lost := func(i int) float64 { return float64(100*parts[i]/whole) - float64(percents[i]) }
	for ; left > 0; left-- {
		most := 0
		for i := range parts {
			if lost(i) > lost(most) {
				most = i
			}
		}
		percents[most]++
	}
	return percents
}

// reportColumn is a column of a report, with how to fill it.
type reportColumn struct {
	title string
	text  func(row *usage.Row) string
}

// capacityColumns say what the time of the hardware went to. After the first, they add up to 100%.
func capacityColumns(total *usage.Amounts) []reportColumn {
	parts := func(a *usage.Amounts) []usage.GPUSeconds {
		return []usage.GPUSeconds{a.Allocated() + a.Spare, a.Planned, a.Idle, a.Down}
	}
	columns := []reportColumn{{"ALLOCATED", func(row *usage.Row) string {
		if total.Spare == 0 { // It is then the same as what is occupied.
			return hours(row.Allocated())
		}
		return fmt.Sprintf("%s %5s", hours(row.Allocated()), "("+percent(row.Allocated(), row.Capacity())+")")
	}}}
	for i, title := range []string{"OCCUPIED", "PLANNED", "IDLE", "DOWN"} {
		if parts(total)[i] > 0 || title == "OCCUPIED" || title == "IDLE" {
			columns = append(columns, reportColumn{title, func(row *usage.Row) string { return fmt.Sprint(percentages(parts(&row.Amounts)...)[i], "%") }})
		}
	}
	return columns
}

func reportColumns(query *usage.Query, r *usage.Report, total *usage.Amounts) []reportColumn {
	columns := []reportColumn{
		{"ALLOCATED", func(row *usage.Row) string { return hours(row.Allocated()) }},
		{"OF ALL", func(row *usage.Row) string { return percent(row.Allocated(), total.Allocated()) }},
	}
	if query.OfHardware() {
		columns = capacityColumns(total)
	}
	columns = append(columns, reportColumn{"BUSY", func(row *usage.Row) string { return percent(min(row.Busy, row.Sampled), row.Sampled) }})
	if !query.OfHardware() && query.CountsCPUs() {
		columns = append(columns, reportColumn{"CPUS HELD", func(row *usage.Row) string { return hours(usage.GPUSeconds(row.CPUBooked)) }})
	}
	columns = append(columns, reportColumn{"ENERGY", func(row *usage.Row) string {
		if row.Metered == 0 {
			return "-"
		}
		return describeEnergy(row.Energy)
	}})
	if slices.ContainsFunc(r.Rows, func(row usage.Row) bool { return row.Cost != nil }) {
		columns = append(columns, reportColumn{"COST", func(row *usage.Row) string { return describeCost(row.Cost) }})
	}
	return columns
}

func describeCost(cost *float64) string {
	if cost == nil {
		return "-"
	}
	return fmt.Sprintf("%.2f", *cost)
}

// Report prints a bar for each row, cut into what its time went to.
func (s *Screen) Report(query *usage.Query, r *usage.Report) error {
	if len(r.Rows) == 0 {
		s.Paragraph("", "No use is recorded for that, "+s.period(r.From, r.To)+".")
		return nil
	}
	s.Paragraph("", s.paint(heading, "GPU time")+" "+s.period(r.From, r.To)+"\n")
	var total usage.Amounts
	var most usage.GPUSeconds
	for i := range r.Rows {
		total.Add(&r.Rows[i].Amounts)
		most = max(most, r.Rows[i].Allocated())
	}
	shown, figures := r.Rows, reportColumns(query, r, &total)
	if len(shown) > 1 {
		shown = append(slices.Clone(shown), usage.Row{Keys: []string{"(all)"}, Amounts: total, Cost: costOfAll(r.Rows)})
	}
	columns := append([]column{{title: strings.ToUpper(strings.Join(texts(query.By), "/")), least: 10}},
		list(figures, func(c reportColumn) column { return column{title: c.title, right: true} })...)
	rows := list(shown, func(row usage.Row) []cell {
		return append([]cell{{text: job.Printable(cmp.Or(strings.Join(row.Keys, "/"), "(none)"))}},
			list(figures, func(c reportColumn) cell { return cell{text: c.text(&row)} })...)
	})
	width := s.roomBeside(columns, rows)
	for i := range shown {
		full := most
		if query.OfHardware() {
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
	s.reportLegend(query, &total)
	return nil
}

func (s *Screen) reportLegend(query *usage.Query, total *usage.Amounts) {
	bands := bandsOf(total)
	percents := percentages(list(bands, func(b band) usage.GPUSeconds { return b.amount })...)
	for i, b := range bands {
		if b.amount > 0 {
			s.Paragraph("", fmt.Sprintf("%s %-7s %9s %3d%%", s.paint(b.tone, b.letter), b.name, hours(b.amount), percents[i]))
		}
	}
	notes := []string{"Busy is of the allocated time that was measured."}
	if query.OfHardware() && total.Spare > 0 {
		notes = append(notes, "Occupied is what is allocated, with the spare part of each GPU that has a shard or an instance in use.")
	}
	if !query.OfHardware() && total.MIG+total.Shard > 0 {
		notes = append(notes, "The energy of shards and instances is an estimate.")
	}
	if query.Reprice {
		notes = append(notes, "Costs are at today's prices.")
	}
	s.Paragraph("", s.paint(faint, strings.Join(notes, " ")))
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
			width = max(width, fit.Width(row[i].text))
		}
		room -= width + fit.Gap
	}
	if room < 8 { // So short a bar would say nothing.
		return 0
	}
	return min(room, 60)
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
		s.Paragraph("", "No unused GPU time was measured "+s.period(r.From, r.To)+".")
		return nil
	}
	amounts := func(w *usage.Waste) []cell {
		return []cell{{text: job.Printable(w.User)}, {hours(w.Unused()), waiting}, {text: hours(w.Sampled)}, {text: percent(w.Busy, w.Sampled)}}
	}
	columns := []column{{title: "USER", least: 8}, {title: "UNUSED", right: true}, {title: "MEASURED", right: true}, {title: "BUSY", right: true}}
	s.Paragraph("", s.paint(heading, "Unused GPU time")+" "+s.period(r.From, r.To)+"\n")
	err := s.table(append([]column{{title: "JOB", right: true}, {title: "NAME", least: 8}}, columns...),
		list(r.Jobs, func(w usage.Waste) []cell {
			return append([]cell{{text: w.Job}, {text: job.Printable(w.Name)}}, amounts(&w)...)
		}))
	s.Paragraph("", "")
	return cmp.Or(err, s.table(columns, list(r.Owners, func(w usage.Waste) []cell { return amounts(&w) })))
}
