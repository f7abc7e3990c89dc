package policy

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Budget is the GPU time that a user or an account may spend in each period.
type Budget struct {
	// GPUTime is nil for no budget.
	GPUTime   *GPUTime     `toml:"budget"`
	Period    BudgetPeriod `toml:"period"`
	WhenSpent WhenSpent    `toml:"when_spent"`
}

// GPUTime is weighted by model.
type GPUTime usage.GPUSeconds

// UnmarshalTOML takes any number of hours, and other durations as jobs give them.
func (g *GPUTime) UnmarshalTOML(value any) error {
	text := fmt.Sprint(value)
	if digits, inHours := strings.CutSuffix(text, "h"); inHours {
		if hours, err := strconv.ParseFloat(digits, 64); err == nil && hours >= 0 && hours < 1e12 {
			*g = GPUTime(hours * time.Hour.Seconds())
			return nil
		}
	}
	length, err := job.ParseDuration(text)
	if *g = GPUTime(length.Seconds()); err != nil {
		return fmt.Errorf("%#v is not an amount of GPU time; write it like \"5000h\"", value)
	}
	return nil
}

func (g GPUTime) String() string {
	if hours := usage.GPUSeconds(g).Hours(); hours >= 1 || g == 0 {
		return strconv.FormatFloat(math.Round(hours*10)/10, 'f', -1, 64) + "h"
	}
	return job.FormatDuration(time.Duration(g) * time.Second)
}

// BudgetPeriod is how often a budget starts afresh. The zero value is each month.
type BudgetPeriod string

// The periods.
const (
	Monthly   BudgetPeriod = "month"
	Quarterly BudgetPeriod = "quarter"
	Yearly    BudgetPeriod = "year"
	InTotal   BudgetPeriod = "total"
)

// UnmarshalTOML refuses an unknown period.
func (p *BudgetPeriod) UnmarshalTOML(value any) error {
	return chooseWord(p, value, Monthly, Quarterly, Yearly, InTotal)
}

// WhenSpent is what becomes of new jobs once a budget is spent. With the zero value they wait.
type WhenSpent string

// The choices.
const (
	Wait           WhenSpent = "wait"
	RunPreemptible WhenSpent = "preemptible"
)

// UnmarshalTOML refuses an unknown choice.
func (w *WhenSpent) UnmarshalTOML(value any) error { return chooseWord(w, value, Wait, RunPreemptible) }

func chooseWord[T ~string](target *T, value any, choices ...T) error {
	if *target = T(strings.ToLower(fmt.Sprint(value))); !slices.Contains(choices, *target) {
		return fmt.Errorf("%#v is not one of the choices, which are %s", value, job.List(choices))
	}
	return nil
}
