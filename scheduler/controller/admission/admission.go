// Package admission decides whether a request may wait in this cluster, and in what form. It is pure, and each
// error that it gives is the request's fault.
package admission

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Admit gives a request as the site's rules leave it, if they allow it and some node could meet it.
func Admit(request job.Request, who *policy.Person, nodes []plan.Node, rules *policy.Policy) (job.Request, error) {
	if choices := queueChoices(&request, rules); len(choices) > 1 {
		return admitToAnyOf(choices, request, who, nodes, rules)
	}
	if request.Origin.AllGPUs {
		return admitWithAllGPUs(request, who, nodes, rules)
	}
	admitted, err := rules.Admit(localise(request.Preferred(), nodes, rules), who, plan.Cluster{Nodes: nodes, Rules: rules})
	if admitted.NoRerun { // A rule may have given it retries.
		admitted.Retries, admitted.RerunIfLost, admitted.TimeoutRequeues = 0, false, 0
	}
	if err == nil {
		err = plan.Check(&admitted, nodes, rules)
	}
	return admitted, err
}

// queueChoices gives the queues that exist, of those that a request lists with commas as Slurm's partitions are.
func queueChoices(r *job.Request, rules *policy.Policy) []job.QueueName {
	var choices []job.QueueName
	for text := range strings.SplitSeq(string(r.Queue), ",") {
		if name := job.QueueName(text); name != "" && rules.HasQueue(name) && !slices.Contains(choices, name) {
			choices = append(choices, name)
		}
	}
	return choices
}

// admitToAnyOf takes the first queue that accepts a request.
func admitToAnyOf(queues []job.QueueName, request job.Request, who *policy.Person, nodes []plan.Node, rules *policy.Policy) (job.Request, error) {
	var refusals []string
	for _, request.Queue = range queues {
		admitted, err := Admit(request, who, nodes, rules)
		if err == nil {
			return admitted, nil
		}
		refusals = append(refusals, fmt.Sprintf("In %s: %v.", request.Queue, err))
	}
	return request, fmt.Errorf("none of its queues accepts the job. %s", strings.Join(refusals, " "))
}

// localise fits a request that was written for another cluster to this one.
func localise(r job.Request, nodes []plan.Node, rules *policy.Policy) job.Request {
	origin := r.Origin
	r.Origin.Features, r.Origin.Packs, r.Origin.Spreads = nil, false, job.Amounts{}
	r.Origin.Range, r.Origin.Resources, r.Licenses = false, nil, licensesOf(&r, rules)
	if origin.Range {
		r.SetSizes(sizesThatFit(&r, nodes, rules))
	}
	if choices := queueChoices(&r, rules); len(choices) > 0 {
		r.Queue = choices[0]
	} else if origin.Queue == r.Queue && len(rules.QueueNames()) == 1 {
		r.Queue = ""
	}
	if len(origin.Dialects) > 0 {
		r.NotOn = slices.DeleteFunc(slices.Clone(r.NotOn), func(name inventory.NodeName) bool {
			return !slices.ContainsFunc(nodes, func(n plan.Node) bool { return n.Name == name })
		})
	}
	if len(r.Models) == 0 && r.Devices() > 0 {
		for _, feature := range origin.Features {
			if plan.NamesModel(feature, nodes, rules) && !slices.Contains(r.Models, feature) {
				r.Models = append(r.Models, feature)
			}
		}
	}
	// On as few nodes as will hold them, since the script runs only on the first.
	for count, tried := 1, 0; origin.Packs && count < r.Nodes && count <= len(nodes); count++ {
		if each := (r.Nodes + count - 1) / count; each != tried {
			if packed, possible := r.Packed(count); possible && plan.Check(&packed, nodes, rules) == nil {
				return packed
			}
			tried = each
		}
	}
	return spreadIfTooLarge(r, origin.Spreads, nodes, rules)
}

// licensesOf gives a request's licenses by the site's own names, with those of its other resources that are licenses here.
func licensesOf(r *job.Request, rules *policy.Policy) (licenses []job.License) {
	for i, asked := range slices.Concat(r.Licenses, r.Origin.Resources) {
		if len(r.Origin.Dialects) > 0 && rules.LicenseIndex(asked.Name) < 0 {
			if plain := job.LicenseName(licenseAffix().ReplaceAllString(string(asked.Name), "")); rules.LicenseIndex(plain) >= 0 {
				asked.Name = plain
			}
		}
		named := slices.ContainsFunc(licenses, func(other job.License) bool { return other.Name == asked.Name })
		if !named && (i < len(r.Licenses) || rules.LicenseIndex(asked.Name) >= 0) {
			licenses = append(licenses, asked)
		}
	}
	return licenses
}

// licenseAffix matches what other sites add to a program's name, as in abaqus_lic and nastran@slurmdb.
var licenseAffix = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^lic(en[cs]es?)?_|_lic(en[cs]es?)?$|@.*`) })

// sizesThatFit keeps a few of a range's sizes, evenly spread over those that the cluster can give. If it can give none, the
// smallest is left to say why.
func sizesThatFit(r *job.Request, nodes []plan.Node, rules *policy.Policy) (kept []job.Size) {
	const most = 16
	first := slices.IndexFunc(r.Sizes, func(size job.Size) bool {
		fixed := r.At(size)
		fixed.Sizes = nil
		return plan.Check(&fixed, nodes, rules) == nil
	})
	if first < 0 {
		return []job.Size{r.SmallestSize()}
	}
	fitting := r.Sizes[first:]
	for i := range most {
		kept = append(kept, fitting[i*(len(fitting)-1)/(most-1)])
	}
	return kept
}

// spreadIfTooLarge takes as few nodes as will hold a request.
func spreadIfTooLarge(r job.Request, amounts job.Amounts, nodes []plan.Node, rules *policy.Policy) job.Request {
	if amounts == (job.Amounts{}) || r.Nodes != 1 || plan.Check(&r, nodes, rules) == nil {
		return r
	}
	whole := r
	whole.Origin.Spreads = amounts
	for count := 2; count <= len(nodes); count++ {
		if spread, possible := whole.Spread(count); possible && plan.Check(&spread, nodes, rules) == nil {
			return spread
		}
	}
	return r
}

// admitWithAllGPUs gives a request the most GPUs that it is allowed and a node has.
func admitWithAllGPUs(request job.Request, who *policy.Person, nodes []plan.Node, rules *policy.Policy) (job.Request, error) {
	request.Origin.AllGPUs = false
	most := 0
	for i := range nodes {
		most = max(most, len(nodes[i].GPUs))
	}
	for count := most; count > 0 && request.Devices() == 0; count-- {
		greedy := request
		greedy.GPUs = inventory.GPUs(count)
		if admitted, err := Admit(greedy, who, nodes, rules); err == nil {
			return admitted, nil
		}
	}
	return Admit(request, who, nodes, rules)
}

// CheckWaiting refuses a count of new waiting jobs that a limit does not allow. For jobs that waited already, with the
// request was, it leaves out the limits that they were under.
func CheckWaiting(rules *policy.Policy, waiting state.WaitingCounts, user string, request *job.Request, count int, was *job.Request) error {
	for _, limit := range rules.LimitsOn(user, request.Account, request.Queue) {
		if limit.Kind != policy.OnWaiting || count == 0 || was != nil && limit.Covers(policy.Scope{User: user, Account: was.Account, Queue: was.Queue}) {
			continue
		}
		already, most := 0, int(limit.Most)
		for scope, some := range waiting {
			if limit.Covers(scope) {
				already += some
			}
		}
		if count > most {
			return fmt.Errorf("%d members would wait, but %s may have at most %s waiting; use --chunk, or submit them in parts", count, limit.Scope, job.Count(most, "job"))
		}
		if already+count > most {
			return fmt.Errorf("%s may have at most %s waiting, and has %d; wait for some to start, or cancel some", limit.Scope, job.Count(most, "job"), already)
		}
	}
	return nil
}
