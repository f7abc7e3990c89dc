package forecast

import (
	"fmt"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Forecast is how long a job is expected to run in all. The zero Forecast is none.
type Forecast struct {
	// Length is never more than the job's time limit.
	Length time.Duration
	// Runs is how many it is the mean of. It is 0 for a job that has outlasted all that are like it.
	Runs  int
	Basis Basis
	// Tentative means that the runs are too few for the planner to go by.
	Tentative bool
}

// Known reports whether there is a forecast.
func (f Forecast) Known() bool { return f.Length > 0 }

// Describe says what it rests on, as in "from 3 runs of the array's members".
func (f Forecast) Describe() string {
	if f.Runs == 0 {
		return "since it has run longer than any job like it"
	}
	text := fmt.Sprintf("from %s of %s", job.Count(f.Runs, "run"), f.Basis.describe())
	if f.Tentative {
		text += ", which is too little to plan by"
	}
	return text
}

// Match finds the groups that one job belongs to. It looks each up only when it is needed, since a planning pass
// matches every job of a long queue.
type Match struct {
	job *job.Job
	// own is nil for a user with no runs, and site for a history with none.
	own, site    *table
	limit, shape groupKey
	// slowdown is that of a flexible job at its present size. The history has its runs as if they had its first size.
	slowdown float64
	// ofShape is the group ByShape, which nearly every question needs.
	ofShape *indexEntry
}

// Match may be called on nil.
func (h *History) Match(j *job.Job) Match {
	var one [1]Match
	h.MatchAll([]*job.Job{j}, one[:])
	return one[0]
}

// MatchAll fills in a match for each job, and on nil does nothing. It is quicker than Match for each, since the
// processor can overlap the cache misses of a tight loop.
func (h *History) MatchAll(jobs []*job.Job, matches []Match) {
	if h == nil {
		return
	}
	for i, j := range jobs {
		m, r := &matches[i], &j.Request
		m.job, m.own, m.site, m.limit = j, h.users[j.Owner.Name], h.site, limitKey(r.Time)
		m.slowdown = 1
		if r.Flexible() {
			m.slowdown = r.Slowdown(r.Size())
		}
		m.shape = shapeKeyOf(m.limit, r)
	}
	for i := range jobs {
		matches[i].ofShape = matches[i].own.find(matches[i].shape)
	}
}

// group gives nil for one with no runs.
func (m *Match) group(basis Basis) *indexEntry {
	switch basis {
	case ByShape:
		return m.ofShape
	case ByUser:
		return m.own.find(m.limit)
	case ByShapeAtAnyLimit:
		return m.own.find(shapeKeyOf(limitKey(anyLimit), &m.job.Request))
	case BySiteShape:
		return m.site.find(m.shape)
	case BySite:
		return m.site.find(m.limit)
	}
	// A narrow group never outlasts the wider ones around it.
	if m.ofShape == nil || basis == ByArray && arrayOf(m.job) == 0 {
		return nil
	}
	key := m.shape.withText(m.job.Request.Name)
	if basis == ByArray {
		key = key.with(int64(arrayOf(m.job)))
	}
	return m.own.find(key)
}

// Best is the forecast to show for a job that has run for some time, or that waits with 0.
func (m *Match) Best(ran time.Duration) Forecast { return m.from(ByArray, ran, false) }

// Trusted is the forecast to plan by. It leaves out the groups that have too little to go on.
func (m *Match) Trusted(ran time.Duration) Forecast {
	if m.ofShape == nil || !m.ofShape.mixed { // The narrower groups can say nothing else.
		return m.from(ByShape, ran, true)
	}
	return m.from(ByArray, ran, true)
}

// OfShape is Trusted for a job that waits, whatever its name or array. So it is the same for all of a user's jobs of one shape.
func (m *Match) OfShape() Forecast { return m.from(ByShape, 0, true) }

func (m *Match) from(narrowest Basis, ran time.Duration, onlyTrusted bool) Forecast {
	outlasted := false
	for basis := narrowest; basis < groupCount && m.site != nil; basis++ {
		g := m.group(basis)
		if g == nil || onlyTrusted && !g.trusted {
			continue
		}
		length, count := g.length, int(g.count)
		if ran > 0 {
			length, count = g.group.meanBeyond(scaled(ran, 1/m.slowdown))
		}
		if count > 0 && (!basis.isSiteWide() || count >= leastSiteRuns) {
			return Forecast{m.withinLimit(scaled(length, m.slowdown)), count, basis, !g.trusted}
		}
		outlasted = outlasted || g.trusted && ran > 0
	}
	if outlasted { // Run times have a long tail: the longer a job has run, the longer it is likely to go on.
		return Forecast{Length: m.withinLimit(2 * ran)}
	}
	return Forecast{}
}

func scaled(length time.Duration, factor float64) time.Duration {
	if factor == 1 {
		return length
	}
	return time.Duration(min(float64(length)*factor, float64(job.MaxDuration)))
}

func (m *Match) withinLimit(length time.Duration) time.Duration {
	if limit := m.job.Request.Time; limit > 0 {
		length = min(length, limit)
	}
	return max(length, time.Millisecond)
}

// Longest is the longest that the owner's jobs like this one have lately run, or 0 if too little is known.
func (m *Match) Longest() time.Duration {
	for basis := range BySiteShape {
		if g := m.group(basis); g != nil && g.trusted {
			return max(scaled(g.group.longest, m.slowdown), time.Millisecond)
		}
	}
	return 0
}

// ShapeID is the same for all of a user's jobs of one shape, as long as the history stays the same.
type ShapeID struct{ group *group }

// ShapeID is zero where those jobs all have the same forecast.
func (m *Match) ShapeID() ShapeID {
	if m.ofShape == nil || !m.ofShape.mixed {
		return ShapeID{}
	}
	return ShapeID{m.ofShape.group}
}

// Of gives the forecast to show for a job that has not ended.
func (h *History) Of(j *job.Job, now time.Time) Forecast {
	m := h.Match(j)
	return m.Best(j.Ran(now))
}
