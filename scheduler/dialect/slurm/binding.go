package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// GPUBinding says which of a step's GPUs on a node each task there sees. The zero value shows every task all of them.
type GPUBinding struct {
	// perTask GPUs go to each task, or tasksPerGPU tasks to each GPU. Both wrap around.
	perTask, tasksPerGPU int
	// listed has the GPUs of each task in turn.
	listed [][]int
}

// GPUsPerTask gives each task so many.
func GPUsPerTask(count int) GPUBinding { return GPUBinding{perTask: count} }

// TasksPerGPU gives each GPU to so many tasks.
func TasksPerGPU(count int) GPUBinding { return GPUBinding{tasksPerGPU: count} }

// ParseGPUBinding reads the value of --gpu-bind. Tessel places a job's CPUs near its GPUs, so all of those are the closest.
func ParseGPUBinding(text string) (b GPUBinding, err error) {
	kind, value, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(text, "gres/gpu:"), "verbose,"), ":")
	switch strings.ToLower(kind) {
	case "none", "closest", "verbose":
	case "per_task":
		b.perTask, err = script.ParsePositive(value)
	case "single":
		b.tasksPerGPU, err = script.ParsePositive(cmp.Or(value, "1"))
	case "map_gpu", "mask_gpu":
		b.listed, err = parseGPUList(value, strings.EqualFold(kind, "mask_gpu"))
	default:
		err = errors.New("use none, closest, single:N, per_task:N, map_gpu:LIST or mask_gpu:LIST")
	}
	return b, err
}

// parseGPUList takes items that may be repeated, as in 0*4,1*4.
func parseGPUList(list string, masks bool) (listed [][]int, err error) {
	for item := range strings.SplitSeq(list, ",") {
		digits, times, _ := strings.Cut(strings.ToLower(item), "*")
		digits, isHex := strings.CutPrefix(digits, "0x")
		base := 10
		if isHex || masks {
			base = 16
		}
		number, err := strconv.ParseUint(digits, base, 63)
		repeats, repeatErr := script.ParsePositive(cmp.Or(times, "1"))
		if err != nil || repeatErr != nil || masks && number == 0 || len(listed)+repeats > script.MaxCount {
			return nil, fmt.Errorf("%.40q is not a GPU's number or mask; write a list like 0,1 or 0x3*2", item)
		}
		gpus := []int{int(number)}
		if masks {
			gpus = nil
			for bit := 0; number>>bit != 0; bit++ {
				if number>>bit&1 == 1 {
					gpus = append(gpus, bit)
				}
			}
		}
		listed = append(listed, slices.Repeat([][]int{gpus}, repeats)...)
	}
	return listed, nil
}

// For picks among the step's GPUs on a node, for the task with a place there.
func (b GPUBinding) For(task int, gpus []int) (own []int, err error) {
	switch {
	case len(gpus) == 0:
	case b.perTask > 0:
		for i := range min(b.perTask, len(gpus)) {
			own = append(own, gpus[(task*b.perTask+i)%len(gpus)])
		}
	case b.tasksPerGPU > 0:
		own = []int{gpus[task/b.tasksPerGPU%len(gpus)]}
	case b.listed != nil:
		for _, place := range b.listed[task%len(b.listed)] {
			if place >= len(gpus) {
				return nil, fmt.Errorf("--gpu-bind names GPU %d, but the step has only %d on a node; they count from 0", place, len(gpus))
			}
			own = append(own, gpus[place])
		}
	default:
		own = gpus
	}
	return own, nil
}

// ParseDistribution reads the value of --distribution. It gives how many ranks go to each node in turn, or 0 for even blocks.
// What follows a colon is about sockets, and Tessel counts a node as one.
func ParseDistribution(text string) (int, error) {
	first, _, _ := strings.Cut(strings.ToLower(text), ":")
	first, _, _ = strings.Cut(first, ",")
	switch size, isPlane := strings.CutPrefix(first, "plane="); {
	case isPlane:
		return script.ParsePositive(size)
	case first == "cyclic":
		return 1, nil
	case script.IsOneOf(first, "block * pack nopack"):
		return 0, nil
	}
	return 0, errors.New("use block, cyclic or plane=N")
}
