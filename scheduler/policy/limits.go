package policy

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// GPUs is a limit on what may be held at once.
type GPUs inventory.Share

// UnmarshalTOML takes fractions too.
func (g *GPUs) UnmarshalTOML(value any) error {
	count, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	if err != nil || !(count >= 0 && count <= 1e6) {
		return fmt.Errorf("%#v is not a number of GPUs; write it like 8 or 0.5", value)
	}
	*g = GPUs(inventory.Share(math.Round(count*1000)) * (inventory.WholeGPU / 1000))
	return nil
}

// Jobs is a limit on a number of jobs. 0 stands for none.
type Jobs int

// UnmarshalTOML refuses a limit that would admit no job.
func (j *Jobs) UnmarshalTOML(value any) error {
	count, ok := value.(int64)
	*j = Jobs(count)
	if !ok || count < 1 {
		return fmt.Errorf("%#v is not a whole number, 1 or more; leave the key out for no limit", value)
	}
	return nil
}

// InAll are the limits on all the jobs of a user, an account or a queue together.
type InAll struct {
	MaxGPUs        *GPUs              `toml:"max_gpus"`
	MaxGPUsByModel map[string]GPUs    `toml:"max_gpus_by_model"`
	MaxJobs        Jobs               `toml:"max_jobs"`
	MaxCPUs        inventory.MilliCPU `toml:"max_cpus"`
	MaxWaiting     Jobs               `toml:"max_waiting"`
}

// PerUser are the same limits on each user's part of some jobs.
type PerUser struct {
	GPUsPerUser        *GPUs              `toml:"gpus_per_user"`
	GPUsPerUserByModel map[string]GPUs    `toml:"gpus_per_user_by_model"`
	JobsPerUser        Jobs               `toml:"jobs_per_user"`
	CPUsPerUser        inventory.MilliCPU `toml:"cpus_per_user"`
	WaitingPerUser     Jobs               `toml:"waiting_per_user"`
}

func (p *PerUser) limits() InAll {
	return InAll{p.GPUsPerUser, p.GPUsPerUserByModel, p.JobsPerUser, p.CPUsPerUser, p.WaitingPerUser}
}

// Limits hold for each user and account that has none of its own.
type Limits struct {
	PerUser
	GPUsPerAccount        *GPUs              `toml:"gpus_per_account"`
	GPUsPerAccountByModel map[string]GPUs    `toml:"gpus_per_account_by_model"`
	JobsPerAccount        Jobs               `toml:"jobs_per_account"`
	CPUsPerAccount        inventory.MilliCPU `toml:"cpus_per_account"`
	WaitingPerAccount     Jobs               `toml:"waiting_per_account"`
}

func (l *Limits) perAccount() InAll {
	return InAll{l.GPUsPerAccount, l.GPUsPerAccountByModel, l.JobsPerAccount, l.CPUsPerAccount, l.WaitingPerAccount}
}

// orElse takes the usual limits where it has none.
func (l InAll) orElse(usual InAll) InAll {
	byModel := usual.MaxGPUsByModel
	if len(l.MaxGPUsByModel) > 0 {
		byModel = map[string]GPUs{}
		for name, most := range usual.MaxGPUsByModel {
			if !slices.ContainsFunc(slices.Collect(maps.Keys(l.MaxGPUsByModel)), func(own string) bool { return strings.EqualFold(own, name) }) {
				byModel[name] = most
			}
		}
		maps.Copy(byModel, l.MaxGPUsByModel)
	}
	return InAll{cmp.Or(l.MaxGPUs, usual.MaxGPUs), byModel, cmp.Or(l.MaxJobs, usual.MaxJobs), cmp.Or(l.MaxCPUs, usual.MaxCPUs), cmp.Or(l.MaxWaiting, usual.MaxWaiting)}
}

func (l InAll) limitsHolding() bool {
	return l.MaxGPUs != nil || len(l.MaxGPUsByModel) > 0 || l.MaxJobs > 0 || l.MaxCPUs > 0
}

// Scope is the jobs that a limit counts: those that agree with it in each field that is set.
type Scope struct {
	User, Account string
	Queue         job.QueueName
}

// Covers reports whether the scope counts the jobs of a narrower one.
func (s Scope) Covers(other Scope) bool {
	return (s.User == "" || s.User == other.User) && (s.Account == "" || s.Account == other.Account) && (s.Queue == "" || s.Queue == other.Queue)
}

func (s Scope) String() string {
	switch {
	case s.Account != "" && s.User != "":
		return fmt.Sprintf("the user %s in the account %s", s.User, s.Account)
	case s.Account != "":
		return "the account " + s.Account
	case s.Queue == "":
		return "the user " + s.User
	case s.User == "":
		return "the queue " + string(s.Queue)
	default:
		return fmt.Sprintf("the user %s in the queue %s", s.User, s.Queue)
	}
}

// Label is String for a table.
func (s Scope) Label() string {
	return job.Printable(strings.ReplaceAll(strings.TrimPrefix(s.String(), "the "), " in the ", " in "))
}

// LimitKind is what a limit counts.
type LimitKind string

// The kinds of limit. All but the last are on what jobs hold at once.
const (
	OnGPUs    LimitKind = "gpus"
	OnModel   LimitKind = "gpus_by_model"
	OnJobs    LimitKind = "jobs"
	OnCPUs    LimitKind = "cpus"
	OnWaiting LimitKind = "waiting"
)

// Amount is in the unit of a limit's kind: an inventory.Share, an inventory.MilliCPU, or one job.
type Amount int64

// Limit is the most that a scope may have of one thing.
type Limit struct {
	Scope
	Kind  LimitKind
	Model string
	Most  Amount
}

// LimitUse is a limit with how much of it is taken.
type LimitUse struct {
	Limit
	Used Amount
}

// Counts reports whether the limit is on a model's GPUs. It is slow.
func (l *Limit) Counts(model inventory.Model) bool { return (&inventory.GPU{Model: model}).Is(l.Model) }

// HeldIn is what an attempt's parts count for. The test stands in for Counts.
func (l *Limit) HeldIn(parts []job.Part, counts func(inventory.Model) bool) (held Amount) {
	if l.Kind == OnJobs {
		return 1
	}
	for i := range parts {
		if l.Kind == OnCPUs {
			held += Amount(parts[i].CPUs)
			continue
		}
		for k := range parts[i].Devices {
			if device := &parts[i].Devices[k]; l.Kind == OnGPUs || counts(device.Model) {
				held += Amount(device.Share)
			}
		}
	}
	return held
}

// Number gives an amount in GPUs, CPUs or jobs.
func (l *Limit) Number(amount Amount) float64 {
	switch l.Kind {
	case OnGPUs, OnModel:
		return inventory.Share(amount).Float()
	case OnCPUs:
		return inventory.MilliCPU(amount).Float()
	default:
		return float64(amount)
	}
}

// Unit gives a word such as "A100 GPU".
func (l *Limit) Unit() string {
	return map[LimitKind]string{OnGPUs: "GPU", OnModel: job.Printable(l.Model) + " GPU", OnCPUs: "CPU", OnJobs: "running job", OnWaiting: "waiting job"}[l.Kind]
}

// Describe gives a phrase such as "8 GPUs".
func (l *Limit) Describe(amount Amount) string {
	if number := l.Number(amount); number != 1 {
		return fmt.Sprintf("%.6g %ss", number, l.Unit())
	}
	return "1 " + l.Unit()
}

// LimitsOn lists those on a user's jobs in an account and a queue.
func (s *Site) LimitsOn(user, accountName string, queue job.QueueName) (limits []Limit) {
	add := func(scope Scope, l InAll) {
		if l.MaxGPUs != nil {
			limits = append(limits, Limit{scope, OnGPUs, "", Amount(*l.MaxGPUs)})
		}
		if len(l.MaxGPUsByModel) > 0 {
			for _, model := range slices.Sorted(maps.Keys(l.MaxGPUsByModel)) {
				limits = append(limits, Limit{scope, OnModel, model, Amount(l.MaxGPUsByModel[model])})
			}
		}
		for _, limit := range [...]Limit{{scope, OnJobs, "", Amount(l.MaxJobs)}, {scope, OnCPUs, "", Amount(l.MaxCPUs)}, {scope, OnWaiting, "", Amount(l.MaxWaiting)}} {
			if limit.Most > 0 {
				limits = append(limits, limit)
			}
		}
	}
	own, q := s.User(user), s.Queue(queue)
	add(Scope{User: user}, own.InAll.orElse(own.limits()).orElse(s.Limits.limits()))
	if account, _ := s.Account(accountName); accountName != "" {
		add(Scope{Account: accountName}, account.orElse(s.Limits.perAccount()))
		add(Scope{User: user, Account: accountName}, account.limits())
	}
	add(Scope{Queue: queue}, q.InAll)
	add(Scope{User: user, Queue: queue}, q.limits())
	return limits
}

// allLimits gives the limits of every table.
func (s *Site) allLimits() []InAll {
	all := []InAll{s.Limits.limits(), s.Limits.perAccount()}
	for i := range s.Queues {
		all = append(all, s.Queues[i].InAll, s.Queues[i].limits())
	}
	for _, party := range s.Parties() {
		all = append(all, party.InAll, party.limits())
	}
	return all
}

// Parties gives each user and account that has a table.
func (s *Site) Parties() iter.Seq2[Scope, *Party] {
	return func(yield func(Scope, *Party) bool) {
		for i := range s.Users {
			if !yield(Scope{User: s.Users[i].Name}, &s.Users[i].Party) {
				return
			}
		}
		for i := range s.Accounts {
			if !yield(Scope{Account: s.Accounts[i].Name}, &s.Accounts[i].Party) {
				return
			}
		}
	}
}

// LimitsHolding reports whether any limit is on what jobs hold.
func (s *Site) LimitsHolding() bool { return slices.ContainsFunc(s.allLimits(), InAll.limitsHolding) }

// UnknownModels has a sentence for each model that a price, a weight or a limit names, and that none of some GPUs is.
func (s *Site) UnknownModels(gpus []inventory.GPU) (notes []string) {
	var models []inventory.Model
	for i := range gpus {
		models = append(models, gpus[i].Model)
	}
	slices.Sort(models)
	check := func(what string, names iter.Seq[string], byArch bool) {
		for _, name := range slices.Sorted(names) {
			known := slices.ContainsFunc(gpus, func(gpu inventory.GPU) bool {
				return (&inventory.GPU{Model: gpu.Model}).Is(name) || byArch && (&inventory.GPU{Arch: gpu.Arch}).Is(name)
			})
			note := fmt.Sprintf("No GPU is of the model %q, which has a %s; the models are: %s.", name, what, job.List(slices.Compact(slices.Clone(models))))
			if !known && name != "*" && len(gpus) > 0 && !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	check("price", maps.Keys(s.Prices), true)
	for i := range gpus {
		if _, priced := s.Prices.Of(gpus[i].Model, gpus[i].Arch); !priced && len(s.Prices) > 0 {
			notes = append(notes, fmt.Sprintf(`The model %s has no price, so a row of a report that includes its use has no cost. Add it, or "*", to [prices].`, gpus[i].Model))
		}
	}
	check("weight", maps.Keys(s.ModelWeights), false)
	for _, limits := range s.allLimits() {
		check("limit", maps.Keys(limits.MaxGPUsByModel), false)
	}
	return notes
}

func (g GPUs) String() string { return inventory.Share(g).String() }
