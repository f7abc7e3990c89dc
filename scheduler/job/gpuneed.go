package job

import (
	"errors"
	"fmt"

	"github.com/tessel-scheduler/tessel/inventory"
)

// GPUNeed is the part of a request that is about GPUs. At most one of GPUs, Shards and MIG is set.
type GPUNeed struct {
	GPUs   inventory.Share       `json:"gpus,omitempty"`
	Shards int                   `json:"shards,omitempty"`
	MIG    inventory.ProfileName `json:"mig,omitempty"`
	// GPUMemory alone asks for the smallest device with that much. Beside those, it is a minimum for each.
	GPUMemory inventory.Bytes `json:"gpu_memory,omitempty"`
	// Hard rules out a shard.
	Hard bool `json:"hard,omitempty"`
}

// Devices is how many the job holds on each node.
func (n GPUNeed) Devices() int {
	if n.GPUs == 0 && (n.Shards > 0 || n.MIG != "" || n.GPUMemory > 0) {
		return 1
	}
	return n.GPUs.Devices()
}

// Whole reports whether only whole GPUs will do.
func (n GPUNeed) Whole() bool { return n.GPUs >= inventory.WholeGPU }

// Describe gives a phrase such as "2 GPUs", or "" for none.
func (n GPUNeed) Describe() (text string) {
	switch {
	case n.Whole():
		text = Count(n.Devices(), "GPU")
	case n.GPUs > 0:
		text = fmt.Sprint(n.GPUs, " of a GPU")
	case n.Shards > 0:
		text = Count(n.Shards, "shard")
	case n.MIG != "":
		text = fmt.Sprintf("a %s instance", n.MIG)
	case n.GPUMemory > 0 && n.Hard:
		text = "an instance or a GPU"
	case n.GPUMemory > 0:
		return fmt.Sprint(n.GPUMemory, " of GPU memory")
	}
	if n.GPUMemory > 0 {
		text += fmt.Sprint(" with ", n.GPUMemory)
	}
	return text
}

// GPUCount gives a phrase such as "1 GPU" or "2.5 GPUs".
func GPUCount(share inventory.Share) string {
	if share == inventory.WholeGPU {
		return "1 GPU"
	}
	return fmt.Sprint(share, " GPUs")
}

func (n GPUNeed) checkGPUs() error {
	switch {
	case n.GPUs < 0 || n.Shards < 0 || n.GPUMemory < 0:
		return errors.New("an amount is negative")
	case n.GPUs%(inventory.WholeGPU/1000) != 0 || n.Whole() && n.GPUs%inventory.WholeGPU != 0:
		return errors.New("--gpus must be a whole number, or thousandths of one GPU")
	case len(n.MIG) > 64 || Printable(n.MIG) != string(n.MIG):
		return fmt.Errorf("%.80q is not a MIG profile; write it like 1g.10gb", n.MIG)
	case n.GPUs > 0 && n.Shards > 0:
		return errors.New("--gpus and --shards conflict; give one of them")
	case n.GPUs > 0 && n.MIG != "":
		return errors.New("--gpus and --mig conflict: a job gets one instance, since a CUDA process cannot work across several; give one of them")
	case n.Shards > 0 && n.MIG != "":
		return errors.New("--shards and --mig conflict; give one of them")
	case n.Hard && n.Shards > 0:
		return errors.New("--isolation hard and --shards conflict, since a shard shares its GPU; use --gpu-mem or --mig")
	case n.Hard && n.GPUs.Partial():
		return fmt.Errorf("--isolation hard and --gpus %s conflict, since that is a shard, which shares its GPU; use --gpu-mem or --mig", n.GPUs)
	case n.Hard && n.Devices() == 0:
		return errors.New("--isolation hard applies to GPUs, but the job asks for none; add --gpu-mem or --gpus")
	}
	return nil
}
