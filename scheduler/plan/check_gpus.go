package plan

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// gpuShortfall is a request for GPUs that none of some nodes could ever meet.
type gpuShortfall struct {
	request *job.Request
	nodes   []Node
	models  modelMatcher
	rules   *policy.Policy
	// which is "no node", or a narrower phrase.
	which string
}

func (s gpuShortfall) explain() error {
	need, gpuName := s.request.GPUNeed, "GPU"
	if len(s.request.Models) > 0 {
		gpuName = strings.Join(s.request.Models, " or ") + " GPU"
	}
	cards := largest(s.nodes, func(n Node) int { return s.models.among(n.GPUs).Count() })
	whole := s.mostWhole()
	shards := largest(s.nodes, func(n Node) int {
		if len(idealOptions(&n, &job.GPUNeed{Shards: 1}, s.models, s.rules)) == 0 {
			return 0
		}
		return int(s.rules.ShardsOn(n.Name))
	})
	switch most := s.mostMemory(); {
	case cards == 0:
		return fmt.Errorf("the job asks for a %s, but %s has one; change --on or --not-on", gpuName, s.which)
	case most > 0:
		return s.tooMuchMemory(most)
	case need.MIG != "":
		return s.unknownProfile()
	case whole == 0:
		return fmt.Errorf("the job asks for %s, but each %s that it may use is in MIG mode; %s", need.Describe(), gpuName, s.listProfiles())
	case need.Whole() && s.request.Nodes == 1 && need.Devices()%whole == 0 && need.Devices()/whole <= len(s.nodes):
		return fmt.Errorf("the job asks for %s on a node, but %s has more than %d; ask for --gpus %[3]d or fewer, or for --nodes %d --gpus %[3]d",
			job.Count(need.Devices(), gpuName), s.which, whole, need.Devices()/whole)
	case need.Whole():
		return fmt.Errorf("the job asks for %s on a node, but %s has more than %d; ask for --gpus %[3]d or fewer",
			job.Count(need.Devices(), gpuName), s.which, whole)
	case shards == 0:
		return fmt.Errorf("the job asks for a shard, but %s shares its GPUs, since shards_per_gpu is 0; ask for --gpus 1", s.which)
	default:
		return fmt.Errorf("the job asks for %d shards, but a GPU has at most %d; ask for --shards %[2]d or fewer, or for whole GPUs", need.Shards, shards)
	}
}

func (s gpuShortfall) mostWhole() int {
	return largest(s.nodes, func(n Node) (count int) {
		for _, option := range idealOptions(&n, &job.GPUNeed{GPUs: inventory.WholeGPU}, s.models, s.rules) {
			count = max(count, option.Among.Count())
		}
		return count
	})
}

// mostMemory is the largest --gpu-mem with which the request could be met, or 0 if there is none.
func (s gpuShortfall) mostMemory() inventory.Bytes {
	need := s.request.GPUNeed
	fitsWith := func(memory inventory.Bytes) bool {
		need.GPUMemory = memory
		return slices.ContainsFunc(s.nodes, func(n Node) bool { return len(idealOptions(&n, &need, s.models, s.rules)) > 0 })
	}
	return inventory.MiB * inventory.Bytes(sort.Search(int(s.request.GPUMemory/inventory.MiB), func(less int) bool {
		return !fitsWith(inventory.Bytes(less+1) * inventory.MiB)
	}))
}

func (s gpuShortfall) tooMuchMemory(most inventory.Bytes) error {
	need := s.request.GPUNeed
	var other string
	switch {
	case need.MIG != "":
		other = "--mig " + string(need.MIG)
	case need.Shards > 0:
		other = fmt.Sprint("--shards ", need.Shards)
	case need.GPUs.Partial():
		other = fmt.Sprint("--gpus ", need.GPUs)
	default:
		return fmt.Errorf("the job asks for %s, but the largest that it could get has %s%s; ask for --gpu-mem %[2]s or less",
			need.Describe(), most, s.modelWith(most))
	}
	return fmt.Errorf("--gpu-mem %s and %s conflict, since that has at most %s; give --gpu-mem alone", need.GPUMemory, other, most)
}

func (s gpuShortfall) modelWith(memory inventory.Bytes) string {
	for _, n := range s.nodes {
		for _, gpu := range n.GPUs {
			if gpu.Memory/inventory.MiB == memory/inventory.MiB {
				return fmt.Sprintf(" (%s)", gpu.Model)
			}
		}
	}
	return ""
}

func (s gpuShortfall) unknownProfile() error {
	return errors.New("no GPU that the job may use offers the profile " + string(s.request.MIG) + "; " + s.listProfiles())
}

func (s gpuShortfall) listProfiles() string {
	var names []string
	capable := false
	for _, n := range s.nodes {
		for i := range s.models.among(n.GPUs).All() {
			mig := n.GPUs[i].MIG.Clone()
			if mig == nil {
				continue
			}
			capable, mig.Stuck = true, ""
			if mig.CanCarve() {
				for _, profile := range mig.Profiles {
					names = append(names, string(profile.Name))
				}
			}
			for _, instance := range mig.Instances {
				names = append(names, string(instance.Profile))
			}
		}
	}
	slices.Sort(names)
	switch {
	case len(names) > 0:
		return "the profiles for --mig are: " + strings.Join(slices.Compact(names), ", ")
	case capable:
		return `there are no instances; an operator can have them made on demand, with mig = "dynamic", and on Ampere mig_reset = true`
	default:
		return "none has MIG; --gpu-mem gives a shard"
	}
}
