package plan

import (
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// A budget is looked at only when a job starts, so it never stops one that runs.

func (s *schedule) readBudgets() {
	s.useBudgets(budget.Stand(&s.rules.Site, s.snapshot.Spending, s.snapshot.Jobs, s.now))
}

func (s *schedule) useBudgets(standings budget.Standings) {
	s.plan.Budgets = standings
	for _, standing := range standings {
		if standing.Spent() {
			s.classes.budgets = standings
		}
		if next := standing.NextChange(s.now); !next.IsZero() {
			s.wakeAt(next)
		}
	}
}

// spentBudgetOf gives a budget of the job's that is spent, or nil. It prefers one that holds the job back.
func (t *classTable) spentBudgetOf(j *job.Job) (spent *budget.Standing) {
	if t.budgets == nil || j.Request.Devices() == 0 {
		return nil
	}
	for _, s := range t.budgets.Of(j.Owner.Name, j.Request.Account) {
		if s != nil && s.Spent() && (spent == nil || s.HoldsBack(&j.Request)) {
			spent = s
		}
	}
	return spent
}

// budgetReason reports false unless a budget holds the job back.
func (t *classTable) budgetReason(j *job.Job) (job.Reason, bool) {
	if s := t.spentBudgetOf(j); s != nil && s.HoldsBack(&j.Request) {
		return job.Reason{Code: job.ReasonBudget, Text: "needs more GPU time: " + s.Describe()}, true
	}
	return job.Reason{}, false
}
