package wire

import (
	"math"

	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

func fromScope(s policy.Scope) *v1.Scope {
	return &v1.Scope{User: s.User, Account: s.Account, Queue: string(s.Queue)}
}

func toScope(s *v1.Scope) policy.Scope {
	return policy.Scope{User: s.GetUser(), Account: s.GetAccount(), Queue: job.QueueName(s.GetQueue())}
}

// FromLimit converts a limit with its use.
func FromLimit(l policy.LimitUse) *v1.LimitUse {
	return &v1.LimitUse{Scope: fromScope(l.Scope), Kind: string(l.Kind), Model: l.Model, Most: l.Number(l.Most), Used: l.Number(l.Used)}
}

// ToLimit converts a limit with its use.
func ToLimit(l *v1.LimitUse) policy.LimitUse {
	limit := policy.Limit{Scope: toScope(l.GetScope()), Kind: policy.LimitKind(l.GetKind()), Model: l.GetModel()}
	amount := func(number float64) policy.Amount { return policy.Amount(math.Round(number / limit.Number(1))) }
	limit.Most = amount(l.GetMost())
	return policy.LimitUse{Limit: limit, Used: amount(l.GetUsed())}
}

// FromBudget leaves out who has spent it, and how fast.
func FromBudget(s *budget.Standing) *v1.Budget {
	return &v1.Budget{
		Scope: fromScope(s.Scope), GpuSeconds: float64(*s.GPUTime), UsedGpuSeconds: float64(s.Used),
		Period: string(s.Period), WhenSpent: string(s.WhenSpent), From: fromTime(s.From), Until: fromTime(s.Until),
	}
}

// ToBudget converts how a budget stands.
func ToBudget(b *v1.Budget) *budget.Standing {
	return &budget.Standing{
		Scope: toScope(b.GetScope()), Used: policy.GPUTime(b.GetUsedGpuSeconds()), From: toTime(b.GetFrom()), Until: toTime(b.GetUntil()),
		Budget: policy.Budget{GPUTime: new(policy.GPUTime(b.GetGpuSeconds())), Period: policy.BudgetPeriod(b.GetPeriod()), WhenSpent: policy.WhenSpent(b.GetWhenSpent())},
	}
}

// FromLicenseUse converts a license with its use.
func FromLicenseUse(l policy.LicenseUse) *v1.LicenseUse {
	out := &v1.LicenseUse{
		Name: string(l.Name), Per: string(l.Per), Count: int32(l.Count), InUse: int32(l.InUse), Waiting: int32(l.Waiting), Jobs: Each(l.Jobs, FromID),
		Peak: int32(l.Peak), HeldSeconds: float64(l.Held), HeldSecondsByUser: map[string]float64{},
	}
	for user, held := range l.ByUser {
		out.HeldSecondsByUser[user] = float64(held)
	}
	return out
}

// ToLicenseUse converts a license with its use.
func ToLicenseUse(l *v1.LicenseUse) policy.LicenseUse {
	history := policy.LicenseHistory{Held: policy.LicenseSeconds(l.GetHeldSeconds()), Peak: int(l.GetPeak()), ByUser: map[string]policy.LicenseSeconds{}}
	for user, held := range l.GetHeldSecondsByUser() {
		history.ByUser[user] = policy.LicenseSeconds(held)
	}
	return policy.LicenseUse{
		Name: job.LicenseName(l.GetName()), Per: policy.LicenseUnit(l.GetPer()), Count: policy.Seats(l.GetCount()),
		InUse: int(l.GetInUse()), Waiting: int(l.GetWaiting()), Jobs: Each(l.GetJobs(), ToID), LicenseHistory: history,
	}
}

// FromPeriod converts a request for the licenses' use.
func FromPeriod(p job.Period) *v1.ListLicensesRequest {
	return &v1.ListLicensesRequest{From: fromTime(p.From), To: fromTime(p.To)}
}

// ToPeriod converts a request for the licenses' use.
func ToPeriod(r *v1.ListLicensesRequest) job.Period {
	return job.Period{From: toTime(r.GetFrom()), To: toTime(r.GetTo())}
}
