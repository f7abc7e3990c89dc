package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Gres is Slurm's list of generic resources for one node.
type Gres struct {
	Count, Shards int
	// Percent is of one GPU, from mps.
	Percent int
	Type    string
	Memory  inventory.Bytes
	// Ignored are the items that ask for disk space, or describe another site's nodes.
	Ignored []string
}

var (
	gresMemory   = script.Regexp(`^(gpu_?(mem|ram)|vram|[gv]mem$)`)
	gresHarmless = script.Regexp(`scratch|tmp|nvme|disk|ssd|local|jobfs|^(ccc|gpu_cc|gpuexcl|craynetwork)$`)
)

// ParseGres reads name[[:type]:count],...
func ParseGres(list string) (g Gres, err error) {
	for item := range strings.SplitSeq(list, ",") {
		fields := strings.Split(strings.TrimPrefix(strings.TrimPrefix(item, "gres/"), "gres:"), ":")
		name, amount, kind := strings.ToLower(fields[0]), "1", ""
		if last := len(fields) - 1; last > 1 || last == 1 && (script.IsNumber(fields[last]) || strings.HasPrefix(fields[last], "$") || strings.HasPrefix(fields[last], "-")) {
			amount, fields = fields[last], fields[:last]
		}
		if len(fields) > 1 {
			kind = fields[1]
		}
		if len(fields) == 3 && script.ProfileInType().MatchString(fields[2]) {
			kind, fields = kind+":"+fields[2], fields[:2]
		}
		counts := map[string]*int{"gpu": &g.Count, "shard": &g.Shards, "mps": &g.Percent}
		switch target := counts[name]; {
		case target != nil && g.hasGPUs():
			return g, errors.New("a job gets one kind of GPU; ask for one, and list the models that will do with #TESSEL --model")
		case target != nil && len(fields) < 3:
			*target, err = script.ParseCount(amount)
			g.Type = kind
		case gresMemory().MatchString(name):
			g.Memory, err = script.SizeIn("M")(item[strings.LastIndex(item, ":")+1:])
		case gresHarmless().MatchString(name):
			g.Ignored = append(g.Ignored, item)
		case name != "none" && item != "":
			err = fmt.Errorf("there is no resource %.40q; there are gpu[:TYPE]:N, shard[:TYPE]:N, mps:PERCENT and gpumem:SIZE", item)
		}
		if err != nil {
			return g, err
		}
	}
	return g, nil
}

func (g *Gres) hasGPUs() bool { return g.Count+g.Shards+g.Percent > 0 }

// Request gives what the list asks for.
func (g *Gres) Request() (job.Request, error) {
	var r script.Reader
	err := setGres(&r, g)
	return r.Request, err
}

func setGres(r *script.Reader, g *Gres) error {
	if g.Percent > 100 {
		return errors.New("mps is in percent of one GPU; give at most 100")
	}
	r.Request.GPUs, r.Request.Shards, r.Request.GPUMemory = cmp.Or(script.GPUs(g.Count), inventory.WholeGPU/100*inventory.Share(g.Percent)), g.Shards, g.Memory
	if r.Request.Devices() > 0 {
		r.SetModel(g.Type)
	}
	return r.SettleGPUs()
}
