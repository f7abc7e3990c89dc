package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Fault is a mistake in a site's tables that shows only once all are read.
type Fault struct {
	Table string
	// Position counts the tables of that name from 0. Key is empty for the table as a whole.
	Position int
	Key      string
	Cause    error
}

var queueNamePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]*$`) })

// Check gives the first fault, or nil.
func (s *Site) Check() *Fault {
	if key, err := s.Priority.check(); err != nil {
		return &Fault{"priority", 0, key, err}
	}
	for table, rates := range map[string]usage.Rates{"prices": s.Prices, "weights": s.ModelWeights} {
		if first, second := rates.Twins(); first != "" {
			return &Fault{table, 0, second, fmt.Errorf("it is the same model as %s; keep one of the two", first)}
		}
	}
	for _, table := range []struct {
		name  string
		count int
		check func(position int) (key string, err error)
	}{
		{"queue", len(s.Queues), s.checkQueue},
		{"user", len(s.Users), s.checkUser},
		{"account", len(s.Accounts), func(i int) (string, error) { return checkName(s.Accounts, i, func(a Account) string { return a.Name }) }},
		{"license", len(s.Licenses), s.checkLicenseTable},
		{"rule", len(s.Rules), func(i int) (string, error) { return s.checkRule(&s.Rules[i]) }},
	} {
		for i := range table.count {
			if key, err := table.check(i); err != nil {
				return &Fault{table.name, i, key, err}
			}
		}
	}
	return nil
}

func (w *Weights) check() (string, error) {
	switch negative := errors.New("it cannot be negative; 0 turns the term off"); {
	case w.Age < 0:
		return "age", negative
	case w.FairShare < 0:
		return "fair_share", negative
	case w.RunTime < 0:
		return "run_time", negative
	case w.HalfLife <= 0:
		return "half_life", errors.New("it must be more than 0; fair_share = 0 turns fair share off")
	}
	return "", nil
}

func checkName[T any](tables []T, i int, nameOf func(T) string) (string, error) {
	switch name := nameOf(tables[i]); {
	case name == "":
		return "", errors.New("the table has no name; add one")
	case slices.ContainsFunc(tables[:i], func(earlier T) bool { return nameOf(earlier) == name }):
		return "name", fmt.Errorf("an earlier table is also named %q; merge the two", name)
	}
	return "", nil
}

func (s *Site) checkUser(i int) (string, error) {
	if _, known := s.Account(s.Users[i].Account); !known && s.Users[i].Account != "" && len(s.Accounts) > 0 {
		return "account", fmt.Errorf("there is no account named %q; add an [[account]] table for it", s.Users[i].Account)
	}
	return checkName(s.Users, i, func(u User) string { return u.Name })
}

func (s *Site) checkQueue(i int) (string, error) {
	q := &s.Queues[i]
	switch key, err := checkName(s.Queues, i, func(q Queue) string { return string(q.Name) }); {
	case err != nil:
		return key, err
	case len(q.Name) > 64 || !queueNamePattern().MatchString(string(q.Name)):
		return "name", fmt.Errorf("%q is not a queue's name; use up to 64 letters, digits and the marks _ . -", q.Name)
	case q.MaxTime > 0 && q.DefaultTime > q.MaxTime:
		return "default_time", fmt.Errorf("%s is more than the queue's max_time of %s", q.DefaultTime, q.MaxTime)
	}
	for _, account := range q.Accounts {
		if _, known := s.Account(account); !known {
			return "accounts", fmt.Errorf("there is no account named %q; add an [[account]] table for it", account)
		}
	}
	for _, other := range q.Preempts {
		if !s.HasQueue(other) {
			return "preempts", s.noSuchQueue(other)
		}
		if other == q.Name {
			return "preempts", errors.New("a queue cannot preempt itself; with preemptible = true its jobs give way to those of other queues")
		}
		if s.leadsTo(other, q.Name, map[job.QueueName]bool{}) {
			return "preempts", fmt.Errorf("%q and %q would preempt each other without end; take one out", q.Name, other)
		}
	}
	return "", nil
}

func (s *Site) leadsTo(from, to job.QueueName, seen map[job.QueueName]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(s.Queue(from).Preempts, func(next job.QueueName) bool { return s.leadsTo(next, to, seen) })
}

func (s *Site) noSuchQueue(name job.QueueName) error {
	if len(s.QueueNames()) == 1 {
		return fmt.Errorf("there is no queue named %.80q; there is only %q", name, job.DefaultQueue)
	}
	return fmt.Errorf("there is no queue named %.80q; there are %s", name, job.List(s.QueueNames()))
}

func (s *Site) checkRule(r *Rule) (string, error) {
	_, known := s.Account(r.Set.Account)
	switch {
	case r.When.program == nil:
		return "", errors.New(`the table has no condition; add when = "true" for all jobs`)
	case r.Set.empty() == (r.Reject == ""):
		return "", errors.New("a rule needs either set or reject")
	case r.Set.Queue != "" && !s.HasQueue(r.Set.Queue):
		return "set", s.noSuchQueue(r.Set.Queue)
	case r.Set.Account != "" && !known && len(s.Accounts) > 0:
		return "set", fmt.Errorf("there is no account named %q; add an [[account]] table for it", r.Set.Account)
	}
	// Otherwise it would load, and then refuse every job that it matches.
	sample := job.Request{Nodes: 1, GPUNeed: job.GPUNeed{GPUs: inventory.WholeGPU}}
	r.Set.applyTo(&sample)
	return "set", sample.Check()
}
