package job

import (
	"fmt"
	"strings"
)

// Flags gives the flags that would ask for the same.
func (r *Request) Flags() string {
	var flags []string
	add := func(given bool, name, value string) {
		if given {
			flags = append(flags, name+" "+value)
		}
	}
	add(r.GPUs > 0 || r.Devices() == 0, "--gpus", r.GPUs.String())
	add(r.Shards > 0, "--shards", fmt.Sprint(r.Shards))
	add(r.MIG != "", "--mig", string(r.MIG))
	add(r.GPUMemory > 0, "--gpu-mem", r.GPUMemory.String())
	add(r.Hard, "--isolation", "hard")
	add(r.Nodes > 1, "--nodes", fmt.Sprint(r.Nodes))
	add(len(r.Models) > 0, "--model", strings.Join(r.Models, ","))
	add(r.CPUs > 0, "--cpus", r.CPUs.String())
	add(r.Memory > 0, "--mem", r.Memory.String())
	add(r.Time > 0, "--time", FormatDuration(r.Time))
	add(len(r.On) > 0, "--on", strings.Join(Texts[string](r.On), ","))
	add(len(r.NotOn) > 0, "--not-on", strings.Join(Texts[string](r.NotOn), ","))
	add(r.Grace != DefaultGrace, "--grace", FormatDuration(r.Grace))
	add(r.Warning.Signal != 0, "--signal", fmt.Sprint(r.Warning.Signal, "@", FormatDuration(r.Warning.Before)))
	add(len(r.Array.Ranges) > 0, "--array", r.Array.Text())
	add(r.Array.Chunk > 1, "--chunk", fmt.Sprint(r.Array.Chunk))
	for _, d := range r.After {
		add(true, "--"+d.On.Flag(), d.Job.Word())
	}
	add(r.Retries > 0, "--retries", fmt.Sprint(r.Retries))
	add(r.QOS != "", "--qos", r.QOS)
	if r.EachNode {
		flags = append(flags, "--each-node")
	}
	if r.NoRerun {
		flags = append(flags, "--no-rerun")
	}
	if r.RerunIfLost {
		flags = append(flags, "--rerun-if-lost")
	}
	if r.Exclusive {
		flags = append(flags, "--exclusive")
	}
	if r.Preemptible != "" {
		flags = append(flags, strings.TrimSuffix("--preemptible="+string(r.Preemptible), "=now"))
	}
	return Printable(strings.Join(flags, " "))
}

// Brief gives its GPUs in a few characters, for a table.
func (r *Request) Brief() (text string) {
	switch {
	case r.GPUs > 0:
		text = r.GPUs.String()
	case r.Shards > 0:
		text = fmt.Sprint(r.Shards, "sh")
	case r.MIG != "":
		text = string(r.MIG)
	case r.GPUMemory > 0:
		text = r.GPUMemory.String()
	default:
		return "-"
	}
	if r.Nodes > 1 {
		return fmt.Sprintf("%dx%s", r.Nodes, text)
	}
	return text
}
