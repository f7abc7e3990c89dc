package plan

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// A long queue has many equal requests, and a pass only ever takes resources away. So requests are grouped, and a
// request is not tried if one that was no larger has failed. From wide to narrow, the groups are eligibleNodes,
// gpuDemand, resourceDemand and shape.

// gpuDemand is shared by the requests with the same eligible nodes, GPUs, node count and preemption class.
type gpuDemand struct {
	gpuDemandKey
	// failedStarts has the smallest requests that could not start now. failedEvictions has the smallest that could
	// not start even by preempting.
	failedStarts, failedEvictions []failure
	// usable has the nodes with at least one option. spans gives the range of options that belongs to each node.
	usable  nodeSet
	options []deviceOption
	spans   []span
	// devices is how many devices a job needs on each node. minPrice is the lowest price of any option.
	devices  int
	minPrice inventory.Bytes
	// minShare and maxShare are the range of one device's share, over all options.
	minShare, maxShare inventory.Share
	anyInstance        bool
	// mostDefaultCPUs is the most that a job which names none is booked on any usable node, and mostNodeCPUs the most that one has.
	mostDefaultCPUs, mostNodeCPUs inventory.MilliCPU
	// considered and reserved cache how many jobs ahead compete with it, by the two counts of the pass.
	considered, reserved int32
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
	// An amount that was not asked for differs from node to node, so it cannot be compared with one that was.
	asksCPUs, asksMemory bool
	// inTurn lets a CPU-only job that is too large to leave the kept amounts have a node that GPU jobs wait for.
	inTurn bool
}

// resourceDemand is shared by the requests with the same gpuDemand and the same counted resources.
type resourceDemand struct {
	*gpuDemand
	timeline.Resources
	key resourceDemandKey
	// inRetry is the same demand in the second pass, which decide runs if the first pass delays a reservation.
	inRetry *resourceDemand
	// candidates has the usable nodes that are not known to lack room at present. It is made on first use.
	candidates nodeSet
	// impossible means that too few nodes could meet the demand even when empty.
	impossible bool
	// These cache the answer of anyRoomFor.
	roomChecked, hadRoom bool
	// costBounds has a lower bound on the cost of preemption for each node. It is made on first use.
	costBounds []cachedBound
}

type resourceDemandKey struct {
	eligible     *eligibleNodes
	class        *preemptionClass
	nodeCount    int
	maxShareEach inventory.Share
	gpu          job.GPUNeed
	timeline.Resources
	inTurn bool
}

const slotBits = 11

// slot is the key's index in demandTable.recent. This hash is much cheaper than a map's.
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
	// length is how long the job is booked for, and limit how long it may run. They differ only by a forecast.
	length, limit timeline.Instant
}

// byLimit is the shape with no forecast.
func (s shape) byLimit() shape { return shape{s.resourceDemand, s.limit, s.limit} }

// demandCache depends only on the nodes and the rules, so it stays valid from pass to pass.
type demandCache struct {
	allNodes      *eligibleNodes
	eligibleByKey map[string]*eligibleNodes
	// baseDemands has the demands with no preemption class or node count. The other demands share their options.
	baseDemands map[gpuDemandKey]*gpuDemand
}

// demandTable groups the requests of one pass, so that equal requests share their work.
type demandTable struct {
	rules *policy.Policy
	nodes *nodeTable

	demandCache
	gpuDemands      map[gpuDemandKey]*gpuDemand
	resourceDemands map[resourceDemandKey]*resourceDemand
	// recent is a cache in front of resourceDemands, which saves a map lookup for most jobs of a long queue.
	recent [1 << slotBits]*resourceDemand
	// minUnkept is the smallest unkept part of any node with GPUs.
	minUnkept timeline.Resources
	// needs is scratch memory for needsOn.
	needs []need
}

// allCPUs is what an exclusive job asks for. It stands for all the CPUs of whichever node the job gets.
const allCPUs inventory.MilliCPU = 1 << 50

func (t *demandTable) shapeOf(request *job.Request, class *preemptionClass, maxShareEach inventory.Share) shape {
	if t.gpuDemands == nil {
		t.gpuDemands = map[gpuDemandKey]*gpuDemand{}
		t.resourceDemands = map[resourceDemandKey]*resourceDemand{}
	}
	key := resourceDemandKey{t.eligibleFor(request, class.queue), class, request.Nodes, maxShareEach, request.GPUNeed, timeline.Host(request.CPUs, request.Memory), false}
	if request.Exclusive {
		key.Resources[timeline.CPU] = int64(allCPUs)
	}
	limit := lengthOf(request)
	return shape{t.resourceDemandOf(key), limit, limit}
}

func (t *demandTable) resourceDemandOf(key resourceDemandKey) *resourceDemand {
	recent := &t.recent[key.slot()]
	if *recent != nil && (*recent).key == key {
		return *recent
	}
	demand := t.resourceDemands[key]
	if demand == nil {
		gpus := t.gpuDemandOf(gpuDemandKey{
			eligible: key.eligible, class: key.class, nodeCount: key.nodeCount, gpu: key.gpu, maxShareEach: key.maxShareEach,
			asksCPUs: key.CPUs() > 0, asksMemory: key.Memory() > 0, inTurn: key.inTurn,
		})
		demand = &resourceDemand{key: key, gpuDemand: gpus, Resources: key.Resources}
		t.resourceDemands[key] = demand
	}
	*recent = demand
	return demand
}

func (t *demandTable) gpuDemandOf(key gpuDemandKey) *gpuDemand {
	demand := t.gpuDemands[key]
	if demand == nil {
		demand = new(*t.baseDemandOf(gpuDemandKey{eligible: key.eligible, gpu: key.gpu, maxShareEach: key.maxShareEach}))
		demand.gpuDemandKey, t.gpuDemands[key] = key, demand
	}
	return demand
}

// baseDemandOf works out the device options, which depend only on the eligible nodes and the GPUs asked for.
func (t *demandTable) baseDemandOf(key gpuDemandKey) *gpuDemand {
	demand := t.baseDemands[key]
	if demand != nil {
		return demand
	}
	demand = &gpuDemand{
		gpuDemandKey: key, usable: newNodeSet(len(t.nodes.all)), devices: key.gpu.Devices(), minPrice: inventory.PiB, minShare: inventory.WholeGPU,
		spans: make([]span, len(t.nodes.all)),
	}
	for i := range key.eligible.nodes.all() {
		n := &t.nodes.all[i]
		if first := n.firstIdentical; first != i && n.uniform && key.eligible.nodes.has(first) && key.eligible.gpus[i] == key.eligible.gpus[first] {
			demand.spans[i] = demand.spans[first]
		} else {
			from := len(demand.options)
			demand.options = appendDeviceOptions(demand.options, n.Node, key.eligible.gpus[i], &key.gpu, t.rules.ShardsOn(n.Name), false)
			if key.maxShareEach > 0 {
				allowed := slices.DeleteFunc(demand.options[from:], func(option deviceOption) bool { return option.Share > key.maxShareEach })
				demand.options = demand.options[:from+len(allowed)]
			}
			demand.spans[i] = span{int32(from), int32(len(demand.options))}
		}
		demand.usable.put(i, demand.spans[i].to > demand.spans[i].from)
		for _, option := range demand.optionsOn(n) {
			usual := cmp.Or(inventory.Scale(n.present.KeptPerGPU.CPUs(), option.Share*inventory.Share(demand.devices)), inventory.OneCPU)
			demand.mostDefaultCPUs, demand.mostNodeCPUs = max(demand.mostDefaultCPUs, usual), max(demand.mostNodeCPUs, n.CPUs)
		}
	}
	for i := range demand.options {
		demand.minPrice = min(demand.minPrice, demand.options[i].price)
		demand.anyInstance = demand.anyInstance || demand.options[i].Positions != 0
		demand.minShare = min(demand.minShare, demand.options[i].Share)
		demand.maxShare = max(demand.maxShare, demand.options[i].Share)
	}
	t.baseDemands[key] = demand
	return demand
}

// lengthOf is how long a job is booked for, or Horizon if it has no time limit.
func lengthOf(request *job.Request) timeline.Instant {
	if request.Time == 0 {
		return timeline.Horizon
	}
	return timeline.Length(request.Time + extraGrace(request))
}

// extraGrace is booked with the time limit, or a long grace would be a way to delay a reservation.
func extraGrace(request *job.Request) time.Duration { return max(request.Grace-job.DefaultGrace, 0) }
