package slurmout

import (
	"fmt"
	"strings"

	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Use is a row of sreport.
type Use struct {
	TRES, Account, User string
	usage.Amounts
	// Total is what a percentage is of.
	Total usage.GPUSeconds
}

// TimeUnit is how sreport writes an amount: as a count of some seconds, as a percentage, or both.
type TimeUnit struct {
	Name    string
	seconds usage.GPUSeconds
	percent bool
}

// ParseTimeUnit reads sreport's -t.
func ParseTimeUnit(text string) (TimeUnit, error) {
	const ofTotal = "Percentage of Total"
	for _, known := range []struct {
		word string
		TimeUnit
	}{
		{"minutes", TimeUnit{"TRES Minutes", 60, false}}, {"seconds", TimeUnit{"TRES Seconds", 1, false}}, {"hours", TimeUnit{"TRES Hours", 3600, false}},
		{"percent", TimeUnit{ofTotal, 0, true}}, {"secper", TimeUnit{"TRES Seconds/" + ofTotal, 1, true}},
		{"minper", TimeUnit{"TRES Minutes/" + ofTotal, 60, true}}, {"hourper", TimeUnit{"TRES Hours/" + ofTotal, 3600, true}},
	} {
		if strings.HasPrefix(known.word, strings.ToLower(text)) {
			return known.TimeUnit, nil
		}
	}
	return TimeUnit{}, fmt.Errorf("-t takes Seconds, Minutes, Hours, Percent, SecPer, MinPer or HourPer, and not %.40q", text)
}

func (u TimeUnit) format(amount, total usage.GPUSeconds) string {
	percent := "0.00%"
	if total > 0 {
		percent = fmt.Sprintf("%.2f%%", 100*amount/total)
	}
	switch {
	case u.seconds == 0:
		return percent
	case u.percent:
		return fmt.Sprintf("%.0f(%s)", amount/u.seconds, percent)
	}
	return fmt.Sprintf("%.0f", amount/u.seconds)
}

// UseFields are those of sreport, as wide as some rows need. A GPU with any tenant counts as allocated, and never as idle.
func UseFields(unit TimeUnit, rows []*Use) fields.Table[*Use] {
	const leastWidth = 8
	text := func(title, names string, width int, value func(*Use) string) *fields.Field[*Use] {
		return &fields.Field[*Use]{Names: names, Title: title, Width: width, Value: value}
	}
	amount := func(title, names string, of func(*Use) usage.GPUSeconds) *fields.Field[*Use] {
		field := text(title, names, leastWidth, func(u *Use) string { return unit.format(of(u), u.Total) })
		for _, row := range rows {
			field.Width = max(field.Width, len(field.Value(row)))
		}
		return field
	}
	return fields.Table[*Use]{
		text("Cluster", "cluster", 9, fields.Constant[*Use](job.Server)),
		text("TRES Name", "tresname", 14, func(u *Use) string { return u.TRES }),
		text("Account", "accounts", 15, func(u *Use) string { return u.Account }),
		text("Login", "login", 9, func(u *Use) string { return u.User }),
		text("Proper Name", "proper", 15, fields.Constant[*Use]("")),
		amount("Allocated", "allocated", func(u *Use) usage.GPUSeconds { return u.Allocated() + u.Spare }),
		amount("Down", "down", func(u *Use) usage.GPUSeconds { return u.Down }),
		amount("PLND Down", "planneddown", func(*Use) usage.GPUSeconds { return 0 }),
		amount("Idle", "idle", func(u *Use) usage.GPUSeconds { return u.Idle }),
		amount("Planned", "planned reserved", func(u *Use) usage.GPUSeconds { return u.Planned }),
		amount("Reported", "reported", (*Use).Capacity),
		amount("Used", "used", (*Use).Allocated),
	}
}
