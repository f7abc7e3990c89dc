package slurm

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func (p *parser) addResources() {
	o, request := p.options, &p.Request
	o.Add("N nodes", script.Valued(p.setNodes))
	o.Add("sockets-per-node", script.Valued(func(value string) (err error) {
		p.sockets, err = script.ParseLowerEnd(value, "-")
		return cmp.Or(err, p.Harmless(script.NoBinding)(value))
	}))
	o.Add("tres-per-task", script.Valued(p.setPerTask))
	o.Add("n ntasks tasks", script.Parsed(&p.tasks, script.ParsePositive))
	o.Add("ntasks-per-node tasks-per-node", script.Parsed(&p.tasksPerNode, script.ParsePositive))
	o.Add("ntasks-per-gpu", script.Parsed(&p.tasksPerGPU, script.ParsePositive))
	o.Add("c cpus cpus-per-task", script.Parsed(&p.cpusPerTask, script.ParsePositive))
	o.Add("cpus-per-gpu", script.Parsed(&p.cpusPerGPU, script.ParsePositive))
	o.Add("mincpus", script.Parsed(&p.leastCPUs, script.ParsePositive))
	for name, target := range map[string]*inventory.Bytes{"mem": &request.Memory, "mem-per-cpu": &p.memoryPerCPU, "mem-per-gpu": &p.memoryPerGPU} {
		o.Add(name, script.Valued(func(value string) (err error) {
			request.Memory, p.memoryPerCPU, p.memoryPerGPU = 0, 0, 0
			if !strings.HasPrefix(value, "MaxMemPer") {
				*target, err = script.SizeIn("M")(value)
			}
			return err
		}))
	}
	o.Add("gres", script.Valued(p.setList))
	for names, target := range map[string]*Gres{"gpus-per-node": &p.gpusPerNode, "G gpus": &p.gpusPerJob, "gpus-per-task": &p.gpusPerTask, "gpus-per-socket": &p.gpusPerSocket} {
		o.Add(names, script.Valued(func(value string) error { return p.setGPUs(target, value) }))
	}
	o.Add("t time", script.Parsed(&request.Time, ParseTime))
	o.Add("exclusive", script.Option{Optional: true, Set: func(from string) error {
		request.Exclusive, p.wholeNodes = true, !script.IsOneOf(from, "user mcs")
		return nil
	}})
	o.Add("w nodelist", script.Parsed(&request.On, HostList))
	o.Add("x exclude", script.Parsed(&request.NotOn, HostList))
	o.Add("C constraint", script.Valued(func(value string) error {
		request.Origin.Features = nil
		p.AddFeatures(value)
		return p.Dropped(script.AsFeature)(value)
	}))
}

// setNodes reads a count, a range or a list of counts.
func (p *parser) setNodes(value string) error {
	p.nodesAt, p.nodeCounts = p.Position(), nil
	for item := range strings.SplitSeq(script.PlainDashes(value), ",") {
		span, stepText, _ := strings.Cut(item, ":")
		lowest, lowErr := script.ParseLowerEnd(span, "-")
		highest, highErr := script.ParsePositive(span[strings.LastIndex(span, "-")+1:])
		step, stepErr := script.ParsePositive(cmp.Or(stepText, "1"))
		if err := cmp.Or(lowErr, highErr, stepErr); err != nil {
			return err
		}
		counts := slices.Concat(p.nodeCounts, script.CountsDown(lowest, max(lowest, highest), step))
		slices.Sort(counts)
		counts = slices.Compact(counts)
		p.nodeCounts = counts[:min(len(counts), job.MaxSizes)]
		p.nodes, p.mostNodes = counts[0], max(highest, counts[len(counts)-1])
	}
	slices.Reverse(p.nodeCounts)
	return nil
}

// setSizes makes a job with a range of nodes flexible. More nodes would do nothing for one whose tasks or GPUs are given in all.
func (p *parser) setSizes() {
	if p.tasks+p.gpusPerJob.Count > 0 || len(p.nodeCounts) < 2 {
		return
	}
	sizes := make([]job.Size, len(p.nodeCounts))
	for i, count := range p.nodeCounts {
		sizes[i].Nodes = count
	}
	p.Request.SetSizes(sizes)
	p.Request.Origin.Range = true
}

func (p *parser) setList(list string) (err error) {
	if p.gres.hasGPUs() && p.Line > 0 {
		p.Warn("the --gres before "+p.Text, "the last one counts")
	}
	p.gpusAt = p.Position()
	p.gres, err = ParseGres(list)
	p.declinesGPUs = !p.gres.hasGPUs() && (strings.EqualFold(list, "none") || strings.Contains(list, "gpu:"))
	for _, other := range p.gres.Ignored {
		p.Warn(other, script.NotKept)
	}
	return err
}

func (p *parser) setGPUs(target *Gres, value string) (err error) {
	p.gpusAt = p.Position()
	if value == "" {
		return errors.New("its value is missing; add one")
	}
	*target, err = ParseGres("gpu:" + strings.ReplaceAll(strings.TrimPrefix(value, "gpu:"), ",", ",gpu:"))
	p.declinesGPUs = !target.hasGPUs()
	return err
}

// setPerTask reads a list such as cpu=4,gres/gpu:a100=1.
func (p *parser) setPerTask(list string) (err error) {
	for item := range strings.SplitSeq(strings.ReplaceAll(list, "=", ":"), ",") {
		switch name, value, _ := strings.Cut(item, ":"); name {
		case "cpu":
			p.cpusPerTask, err = script.ParsePositive(value)
		case "gres/gpu":
			err = p.setGPUs(&p.gpusPerTask, cmp.Or(value, "1"))
		default:
			err = script.Unsupported("give only cpu and gres/gpu")(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) countNodes() int {
	nodes, perEach := cmp.Or(p.nodes, len(p.Request.On), 1), max(p.gres.Count, p.gpusPerNode.Count)
	most, gpus := cmp.Or(p.mostNodes, script.MaxCount), max(p.gpusPerJob.Count, p.gpusPerTask.Count*p.tasks)
	if p.tasks > 0 && p.tasksPerNode > 0 {
		nodes = max(p.nodes, min(script.DivideUp(p.tasks, p.tasksPerNode), most))
	} else if gpus > 0 && perEach > 0 {
		nodes = max(p.nodes, min(script.DivideUp(gpus, perEach), most))
	}
	// So does sbatch.
	if p.tasks > 0 && p.tasks < nodes {
		nodes = p.tasks
		if p.nodes > nodes {
			p.MoveTo(p.nodesAt)
			p.Ignore("the job has fewer tasks than that, and gets a node for each")
		}
	}
	return nodes
}

func (p *parser) Finish() error {
	request, nodes := &p.Request, p.countNodes()
	tasks := cmp.Or(script.DivideUp(p.tasks, nodes), p.tasksPerNode)
	gpus := max(p.gres.Count, p.gpusPerNode.Count, p.gpusPerTask.Count*max(tasks, 1), p.gpusPerSocket.Count*max(p.sockets, 1), script.DivideUp(p.gpusPerJob.Count, nodes))
	if p.tasksPerGPU > 0 && gpus == 0 {
		gpus = script.DivideUp(tasks, p.tasksPerGPU)
	}
	tasks = cmp.Or(tasks, p.tasksPerGPU*gpus)
	cpus := max(cmp.Or(p.cpusPerTask*max(tasks, 1), p.cpusPerGPU*gpus, tasks), p.leastCPUs)
	request.Nodes, request.CPUs, request.Origin.Slots = nodes, script.CPUs(cpus), min(tasks, job.MaxSlots)
	request.Memory = cmp.Or(request.Memory, script.Multiply(p.memoryPerCPU, max(cpus, 1)), script.Multiply(p.memoryPerGPU, gpus))
	p.MemoryByCPU, p.MemoryByGPU = p.memoryPerCPU > 0, p.memoryPerGPU > 0
	wanted := p.gres
	wanted.Count, wanted.Type = gpus, cmp.Or(p.gres.Type, p.gpusPerNode.Type, p.gpusPerTask.Type, p.gpusPerJob.Type, p.gpusPerSocket.Type)
	p.Files.Stdout, p.Files.Stderr = cmp.Or(outputPattern(p.stdout), "slurm-%j.out"), outputPattern(p.stderr)
	p.InFolder = [2]job.Raw{"slurm-%j.out", "slurm-%j.err"}
	p.SlotsAreTasks = true
	request.Origin.AllGPUs = p.wholeNodes && !wanted.hasGPUs() && wanted.Memory == 0 && !p.declinesGPUs
	request.Origin.Spreads = p.amountsOfWholeJob()
	p.MoveTo(p.gpusAt)
	err := setGres(p.Reader, &wanted)
	p.setSizes()
	p.Derive = p.sizeVariables(*request, cmp.Or(p.tasks, tasks*nodes))
	return err
}

// amountsOfWholeJob gives none if the script says how many nodes it has, or has only one task.
func (p *parser) amountsOfWholeJob() job.Amounts {
	if p.nodes+p.tasksPerNode+len(p.Request.On) > 0 || cmp.Or(p.tasks, p.gpusPerJob.Count) < 2 || p.tasks > job.MaxSlots || p.tasks == 0 && p.tasksPerGPU > 0 {
		return job.Amounts{}
	}
	cpus, gpus := p.tasks > 0 && p.cpusPerGPU == 0, p.gpusPerJob.Count+p.gpusPerTask.Count+p.tasksPerGPU > 0
	cpus = (cpus || gpus && p.cpusPerGPU > 0) && p.leastCPUs == 0
	return job.Amounts{CPUs: cpus, GPUs: gpus, Memory: cpus && p.memoryPerCPU > 0 || gpus && p.memoryPerGPU > 0}
}
