package job

import (
	"fmt"
	"slices"
	"strings"
)

// Flags gives the flags that would ask for the same.
func (r *Request) Flags() string {
	var flags []string
	if r.Devices() == 0 {
		flags = append(flags, "--gpus 0")
	}
	shown := map[Field]bool{}
	show := func(names ...Field) {
		for _, name := range names {
			if flag := fieldsByName[name].flagFor(r); flag != "" && !shown[name] {
				flags = append(flags, flag)
			}
			shown[name] = true
		}
	}
	// What the job holds comes first. A field that is not named here comes last.
	show(FieldGPUs, FieldShards, FieldMIG, FieldGPUMemory, "isolation", FieldNodes, FieldModel, "cpus", FieldMemory, FieldTime, "on", "not-on", "grace", FieldSignal)
	if counts := r.NodeCounts(); counts != nil {
		flags = append(flags, fmt.Sprintf("(or down to %s)", Count(slices.Min(counts), "node")))
	} else if counts := r.CPUCounts(); counts != nil {
		flags = append(flags, fmt.Sprintf("(or down to %s)", Count(slices.Min(counts), "CPU")))
	}
	if len(r.Array.Ranges) > 0 {
		flags = append(flags, "--array "+r.Array.Text())
	}
	if r.Array.Chunk > 1 {
		flags = append(flags, fmt.Sprint("--chunk ", r.Array.Chunk))
	}
	for _, d := range r.After {
		flags = append(flags, "--"+d.On.Flag()+" "+d.Job.Word())
	}
	show(FieldRetries, "qos", "each-node", FieldNoRerun, FieldRerunIfLost)
	for _, spec := range requestFields {
		show(spec.Name)
	}
	return Printable(strings.Join(flags, " "))
}

// flagFor is empty if the request has the field's usual value.
func (s *FieldSpec) flagFor(r *Request) string {
	switch value := s.format(r); {
	case value == "":
		return ""
	case value == s.Bare:
		return "--" + string(s.Name)
	case s.Bare != "":
		return fmt.Sprintf("--%s=%s", s.Name, value)
	default:
		return fmt.Sprintf("--%s %s", s.Name, value)
	}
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
