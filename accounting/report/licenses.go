package report

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// Licenses adds up the use of some licenses over a period.
func (l *Ledger) Licenses(ctx context.Context, licenses []policy.License, from, to time.Time) (map[job.LicenseName]policy.LicenseHistory, error) {
	holds, err := l.Source.LicenseHolds(ctx, Period{Millis(from.UnixMilli()), Millis(to.UnixMilli())})
	if err != nil {
		return nil, err
	}
	edges := map[job.LicenseName][]licenseEdge{}
	for i := range holds {
		h := &holds[i]
		held, _ := job.AppendList(nil, h.Licenses, job.ParseLicense) // They were checked when the job was submitted.
		for _, license := range held {
			edges[license.Name] = append(edges[license.Name], licenseEdge{h.From, h, license.Count}, licenseEdge{h.To, h, -license.Count})
		}
	}
	used := map[job.LicenseName]policy.LicenseHistory{}
	for _, license := range licenses {
		used[license.Name] = sweepLicense(&license, edges[license.Name])
	}
	return used, nil
}

// licenseEdge is the start of a hold, or with a negative count its end.
type licenseEdge struct {
	at    time.Time
	hold  *usage.LicenseHold
	count int
}

// sharedLicense is what one attempt has taken for all its nodes, or one node for all its jobs.
type sharedLicense struct {
	since time.Time
	count int
	users []string
}

// sweepLicense divides the time of a node's license evenly among the jobs that share it.
func sweepLicense(license *policy.License, edges []licenseEdge) policy.LicenseHistory {
	slices.SortStableFunc(edges, func(a, b licenseEdge) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.count, b.count)) })
	history, taken, inUse := policy.LicenseHistory{ByUser: map[string]policy.LicenseSeconds{}}, map[string]*sharedLicense{}, 0
	for _, edge := range edges {
		key := edge.hold.Attempt
		if license.Per == policy.PerNode {
			key, edge.count = string(edge.hold.Node), cmp.Compare(edge.count, 0)
		}
		shared := taken[key]
		if shared == nil {
			shared = &sharedLicense{since: edge.at, count: edge.count}
			taken[key], inUse = shared, inUse+edge.count
			history.Peak = max(history.Peak, inUse)
		}
		held := policy.LicenseSeconds(edge.at.Sub(shared.since).Seconds() * float64(shared.count))
		history.Held, shared.since = history.Held+held, edge.at
		for _, user := range shared.users {
			history.ByUser[user] += held / policy.LicenseSeconds(len(shared.users))
		}
		if edge.count > 0 {
			shared.users = append(shared.users, edge.hold.User)
			continue
		}
		i := slices.Index(shared.users, edge.hold.User)
		if shared.users = slices.Delete(shared.users, i, i+1); len(shared.users) == 0 {
			inUse -= shared.count
			delete(taken, key)
		}
	}
	return history
}
