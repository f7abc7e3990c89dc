package state

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Site is what operators have set that is neither a job's nor a node's. Its lists are never changed once made.
type Site struct {
	Overrides    policy.Overrides   `json:"overrides,omitempty"`
	LastChange   rank.ChangeID      `json:"last_change,omitempty"`
	SetAsides    []job.SetAside     `json:"set_asides,omitempty"`
	LastSetAside job.SetAsideID     `json:"last_set_aside,omitempty"`
	Registry     trust.Registry     `json:"roll,omitzero"`
	Prices       usage.PriceHistory `json:"prices,omitempty"`
	// Down has the nodes that have been said to be down, and BudgetAlarms what has been said of each budget.
	Down         []inventory.NodeName `json:"down,omitempty"`
	BudgetAlarms []BudgetAlarm        `json:"budget_alarms,omitempty"`
	Backup       Backup               `json:"backup,omitzero"`
}

// BudgetAlarm is a budget that is low, or spent, in its present period.
type BudgetAlarm struct {
	User    string `json:"user,omitempty"`
	Account string `json:"account,omitempty"`
	Spent   bool   `json:"spent,omitempty"`
}

// Backup is the stamp that a copy of the database bears.
type Backup struct {
	At         time.Time  `json:"at"`
	LastNumber job.Number `json:"last_number"`
}

// Nothing tells a restored database which ids were issued after it was copied: the one node that knows may
// be silent. So it leaves out more than could have been. Counting by the clock also keeps a second restore
// of one copy clear of the first. A faster count would soon take ids beyond the 32 bits that Slurm's programs allow.
const (
	idsInABurst = 1_000_000
	timePerID   = 100 * time.Millisecond
)

// SkipLostIDs gives the number to go on from. Once a job has a later one, the stamp has done its work.
func (b Backup) SkipLostIDs(last job.Number, now time.Time) job.Number {
	if b.At.IsZero() || last > b.LastNumber {
		return last
	}
	return last + idsInABurst + job.Number(max(now.Sub(b.At), 0)/timePerID)
}
