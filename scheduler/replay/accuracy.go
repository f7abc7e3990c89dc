package replay

import (
	"slices"
	"time"
)

// Accuracy is how near some estimates of run times came. A run and its estimate each count as at least shortestRun.
type Accuracy struct {
	// Jobs is how many had an estimate.
	Jobs int
	// MedianFactor is the ratio of the longer to the shorter of a run and its estimate, so 1 is exact.
	MedianFactor float64
	// WithinDouble is the part of the jobs whose factor is at most 2, and Underestimated the part that ran over twice as long.
	WithinDouble, Underestimated float64
}

// ForecastAccuracy is for the forecasts with which the jobs started. It is nil if none had one.
func (s *Schedule) ForecastAccuracy() *Accuracy {
	return s.accuracyOf(func(run *Run) time.Duration { return run.Forecast })
}

// LimitAccuracy takes the jobs' time limits for estimates. It is nil if none had one.
func (s *Schedule) LimitAccuracy() *Accuracy {
	return s.accuracyOf(func(run *Run) time.Duration { return run.Request.Time })
}

func (s *Schedule) accuracyOf(estimate func(*Run) time.Duration) *Accuracy {
	var factors []float64
	var withinDouble, underestimated float64
	for i := range s.Runs {
		run := &s.Runs[i]
		if estimate(run) == 0 {
			continue
		}
		ratio := float64(max(run.End-run.Start, shortestRun)) / float64(max(estimate(run), shortestRun))
		factors = append(factors, max(ratio, 1/ratio))
		if ratio > 2 {
			underestimated++
		} else if ratio >= 0.5 {
			withinDouble++
		}
	}
	if len(factors) == 0 {
		return nil
	}
	slices.Sort(factors)
	count := float64(len(factors))
	return &Accuracy{len(factors), factors[(len(factors)-1)/2], withinDouble / count, underestimated / count}
}
