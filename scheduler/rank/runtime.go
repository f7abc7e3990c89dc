package rank

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Short jobs go first, which cuts the mean wait. So a job loses points for the GPU time that it is forecast to take, and
// wins them back as it waits. The forecast is that of its owner and shape. So no name gains anything, and a user's jobs
// of one shape keep their order.

const (
	// A job loses nothing for up to smallArea GPU-seconds, and the whole weight from largeArea. The scale between is logarithmic.
	smallArea, largeArea = 600, 1_000_000
	// It has them all back once it has waited for some multiple of its own length, or for longestDelay.
	delayPerLength = 3
	longestDelay   = 2 * job.Day
	// unknownLength is taken for a job with no forecast, unless its time limit is less. A longer limit says little, and must not cost its job a place.
	unknownLength = time.Hour
)

var logRange = math.Log(float64(largeArea) / smallArea)

// shapeForecast is 0 if there is none.
func (r *Ranker) shapeForecast(j *job.Job) time.Duration {
	match := r.runs.Match(j)
	return match.OfShape().Length
}

func rankedLength(j *job.Job, expected time.Duration) time.Duration {
	return cmp.Or(expected, min(j.Request.Time, unknownLength), unknownLength)
}

func longestDelayOf(length time.Duration) time.Duration {
	return min(delayPerLength*min(length, longestDelay), longestDelay)
}

// runTimeCost is the points that a job loses. They come back in the second half of its longest delay.
func (r *Ranker) runTimeCost(j *job.Job, place job.Place, expected time.Duration) float32 {
	if r.runs == nil || place.Moved || r.rules.Order != policy.ByPriority {
		return 0
	}
	length := rankedLength(j, expected)
	delay, area := longestDelayOf(length), r.area(&j.Request, length)
	left := delay - r.waited(j, place)
	if left <= 0 || area <= smallArea {
		return 0
	}
	return float32(float64(r.rules.Priority.RunTime) * min(math.Log(area/smallArea)/logRange, 1) * min(2*float64(left)/float64(delay), 1))
}

func (r *Ranker) describeRunTime(j *job.Job, place job.Place) string {
	expected := r.shapeForecast(j)
	length := rankedLength(j, expected)
	basis := "jobs like it, whatever their names, are forecast to run for " + job.FormatDuration(length)
	switch {
	case !r.rules.UsesForecasts():
		return "does not count, since forecasts are off"
	case r.runs == nil:
		return "does not count until some jobs have ended"
	case place.Moved:
		return "does not count, since a move gave it its place"
	case expected == 0:
		basis = "too few jobs like it have ended, so it counts as running for " + job.FormatDuration(length)
	}
	if r.runTimeCost(j, place, expected) == 0 {
		return fmt.Sprintf("of at most -%d: %s", r.rules.Priority.RunTime, basis)
	}
	return fmt.Sprintf("of at most -%d: %s; it is 0 after a wait of %s", r.rules.Priority.RunTime, basis, job.FormatDuration(longestDelayOf(length)))
}
