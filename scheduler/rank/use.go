package rank

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Payer is who a job's GPU time is charged to.
type Payer struct {
	User    string `json:"user"`
	Account string `json:"account,omitempty"`
}

// PayerOf gives a job's.
func PayerOf(j *job.Job) Payer { return Payer{j.Owner.Name, j.Request.Account} }

// Use is GPU time that fades, as it stood at one moment.
type Use struct {
	Amount usage.GPUSeconds `json:"amount"`
	At     time.Time        `json:"at"`
}

// Uses has what the attempts that have ended came to.
type Uses map[Payer]Use

func fade(age time.Duration, halfLife policy.Duration) float64 {
	return math.Exp2(-float64(max(age, 0)) / float64(halfLife))
}

// Left is what has not faded by a time.
func (u Use) Left(now time.Time, halfLife policy.Duration) usage.GPUSeconds {
	return u.Amount * usage.GPUSeconds(fade(now.Sub(u.At), halfLife))
}

// Plus adds an attempt, up to its end or else up to a time. Each of its seconds fades from when it passed.
func (u Use) Plus(attempt *job.Attempt, end time.Time, halfLife policy.Duration, weigh func(inventory.Model) float64) Use {
	if attempt.Exit != nil {
		end = attempt.Exit.At
	}
	meanLife := time.Duration(halfLife).Seconds() / math.Ln2
	added := Use{usage.GPUSeconds(job.Weighted(attempt.Parts, weigh) * meanLife * (1 - fade(end.Sub(attempt.AssignedAt), halfLife))), end}
	if u.At.After(end) {
		end = u.At
	}
	return Use{u.Left(end, halfLife) + added.Left(end, halfLife), end}
}

// Held adds up the GPUs of an attempt. A shard or an instance counts as its share.
func Held(parts []job.Part) (total inventory.Share) {
	for i := range parts {
		for k := range parts[i].Devices {
			total += parts[i].Devices[k].Share
		}
	}
	return total
}

// ShareUsage is how a user or an account stands in fair share.
type ShareUsage struct {
	Name   string
	Weight policy.Weight
	Use    usage.GPUSeconds
	// Due and Used are its parts of all weights and of all use.
	Due, Used float64
	// Factor is 1 with no use, about a half with as much as is due, and falls towards 0 beyond.
	Factor float64
}

// Shares is the standing of everyone who has a job, or use that has yet to fade.
type Shares struct {
	Users, Accounts []ShareUsage
	// ByAccount is false where accounts are mere labels, which anyone could make up to start afresh.
	ByAccount bool
	// Backlog is the age of the oldest backlog of a heavy user.
	Backlog time.Duration
	// WaitForGPUs has the users with a job that does.
	WaitForGPUs map[string]bool
}

const (
	// ballast is added to all use, so that use which has faded stops counting even if nobody else runs.
	ballast usage.GPUSeconds = 3600
	// Faded is the use below which someone is forgotten.
	Faded usage.GPUSeconds = 0.001
)

// census adds up the use of the attempts that run, for everyone who has a job.
type census struct {
	site      *policy.Site
	now       time.Time
	nowMillis int64
	weigh     func(inventory.Model) float64
	payers    []Payer
	uses      []usage.GPUSeconds
	lines     []backlog
	index     map[Payer]int
	// latest has the position of each user's latest payer. A name alone is quicker to look up.
	latest map[string]int
	last   int
}

func newCensus(site *policy.Site, now time.Time) census {
	return census{site: site, weigh: site.ModelWeights.Weigher(), now: now, nowMillis: now.UnixMilli(), index: map[Payer]int{}, latest: map[string]int{}}
}

func (c *census) count(j *job.Job) {
	if j.State == job.Queued && len(j.Awaits) == 0 {
		c.countWaiting(j, j.QueuePosition().Since.UnixMilli())
		return
	}
	if payer := c.payerOf(j); j.State.Placed() {
		c.uses[payer] += Use{}.Plus(j.Last(), c.now, c.site.Priority.HalfLife, c.weigh).Amount
		c.lines[payer].served = max(c.lines[payer].served, j.Waited())
	}
}

// countWaiting takes a job that has been in the queue since some Unix millisecond. It gives the position of its payer.
func (c *census) countWaiting(j *job.Job, since int64) int {
	payer := c.payerOf(j)
	line := &c.lines[payer]
	line.oldest = max(line.oldest, time.Duration(c.nowMillis-since)*time.Millisecond)
	line.waiting++
	line.forGPUs = line.forGPUs || j.Request.Devices() > 0
	if j.Members != nil {
		line.waiting += j.Members.Waiting - 1
	}
	return payer
}

func (c *census) payerOf(j *job.Job) int {
	if payer := PayerOf(j); len(c.payers) == 0 || c.payers[c.last] != payer {
		c.last = c.positionOf(payer)
	}
	return c.last
}

func (c *census) positionOf(payer Payer) int {
	i, known := c.latest[payer.User]
	if known && c.payers[i].Account == payer.Account {
		return i
	}
	i, known = c.index[payer]
	if !known {
		i, c.index[payer] = len(c.payers), len(c.payers)
		c.payers, c.uses, c.lines = append(c.payers, payer), append(c.uses, 0), append(c.lines, backlog{})
	}
	c.latest[payer.User] = i
	return i
}

// shares adds what has ended.
func (c *census) shares(past Past) Shares {
	site, uses := c.site, make(map[Payer]usage.GPUSeconds, len(past.Uses))
	for payer, use := range past.Uses {
		if left := use.Left(c.now, site.Priority.HalfLife); left > Faded {
			uses[payer] = left
		}
	}
	for i, payer := range c.payers {
		uses[payer] += c.uses[i]
	}
	users, accounts := map[string]usage.GPUSeconds{}, map[string]usage.GPUSeconds{}
	// In order, since a sum of floats depends on it.
	for _, payer := range slices.SortedFunc(maps.Keys(uses), func(a, b Payer) int { return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Account, b.Account)) }) {
		users[payer.User] += uses[payer]
		accounts[payer.Account] += uses[payer]
	}
	shares := Shares{
		Users: standings(users, func(name string) policy.Weight { return site.User(name).Share }),
		Accounts: standings(accounts, func(name string) policy.Weight {
			account, _ := site.Account(name)
			return account.Share
		}),
		ByAccount: len(site.Accounts) > 0, WaitForGPUs: map[string]bool{},
	}
	lines := map[string]backlog{}
	for i, payer := range c.payers {
		lines[payer.User] = lines[payer.User].plus(c.lines[i])
		shares.WaitForGPUs[payer.User] = lines[payer.User].forGPUs
	}
	for _, payer := range c.payers {
		if age := lines[payer.User].age(past.Runs.RecentWait(payer.User, c.now)); age > shares.Backlog && shares.Factor(payer) < heavyFactor {
			shares.Backlog = age
		}
	}
	return shares
}

func standings(uses map[string]usage.GPUSeconds, weightOf func(string) policy.Weight) []ShareUsage {
	list := make([]ShareUsage, 0, len(uses))
	var weights policy.Weight
	var total usage.GPUSeconds
	for _, name := range slices.Sorted(maps.Keys(uses)) {
		list = append(list, ShareUsage{Name: name, Weight: cmp.Or(weightOf(name), 1), Use: uses[name]})
		weights, total = weights+list[len(list)-1].Weight, total+uses[name]
	}
	for i := range list {
		s := &list[i]
		s.Due, s.Used = float64(s.Weight/weights), float64(s.Use/max(total, Faded))
		s.Factor = math.Exp2(-float64(s.Use/(total+ballast)) / s.Due)
	}
	return list
}

// Find gives a name's standing, or that of someone who has used nothing.
func Find(among []ShareUsage, name string) ShareUsage {
	if i, found := slices.BinarySearchFunc(among, name, func(s ShareUsage, name string) int { return cmp.Compare(s.Name, name) }); found {
		return among[i]
	}
	return ShareUsage{Name: name, Weight: 1, Factor: 1}
}

// Factor gives the user's own, or where accounts count its mean with the account's.
func (s *Shares) Factor(payer Payer) float64 {
	factor := Find(s.Users, payer.User).Factor
	if s.ByAccount {
		return (factor + Find(s.Accounts, payer.Account).Factor) / 2
	}
	return factor
}
