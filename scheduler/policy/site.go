package policy

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Site is the tables of the configuration that say who may run what, and who goes first.
type Site struct {
	Priority Weights   `toml:"priority"`
	Limits   Limits    `toml:"limits"`
	Queues   []Queue   `toml:"queue"`
	Users    []User    `toml:"user"`
	Accounts []Account `toml:"account"`
	Rules    []Rule    `toml:"rule"`
	Licenses []License `toml:"license"`
	// Prices are for a GPU-hour. ModelWeights are what one counts for in fair share and budgets.
	Prices       usage.Rates `toml:"prices"`
	ModelWeights usage.Rates `toml:"weights"`
}

// Weights scale the terms of a priority.
type Weights struct {
	// Age is gained for each day of waiting, and Size for each GPU asked for.
	Age  Points `toml:"age"`
	Size Points `toml:"size"`
	// FairShare goes in full to someone who has used nothing.
	FairShare Points `toml:"fair_share"`
	// RunTime is the most that a job loses for the GPU time that it is forecast to take.
	RunTime Points `toml:"run_time"`
	// HalfLife is how long it takes for past use to count half.
	HalfLife Duration `toml:"half_life"`
}

// Points is job.Points within its bounds.
type Points job.Points

// UnmarshalTOML takes a whole number.
func (p *Points) UnmarshalTOML(value any) error {
	points, err := strconv.ParseInt(fmt.Sprint(value), 10, 64)
	*p = Points(points)
	if err != nil || points < -int64(job.MaxPoints) || points > int64(job.MaxPoints) {
		return fmt.Errorf("%#v is not a whole number from -%d to %[2]d", value, job.MaxPoints)
	}
	return nil
}

// Weight is how much of the cluster someone is due, beside others. 0 stands for the usual 1.
type Weight float64

// UnmarshalTOML takes a whole number too.
func (w *Weight) UnmarshalTOML(value any) error {
	weight, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	*w = Weight(weight)
	if err != nil || !(weight >= 0.001 && weight <= 1e9) {
		return fmt.Errorf("%#v is not a share; write a number above 0, where the usual one is 1", value)
	}
	return nil
}

// Party is a user or an account, with what it is due and held to.
type Party struct {
	Name  string `toml:"name"`
	Share Weight `toml:"share"`
	InAll
	PerUser
	Budget
}

// User is a Party that submits jobs.
type User struct {
	Party
	// Account is charged for the jobs that name none.
	Account string `toml:"account"`
}

// Account is a Party that jobs are charged to.
type Account struct {
	Party
	Users People `toml:"users"`
}

// People are names of users, and of groups after an @. An empty list is everyone.
type People []string

// Include reports whether the list names a person.
func (p People) Include(who *Person) bool {
	return slices.Contains(p, who.Name) || slices.ContainsFunc(who.Groups, func(group string) bool { return slices.Contains(p, "@"+group) })
}

func (p People) admit(who *Person) bool { return len(p) == 0 || who.Operator || p.Include(who) }

// Queue is a [[queue]] table.
type Queue struct {
	Name        job.QueueName `toml:"name"`
	Priority    Points        `toml:"priority"`
	DefaultTime Duration      `toml:"default_time"`
	MaxTime     Duration      `toml:"max_time"`
	InAll
	PerUser
	Users    People   `toml:"users"`
	Accounts []string `toml:"accounts"`
	Nodes    []Glob   `toml:"nodes"`

	Preemptible job.Preemptible `toml:"preemptible"`
	Preempts    []job.QueueName `toml:"preempts"`
	// MinRun is how long its jobs run before they can be preempted.
	MinRun Duration `toml:"min_run"`
	// Turn is how long its jobs give way before they get a turn of the same length, or 0 if they always give way.
	Turn Duration `toml:"turn"`
	// IdleAfter is how long a job's GPUs may be idle while others wait, or 0 for good.
	IdleAfter Duration `toml:"idle_after"`
}

// Glob matches node names.
type Glob string

// UnmarshalText refuses a broken pattern.
func (g *Glob) UnmarshalText(text []byte) error {
	if _, err := path.Match(string(text), ""); err != nil {
		return fmt.Errorf("%q is not a pattern; write it like gpu-* or n[1-4]", text)
	}
	// As a pattern, n[01-16] or "a,b" would match none of the nodes that were meant, in silence.
	if regexp.MustCompile(`[\[,](\d\d+-\d+|\d-\d\d+)[\],]|\d\d,|,\d\d|(^|\])[^\[]*[,\s]`).Match(text) {
		return fmt.Errorf("%q is not one pattern; it takes no commas or spaces, and brackets stand for one character, as in gpu-* or n0[1-4]", text)
	}
	*g = Glob(text)
	return nil
}

// Matches reports whether a node's name fits the pattern.
func (g Glob) Matches(node inventory.NodeName) bool {
	matched, _ := path.Match(string(g), string(node))
	return matched
}

// Uses reports whether the queue's jobs may run on a node.
func (q *Queue) Uses(node inventory.NodeName) bool {
	return len(q.Nodes) == 0 || slices.ContainsFunc(q.Nodes, func(g Glob) bool { return g.Matches(node) })
}

// Yield is how a job of the queue gives way: as the queue has it, or more readily if the job asked to.
func (q *Queue) Yield(asked job.Preemptible) job.Preemptible {
	if q.Preemptible == "" || asked == job.PreemptNow {
		return asked
	}
	return q.Preemptible
}

var plainQueue Queue

// Queue gives one with no settings for a name that has no table.
func (s *Site) Queue(name job.QueueName) *Queue {
	for i := range s.Queues {
		if s.Queues[i].Name == name {
			return &s.Queues[i]
		}
	}
	return &plainQueue
}

// QueueNames lists the queues, the default one first.
func (s *Site) QueueNames() []job.QueueName {
	names := []job.QueueName{job.DefaultQueue}
	for i := range s.Queues {
		if s.Queues[i].Name != job.DefaultQueue {
			names = append(names, s.Queues[i].Name)
		}
	}
	return names
}

// HasQueue reports whether jobs may name a queue.
func (s *Site) HasQueue(name job.QueueName) bool {
	return name == job.DefaultQueue || s.Queue(name) != &plainQueue
}

// User gives a user's own settings.
func (s *Site) User(name string) User {
	if i := slices.IndexFunc(s.Users, func(u User) bool { return u.Name == name }); i >= 0 {
		return s.Users[i]
	}
	return User{Party: Party{Name: name}}
}

// Account does the same for an account, and reports whether it has a table.
func (s *Site) Account(name string) (Account, bool) {
	if i := slices.IndexFunc(s.Accounts, func(a Account) bool { return a.Name == name }); i >= 0 {
		return s.Accounts[i], true
	}
	return Account{Party: Party{Name: name}}, false
}

// NamesGroups reports whether admitting a job could depend on its owner's groups.
func (s *Site) NamesGroups() bool {
	return len(s.Rules) > 0 || slices.ContainsFunc(s.Queues, func(q Queue) bool { return len(q.Users) > 0 }) ||
		slices.ContainsFunc(s.Accounts, func(a Account) bool { return len(a.Users) > 0 })
}

func (d Duration) String() string { return job.FormatDuration(time.Duration(d)) }
