package policy

import (
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Outline is what a user may know of a site's settings, beside its queues.
type Outline struct {
	// DefaultQueue takes the jobs that name none, unless a rule picks another for some of them.
	DefaultQueue job.QueueName
	Accounts     []AccountOutline
}

// AccountOutline is an account as one user sees it.
type AccountOutline struct {
	Name  string
	Share Weight
	// Usable means that the user may charge jobs to it. Users is given only to operators.
	Usable bool
	Users  People
}

// OutlineFor gives what a person may know.
func (s *Site) OutlineFor(who *Person) Outline {
	outline := Outline{DefaultQueue: job.DefaultQueue}
	for _, rule := range s.Rules {
		if rule.When.isOnlyForNoQueue() && rule.Set.Queue != "" && outline.DefaultQueue == job.DefaultQueue {
			outline.DefaultQueue = rule.Set.Queue
		}
	}
	for _, account := range s.Accounts {
		one := AccountOutline{Name: account.Name, Share: account.Share, Usable: account.Users.admit(who)}
		if who.Operator {
			one.Users = account.Users
		}
		outline.Accounts = append(outline.Accounts, one)
	}
	return outline
}

func (c *Condition) isOnlyForNoQueue() bool {
	return c.program != nil && strings.ReplaceAll(strings.Join(strings.Fields(c.program.Source().String()), ""), "'", `"`) == `job.queue==""`
}
