package plan

import (
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
)

// device is what a job would get on one GPU.
type device struct {
	timeline.Portion
	profile inventory.ProfileName
	// memory is set for a MIG instance, whose memory does not follow from its share.
	memory       inventory.Bytes
	sharesMemory bool
	// price ranks the options for a request that names only GPU memory. A shard is cut to size, so its price is 0.
	price inventory.Bytes
	// minMemory is the GPU memory that a whole GPU was asked to have.
	minMemory inventory.Bytes
}

// deviceOption is one way for a node to meet a need: as whole GPUs, a shard, or an instance at some position.
type deviceOption struct {
	device
	Among timeline.GPUSet
}

// appendDeviceOptions appends a node's options for meeting a need with some of its GPUs. If ideal is set, faults and
// an exclusive compute mode are ignored.
func appendDeviceOptions(options []deviceOption, n *Node, among timeline.GPUSet, need *job.GPUNeed, shards policy.Shards, ideal bool) []deviceOption {
	if need.Devices() == 0 {
		return append(options, deviceOption{})
	}
	first := len(options)
	add := func(gpu int, d device) {
		if i := slices.IndexFunc(options[first:], func(option deviceOption) bool { return option.device == d }); i >= 0 {
			options[first+i].Among |= timeline.OneGPU(gpu)
		} else {
			options = append(options, deviceOption{d, timeline.OneGPU(gpu)})
		}
	}
	for i := range among.All() {
		gpu, mig := &n.GPUs[i], n.GPUs[i].MIG
		if ideal && mig != nil && mig.Stuck != "" {
			mig = mig.Clone()
			mig.Stuck = ""
		}
		shardsHere := shards
		if gpu.ExclusiveMode && !ideal { // A second shard's program could not start.
			shardsHere = 0
		}
		if d, fits := plainDevice(gpu, need, shardsHere); fits && mig.CanBeWhole() {
			add(i, d)
		}
		if mig != nil && need.GPUs == 0 && need.Shards == 0 {
			for _, d := range instanceDevices(mig, need, ideal) {
				add(i, d)
			}
		}
	}
	return options[:first+len(slices.DeleteFunc(options[first:], func(option deviceOption) bool { return option.Among.Count() < need.Devices() }))]
}

// plainDevice gives the whole GPU or the shard that meets a need.
func plainDevice(gpu *inventory.GPU, need *job.GPUNeed, shards policy.Shards) (d device, fits bool) {
	const thousandth = inventory.WholeGPU / 1000
	d.minMemory = need.GPUMemory
	switch {
	case need.MIG != "" || need.Shards > int(shards) || need.GPUMemory > gpu.Memory:
		return d, false
	case need.GPUs > 0:
		d.Share = need.GPUs.Each()
	case need.Shards > 0:
		d.Share = inventory.WholeGPU / inventory.Share(shards) * inventory.Share(need.Shards)
	case need.Hard || shards == 0:
		d.Share, d.price = inventory.WholeGPU, gpu.Memory
	default:
		d.Share = thousandth * inventory.Share((need.GPUMemory*1000+gpu.Memory-1)/gpu.Memory)
	}
	return d, (shards > 0 || !d.Share.Partial()) && (need.GPUMemory == 0 || inventory.Scale(gpu.Memory, d.Share) >= need.GPUMemory)
}

// instanceDevices gives the instances that meet a need: all that could be made, or else those that exist.
func instanceDevices(mig *inventory.MIG, need *job.GPUNeed, ideal bool) (devices []device) {
	add := func(name inventory.ProfileName, compute int, memory inventory.Bytes, place inventory.Positions, sharesMemory bool) {
		d := device{Portion: timeline.Portion{Share: mig.ShareOf(compute), Positions: place}, profile: name, memory: memory, sharesMemory: sharesMemory}
		exact := strings.EqualFold(string(need.MIG), string(name))
		if !exact {
			d.price = memory
		}
		// A count of slices alone, such as 1g, matches too, because LSF scripts ask in that form.
		matches := need.MIG == "" || exact || name.Plain() && strings.HasPrefix(string(name), string(need.MIG)+".")
		if memory >= need.GPUMemory && matches && (!need.Hard || !sharesMemory) {
			devices = append(devices, d)
		}
	}
	if !mig.CanCarve() {
		for _, instance := range mig.Instances {
			if ideal || instance.Problem == "" {
				add(instance.Profile, instance.Compute, instance.Memory, instance.Positions, instance.SharesMemory)
			}
		}
		return devices
	}
	// For memory alone, a larger profile than the least would only fit where the least does too.
	least := inventory.PiB
	for _, profile := range mig.Profiles {
		if profile.Name.Plain() && profile.Memory >= need.GPUMemory {
			least = min(least, profile.Memory)
		}
	}
	for _, profile := range mig.Profiles {
		for _, place := range profile.Places {
			if need.MIG != "" || profile.Name.Plain() && profile.Memory == least {
				add(profile.Name, profile.Compute, profile.Memory, place, false)
			}
		}
	}
	return devices
}

// memoryOn is what the device has on one of its GPUs.
func (d *device) memoryOn(gpu *inventory.GPU) inventory.Bytes {
	if d.Positions != 0 {
		return d.memory
	}
	return inventory.Scale(gpu.Memory, d.Share)
}

// hostMemory is what a job needs of a node that has unified memory: its own, and its GPU's. A whole GPU
// gets whatever the job's own leaves.
func (option *deviceOption) hostMemory(n *Node, asked inventory.Bytes) inventory.Bytes {
	if option.Among == 0 || !n.GPUs[0].Unified {
		return asked
	}
	total := asked + option.memoryOn(&n.GPUs[0])
	if !option.Share.Partial() && asked < n.Memory {
		total = max(min(total, n.Memory), asked+option.minMemory)
	}
	return total
}
