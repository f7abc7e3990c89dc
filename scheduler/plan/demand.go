package plan

import (
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// A long queue repeats itself, and a pass only ever takes resources away. So requests are grouped,
// and what failed for one is not tried again for its like. From wide to narrow, requests share a
// choice of nodes and models, then a count of GPUs and nodes, then a size, then a length.

// eligibleNodes is where a request may run.
type eligibleNodes struct {
	number int
	nodes  nodeSet
	// gpus has, for each node, the GPUs in service whose model will do.
	gpus []timeline.GPUSet
}

// gpuDemand is a choice with its counts.
type gpuDemand struct {
	gpuDemandKey
	// failedStarts has the smallest requests that could not start now, and failedEvictions not even by preempting.
	failedStarts, failedEvictions []failure
	// usable has the nodes with a way to meet it. spans says where in ways each node has its own.
	usable  nodeSet
	options []deviceOption
	spans   []span
	// devices is how many it needs on each node, and cheapest the least price of any way.
	devices  int
	minPrice inventory.Bytes
	// minShare and maxShare are of one device, over all its ways.
	minShare, maxShare inventory.Share
	anyInstance        bool
}

type span struct{ from, to int32 }

func (demand *gpuDemand) optionsOn(n *node) []deviceOption {
	return demand.options[demand.spans[n.position].from:demand.spans[n.position].to]
}

type gpuDemandKey struct {
	eligible  *eligibleNodes
	class     *preemptionClass
	nodeCount int
	gpu       job.GPUNeed
	// maxShareEach, unless 0, is what a limit leaves for each device.
	maxShareEach inventory.Share
	// An amount that was not asked for differs from node to node, so it compares with no other.
	asksCPUs, asksMemory bool
}

type failure struct {
	timeline.Resources
	length timeline.Instant
}

// resourceDemand is a class with its CPUs and memory.
type resourceDemand struct {
	*gpuDemand
	timeline.Resources
	key resourceDemandKey
	// inRetry is its like in the second try at a pass.
	inRetry *resourceDemand
	// candidates has the usable nodes that are not known to lack room at present. It is made on first use.
	candidates nodeSet
	// impossible means that too few nodes could take it even when empty.
	impossible bool
	// costBounds are made on the first try at preemption.
	costBounds []cachedBound
}

type resourceDemandKey struct {
	eligible     *eligibleNodes
	class        *preemptionClass
	nodeCount    int
	maxShareEach inventory.Share
	gpu          job.GPUNeed
	timeline.Resources
}

const slotBits = 11

// slot is a hash of the amounts, much cheaper than a map's.
func (k *resourceDemandKey) slot() uint64 {
	const scatter = 0x9e3779b97f4a7c15
	sum := uint64(k.eligible.number + k.nodeCount<<16 + k.class.number<<32 + k.gpu.Shards<<48)
	mixIn := func(amount int64) { sum = (sum ^ sum>>32 + uint64(amount)) * scatter }
	mixIn(int64(k.gpu.GPUs))
	mixIn(int64(k.gpu.GPUMemory))
	for resource := range k.Resources {
		mixIn(k.Resources[resource])
	}
	return sum >> (64 - slotBits)
}

// shape is all that the planner reads of a request.
type shape struct {
	*resourceDemand
	length timeline.Instant
}

// demandCache is what follows from the nodes and the rules alone, and so holds from pass to pass.
type demandCache struct {
	allNodes      *eligibleNodes
	eligibleByKey map[string]*eligibleNodes
	// baseDemands has the classes of no kind, from which the others take their ways.
	baseDemands map[gpuDemandKey]*gpuDemand
}

type demands struct {
	demandCache
	gpuDemands      map[gpuDemandKey]*gpuDemand
	resourceDemands map[resourceDemandKey]*resourceDemand
	// recent spares most jobs of a long queue the look into sizes.
	recent [1 << slotBits]*resourceDemand
	// minUnkept is the smallest unkept part of a node on which a larger CPU-only job may run.
	minUnkept timeline.Resources
}

// allCPUs stands for as many as a node has.
const allCPUs inventory.MilliCPU = 1 << 50

func (p *pass) shapeOf(request *job.Request, class *preemptionClass, maxShareEach inventory.Share) shape {
	if p.gpuDemands == nil {
		p.gpuDemands, p.resourceDemands = map[gpuDemandKey]*gpuDemand{}, map[resourceDemandKey]*resourceDemand{}
	}
	key := resourceDemandKey{p.eligibleFor(request, class.queue), class, request.Nodes, maxShareEach, request.GPUNeed, timeline.Host(request.CPUs, request.Memory)}
	if request.Exclusive {
		key.Resources[timeline.CPU] = int64(allCPUs)
	}
	return shape{p.resourceDemandOf(key), lengthOf(request)}
}

func (p *pass) resourceDemandOf(key resourceDemandKey) *resourceDemand {
	recent := &p.recent[key.slot()]
	if *recent != nil && (*recent).key == key {
		return *recent
	}
	demand := p.resourceDemands[key]
	if demand == nil {
		demand = &resourceDemand{key: key, gpuDemand: p.gpuDemandOf(gpuDemandKey{key.eligible, key.class, key.nodeCount, key.gpu, key.maxShareEach, key.CPUs() > 0, key.Memory() > 0}), Resources: key.Resources}
		p.resourceDemands[key] = demand
	}
	*recent = demand
	return demand
}

func (p *pass) gpuDemandOf(key gpuDemandKey) *gpuDemand {
	demand := p.gpuDemands[key]
	if demand == nil {
		demand = new(*p.baseDemandOf(gpuDemandKey{eligible: key.eligible, gpu: key.gpu, maxShareEach: key.maxShareEach}))
		demand.gpuDemandKey, p.gpuDemands[key] = key, demand
	}
	return demand
}

// baseDemandOf works out the ways, which depend on less than a class does.
func (p *pass) baseDemandOf(key gpuDemandKey) *gpuDemand {
	demand := p.baseDemands[key]
	if demand != nil {
		return demand
	}
	demand = &gpuDemand{
		gpuDemandKey: key, usable: newNodeSet(len(p.nodes)), devices: key.gpu.Devices(), minPrice: inventory.PiB, minShare: inventory.WholeGPU,
		spans: make([]span, len(p.nodes)),
	}
	for i := range key.eligible.nodes.all() {
		if n := &p.nodes[i]; n.firstIdentical != i && n.uniform && key.eligible.nodes.has(n.firstIdentical) && key.eligible.gpus[i] == key.eligible.gpus[n.firstIdentical] {
			demand.spans[i] = demand.spans[n.firstIdentical]
		} else {
			from := len(demand.options)
			demand.options = appendDeviceOptions(demand.options, n.Node, key.eligible.gpus[i], &key.gpu, p.rules.ShardsOn(n.Name), false)
			if key.maxShareEach > 0 {
				demand.options = demand.options[:from+len(slices.DeleteFunc(demand.options[from:], func(option deviceOption) bool { return option.Share > key.maxShareEach }))]
			}
			demand.spans[i] = span{int32(from), int32(len(demand.options))}
		}
		demand.usable.put(i, demand.spans[i].to > demand.spans[i].from)
	}
	for i := range demand.options {
		demand.minPrice, demand.anyInstance = min(demand.minPrice, demand.options[i].price), demand.anyInstance || demand.options[i].Positions != 0
		demand.minShare, demand.maxShare = min(demand.minShare, demand.options[i].Share), max(demand.maxShare, demand.options[i].Share)
	}
	p.baseDemands[key] = demand
	return demand
}

func (p *pass) eligibleFor(request *job.Request, queue *policy.Queue) *eligibleNodes {
	if p.allNodes == nil {
		p.demandCache = demandCache{p.findEligible(&job.Request{}), map[string]*eligibleNodes{}, map[gpuDemandKey]*gpuDemand{}}
	}
	if len(request.Models)+len(request.On)+len(request.NotOn)+len(queue.Nodes) == 0 {
		return p.allNodes
	}
	var buffer [128]byte
	key := appendNames(appendNames(appendNames(buffer[:0], request.Models), request.On), request.NotOn)
	key = appendNames(key, queue.Nodes)
	eligible := p.eligibleByKey[string(key)]
	if eligible == nil {
		eligible = p.findEligible(request)
		eligible.number, p.eligibleByKey[string(key)] = len(p.eligibleByKey)+1, eligible
	}
	return eligible
}

func appendNames[T ~string](key []byte, names []T) []byte {
	for _, name := range names {
		key = append(append(key, name...), 0)
	}
	return append(key, 1)
}

func (p *pass) findEligible(request *job.Request) *eligibleNodes {
	eligible := &eligibleNodes{nodes: newNodeSet(len(p.nodes)), gpus: make([]timeline.GPUSet, len(p.nodes))}
	models := newModelMatcher(p.rules, request.Models)
	for i := range p.nodes {
		if n := &p.nodes[i]; n.Unavailable == "" && allows(request, n.Name, p.rules) {
			eligible.nodes.put(i, true)
			eligible.gpus[i] = n.healthy & models.among(n.GPUs)
		}
	}
	return eligible
}

func allows(request *job.Request, node inventory.NodeName, rules *policy.Policy) bool {
	return (len(request.On) == 0 || slices.Contains(request.On, node)) && !slices.Contains(request.NotOn, node) && rules.Queue(request.Queue).Uses(node)
}

// modelMatcher finds the GPUs of the models that a request names.
type modelMatcher struct {
	rules *policy.Policy
	names []string
	// known spares most of the matching, since a cluster has few products.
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

// markWanted notes the nodes that waiting GPU jobs could use.
func (p *pass) markWanted() {
	for _, demand := range p.gpuDemands {
		if demand.devices > 0 {
			for i := range demand.usable.all() {
				p.nodes[i].wantedByGPUJob = true
			}
		}
	}
	p.minUnkept = timeline.Unlimited()
	for i := range p.nodes {
		if n := &p.nodes[i]; !n.wantedByGPUJob && n.healthy != 0 {
			p.minUnkept = p.minUnkept.Min(n.unkept)
		}
	}
}

// needsOn gives what a request would book on a node, for each way in which it may run there. The
// list lasts until the next call.
func (p *pass) needsOn(demand *resourceDemand, n *node) []need {
	p.needs = p.needs[:0]
	options := demand.optionsOn(n)
	for i := range options {
		// The need is built in place, because this runs for each job and node.
		last := len(p.needs)
		p.needs = slices.Grow(p.needs, 1)[:last+1]
		if allowed := demand.needFor(n, &options[i], &p.needs[last]); !allowed {
			p.needs = p.needs[:last]
		}
	}
	return p.needs
}

// needFor fills in the amounts that a request leaves to the node, and reports whether the node may take it.
func (demand *resourceDemand) needFor(n *node, option *deviceOption, want *need) bool {
	*want = need{timeline.Need{Resources: demand.Resources, Portion: option.Portion, Among: option.Among, Count: demand.devices}, &option.device}
	shareOfNode := func(resource timeline.Resource) int64 {
		return inventory.Scale(n.present.KeptPerGPU[resource], option.Share*inventory.Share(want.Count))
	}
	switch {
	case demand.CPUs() == allCPUs:
		want.Resources[timeline.CPU] = n.capacity[timeline.CPU]
	case !demand.asksCPUs && want.Count > 0:
		want.Resources[timeline.CPU] = shareOfNode(timeline.CPU)
	case !demand.asksCPUs:
		want.Resources[timeline.CPU] = int64(min(inventory.OneCPU, n.capacity.CPUs()))
	}
	if n.unified && option.Among != 0 {
		want.Resources[timeline.Memory] = int64(option.hostMemory(n.Node, demand.Memory()))
	} else if !demand.asksMemory {
		want.Resources[timeline.Memory] = shareOfNode(timeline.Memory)
	}
	if want.Count == 0 {
		// A job that could never leave the kept amounts runs only while no GPU job wants the node.
		want.MustLeaveKept = n.unkept.Covers(&want.Resources)
		if !want.MustLeaveKept && n.wantedByGPUJob {
			return false
		}
	}
	return !want.Exceeds(&n.capacity)
}

// maxFailures bounds the search for a smaller request that failed.
const maxFailures = 64

// knownToFail reports whether a request that was no larger or longer could not start.
func (p *pass) knownToFail(s shape, failed []failure) bool {
	// A larger CPU-only job can start where a smaller one cannot, by being too large to keep anything.
	exact := s.devices == 0 && !p.minUnkept.Covers(&s.Resources)
	for _, f := range failed {
		if f.length <= s.length && (f.Resources == s.Resources || !exact && s.Covers(&f.Resources)) {
			return true
		}
	}
	return false
}

func (s shape) noteFailure(failed *[]failure) {
	*failed = slices.DeleteFunc(*failed, func(f failure) bool { return s.length <= f.length && f.Covers(&s.Resources) && s.devices > 0 })
	if len(*failed) == maxFailures {
		*failed = (*failed)[1:]
	}
	*failed = append(*failed, failure{s.Resources, s.length})
}

// lengthOf is how long a job is booked for, or horizon if it has no time limit.
func lengthOf(request *job.Request) timeline.Instant {
	if request.Time == 0 {
		return timeline.Horizon
	}
	return timeline.Length(request.Time + extraGrace(request))
}

// extraGrace is booked with the time limit, or a long grace would be a way to delay a reservation.
func extraGrace(request *job.Request) time.Duration { return max(request.Grace-job.DefaultGrace, 0) }

// need is what one job needs of one node, with the device that it would get on each GPU.
type need struct {
	timeline.Need
	device *device
}
