package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// Check refuses a request that the nodes could not meet even if all were empty and in service. The
// error gives the cause and the largest request that would fit.
func Check(request *job.Request, nodes []Node, rules *policy.Policy) error {
	for _, size := range request.Sizes {
		fixed := request.At(size)
		fixed.Sizes = nil
		if err := Check(&fixed, nodes, rules); err != nil {
			return sizeError(request, size, err, nodes, rules)
		}
	}
	models := newModelMatcher(rules, request.Models)
	// If enough nodes fit, the models must exist. The names in --on and --not-on still have to be checked.
	namesNodes := len(request.On)+len(request.NotOn) > 0
	fitting := 0
	for i := range nodes {
		if couldHold(&nodes[i], request, models, rules) {
			fitting++
			if fitting == request.Nodes && !namesNodes {
				return nil
			}
		}
	}
	if len(nodes) == 0 {
		return errors.New("no node has joined yet; `tessel up` starts one")
	}
	if err := checkNames(request, nodes, rules); err != nil {
		return err
	}
	if fitting >= request.Nodes {
		return nil
	}
	onHost := *request
	onHost.NeedsRuntime = false
	if request.NeedsRuntime {
		if err := Check(&onHost, nodes, rules); err != nil {
			return err
		}
		if fitting == 0 {
			return errors.New("the job needs a container, but none of the nodes that could run it have Apptainer; ask an operator to install it")
		}
		return fmt.Errorf("the job needs a container on %d nodes, but Apptainer is on only %d that could run it; ask an operator to install it", request.Nodes, fitting)
	}
	if fitting > 0 {
		return fmt.Errorf("the job asks for %d nodes, but only %d can give it %s; ask for --nodes %[2]d or fewer",
			request.Nodes, fitting, describeRequest(request))
	}
	return tooLarge(request, nodes, models, rules)
}

// sizeError names the size only if that is the cause.
func sizeError(request *job.Request, size job.Size, cause error, nodes []Node, rules *policy.Policy) error {
	smallest := request.At(request.SmallestSize())
	smallest.Sizes = nil
	if err := Check(&smallest, nodes, rules); err != nil {
		return err
	}
	facts, _, _ := strings.Cut(cause.Error(), "; ")
	return fmt.Errorf("%s; take %s out of its sizes", facts, size.Describe())
}

func idealOptions(n *Node, need *job.GPUNeed, models modelMatcher, rules *policy.Policy) []deviceOption {
	return appendDeviceOptions(nil, n, models.among(n.GPUs), need, rules.ShardsOn(n.Name), true)
}

func couldHold(n *Node, request *job.Request, models modelMatcher, rules *policy.Policy) bool {
	return allows(request, n, rules) && n.CPUs >= request.CPUs &&
		slices.ContainsFunc(idealOptions(n, &request.GPUNeed, models, rules), func(option deviceOption) bool {
			return option.hostMemory(n, request.Memory) <= n.Memory
		})
}

// checkNames refuses an unknown node, and a list of models of which the cluster has none.
func checkNames(request *job.Request, nodes []Node, rules *policy.Policy) error {
	for _, name := range slices.Concat(request.On, request.NotOn) {
		if !slices.ContainsFunc(nodes, func(n Node) bool { return n.Name == name }) {
			names := make([]inventory.NodeName, len(nodes))
			for i := range nodes {
				names[i] = nodes[i].Name
			}
			return fmt.Errorf("there is no node named %s; there are: %s", name, job.List(names))
		}
	}
	if len(request.Models) == 0 {
		return nil
	}
	models := newModelMatcher(rules, request.Models)
	if slices.ContainsFunc(nodes, func(n Node) bool { return models.among(n.GPUs) != 0 }) {
		return nil
	}
	var known []string
	for _, n := range nodes {
		for _, gpu := range n.GPUs {
			if !slices.Contains(known, string(gpu.Model)) {
				known = append(known, string(gpu.Model))
			}
		}
	}
	if len(known) == 0 {
		return errNoGPUs
	}
	slices.Sort(known)
	return fmt.Errorf("no GPU is of the model %s; the models are: %s", strings.Join(request.Models, " or "), strings.Join(known, ", "))
}

var errNoGPUs = errors.New("no node has a GPU; `tessel nodes` says why, and `tessel up --simulate n=4xT4` adds simulated ones")

// tooLarge narrows the nodes by each amount in turn, and names the first that leaves none.
func tooLarge(request *job.Request, nodes []Node, models modelMatcher, rules *policy.Policy) error {
	if request.Devices() > 0 && !slices.ContainsFunc(nodes, func(n Node) bool { return len(n.GPUs) > 0 }) {
		return errNoGPUs
	}
	left := slices.DeleteFunc(slices.Clone(nodes), func(n Node) bool { return !allows(request, &n, rules) })
	if queue := rules.Queue(request.Queue); len(left) == 0 && len(queue.Nodes) > 0 {
		return fmt.Errorf("the queue %s runs only on %s, which leaves the job no node; use another queue, or change --on or --not-on", queue.Name, job.List(queue.Nodes))
	}
	if len(left) == 0 {
		return errors.New("--not-on rules out every node; leave one out of it")
	}
	which := "no node"
	if len(left) < len(nodes) {
		which = "no node that it may use"
	}
	if request.Devices() > 0 {
		able := slices.DeleteFunc(slices.Clone(left), func(n Node) bool { return len(idealOptions(&n, &request.GPUNeed, models, rules)) == 0 })
		if len(able) == 0 {
			return gpuShortfall{request, left, models, rules, which}.explain()
		}
		left, which = able, which+" with those GPUs"
	}
	if most := largest(left, func(n Node) inventory.MilliCPU { return n.CPUs }); most < request.CPUs {
		return fmt.Errorf("the job asks for %s, but %s has more than %s; ask for --cpus %[3]s or fewer", describeCPUs(request.CPUs), which, most)
	}
	left = slices.DeleteFunc(left, func(n Node) bool { return n.CPUs < request.CPUs })
	if request.CPUs > 0 {
		which += " that has enough CPUs"
	}
	most := largest(left, func(n Node) inventory.Bytes { return n.Memory })
	if request.Memory <= most {
		return fmt.Errorf("the GPU's memory is the host's there, and --mem %s with %s is more than its %s; ask for less of one", request.Memory, request.Describe(), most)
	}
	return fmt.Errorf("the job asks for %s of memory, but %s has more than %s; ask for --mem %[3]s or less", request.Memory, which, most)
}

func largest[T ~int | ~int64](nodes []Node, amount func(Node) T) (most T) {
	for _, n := range nodes {
		most = max(most, amount(n))
	}
	return most
}
