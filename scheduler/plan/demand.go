package plan

import (
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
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
	gpus []gpuSet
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
	host
	length instant
}

// resourceDemand is a class with its CPUs and memory.
type resourceDemand struct {
	*gpuDemand
	host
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
	host
}

const slotBits = 11

// slot is a hash of the amounts, much cheaper than a map's.
func (k *resourceDemandKey) slot() uint64 {
	const scatter = 0x9e3779b97f4a7c15
	sum := uint64(k.eligible.number + k.nodeCount<<16 + k.class.number<<32 + k.gpu.Shards<<48)
	for _, amount := range [...]int64{int64(k.gpu.GPUs), int64(k.gpu.GPUMemory), int64(k.cpus), int64(k.memory)} {
		sum = (sum ^ sum>>32 + uint64(amount)) * scatter
	}
	return sum >> (64 - slotBits)
}

// shape is all that the planner reads of a request.
type shape struct {
	*resourceDemand
	length instant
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
	minUnkept host
}

// allCPUs stands for as many as a node has.
const allCPUs inventory.MilliCPU = 1 << 50

func (p *pass) shapeOf(request *job.Request, class *preemptionClass, maxShareEach inventory.Share) shape {
	if p.gpuDemands == nil {
		p.gpuDemands, p.resourceDemands = map[gpuDemandKey]*gpuDemand{}, map[resourceDemandKey]*resourceDemand{}
	}
	key := resourceDemandKey{p.eligibleFor(request, class.queue), class, request.Nodes, maxShareEach, request.GPUNeed, host{request.CPUs, request.Memory}}
	if request.Exclusive {
		key.cpus = allCPUs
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
		demand = &resourceDemand{key: key, gpuDemand: p.gpuDemandOf(gpuDemandKey{key.eligible, key.class, key.nodeCount, key.gpu, key.maxShareEach, key.cpus > 0, key.memory > 0}), host: key.host}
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
				demand.options = demand.options[:from+len(slices.DeleteFunc(demand.options[from:], func(option deviceOption) bool { return option.share > key.maxShareEach }))]
			}
			demand.spans[i] = span{int32(from), int32(len(demand.options))}
		}
		demand.usable.put(i, demand.spans[i].to > demand.spans[i].from)
	}
	for i := range demand.options {
		demand.minPrice, demand.anyInstance = min(demand.minPrice, demand.options[i].price), demand.anyInstance || demand.options[i].positions != 0
		demand.minShare, demand.maxShare = min(demand.minShare, demand.options[i].share), max(demand.maxShare, demand.options[i].share)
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
	eligible := &eligibleNodes{nodes: newNodeSet(len(p.nodes)), gpus: make([]gpuSet, len(p.nodes))}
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

func (m modelMatcher) among(gpus []inventory.GPU) (matched gpuSet) {
	if len(m.names) == 0 {
		return only(len(gpus)) - 1
	}
	for i := range gpus {
		if i > 0 && gpus[i].Product == gpus[i-1].Product {
			matched |= (matched & only(i-1)) << 1
			continue
		}
		matches, seen := m.known[gpus[i].Product]
		if !seen {
			matches = slices.ContainsFunc(m.names, func(name string) bool { return m.rules.Matches(&gpus[i], name) })
			m.known[gpus[i].Product] = matches
		}
		if matches {
			matched |= only(i)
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
	p.minUnkept = boundless
	for i := range p.nodes {
		if n := &p.nodes[i]; !n.wantedByGPUJob && n.healthy != 0 {
			p.minUnkept = p.minUnkept.atMost(n.unkept())
		}
	}
}

// needsOn gives what a request would book on a node, for each way in which it may run there. The
// list lasts until the next call.
func (p *pass) needsOn(demand *resourceDemand, n *node) []need {
	p.needs = p.needs[:0]
	options := demand.optionsOn(n)
	for i := range options {
		if want, allowed := demand.needFor(n, &options[i]); allowed {
			p.needs = append(p.needs, want)
		}
	}
	return p.needs
}

func (demand *resourceDemand) needFor(n *node, option *deviceOption) (need, bool) {
	want := need{host: demand.host, deviceOption: option, count: demand.devices}
	usual := host{cpus: min(inventory.OneCPU, n.capacity.cpus)}
	if want.count > 0 && (!demand.asksCPUs || !demand.asksMemory) {
		usual = n.present.keep.times(option.share * inventory.Share(want.count))
	}
	if !demand.asksCPUs {
		want.cpus = usual.cpus
	} else if demand.cpus == allCPUs {
		want.cpus = n.capacity.cpus
	}
	if n.unified && option.among != 0 {
		want.memory = option.hostMemory(n.Node, demand.memory)
	} else if !demand.asksMemory {
		want.memory = usual.memory
	}
	if want.count == 0 {
		// A job that could never leave the kept amounts runs only while no GPU job wants the node.
		if want.keeps = n.unkept().covers(want.host); !want.keeps && n.wantedByGPUJob {
			return want, false
		}
	}
	return want, want.cpus <= n.capacity.cpus && want.memory <= n.capacity.memory
}

// maxFailures bounds the search for a smaller request that failed.
const maxFailures = 64

// knownToFail reports whether a request that was no larger or longer could not start.
func (p *pass) knownToFail(s shape, failed []failure) bool {
	// A larger CPU-only job can start where a smaller one cannot, by being too large to keep anything.
	exact := s.devices == 0 && !p.minUnkept.covers(s.host)
	for _, f := range failed {
		if f.length <= s.length && (f.host == s.host || !exact && s.covers(f.host)) {
			return true
		}
	}
	return false
}

func (s shape) noteFailure(failed *[]failure) {
	*failed = slices.DeleteFunc(*failed, func(f failure) bool { return s.length <= f.length && f.covers(s.host) && s.devices > 0 })
	if len(*failed) == maxFailures {
		*failed = (*failed)[1:]
	}
	*failed = append(*failed, failure{s.host, s.length})
}

// describeAmounts gives a request's amounts for one node, such as "4 GPUs, 8 CPUs and 32G of memory".
func describeAmounts(gpus string, amount host) string {
	var parts []string
	if gpus != "" {
		parts = append(parts, gpus)
	}
	if amount.cpus > 0 {
		parts = append(parts, describeCPUs(amount.cpus))
	}
	if amount.memory > 0 {
		parts = append(parts, fmt.Sprint(amount.memory, " of memory"))
	}
	return job.List(parts)
}

func describeCPUs(cpus inventory.MilliCPU) string {
	if cpus == inventory.OneCPU {
		return "1 CPU"
	}
	return fmt.Sprint(cpus, " CPUs")
}
