// Package budget says how much of each budget is spent. It is pure.
package budget

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// WarnAt is the part of a budget at which its owners are warned.
const WarnAt = 0.8

// Month is a month of the controller's time zone: its year times 12, plus its number from 0.
type Month int32

func monthOf(at time.Time) Month { return Month(at.Local().Year()*12 + int(at.Local().Month()) - 1) }

func (m Month) start() time.Time {
	return time.Date(int(m/12), time.Month(m%12+1), 1, 0, 0, 0, 0, time.Local)
}

// Spent is some GPU time, before it is weighted.
type Spent struct {
	User, Account string
	Month         Month
	Model         inventory.Model
	Seconds       usage.GPUSeconds
}

// SpentBy gives what a job's latest attempt has held, up to its end or else up to a time.
func SpentBy(j *job.Job, now time.Time) (spent []Spent) {
	attempt := j.Last()
	for _, part := range attempt.Parts {
		end := cmp.Or(attempt.EndOn(part.Node), &job.Exit{At: now}).At
		for from := attempt.AssignedAt; from.Before(end) && len(part.Devices) > 0; {
			month, to := monthOf(from), end
			if next := (month + 1).start(); next.Before(end) && next.After(from) {
				to = next
			}
			for _, device := range part.Devices {
				spent = add(spent, Spent{j.Owner.Name, j.Request.Account, month, device.Model, usage.GPUSeconds(to.Sub(from).Seconds() * device.Share.Float())})
			}
			from = to
		}
	}
	return spent
}

func add(list []Spent, more Spent) []Spent {
	for i, one := range slices.Backward(list) {
		if one.Account == more.Account && one.Month == more.Month && one.Model == more.Model {
			list[i].Seconds += more.Seconds
			return list
		}
	}
	return append(list, more)
}

// Ledger has, by user, what the attempts that have ended held. It is never changed once made.
type Ledger map[string][]Spent

// Plus gives the ledger with some more.
func (l Ledger) Plus(more []Spent) Ledger {
	if len(more) == 0 {
		return l
	}
	next, copied := Ledger{}, map[string]bool{}
	maps.Copy(next, l)
	for _, one := range more {
		if !copied[one.User] {
			next[one.User], copied[one.User] = slices.Clone(next[one.User]), true
		}
		next[one.User] = add(next[one.User], one)
	}
	return next
}

// Standing is how much of one budget is spent.
type Standing struct {
	policy.Scope
	policy.Budget
	Used policy.GPUTime
	// Rate is how many seconds of it the jobs that run take each second.
	Rate float64
	// From and Until are its present period. Both are zero for a budget in total.
	From, Until time.Time
	// Users are those who have spent any of it.
	Users []string
}

// Spent reports whether none is left.
func (s *Standing) Spent() bool { return s.Used >= *s.GPUTime }

// Low reports whether its owners are to be warned.
func (s *Standing) Low() bool { return s.Used >= WarnAt**s.GPUTime }

// HoldsBack reports whether a job must wait for it. A job that may not run twice is not made preemptible, which could fail it.
func (s *Standing) HoldsBack(r *job.Request) bool {
	return s.Spent() && (s.WhenSpent != policy.RunPreemptible || r.NoRerun)
}

// NextChange is when it next becomes low, is spent or starts afresh, if the same jobs run on. It is zero for never.
func (s *Standing) NextChange(now time.Time) time.Time {
	next := *s.GPUTime
	if !s.Low() {
		next *= WarnAt
	}
	seconds := float64(next-s.Used) / s.Rate
	if s.Spent() || !(seconds < job.MaxDuration.Seconds()) {
		return s.Until
	}
	if at := now.Add(time.Duration(seconds*float64(time.Second)) + time.Millisecond); s.Until.IsZero() || at.Before(s.Until) {
		return at
	}
	return s.Until
}

// Describe gives a phrase such as "the account vision has used 4100h of its 5000h for the month".
func (s *Standing) Describe() string {
	text := fmt.Sprintf("%s has used %s of its budget of %s", s.Scope, s.Used, *s.GPUTime)
	if s.Until.IsZero() {
		return text
	}
	return fmt.Sprintf("%s, which starts afresh on %s", text, s.Renewal())
}

// Renewal gives the day on which it starts afresh.
func (s *Standing) Renewal() string {
	if s.Until.IsZero() {
		return "never"
	}
	return s.Until.Local().Format(time.DateOnly)
}

// Consequence says what becomes of new jobs once it is spent.
func (s *Standing) Consequence() string {
	what := "wait"
	if s.WhenSpent == policy.RunPreemptible {
		what = "are preemptible"
	}
	if s.Spent() {
		return "new GPU jobs " + what
	}
	return "once it is spent, new GPU jobs " + what
}

// Standings has one for each budget.
type Standings map[policy.Scope]*Standing

// Of gives the budgets that a user's job in an account is under. Either may be nil.
func (s Standings) Of(user, account string) [2]*Standing {
	return [2]*Standing{s[policy.Scope{User: user}], s[policy.Scope{Account: account}]}
}

// Sorted gives those of accounts first, each kind by name.
func (s Standings) Sorted() []*Standing {
	return slices.SortedFunc(maps.Values(s), func(a, b *Standing) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Account, b.Account))
	})
}

// Stand adds up the ledger and the jobs that are placed. It gives nil for a site with no budget.
func Stand(site *policy.Site, ledger Ledger, jobs []*job.Job, now time.Time) (standings Standings) {
	for scope, party := range site.Parties() {
		if party.GPUTime == nil {
			continue
		}
		if standings == nil {
			standings = Standings{}
		}
		s := &Standing{Scope: scope, Budget: party.Budget}
		s.Period, s.WhenSpent = cmp.Or(s.Period, policy.Monthly), cmp.Or(s.WhenSpent, policy.Wait)
		if months := map[policy.BudgetPeriod]Month{policy.Monthly: 1, policy.Quarterly: 3, policy.Yearly: 12}[s.Period]; months > 0 {
			first := monthOf(now) / months * months
			s.From, s.Until = first.start(), (first + months).start()
		}
		standings[scope] = s
	}
	if standings == nil {
		return nil
	}
	weigh := site.ModelWeights.Weigher()
	for _, user := range slices.Sorted(maps.Keys(ledger)) { // In order, since a sum of floats depends on it.
		standings.count(ledger[user], weigh)
	}
	for _, j := range jobs {
		if !j.State.Placed() {
			continue
		}
		own := standings.Of(j.Owner.Name, j.Request.Account)
		if own != [2]*Standing{} {
			standings.count(SpentBy(j, now), weigh)
		}
		for _, s := range own {
			if s != nil {
				s.Rate += job.Weighted(j.Last().Holding(), weigh)
			}
		}
	}
	return standings
}

func (s Standings) count(spent []Spent, weigh func(inventory.Model) float64) {
	for _, one := range spent {
		for _, standing := range s.Of(one.User, one.Account) {
			if standing == nil || !standing.From.IsZero() && one.Month < monthOf(standing.From) {
				continue
			}
			standing.Used += policy.GPUTime(float64(one.Seconds) * weigh(one.Model))
			if !slices.Contains(standing.Users, one.User) {
				standing.Users = append(standing.Users, one.User)
			}
		}
	}
}
