package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// amounts are of one chunk or node, or of the whole job.
type amounts struct {
	cpus   inventory.MilliCPU
	memory inventory.Bytes
	gpus   inventory.Share
	slots  int
	// threads is for OpenMP.
	threads int
}

// resources are what -l has given.
type resources struct {
	// given are those that an earlier option has set, by the field that they set.
	given map[string]bool
	// setting are those of the option that is being read, whose chunks may each set them.
	setting []string
	// each is for every one of the chunks or nodes, and whole for all together.
	each, whole amounts
	chunks      int
	// placement is "pack" for one node, "scatter" for one each, and "" for either.
	placement        string
	memoryPerProcess inventory.Bytes
	// perNode is a number of processes for each node that stood outside the layout.
	perNode int
	// last is the latest resource that was read.
	last script.Position
}

func (p *parser) addResources(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(item), "=")
		var err error
		name, p.Text, p.last = strings.ToLower(name), "-l "+item, (script.Position{Line: p.Line, Text: "-l " + item})
		switch {
		case item == "":
		// A job has one layout, whichever of the two words gives it.
		case name == "select" || name == "nodes":
			if p.claim("nodes", p.Text) {
				err = p.setLayout(value, name == "nodes")
			}
		// People write these as a chunk too.
		case script.IsOneOf(name, "ncpus ppn mem ngpus gpus walltime") && strings.Contains(value, "="), name == "gpus" && strings.Contains(value, ":"):
			err = p.setChunk(chunkFields(strings.TrimSpace(item)), &p.whole)
		default:
			err = p.setResource(name, value, &p.whole)
		}
		if err != nil {
			return err
		}
		for _, key := range p.setting {
			p.given[key] = true
		}
		p.setting = nil
	}
	return nil
}

// claim reports whether a resource is still to be set.
func (p *parser) claim(key, text string) bool {
	if p.given[key] {
		p.IgnoreText(text, script.EarlierCounts)
		return false
	}
	p.setting = append(p.setting, key)
	return true
}

// chunkFields splits at colons, but for those in a time.
func chunkFields(chunk string) (fields []string) {
	for field := range strings.SplitSeq(chunk, ":") {
		if last := len(fields) - 1; last >= 0 && script.IsNumber(field) && strings.Contains(fields[last], "time=") {
			fields[last] += ":" + field
		} else {
			fields = append(fields, field)
		}
	}
	return fields
}

func (p *parser) setChunk(fields []string, into *amounts) error {
	for _, field := range fields {
		if err := p.setChunkResource(field, into); err != nil {
			return err
		}
	}
	return nil
}

// setLayout reads select=N:ncpus=C+..., or Torque's nodes=N:ppn=C+... Every node gets the most that any part asks.
func (p *parser) setLayout(spec string, torque bool) error {
	onBefore := p.Request.On
	for part := range strings.SplitSeq(spec, "+") {
		fields, number := chunkFields(part), 1
		var err error
		switch head := fields[0]; {
		case strings.Contains(head, "="):
		case torque && head != "" && !script.IsNumber(head) && !strings.Contains(head, "$") && head[0] != '-':
			fields[0] = "host=" + head
		default:
			number, err = script.ParsePositive(head)
			fields = fields[1:]
		}
		var own amounts
		if err == nil {
			err = p.setChunk(fields, &own)
		}
		if err != nil {
			return err
		}
		if p.chunks > 0 && own != p.each {
			p.Warn(part, "all of a job's nodes get the same, which is the most that any part asks for")
		}
		p.chunks = min(p.chunks+number, script.MaxCount)
		p.each = amounts{max(p.each.cpus, own.cpus), max(p.each.memory, own.memory), max(p.each.gpus, own.gpus), max(p.each.slots, own.slots), max(p.each.threads, own.threads)}
	}
	p.fields = append(p.fields, "nodes")
	if torque || len(p.Request.On) > 1 && len(onBefore) == 0 {
		p.placement = cmp.Or(p.placement, "scatter")
	}
	return nil
}

func (p *parser) setChunkResource(field string, own *amounts) error {
	name, value, assigns := strings.Cut(field, "=")
	name = strings.ToLower(name)
	switch {
	case field == "":
		return nil
	case !assigns && slices.Contains([]string{"shared", "default", "exclusive", "exclusive_process", "exclusive_thread", "reseterr"}, name):
		p.IgnoreText(field, script.NoSharing)
	case !assigns:
		p.AddFeatures(field)
		p.Warn(field, script.AsFeature)
	default:
		return p.setResource(name, value, own)
	}
	return nil
}

func (p *parser) resourceTable(into *amounts) script.Options {
	t, request := script.Options{}, &p.Request
	once := func(names, key string, o script.Option) {
		for name := range strings.FieldsSeq(names) {
			t[name] = script.Valued(func(value string) error {
				if !p.claim(key, name+"="+value) {
					return nil
				}
				return o.Set(value)
			})
		}
	}
	sets := func(field job.Field, o script.Option) script.Option {
		return script.Valued(func(value string) error {
			p.fields = append(p.fields, field)
			return o.Set(value)
		})
	}
	add := func(names string, field job.Field, o script.Option) { once(names, string(field), sets(field, o)) }
	processes := script.Valued(func(value string) (err error) {
		if value == "all" {
			return p.setPlacement("excl")
		}
		into.slots, err = script.ParsePositive(value)
		into.cpus = script.CPUs(into.slots)
		return err
	})
	add("ncpus", "cpus", script.Parsed(&into.cpus, inventory.ParseCPUs))
	add("ppn procs mppwidth", "cpus", processes)
	if into == &p.whole {
		once("ppn tpn mppnppn", "per node", sets("cpus", script.Parsed(&p.perNode, script.ParsePositive)))
	}
	add("mem", "mem", script.Parsed(&into.memory, parseSize))
	once("pmem", "pmem", sets("mem", script.Parsed(&p.memoryPerProcess, parseSize)))
	add("ngpus gpus naccelerators", "gpus", script.Parsed(&into.gpus, inventory.ParseGPUs))
	add("shards", "shards", script.Parsed(&request.Shards, script.ParsePositive))
	add("mig mig_profile", "mig", script.Parsed(&request.MIG, func(value string) (inventory.ProfileName, error) {
		return inventory.ProfileName(strings.ToLower(value)), nil
	}))
	add("gpu_mem gpumem gpu_memory", "gpu-mem", script.Parsed(&request.GPUMemory, parseSize))
	add("gpu_type gpu_model gputype gpumodel gpu_name", "model", script.Valued(func(value string) error {
		p.SetModel(value)
		if request.MIG != "" && !p.given["mig"] {
			p.fields = append(p.fields, "mig")
		}
		return nil
	}))
	add("isolation", "isolation", script.Parsed(&request.Hard, func(value string) (bool, error) {
		return script.ParseYesNo(strings.NewReplacer("hard", "y", "any", "n").Replace(value))
	}))
	add("walltime", "time", script.Parsed(&request.Time, parseTime))
	add("host vnode", "on", script.Valued(func(value string) error {
		if others, negated := strings.CutPrefix(value, "^"); negated {
			p.fields = append(p.fields, "not-on")
			return script.AddHosts(&request.NotOn, others)
		}
		return script.AddHosts(&request.On, value)
	}))
	add("not_on", "not-on", script.Valued(func(value string) error { return script.AddHosts(&request.NotOn, value) }))
	add("preemptible", "preemptible", script.Parsed(&request.Preemptible, func(value string) (job.Preemptible, error) { return job.ParsePreemptible(cmp.Or(value, "now")) }))
	add("retries", "retries", script.Parsed(&request.Retries, script.ParseCount))
	add("grace", "grace", script.Parsed(&request.Grace, job.ParseDuration))
	add("signal", "signal", script.Parsed(&request.Warning, func(value string) (job.Warning, error) {
		if _, seconds, _ := strings.Cut(value, "@"); script.IsNumber(seconds) {
			return script.ParseSignalAtSeconds(value)
		}
		return job.ParseWarning(value)
	}))
	add("chunk", "chunk", script.Parsed(&request.Array.Chunk, script.ParsePositive))
	add("qos", "qos", script.Into(&request.QOS))
	once("place", "place", script.Valued(p.setPlacement))
	once("mpiprocs", "mpiprocs", script.Parsed(&into.slots, script.ParseCount))
	once("ompthreads", "ompthreads", script.Parsed(&into.threads, script.ParseCount))
	return t
}

const (
	// harmlessResources are limits and hints, without which a job does the same.
	harmlessResources = "vmem pvmem cput pcput file nice wd advres other partition naccesspolicy min_walltime max_walltime soft_walltime job_priority pcmem"
	// siteResources pick nodes, disks or software at another site.
	siteResources = "software arch opsys os storage filesystems jobfs gpu_cap cuda_version nmics mics cpu_flag cpu_vendor spec hpmem nodeset"
)

// describes matches the resources whose number is a name, and no count.
var describes = script.Regexp(`type|model|gen$|phase|version|cap|arch|speed|rack|switch|_id$|_cc$`)

// setResource lets through a site's own resource, unless it looks like an amount that the job needs.
func (p *parser) setResource(name, value string, into *amounts) error {
	known, item := p.resourceTable(into), name+"="+value
	if name == "gpu" && (script.IsNumber(value) || strings.Contains(value, "$")) {
		name = "ngpus"
	} else if kind, amount, _ := strings.Cut(strings.ReplaceAll(value, "=", ":"), ":"); name == "gres" && script.IsOneOf(kind, "gpu gpus") {
		name, value = "ngpus", cmp.Or(amount, "1")
	}
	if o, found := known[name]; found {
		err := o.Set(value)
		if err != nil && !strings.HasSuffix(err.Error(), script.VariableHint(value)) {
			err = fmt.Errorf("%w%s", err, script.VariableHint(value))
		}
		return err
	}
	switch {
	case p.NoteIfUnmet(name), p.AddIfLicense(name, value):
		return nil
	case script.IsOneOf(name, harmlessResources):
		p.IgnoreText(strings.TrimSuffix(item, "="), script.NotKept)
		return nil
	case script.IsOneOf(name, siteResources) || strings.Contains(name, "scratch"):
		p.Warn(strings.TrimSuffix(item, "="), script.NotKept)
		return nil
	}
	_, sizeErr := parseSize(value)
	isTime := strings.Contains(value, ":") && script.IsNumber(strings.ReplaceAll(value, ":", ""))
	isAmount := (sizeErr == nil || isTime) && !describes().MatchString(name)
	if near := script.NearestName(name, append(slices.Sorted(maps.Keys(known)), "select", "nodes")); near != "" && (isAmount || near == "select" || near == "nodes" && !strings.HasPrefix(name, "mode")) {
		return fmt.Errorf("there is no resource %.40q; the nearest is %q", name, near)
	}
	// A 1 is how sites write a switch of their own.
	isHardware := isTime || script.AboutGPUs().MatchString(name) || strings.Contains(name, "mem")
	if isAmount && strings.Trim(value, "0") != "" && (script.IsNumber(value) && value != "1" || isHardware) {
		if !isHardware && p.RequireLicense(name, value) {
			return nil
		}
		return fmt.Errorf("there is no resource %.40q; there are ncpus, mem, ngpus, shards, mig, gpu_mem, gpu_model and walltime, among others; mend it, %s", name, script.OrSkip)
	}
	if name == "feature" || name == "model" || script.AboutGPUs().MatchString(name) {
		p.AddFeatures(value)
		p.Warn(item, script.AsFeature)
	} else {
		p.AddOtherResource(strings.TrimSuffix(item, "="), name, value, "it is a resource of another site's")
	}
	return nil
}

func (p *parser) setPlacement(value string) error {
	for word := range strings.SplitSeq(strings.ToLower(value), ":") {
		switch word {
		case "pack", "scatter", "vscatter":
			p.placement = strings.TrimPrefix(word, "v")
		case "excl", "exclhost":
			p.Request.Exclusive, p.fields = true, append(p.fields, "exclusive")
		case "shared":
			p.fields = append(p.fields, "exclusive")
		case "free":
		default:
			if !strings.HasPrefix(word, "group=") {
				return fmt.Errorf("%.40q is not a placement; use free, pack or scatter, and excl or shared", word)
			}
		}
	}
	return nil
}

// parseTime also takes Tessel's own forms, such as 2h, which some sites have too.
func parseTime(text string) (time.Duration, error) {
	length, err := script.ParseSeconds(text)
	if own, ownErr := job.ParseDuration(text); err != nil && ownErr == nil {
		return own, nil
	}
	return length, err
}

// parseSize is in bytes unless it has a unit, which may be of 8-byte words.
func parseSize(text string) (inventory.Bytes, error) {
	if words, found := strings.CutSuffix(strings.ToLower(text), "w"); found {
		size, err := inventory.ParseBytes(words + "b")
		return script.Multiply(size, 8), err
	}
	return script.SizeIn("b")(text)
}

func (p *parser) settleResources() error {
	if p.perNode > 0 && p.each.cpus == 0 {
		if p.chunks == 0 && p.whole.slots > p.perNode {
			p.chunks, p.fields = script.DivideUp(p.whole.slots, p.perNode), append(p.fields, "nodes")
		}
		p.each.cpus, p.each.slots, p.placement = script.CPUs(p.perNode), p.perNode, cmp.Or(p.placement, "scatter")
	}
	request, nodes := &p.Request, max(p.chunks, 1)
	p.MoveTo(p.last)
	gpus := p.whole.gpus
	// Beside tpn, Moab's gpus are for each node too.
	if !gpus.Partial() && p.perNode == 0 {
		gpus = script.GPUs(script.DivideUp(gpus.Devices(), nodes))
	}
	request.Nodes, request.GPUs = nodes, cmp.Or(p.each.gpus, gpus)
	request.CPUs = cmp.Or(p.each.cpus, script.CPUs(script.DivideUp(int(p.whole.cpus/inventory.OneCPU), nodes))+p.whole.cpus%inventory.OneCPU)
	request.Origin.Slots = min(cmp.Or(p.each.slots, script.DivideUp(p.whole.slots, nodes)), job.MaxSlots)
	processes := max(int(request.CPUs/inventory.OneCPU), 1)
	request.Memory = cmp.Or(p.each.memory, (p.whole.memory+inventory.Bytes(nodes)-1)/inventory.Bytes(nodes), script.Multiply(p.memoryPerProcess, processes))
	p.MemoryByCPU = p.each.memory+p.whole.memory == 0
	if threads := cmp.Or(p.each.threads, p.whole.threads); threads > 0 {
		p.Derive = func(*job.Request) []string { return []string{fmt.Sprint("OMP_NUM_THREADS=", threads)} }
	}
	if err := p.SettleGPUs(); err != nil || nodes == 1 || p.placement == "scatter" {
		return err
	}
	packed, possible := request.Packed(1)
	request.Origin.Packs = possible
	if p.placement != "pack" {
		return nil
	}
	if !possible {
		return errors.New("a job gets one shard or instance on a node, so these chunks cannot be packed; use place=scatter")
	}
	*request = packed
	return nil
}
