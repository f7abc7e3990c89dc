package plan

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// missingLicenseReason explains a job that asks for more of a license than the cluster has now.
func (e *explainer) missingLicenseReason(next queueEntry) (job.Reason, bool) {
	for _, asked := range next.job.Request.Licenses {
		i := e.pass.rules.LicenseIndex(asked.Name)
		if i < 0 {
			return job.Reason{Code: job.ReasonLicense, Text: fmt.Sprintf("needs the license %s, which the cluster no longer has", asked.Name)}, true
		}
		if license := &e.pass.rules.Licenses[i]; license.Takes(asked.Count, next.nodeCount) > int(*license.Count) {
			text := fmt.Sprintf("needs %s, and the cluster has %d", countLicenses(license.Takes(asked.Count, next.nodeCount), asked.Name), *license.Count)
			return job.Reason{Code: job.ReasonLicense, Text: text}, true
		}
	}
	return job.Reason{}, false
}

func countLicenses(count int, name job.LicenseName) string {
	return job.Count(count, string(name)+" license")
}

// licenseShortage is a license that keeps a job from starting now.
type licenseShortage struct {
	reason  job.Reason
	pool    *licensePool
	holders []blocker
}

// licenseShortageOf gives nil unless a license is in the job's way. It takes the nodes that have room for the job.
func (e *explainer) licenseShortageOf(next queueEntry, withRoom []placement) *licenseShortage {
	licenses := &e.pass.nodes.licenses
	for _, need := range next.eligible.licenses {
		pool := &licenses.pools[need.pool]
		lacking := func(q licenseQuery) bool {
			nodes, available := licenses.narrow(nil, need, q)
			usable := slices.DeleteFunc(slices.Clone(withRoom), func(place placement) bool { return !nodes.allows(place.node.position) })
			holding := licenses.holdingNodes(q)
			slices.SortStableFunc(usable, func(a, b placement) int {
				return int(oneIf(holding.allows(b.node.position)) - oneIf(holding.allows(a.node.position)))
			})
			return !available || len(withRoom) >= next.nodeCount && (len(usable) < next.nodeCount || licenses.lacks(need, q, usable[:next.nodeCount]))
		}
		if lacking(licenseQuery{shape: shape{resourceDemand: next.resourceDemand}, until: 1}) {
			return heldLicense(pool, pool.Takes(need.count, next.nodeCount))
		}
		if len(withRoom) < next.nodeCount || !lacking(licenses.queryAt(next.shape, viewActual, 0)) {
			continue
		}
		own := slices.IndexFunc(pool.holders, func(h licenseHolder) bool { return h.booking().job.ID == next.job.ID })
		ahead := &licensePool{holders: pool.holders}
		if own >= 0 {
			ahead.holders = pool.holders[:own]
		}
		if reserved := holdersOf([]*licensePool{ahead}, func(b *booking) bool { return b.Reserved() }); len(reserved) > 0 {
			text := fmt.Sprintf("would delay job %s, which has reserved the %s license", reserved[0].job.ID, pool.Name)
			return &licenseShortage{job.Reason{Code: job.ReasonLicense, Text: text, BlockedBy: jobsOf(reserved[:1])}, pool, reserved[:1]}
		}
	}
	return nil
}

func heldLicense(pool *licensePool, wanted int) *licenseShortage {
	holders := holdersOf([]*licensePool{pool}, func(b *booking) bool { return !b.Reserved() })
	var users []string
	for _, holder := range holders {
		if name := holder.job.Owner.Name; !slices.Contains(users, name) {
			users = append(users, name)
		}
	}
	text := fmt.Sprintf("needs %s; %d of %d in use by %s", countLicenses(wanted, pool.Name), pool.now.count, *pool.Count, job.List(users))
	if pool.Per == policy.PerNode {
		text = fmt.Sprintf("needs a node with the %s license; %d of %d in use by %s, with no room there", pool.Name, pool.now.count, *pool.Count, job.List(users))
	}
	return &licenseShortage{job.Reason{Code: job.ReasonLicense, Text: text, BlockedBy: jobsOf(holders)}, pool, holders}
}

// describe names the first of the holders, the soonest to end first.
func (s *licenseShortage) describe() (lines []string) {
	const shown = 8
	if s == nil {
		return nil
	}
	slices.SortStableFunc(s.holders, func(a, b blocker) int { return cmp.Compare(a.To, b.To) })
	for _, b := range s.holders[:min(len(s.holders), shown)] {
		what := countLicenses(b.job.Request.LicenseCount(s.pool.Name), s.pool.Name)
		if s.pool.Per == policy.PerNode {
			what = fmt.Sprintf("the %s license of %s", s.pool.Name, b.node.Name)
		}
		lines = append(lines, describeHolding(b, what))
	}
	if len(s.holders) > shown {
		lines = append(lines, fmt.Sprintf("%d more jobs hold it; `tessel licenses` lists them.", len(s.holders)-shown))
	}
	return lines
}
