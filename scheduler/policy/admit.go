package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Person is whose job it is.
type Person struct {
	Name   string
	Groups []string
	// Operator means that an operator asks, whom no list of users keeps out.
	Operator bool
}

// Cluster says what a request comes to on the site's hardware.
type Cluster interface {
	// Models gives the canonical names that a request matches, and none if it names none.
	Models(request *job.Request) []string
	// UsableModels gives those of the nodes that could hold it.
	UsableModels(request *job.Request) []inventory.Model
	// LeastShare is the least that it could hold on each node.
	LeastShare(request *job.Request) inventory.Share
}

// Admit gives a request as the rules and its queue's defaults leave it, or says why it is refused.
func (s *Site) Admit(r job.Request, who *Person, cluster Cluster) (job.Request, error) {
	r = r.Preferred()
	r.Routed = r.Queue == ""
	if s.HasQueue(job.QueueName(r.QOS)) {
		r.Queue = job.QueueName(r.QOS)
	}
	if r.Maintenance && !who.Operator {
		return r, errors.New("only operators may run a job with --maintenance")
	}
	r.Account = cmp.Or(r.Account, s.User(who.Name).Account)
	if i := slices.IndexFunc(s.Accounts, func(a Account) bool { return a.Users.Include(who) }); r.Account == "" && i >= 0 {
		r.Account = s.Accounts[i].Name
	}
	if err := s.applyRules(&r, who, cluster); err != nil {
		return r, err
	}
	r.Queue = cmp.Or(r.Queue, job.DefaultQueue)
	if !s.HasQueue(r.Queue) {
		return r, s.noSuchQueue(r.Queue)
	}
	q := s.Queue(r.Queue)
	r.Time = cmp.Or(r.Time, time.Duration(q.DefaultTime), time.Duration(q.MaxTime))
	smallest := r.At(r.SmallestSize()) // The planner passes over the sizes that a limit rules out.
	return r, cmp.Or(s.checkAccount(&r, who), q.check(&r, who), r.Check(), s.checkLimits(&smallest, who, cluster), s.checkLicenses(&smallest))
}

func (s *Site) checkAccount(r *job.Request, who *Person) error {
	account, known := s.Account(r.Account)
	if r.Account == "" || len(s.Accounts) == 0 || known && account.Users.admit(who) {
		return nil
	}
	var open []string
	for _, a := range s.Accounts {
		if a.Users.admit(who) {
			open = append(open, a.Name)
		}
	}
	cause := fmt.Sprintf("there is no account named %q", r.Account)
	if known {
		cause = fmt.Sprintf("the account %s is for %s", r.Account, job.List(account.Users))
	}
	if len(open) == 0 {
		return fmt.Errorf("%s; leave out --account", cause)
	}
	return fmt.Errorf("%s; you may use %s", cause, job.List(open))
}

func (q *Queue) check(r *job.Request, who *Person) error {
	listed := q.Users.Include(who) || slices.Contains(q.Accounts, r.Account)
	switch {
	case len(q.Users)+len(q.Accounts) > 0 && !listed && !who.Operator:
		allowed := job.SetAside{Users: q.Users, Accounts: q.Accounts}
		return fmt.Errorf("the queue %s is for %s; use another, or ask an operator", q.Name, allowed.Purpose())
	case q.MaxTime > 0 && r.Time > time.Duration(q.MaxTime):
		return fmt.Errorf("the job asks for %s, but the queue %s allows at most %s; ask for --time %[3]s or less, or use another queue",
			job.FormatDuration(r.Time), q.Name, q.MaxTime)
	case q.Preemptible == job.PreemptNow && r.Preemptible == job.PreemptBetween:
		return fmt.Errorf("the jobs of the queue %s give way at once; leave out --preemptible=between, or use another queue", q.Name)
	}
	return nil
}

// checkLimits refuses a job that a limit would hold back for good.
func (s *Site) checkLimits(r *job.Request, who *Person, cluster Cluster) error {
	limits := s.LimitsOn(who.Name, r.Account, r.Queue)
	if len(limits) == 0 {
		return nil
	}
	gpus, cpus := Amount(cluster.LeastShare(r))*Amount(r.Nodes), Amount(r.CPUs)*Amount(r.Nodes)
	var models []inventory.Model
	if r.Devices() > 0 && slices.ContainsFunc(limits, func(l Limit) bool { return l.Kind == OnModel }) {
		models = cluster.UsableModels(r)
	}
	for _, limit := range limits {
		asked := map[LimitKind]Amount{OnGPUs: gpus, OnCPUs: cpus}[limit.Kind]
		if limit.Kind == OnModel && gpus > limit.Most && len(models) > 0 {
			if models = slices.DeleteFunc(models, limit.Counts); len(models) == 0 {
				asked = gpus
			}
		}
		if asked > limit.Most {
			return fmt.Errorf("the job asks for %s, but %s may hold at most %s at once, so it could never start; ask for less",
				limit.Describe(asked), limit.Scope, limit.Describe(limit.Most))
		}
	}
	return nil
}
