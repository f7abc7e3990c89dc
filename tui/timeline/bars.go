package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/tui/theme"
)

// barKind is what a bar stands for. Where two overlap, the earlier kind is drawn.
type barKind int

const (
	maintenance barKind = iota
	runs
	ran
	planned
	setAside
	// slack is the time from a job's forecast end to its time limit.
	slack
)

// bar is one claim on a GPU. A zero from is after a job with no time limit, and a zero to is for good.
type bar struct {
	kind     barKind
	from, to time.Time
	share    inventory.Share
	// These mean that a time rests on a forecast.
	startIsForecast, endIsForecast bool
	// limit is when a job's time limit ends, if it has one.
	limit time.Time
	id    job.ID
	// For a set-aside, name is its purpose and user its reason.
	name, user string
	// continued means that it goes on from the row above.
	continued bool
}

func startOf(j *job.View, now time.Time) time.Time { return cmp.Or(j.Last().StartedAt, now) }

// jobBar ends by the job's forecast, or else by its time limit.
func jobBar(j *job.View, from, now time.Time) bar {
	b := bar{kind: planned, from: from, id: j.ID, name: j.Request.Name, user: j.Owner.Name, startIsForecast: j.StartIsForecast}
	if j.State.Placed() {
		b.kind = runs
	}
	if length := cmp.Or(j.Forecast, j.Request.Time); length > 0 && !from.IsZero() {
		b.to, b.endIsForecast = from.Add(max(length, now.Sub(from))), length != j.Request.Time
	}
	if j.Request.Time > 0 && !from.IsZero() {
		b.limit = from.Add(j.Request.Time)
	}
	return b
}

// claimsOn gives what has a GPU now, or is to have it.
func (s *Screen) claimsOn(gpu inventory.UUID, now time.Time) (bars []bar) {
	cluster := s.env.Cluster
	for i, booking := range slices.Concat(cluster.Tenants[gpu], cluster.Reservations[gpu], cluster.Prospects[gpu]) {
		from := booking.Job.ExpectedStart
		if i < len(cluster.Tenants[gpu]) {
			from = startOf(booking.Job, now)
		}
		bars = append(bars, jobBar(booking.Job, from, now))
		bars[i].share = booking.Device.Share
	}
	for _, aside := range cluster.Asides[gpu] {
		b := bar{kind: setAside, from: aside.From, to: aside.To, share: inventory.WholeGPU, name: aside.Purpose(), user: aside.Reason}
		if aside.Maintenance() {
			b.kind = maintenance
		}
		if aside.UntilResumed {
			b.to = time.Time{}
		}
		bars = append(bars, b)
	}
	return bars
}

// barsOf adds the past and the slack to the claims, and puts them all in the order of their kinds.
func (s *Screen) barsOf(gpu inventory.UUID, now time.Time) []bar {
	bars := s.claimsOn(gpu, now)
	for _, b := range bars {
		if b.kind == runs && b.endIsForecast && b.limit.After(b.to) {
			b.kind, b.from, b.to = slack, b.to, b.limit
			bars = append(bars, b)
		}
	}
	for _, hold := range s.past[gpu] {
		bars = append(bars, bar{kind: ran, from: hold.From, to: hold.To, share: hold.Share, id: hold.Job, name: hold.Name, user: hold.User})
	}
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Compare(a.kind, b.kind) })
	return bars
}

func (b *bar) label() string { return fmt.Sprint(b.id, " ", b.name) }

// inWords tells a GPU's plan.
func (s *Screen) inWords(r row, now time.Time, width int) []theme.Line {
	var rows [][]theme.Line
	bars, freeFrom, forGood := s.claimsOn(r.gpu.UUID, now), now, now.Add(2*job.MaxDuration)
	slices.SortStableFunc(bars, func(a, b bar) int { return cmp.Or(a.from, forGood).Compare(cmp.Or(b.from, forGood)) })
	for _, b := range bars {
		when := theme.Text(theme.Plain, b.when(now))
		if gap := b.from.Sub(freeFrom); !b.from.IsZero() && gap >= time.Minute {
			when = when.Add(theme.Good, ", after a hole of "+job.FormatRoughly(gap))
		}
		freeFrom = slices.MaxFunc([]time.Time{freeFrom, cmp.Or(b.to, forGood)}, time.Time.Compare)
		if b.kind == maintenance || b.kind == setAside {
			rows = append(rows, []theme.Line{theme.Text(theme.Accent, "for "+b.name), theme.Text(theme.Faint, b.user), when})
		} else {
			rows = append(rows, []theme.Line{theme.Text(theme.Plain, b.label()), s.env.Owners.Name(b.user), when})
		}
	}
	if len(rows) == 0 {
		return []theme.Line{theme.Textf(theme.Faint, "  Nothing runs on %s:%d, and nothing has reserved it.", r.node.Name, r.gpu.Index)}
	}
	return theme.Indent(theme.Gap(2), theme.Table([]theme.Column{{Least: 15}, {Least: 7}, {}}, rows, width-2)[1:])
}

func (b *bar) when(now time.Time) string {
	begun := b.kind != planned && !b.from.After(now)
	switch {
	case b.from.IsZero():
		return "waits behind a job with no time limit"
	case begun && b.to.IsZero():
		return map[bool]string{true: "has it with no time limit", false: "has it until it is resumed"}[b.kind == runs]
	case begun && b.endIsForecast && !b.limit.IsZero():
		return fmt.Sprintf("has %s by forecast, and at most %s", job.FormatTimeLeft(b.to.Sub(now), now, now), job.FormatRoughly(b.limit.Sub(now)))
	case begun && b.endIsForecast:
		return "has " + job.FormatTimeLeft(b.to.Sub(now), now, now) + ", by forecast"
	case begun:
		return "has it for up to " + job.FormatRoughly(b.to.Sub(now)) + " more"
	}
	text := "starts in " + job.FormatRoughly(max(b.from.Sub(now), 0))
	if b.startIsForecast {
		text = "starts " + job.FormatAround(b.from, now.Local())
	}
	switch {
	case b.endIsForecast:
		return text + ", for about " + job.FormatForecast(b.to.Sub(b.from))
	case b.to.IsZero():
		return text
	}
	return text + ", for " + job.FormatRoughly(b.to.Sub(b.from))
}
