package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// fullness draws how much of something is taken, with the percentage.
func (s *Screen) fullness(used, most float64) cell {
	const width = 10
	part, color := 1.0, good
	if most > 0 {
		part = used / most
	}
	if part >= 1 {
		color = bad
	} else if part >= budget.WarnAt {
		color = waiting
	}
	filled := int(min(part, 1) * width)
	return cell{text: fmt.Sprintf("%s%s %3.0f%%", s.paint(color, strings.Repeat("█", filled)), s.paint(faint, strings.Repeat("░", width-filled)), 100*part)}
}

// Limits prints a table of budgets and one of limits.
func (s *Screen) Limits(limits []policy.LimitUse, budgets []*budget.Standing) error {
	if len(budgets) > 0 {
		if err := s.table([]column{
			{title: "BUDGET OF", least: 16}, {title: "USED", right: true}, {title: "OF", right: true}, {}, {title: "RENEWS"}, {title: "WHEN SPENT"},
		}, list(budgets, func(b *budget.Standing) []cell {
			return []cell{
				{text: b.Label()}, {text: b.Used.String()}, {text: b.GPUTime.String()}, s.fullness(float64(b.Used), float64(*b.GPUTime)),
				{text: b.Renewal()}, {text: string(b.WhenSpent)},
			}
		})); err != nil || len(limits) == 0 {
			return err
		}
		s.Paragraph("", "")
	}
	return s.table([]column{{title: "LIMIT OF", least: 16}, {title: "ON", least: 12}, {title: "USED", right: true}, {title: "OF", right: true}, {}},
		list(limits, func(l policy.LimitUse) []cell {
			used, most := l.Number(l.Used), l.Number(l.Most)
			return []cell{{text: l.Label()}, {text: l.Unit() + "s"}, {text: fmt.Sprintf("%.6g", used)}, {text: fmt.Sprintf("%.6g", most)}, s.fullness(used, most)}
		}))
}

// Licenses prints each license's use now and over a period, and then who used it.
func (s *Screen) Licenses(uses []policy.LicenseUse, period job.Period) error {
	length := func(held policy.LicenseSeconds) string { return hours(usage.GPUSeconds(held)) }
	err := s.table([]column{
		{title: "LICENSE", least: 10}, {title: "PER"}, {title: "IN USE", right: true}, {title: "WAITING", right: true},
		{title: "PEAK", right: true}, {title: "HELD", right: true}, {title: "JOBS", least: 10},
	}, list(uses, func(l policy.LicenseUse) []cell {
		return []cell{
			{text: string(l.Name)}, {text: string(l.Per)}, {text: fmt.Sprint(l.InUse, "/", l.Count)}, {text: fmt.Sprint(l.Waiting)},
			{text: fmt.Sprint(l.Peak)}, {text: length(l.Held)}, {text: strings.Join(idTexts(l.Jobs), ",")},
		}
	}))
	s.Paragraph("", "")
	for _, l := range uses {
		users := slices.SortedFunc(maps.Keys(l.ByUser), func(a, b string) int { return cmp.Or(cmp.Compare(l.ByUser[b], l.ByUser[a]), cmp.Compare(a, b)) })
		if len(users) > 0 {
			s.Paragraph(string(l.Name)+": ", strings.Join(list(users, func(user string) string { return job.Printable(user) + " " + length(l.ByUser[user]) }), ", "))
		}
	}
	s.Paragraph("", s.paint(faint, "The peak and the time held are "+s.period(period.From, cmp.Or(period.To, s.Now))+"."))
	return err
}

// LimitsJSON is what limits gives.
type LimitsJSON struct {
	Limits  []limitJSON  `json:"limits"`
	Budgets []budgetJSON `json:"budgets"`
}

type limitJSON struct {
	User    *string          `json:"user"`
	Account *string          `json:"account"`
	Queue   *job.QueueName   `json:"queue"`
	Kind    policy.LimitKind `json:"kind"`
	Model   *string          `json:"model"`
	Limit   float64          `json:"limit"`
	Used    float64          `json:"used"`
}

type budgetJSON struct {
	User      *string             `json:"user"`
	Account   *string             `json:"account"`
	Budget    policy.GPUTime      `json:"budget_s"`
	Used      policy.GPUTime      `json:"used_s"`
	Spent     bool                `json:"spent"`
	Period    policy.BudgetPeriod `json:"period"`
	WhenSpent policy.WhenSpent    `json:"when_spent"`
	From      stamp               `json:"from"`
	Until     stamp               `json:"until"`
}

// LimitsOf converts limits and budgets.
func LimitsOf(limits []policy.LimitUse, budgets []*budget.Standing) LimitsJSON {
	return LimitsJSON{
		list(limits, func(l policy.LimitUse) limitJSON {
			return limitJSON{known(l.User), known(l.Account), known(l.Queue), l.Kind, known(l.Model), l.Number(l.Most), l.Number(l.Used)}
		}),
		list(budgets, func(b *budget.Standing) budgetJSON {
			return budgetJSON{known(b.User), known(b.Account), *b.GPUTime, *rounded(&b.Used), b.Spent(), b.Period, b.WhenSpent, stamp(b.From), stamp(b.Until)}
		}),
	}
}

// LicenseJSON is one license, as licenses gives it.
type LicenseJSON struct {
	Name    job.LicenseName                  `json:"name"`
	Per     policy.LicenseUnit               `json:"per"`
	Count   policy.Seats                     `json:"count"`
	InUse   int                              `json:"in_use"`
	Waiting int                              `json:"waiting"`
	Jobs    []string                         `json:"jobs"`
	Peak    int                              `json:"peak"`
	Held    policy.LicenseSeconds            `json:"held_s"`
	ByUser  map[string]policy.LicenseSeconds `json:"held_s_by_user"`
}

// LicensesOf converts licenses with their use.
func LicensesOf(uses []policy.LicenseUse) []LicenseJSON {
	return list(uses, func(l policy.LicenseUse) LicenseJSON {
		return LicenseJSON{l.Name, l.Per, l.Count, l.InUse, l.Waiting, idTexts(l.Jobs), l.Peak, *rounded(&l.Held), l.ByUser}
	})
}
