package plan

import (
	"slices"
	"strconv"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// eligibleNodes is the nodes and GPUs that a request may use.
type eligibleNodes struct {
	number int
	nodes  nodeSet
	// gpus has, for each node, the GPUs in service whose model will do.
	gpus []timeline.GPUSet
	// licenses are what the request needs besides. Requests that differ in those share no work.
	licenses []licenseNeed
	// withoutModels caches the results of withoutModel.
	withoutModels map[string]*eligibleNodes
}

func (t *demandTable) eligibleFor(request *job.Request, queue *policy.Queue) *eligibleNodes {
	if t.allNodes == nil {
		t.demandCache = demandCache{t.findEligible(&job.Request{}), map[string]*eligibleNodes{}, map[gpuDemandKey]*gpuDemand{}}
	}
	if len(request.Models)+len(request.On)+len(request.NotOn)+len(queue.Nodes)+len(request.Licenses) == 0 && !request.NeedsRuntime && !request.Maintenance {
		return t.allNodes
	}
	var buffer [128]byte
	key := appendNames(appendNames(appendNames(buffer[:0], request.Models), request.On), request.NotOn)
	key = strconv.AppendBool(appendNames(key, queue.Nodes), request.NeedsRuntime)
	key = strconv.AppendBool(key, request.Maintenance)
	for _, license := range request.Licenses {
		key = strconv.AppendInt(append(append(append(key, 0), license.Name...), 0), int64(license.Count), 10)
	}
	eligible := t.eligibleByKey[string(key)]
	if eligible == nil {
		eligible = t.findEligible(request)
		eligible.number, t.eligibleByKey[string(key)] = len(t.eligibleByKey)+1, eligible
	}
	return eligible
}

// withoutModel leaves out the GPUs that a limit counts. It gives the same pointer if there are none.
func (t *demandTable) withoutModel(eligible *eligibleNodes, limit *policy.Limit) *eligibleNodes {
	if known := eligible.withoutModels[limit.Model]; known != nil {
		return known
	}
	narrowed := &eligibleNodes{number: eligible.number + 1<<12, nodes: eligible.nodes, gpus: slices.Clone(eligible.gpus), licenses: eligible.licenses}
	counts := map[inventory.Model]bool{}
	for i := range eligible.nodes.all() {
		for gpu := range eligible.gpus[i].All() {
			model := t.nodes.all[i].GPUs[gpu].Model
			if _, known := counts[model]; !known {
				counts[model] = limit.Counts(model)
			}
			if counts[model] {
				narrowed.gpus[i] &^= timeline.OneGPU(gpu)
			}
		}
	}
	if slices.Equal(narrowed.gpus, eligible.gpus) {
		narrowed = eligible
	}
	if eligible.withoutModels == nil {
		eligible.withoutModels = map[string]*eligibleNodes{}
	}
	eligible.withoutModels[limit.Model] = narrowed
	return narrowed
}

func appendNames[T ~string](key []byte, names []T) []byte {
	for _, name := range names {
		key = append(append(key, name...), 0)
	}
	return append(key, 1)
}

func (t *demandTable) findEligible(request *job.Request) *eligibleNodes {
	eligible := &eligibleNodes{nodes: newNodeSet(len(t.nodes.all)), gpus: make([]timeline.GPUSet, len(t.nodes.all))}
	models := newModelMatcher(t.rules, request.Models)
	var known bool
	if eligible.licenses, known = needsOf(request, t.rules); !known {
		return eligible
	}
	for i := range t.nodes.all {
		if n := &t.nodes.all[i]; (n.Unavailable == "" || n.OnlyDrained && request.Maintenance) && allows(request, n.Node, t.rules) {
			eligible.nodes.put(i, true)
			eligible.gpus[i] = n.healthy & models.among(n.GPUs)
		}
	}
	return eligible
}

func allows(request *job.Request, n *Node, rules *policy.Policy) bool {
	return (len(request.On) == 0 || slices.Contains(request.On, n.Name)) && !slices.Contains(request.NotOn, n.Name) && rules.Queue(request.Queue).Uses(n.Name) &&
		(!request.NeedsRuntime || n.Runtime != "")
}

// modelMatcher finds the GPUs of the models that a request names.
type modelMatcher struct {
	rules *policy.Policy
	names []string
	// known caches the answer for each product name, since a cluster has few products.
	known map[string]bool
}

func newModelMatcher(rules *policy.Policy, names []string) modelMatcher {
	return modelMatcher{rules, names, map[string]bool{}}
}

func (m modelMatcher) among(gpus []inventory.GPU) (matched timeline.GPUSet) {
	if len(m.names) == 0 {
		return timeline.AllGPUs(len(gpus))
	}
	for i := range gpus {
		if i > 0 && gpus[i].Product == gpus[i-1].Product {
			matched |= (matched & timeline.OneGPU(i-1)) << 1
			continue
		}
		matches, seen := m.known[gpus[i].Product]
		if !seen {
			matches = slices.ContainsFunc(m.names, func(name string) bool { return m.rules.Matches(&gpus[i], name) })
			m.known[gpus[i].Product] = matches
		}
		if matches {
			matched |= timeline.OneGPU(i)
		}
	}
	return matched
}
