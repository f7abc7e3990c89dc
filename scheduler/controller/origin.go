package controller

import (
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// localise fits a request that was written for another cluster to this one.
func localise(r job.Request, nodes []plan.Node, rules *policy.Policy) job.Request {
	origin := r.Origin
	r.Origin.Features, r.Origin.Packs = nil, false
	if origin.Queue != "" && origin.Queue == r.Queue {
		choices := job.Texts[job.QueueName](strings.Split(string(r.Queue), ","))
		if i := slices.IndexFunc(choices, rules.HasQueue); i >= 0 {
			r.Queue = choices[i]
		} else if len(rules.QueueNames()) == 1 {
			r.Queue = ""
		}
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
		if admitted, err := admit(greedy, who, nodes, rules); err == nil {
			return admitted, nil
		}
	}
	return admit(request, who, nodes, rules)
}

// Queues lists them, the default one first.
func (c *Controller) Queues() []policy.Queue {
	return read(c, func() (queues []policy.Queue) {
		for _, name := range c.core.rules.QueueNames() {
			queue := *c.core.rules.Queue(name)
			queue.Name = name
			queues = append(queues, queue)
		}
		return queues
	})
}
