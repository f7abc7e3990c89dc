package script

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// slurm reads #SBATCH lines, of which the last wins.
type slurm struct {
	*reader
	options table

	nodes, mostNodes, sockets, leastCPUs                      int
	tasks, tasksPerNode, tasksPerGPU, cpusPerTask, cpusPerGPU int
	memoryPerCPU, memoryPerGPU                                inventory.Bytes
	// These are the ways to ask for GPUs, and gpusAt the last that was used.
	gres, gpusPerNode, gpusPerJob, gpusPerTask, gpusPerSocket Gres
	gpusAt, nodesAt                                           place
	stdout, stderr                                            string
	// wholeNodes means that it is to have all that its nodes have.
	wholeNodes bool
	// declinesGPUs means that it asked for none in so many words.
	declinesGPUs bool
}

func newSlurm(r *reader) *slurm {
	s := &slurm{reader: r, options: table{}}
	s.addResources()
	s.addOthers()
	s.addIgnored()
	s.options.add("container container-id container-image container-name image environment uenv", valued(r.unmet(noContainers)))
	s.options.add("L licenses", valued(r.unmet(noLicences)))
	s.options.add("bb bbf", valued(r.unmet(noStaging)))
	s.options.add("i input", valued(noInput))
	s.options.add("wrap", valued(unsupported("put the command in the script")))
	return s
}

func (s *slurm) addIgnored() {
	o := s.options
	for why, names := range map[string]string{
		noSharing:  "gpu_cmode",
		noBinding:  "B extra-node-info hint cpu-bind cpu_bind mem-bind accel-bind mem_bind gres-flags cores-per-socket threads-per-core ntasks-per-core ntasks-per-socket switches segment",
		noPriority: "priority",
		byItself:   "reservation",
		notKept:    "time-min S core-spec thread-spec network resv-ports",
		noEffect: "wckey cluster-constraint mcs-label profile acctg-freq cpu-freq gpu-freq kill-on-invalid-dep wait-all-nodes delay-boot extra batch power prefer " +
			"ear ear-policy mpi view container-mounts container-workdir container-save container-env",
	} {
		o.add(names, valued(s.harmless(why)))
	}
	for why, names := range map[string]string{
		notKept:                           "tmp",
		noDeadline:                        "deadline",
		noEffect:                          "checkpoint checkpoint-dir",
		"the job runs on this cluster":    "M clusters cluster",
		"tasks are numbered node by node": "m distribution",
		"each task sees all of its node's GPUs, unless it has --gpus-per-task": "gpu-bind tres-bind",
	} {
		o.add(names, valued(s.dropped(why)))
	}
	o.add("O overcommit s oversubscribe share contiguous spread-job use-min-nodes parsable Q quiet v verbose ignore-pbs stepmgr "+
		"container-mount-home no-container-mount-home container-remap-root no-container-remap-root container-writable container-readonly "+
		"container-entrypoint no-container-entrypoint", option{set: s.harmless(noEffect)})
	o.add("reboot killable", option{set: s.dropped(noEffect)})
	o.add("mail-type mail-user", loose(valued(s.mail)))
	o.add("comment", loose(valued(s.harmless(noEffect))))
	o.add("nice", option{optional: true, loose: true, set: s.harmless(noPriority)})
	o.add("k no-kill propagate oom-kill-step", option{optional: true, set: s.dropped(noEffect)})
	o.add("get-user-env", option{optional: true, set: s.dropped(noLogin)})
	o.add("x11", option{optional: true, set: s.dropped(noDisplay)})
}

func (s *slurm) addResources() {
	o, request := s.options, &s.Request
	o.add("N nodes", valued(s.setNodes))
	o.add("sockets-per-node", valued(func(value string) (err error) {
		s.sockets, err = least(value, "-")
		return cmp.Or(err, s.harmless(noBinding)(value))
	}))
	o.add("tres-per-task", valued(s.setPerTask))
	o.add("n ntasks tasks", parsed(&s.tasks, positive))
	o.add("ntasks-per-node tasks-per-node", parsed(&s.tasksPerNode, positive))
	o.add("ntasks-per-gpu", parsed(&s.tasksPerGPU, positive))
	o.add("c cpus cpus-per-task", parsed(&s.cpusPerTask, positive))
	o.add("cpus-per-gpu", parsed(&s.cpusPerGPU, positive))
	o.add("mincpus", parsed(&s.leastCPUs, positive))
	for name, target := range map[string]*inventory.Bytes{"mem": &request.Memory, "mem-per-cpu": &s.memoryPerCPU, "mem-per-gpu": &s.memoryPerGPU} {
		o.add(name, valued(func(value string) (err error) {
			if request.Memory, s.memoryPerCPU, s.memoryPerGPU = 0, 0, 0; !strings.HasPrefix(value, "MaxMemPer") {
				*target, err = sizeIn("M")(value)
			}
			return err
		}))
	}
	o.add("gres", valued(s.setList))
	for names, target := range map[string]*Gres{"gpus-per-node": &s.gpusPerNode, "G gpus": &s.gpusPerJob, "gpus-per-task": &s.gpusPerTask, "gpus-per-socket": &s.gpusPerSocket} {
		o.add(names, valued(func(value string) error { return s.setGPUs(target, value) }))
	}
	o.add("t time", parsed(&request.Time, slurmTime))
	o.add("exclusive", option{optional: true, set: func(from string) error {
		request.Exclusive, s.wholeNodes = true, !isOneOf(from, "user mcs")
		return nil
	}})
	o.add("w nodelist", parsed(&request.On, hostList))
	o.add("x exclude", parsed(&request.NotOn, hostList))
	o.add("C constraint", valued(func(value string) error {
		request.Origin.Features = nil
		s.addFeatures(value)
		return s.dropped(asFeature)(value)
	}))
}

// setNodes reads a count, a range or a list of counts.
func (s *slurm) setNodes(value string) (err error) {
	first, _, _ := strings.Cut(value, ",")
	first, _, _ = strings.Cut(plainDashes(first), ":")
	if s.nodes, err = least(first, "-"); err == nil {
		s.mostNodes, err = positive(first[strings.LastIndex(first, "-")+1:])
	}
	s.nodesAt = s.here()
	return err
}

func (s *slurm) setList(list string) (err error) {
	if s.gres.hasGPUs() {
		s.warnOf("the --gres before "+s.text, "the last one counts")
	}
	s.gpusAt = s.here()
	s.gres, err = ParseGres(list)
	s.declinesGPUs = !s.gres.hasGPUs() && (strings.EqualFold(list, "none") || strings.Contains(list, "gpu:"))
	for _, other := range s.gres.Ignored {
		s.warnOf(other, notKept)
	}
	return err
}

func (s *slurm) setGPUs(target *Gres, value string) (err error) {
	if s.gpusAt = s.here(); value == "" {
		return errors.New("its value is missing; add one")
	}
	*target, err = ParseGres("gpu:" + strings.ReplaceAll(strings.TrimPrefix(value, "gpu:"), ",", ",gpu:"))
	s.declinesGPUs = !target.hasGPUs()
	return err
}

// setPerTask reads a list such as cpu=4,gres/gpu:a100=1.
func (s *slurm) setPerTask(list string) (err error) {
	for item := range strings.SplitSeq(strings.ReplaceAll(list, "=", ":"), ",") {
		switch name, value, _ := strings.Cut(item, ":"); name {
		case "cpu":
			s.cpusPerTask, err = positive(value)
		case "gres/gpu":
			err = s.setGPUs(&s.gpusPerTask, cmp.Or(value, "1"))
		default:
			err = unsupported("give only cpu and gres/gpu")(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *slurm) addOthers() {
	o, request := s.options, &s.Request
	o.add("J job-name", text(&request.Name))
	o.add("p partition", text(&request.Queue))
	o.add("q qos", text(&request.QOS))
	o.add("A account", text(&request.Account))
	o.add("o output", s.path(&s.stdout))
	o.add("e error", s.path(&s.stderr))
	o.add("D chdir workdir", parsed(&s.Files.Folder, folderOf))
	o.add("a array", valued(func(value string) error {
		request.Array = job.Array{}
		return s.setArray(value)
	}))
	o.add("d dependency", valued(s.setDependencies))
	o.add("b begin", parsed(&request.Begin, func(text string) (time.Time, error) { return slurmDate(text, s.now) }))
	o.add("requeue", flag(s.allowReruns))
	o.add("no-requeue", flag(func() { request.NoRerun = true }))
	o.add("H hold", flag(func() { s.Hold = true }))
	o.add("W wait", flag(func() { s.Block = true }))
	o.add("signal", parsed(&request.Warning, slurmSignal))
	o.add("open-mode", parsed(&s.Files.Append, func(mode string) (bool, error) { return strings.HasPrefix(strings.ToLower(mode), "a"), nil }))
	o.add("export", valued(func(value string) error {
		switch first, rest, _ := strings.Cut(value, ","); strings.ToUpper(first) {
		case "ALL":
			s.Export, value = ExportAll, rest
		case "NONE", "NIL":
			s.Export, value = ExportNone, rest
		default:
			s.Export = ExportNone
		}
		return s.addVariables(value)
	}))
}

func (s *slurm) read(words []string) error {
	if len(words) == 1 && (words[0] == "hetjob" || words[0] == "packjob") {
		return unsupported("submit each part as a job of its own")("")
	}
	return s.readLine(words, s.options, s.find, nil)
}

// find also takes a long name after one dash, which is what a web page leaves of two.
func (s *slurm) find(word string) (getopt.Match, error) {
	name, value, attached := strings.Cut(strings.TrimLeft(word, "-"), "=")
	if _, known := s.options[name]; known && len(name) > 1 {
		return getopt.Match{Name: name, Value: value, Attached: attached}, nil
	}
	// Read as a letter and its value, a slip such as -memory=4G would pass for -m.
	looksLong := attached && len(name) > 2 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz-") == ""
	if !strings.HasPrefix(word, "--") && !looksLong {
		return s.options.letter(word)
	}
	begun := slices.DeleteFunc(slices.Sorted(maps.Keys(s.options)), func(long string) bool { return len(long) == 1 || !strings.HasPrefix(long, name) })
	switch {
	case len(begun) == 0 || name == "":
		return getopt.Match{}, s.options.unknown(name)
	// Each of --ntask and --job means the shortest option that it begins.
	case len(begun) == 1 || len(name) > 3 && !slices.ContainsFunc(begun, func(long string) bool { return !strings.HasPrefix(long, begun[0]) }):
		return getopt.Match{Name: begun[0], Value: value, Attached: attached}, nil
	}
	return getopt.Match{}, fmt.Errorf("it could be --%s; write it out", strings.Join(begun, " or --"))
}

func (s *slurm) setDependencies(list string) error {
	s.Request.After, s.Request.Origin.AfterNames = nil, nil
	for item := range strings.SplitSeq(list, ",") {
		kind, ids, _ := strings.Cut(item, ":")
		if isNumber(kind) {
			kind, ids = "afterany", item
		}
		on, known := map[string]job.Condition{"afterok": job.OnSuccess, "afterany": job.OnAny, "afternotok": job.OnFailure, "aftercorr": job.OnEach}[kind]
		switch {
		case item == "":
		case item == "singleton":
			s.Request.Origin.AfterNames = []job.NamedDependency{{On: job.OnAny}}
		case !known || strings.Contains(item, "?"):
			return unsupported("use afterok, afterany, afternotok, aftercorr or singleton, with commas between them")(item)
		default:
			for id := range strings.SplitSeq(ids, ":") {
				if err := s.addDependency(id, on); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (s *slurm) countNodes() int {
	nodes, perEach := cmp.Or(s.nodes, len(s.Request.On), 1), max(s.gres.Count, s.gpusPerNode.Count)
	most, gpus := cmp.Or(s.mostNodes, maxCount), max(s.gpusPerJob.Count, s.gpusPerTask.Count*s.tasks)
	if s.tasks > 0 && s.tasksPerNode > 0 {
		nodes = max(s.nodes, min(perNode(s.tasks, s.tasksPerNode), most))
	} else if gpus > 0 && perEach > 0 {
		nodes = max(s.nodes, min(perNode(gpus, perEach), most))
	}
	// So does sbatch.
	if s.tasks > 0 && s.tasks < nodes {
		if nodes = s.tasks; s.nodes > nodes {
			s.at(s.nodesAt)
			s.ignore("the job has fewer tasks than that, and gets a node for each")
		}
	}
	return nodes
}

func (s *slurm) finish() error {
	request, nodes := &s.Request, s.countNodes()
	tasks := cmp.Or(perNode(s.tasks, nodes), s.tasksPerNode)
	gpus := max(s.gres.Count, s.gpusPerNode.Count, s.gpusPerTask.Count*max(tasks, 1), s.gpusPerSocket.Count*max(s.sockets, 1), perNode(s.gpusPerJob.Count, nodes))
	if s.tasksPerGPU > 0 && gpus == 0 {
		gpus = perNode(tasks, s.tasksPerGPU)
	}
	tasks = cmp.Or(tasks, s.tasksPerGPU*gpus)
	cpus := max(cmp.Or(s.cpusPerTask*max(tasks, 1), s.cpusPerGPU*gpus, tasks), s.leastCPUs)
	request.Nodes, request.CPUs, request.Origin.Slots = nodes, cpusOf(cpus), min(tasks, job.MaxSlots)
	request.Memory = cmp.Or(request.Memory, times(s.memoryPerCPU, max(cpus, 1)), times(s.memoryPerGPU, gpus))
	s.memoryByCPU, s.memoryByGPU = s.memoryPerCPU > 0, s.memoryPerGPU > 0
	wanted := s.gres
	wanted.Count, wanted.Type = gpus, cmp.Or(s.gres.Type, s.gpusPerNode.Type, s.gpusPerTask.Type, s.gpusPerJob.Type, s.gpusPerSocket.Type)
	s.Files.Stdout, s.Files.Stderr = slurmPattern(cmp.Or(s.stdout, "slurm-%j.out")), slurmPattern(s.stderr)
	s.InFolder = [2]job.Raw{"slurm-%j.out", "slurm-%j.err"}
	s.defineVariables(cmp.Or(s.tasks, tasks*nodes))
	request.Origin.AllGPUs = s.wholeNodes && !wanted.hasGPUs() && wanted.Memory == 0 && !s.declinesGPUs
	s.at(s.gpusAt)
	return s.setGres(&wanted)
}

func (s *slurm) defineVariables(tasks int) {
	s.define("SLURM_NTASKS", tasks)
	s.define("SLURM_NPROCS", tasks)
	s.define("SLURM_NTASKS_PER_NODE", s.tasksPerNode)
	s.define("SLURM_CPUS_PER_TASK", s.cpusPerTask)
	s.define("SLURM_CPUS_PER_GPU", s.cpusPerGPU)
	s.define("SLURM_GPUS", s.gpusPerJob.Count)
	s.define("SLURM_GPUS_PER_NODE", s.gpusPerNode.Count)
	s.define("SLURM_GPUS_PER_TASK", s.gpusPerTask.Count)
	s.define("SLURM_MEM_PER_CPU", int(s.memoryPerCPU/inventory.MiB))
	s.define("SLURM_MEM_PER_GPU", int(s.memoryPerGPU/inventory.MiB))
}

var slurmField = lazily(`%\d*.?`)

func slurmPattern(path string) job.Raw {
	return job.Raw(slurmField().ReplaceAllStringFunc(path, func(field string) string {
		switch last := len(field) - 1; field[last] {
		case 'J':
			return field[:last] + "j"
		case 't', 'n':
			return "0"
		case 's':
			return "batch"
		}
		return field
	}))
}

// slurmTime rounds up to a minute. 0 is no limit.
func slurmTime(text string) (time.Duration, error) {
	if slices.Contains([]string{"infinite", "unlimited", "-1"}, strings.ToLower(text)) {
		return 0, nil
	}
	days, rest, dashed := strings.Cut(plainDashes(text), "-")
	fields := strings.Count(text, ":") + 1
	units := []time.Duration{job.Day, time.Hour, time.Minute, time.Second}
	switch {
	case dashed:
		days, units = days+":"+rest, units[:min(fields+1, len(units))]
	case fields < 3:
		units = units[2 : 2+fields]
	default:
		units = units[1:]
	}
	total, ok := clock(days, units...)
	if !ok {
		return 0, fmt.Errorf("%.40q is not a time; write minutes, H:M:S or D-H:M:S%s", text, variableHint(text))
	}
	return (total + time.Minute - 1).Truncate(time.Minute), nil
}

func slurmSignal(text string) (warning job.Warning, err error) {
	name, seconds, _ := strings.Cut(text[strings.LastIndex(text, ":")+1:], "@")
	warning.Signal, err = job.ParseSignal(name)
	before, countErr := count(cmp.Or(seconds, "60"))
	warning.Before = time.Duration(before) * time.Second
	return warning, cmp.Or(err, countErr)
}

var slurmDelay = lazily(`^now(?:\+(\d{1,6}) ?(second|minute|hour|day|week|)s?)?$`)

func slurmDate(text string, now time.Time) (time.Time, error) {
	lower := strings.ToLower(text)
	if match := slurmDelay().FindStringSubmatch(lower); match != nil {
		unit := map[string]time.Duration{"minute": time.Minute, "hour": time.Hour, "day": job.Day, "week": 7 * job.Day}[match[2]]
		if delay, ok := clock(cmp.Or(match[1], "0"), cmp.Or(unit, time.Second)); ok {
			return now.Add(delay), nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly, "01/02/06"} {
		if at, err := time.Parse(layout, text); err == nil {
			return job.WhenClockShows(at, now.Location()), nil
		}
	}
	if lower == "tomorrow" {
		return job.WhenClockShows(time.Date(now.Year(), now.Month(), now.Day()+1, 0, 0, 0, 0, time.UTC), now.Location()), nil
	}
	lower = cmp.Or(map[string]string{"midnight": "0:00", "noon": "12:00", "elevenses": "11:00", "fika": "15:00", "teatime": "16:00"}[lower], lower)
	for _, layout := range []string{"15:04:05", "15:04", "3:04pm", "3pm"} {
		if at, err := time.Parse(layout, lower); err == nil {
			return touchDate(at.Format("1504.05"), now)
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time to begin; write it like now+2hours, 18:00 or 2027-01-31T18:00", text)
}

var (
	hostItem  = lazily(`(?:[^, \[]|\[[^\]]*\])+`)
	hostRange = lazily(`\[([^\]]*)\]`)
)

// hostList expands a list such as a,gpu[01-04,07].
func hostList(text string) ([]inventory.NodeName, error) {
	const most = 1000
	if strings.ContainsAny(hostRange().ReplaceAllString(text, ""), "[]") {
		return nil, errors.New("a bracket is not closed; write the nodes like gpu[01-04,07]")
	}
	var names []string
	for queue := hostItem().FindAllString(plainDashes(text), -1); len(queue) > 0; queue = queue[1:] {
		span := hostRange().FindStringSubmatchIndex(queue[0])
		if span == nil {
			names = append(names, queue[0])
			continue
		}
		for item := range strings.SplitSeq(queue[0][span[2]:span[3]], ",") {
			from, to, _ := strings.Cut(item, "-")
			first, err := count(from)
			last, lastErr := count(cmp.Or(to, from))
			if err = cmp.Or(err, lastErr); err == nil && (last < first || len(names)+len(queue)+last-first > most) {
				err = errors.New("a range of nodes must rise, and a list may name at most 1000")
			}
			if err != nil {
				return nil, err
			}
			for number := first; number <= last; number++ {
				queue = append(queue, fmt.Sprintf("%s%0*d%s", queue[0][:span[0]], len(from), number, queue[0][span[1]:]))
			}
		}
	}
	return nodeNames(names)
}

// path is the setter of a file's name, in which people expect a shell's variables to work.
func (s *slurm) path(into *string) option {
	return valued(func(value string) error {
		if *into = value; s.line > 0 && strings.Contains(value, "$") {
			s.warnOf("the variable in "+s.text, "no shell reads a directive, so the name keeps its $; write the path out")
		}
		return nil
	})
}
