package rank

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Under small-first, a job that has waited for overdueAfter counts as at most overdueArea GPU-seconds, and
// after twice as long as none. Without the step between, the smallest jobs would queue behind all the large ones
// of a busy week, though they would hardly delay them.
const (
	overdueAfter = job.Day
	overdueArea  = 24 * 3600
)

// key is all that a job's place in the order depends on.
type key struct {
	// score is the points with the age. That is unrounded, so that two jobs never change places by it.
	score, area float64
	since       int64
	ticket      job.Number
	behind      int32
	id          job.ID
}

// bareKey has only the age for a score. The rest must wait for everyone's shares. expected is the job's shapeForecast.
func (r *Ranker) bareKey(j *job.Job, expected time.Duration) (key, unscored) {
	place := j.QueuePosition()
	k := key{score: r.age(j, place), since: place.Since.UnixMilli(), ticket: place.Ticket, behind: place.Behind, id: j.ID}
	if j.Members != nil { // Members that have run go before those that have yet to.
		k.id.Member, k.id.Index = true, math.MaxInt32
	}
	if r.rules.Order == policy.SmallFirst {
		if waited := r.now.Sub(place.Since); waited < overdueAfter {
			k.area = r.area(&j.Request, expected)
		} else if waited < 2*overdueAfter {
			k.area = min(r.area(&j.Request, expected), overdueArea)
		}
	}
	return k, unscored{points: r.fixedTerms(j, place).Total(), runTimeCost: r.runTimeCost(j, place, expected)}
}

func (r *Ranker) key(j *job.Job) key {
	k, rest := r.bareKey(j, r.shapeForecast(j))
	k.score += rest.total(r.standingOf(PayerOf(j)))
	return k
}

// compare is below zero if this job goes first.
func (k *key) compare(other *key) int {
	if k.score != other.score {
		return cmp.Compare(other.score, k.score)
	}
	if k.area != other.area {
		return cmp.Compare(k.area, other.area)
	}
	if k.since != other.since {
		return cmp.Compare(k.since, other.since)
	}
	if k.ticket != other.ticket {
		return cmp.Compare(k.ticket, other.ticket)
	}
	return cmp.Or(cmp.Compare(k.behind, other.behind), k.id.Compare(other.id))
}

// Compare is below zero if the first job goes first.
func (r *Ranker) Compare(a, b *job.Job) int { return new(r.key(a)).compare(new(r.key(b))) }

// Order gives the positions of some jobs, best first.
func (r *Ranker) Order(jobs []*job.Job) []int32 {
	keys := make([]key, len(jobs))
	for i, j := range jobs {
		keys[i] = r.key(j)
	}
	return orderOf(keys)
}

// Waiting gives those of some jobs that wait, best first. An array counts while it has members with no record.
func (r *Ranker) Waiting(jobs []*job.Job) []*job.Job {
	return r.ranked(jobs, func(j *job.Job) bool { return j.Members == nil || len(j.Members.Unstarted) > 0 })
}

func (r *Ranker) ranked(jobs []*job.Job, counts func(waiting *job.Job) bool) []*job.Job {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(j *job.Job) bool { return !j.State.Waiting() || !counts(j) })
	ranked := make([]*job.Job, len(jobs))
	for i, position := range r.Order(jobs) {
		ranked[i] = jobs[position]
	}
	return ranked
}

// Lineup does what New and Order do, but reads each job only once. A long queue fits no cache, so
// reading it is most of the work.
type Lineup struct {
	ranker *Ranker
	census census
	past   Past
	*sheet
}

// sheet has a row for each job that was added.
type sheet struct {
	keys []key
	rest []unscored
}

// sheets are used again, since those of a long queue would keep the collector busy.
var sheets = sync.Pool{New: func() any { return new(sheet) }}

type unscored struct {
	points      job.Points
	runTimeCost float32
	payer       int32
}

func (u unscored) total(own standing) float64 {
	return float64(u.points + own.fairShare + own.runTimeTerm(u.runTimeCost))
}

// NewLineup makes room for some number of jobs.
func NewLineup(past Past, rules *policy.Policy, now time.Time, jobs int) *Lineup {
	s, _ := sheets.Get().(*sheet)
	s.keys, s.rest = slices.Grow(s.keys[:0], jobs), slices.Grow(s.rest[:0], jobs)
	return &Lineup{
		ranker: newRanker(past, rules, now), past: past, census: newCensus(&rules.Site, now),
		sheet: s,
	}
}

// Count takes a job that has not ended, and is not to be put in order.
func (l *Lineup) Count(j *job.Job) { l.census.count(j) }

// Add takes one that is, with the forecast for its owner and shape or else 0.
func (l *Lineup) Add(j *job.Job, expected time.Duration) {
	k, rest := l.ranker.bareKey(j, expected)
	rest.payer = int32(l.census.countWaiting(j, k.since))
	l.keys, l.rest = append(l.keys, k), append(l.rest, rest)
}

// Close ends the lineup. It gives a ranker, and the positions of the jobs that were added, best first.
// The ranker has Shares only if that order went by them.
func (l *Lineup) Close() (*Ranker, []int32) {
	if l.ranker.rules.Order == policy.ByPriority && len(l.keys) > 1 {
		l.ranker.Shares = l.census.shares(l.past)
	}
	fair := make([]standing, len(l.census.payers))
	for i, payer := range l.census.payers {
		fair[i] = l.ranker.standingOf(payer)
	}
	for i, rest := range l.rest {
		l.keys[i].score += rest.total(fair[rest.payer])
	}
	order := orderOf(l.keys)
	sheets.Put(l.sheet)
	l.sheet = nil
	return l.ranker, order
}

func orderOf(keys []key) []int32 {
	const worthRadix = 2000
	order, scoresFall := make([]int32, len(keys)), true
	for i := range keys {
		order[i], scoresFall = int32(i), scoresFall && keys[i].score <= keys[max(i-1, 0)].score
	}
	byKey := func(a, b int32) int { return keys[a].compare(&keys[b]) }
	if len(keys) < worthRadix || scoresFall {
		slices.SortFunc(order, byKey)
		return order
	}
	sorted := byScore(keys)
	for i, first := 0, 0; i < len(sorted); i++ {
		order[i] = sorted[i].position
		if i+1 == len(sorted) || sorted[i+1].digits != sorted[i].digits {
			slices.SortFunc(order[first:i+1], byKey)
			first = i + 1
		}
	}
	return order
}

// scored has digits that never rise with the score.
type scored struct {
	digits   uint32
	position int32
}

// byScore is a radix sort, so that a pass grows no faster than the queue. Scores that are close may tie.
func byScore(keys []key) []scored {
	const digitBits = 11
	least, most := keys[0].score, keys[0].score
	for i := range keys {
		least, most = min(least, keys[i].score), max(most, keys[i].score)
	}
	from, to := make([]scored, len(keys)), make([]scored, len(keys))
	for i := range keys {
		from[i] = scored{uint32((most - keys[i].score) / (most - least) * math.MaxUint32), int32(i)}
	}
	for shift := 0; shift < 32; shift += digitBits {
		var place [1<<digitBits + 1]int32
		for _, s := range from {
			place[s.digits>>shift%(1<<digitBits)+1]++
		}
		for i := range 1 << digitBits {
			place[i+1] += place[i]
		}
		for _, s := range from {
			digit := s.digits >> shift % (1 << digitBits)
			to[place[digit]] = s
			place[digit]++
		}
		from, to = to, from
	}
	return from
}
