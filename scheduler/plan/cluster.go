package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Cluster implements policy.Cluster, for nodes that are all empty and in service.
type Cluster struct {
	Nodes []Node
	Rules *policy.Policy
}

// Models gives the canonical names that a request matches, and none if it names none.
func (c Cluster) Models(request *job.Request) (names []string) {
	models := newModelMatcher(c.Rules, request.Models)
	for i := 0; i < len(c.Nodes) && len(request.Models) > 0; i++ {
		for gpu := range models.among(c.Nodes[i].GPUs).All() {
			if name := string(c.Nodes[i].GPUs[gpu].Model); !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// UsableModels gives those of the nodes that could hold a request.
func (c Cluster) UsableModels(request *job.Request) (usable []inventory.Model) {
	models := newModelMatcher(c.Rules, request.Models)
	for i := range c.Nodes {
		for gpu := range models.among(c.Nodes[i].GPUs).All() {
			if model := c.Nodes[i].GPUs[gpu].Model; !slices.Contains(usable, model) && couldHold(&c.Nodes[i], request, models, c.Rules) {
				usable = append(usable, model)
			}
		}
	}
	return usable
}

// LeastShare is the least that a request could hold on each node, and 0 if no node could hold it.
func (c Cluster) LeastShare(request *job.Request) (least inventory.Share) {
	if request.GPUs > 0 || request.Devices() == 0 {
		return request.GPUs
	}
	models := newModelMatcher(c.Rules, request.Models)
	for i := range c.Nodes {
		for _, option := range idealOptions(&c.Nodes[i], &request.GPUNeed, models, c.Rules) {
			if (least == 0 || option.Share < least) && allows(request, &c.Nodes[i], c.Rules) {
				least = option.Share
			}
		}
	}
	return least
}

// NamesModel reports whether a word picks out some of the GPUs that the cluster has.
func NamesModel(word string, nodes []Node, rules *policy.Policy) bool {
	models := newModelMatcher(rules, []string{word})
	// A site's feature such as "gpu" or "nvidia" can be a word of any product's name.
	return !inventory.IsGeneric(word) && slices.ContainsFunc(nodes, func(n Node) bool { return models.among(n.GPUs) != 0 })
}
