package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// lsf reads #BSUB lines, of which the first wins.
type lsf struct {
	*reader
	options table
	seen    map[string]bool

	slots, slotsPerNode, nodes, coresPerSlot, gpus int
	// gpuFlag means that -gpu was given, which outranks the older form.
	gpusPerSlot, gpuFlag bool
	gpusAt               place
	// memory is for each slot, unless memoryPer is "host" or "job".
	memory, memoryLimit inventory.Bytes
	memoryPer           string
	stdout, stderr      string
	appendsErrors       bool
}

func newLSF(r *reader) *lsf {
	l := &lsf{reader: r, options: table{}, seen: repeatable("R")}
	o, request := l.options, &r.Request
	o.add("J", loose(valued(l.setName)))
	o.add("q", parsed(&request.Queue, func(list string) (job.QueueName, error) {
		return job.QueueName(strings.Join(strings.Fields(list), ",")), nil
	}))
	o.add("P", text(&request.Account))
	o.add("W", parsed(&request.Time, lsfTime))
	o.add("n", parsed(&l.slots, func(text string) (int, error) { return least(text, ",") }))
	o.add("nnodes", parsed(&l.nodes, positive))
	o.add("M", valued(func(value string) error { return l.setMemory(&l.memoryLimit, strings.TrimSuffix(value, "!")) }))
	o.add("R", valued(l.addRequirements))
	o.add("gpu", valued(l.setGPUs))
	o.add("m", valued(l.setHosts))
	o.add("x", flag(func() { request.Exclusive = true }))
	o.add("o", loose(valued(func(path string) error {
		l.stdout, r.Files.Append = path, true
		return nil
	})))
	o.add("oo", loose(text(&l.stdout)))
	o.add("e", loose(valued(func(path string) error {
		l.stderr, l.appendsErrors = path, true
		return nil
	})))
	o.add("eo", loose(text(&l.stderr)))
	o.add("cwd", parsed(&r.Files.Folder, folderOf))
	o.add("w", valued(l.setDependencies))
	o.add("b", parsed(&request.Begin, l.date))
	o.add("H", flag(func() { r.Hold = true }))
	o.add("K", flag(func() { r.Block = true }))
	o.add("wa", parsed(&request.Warning.Signal, job.ParseSignal))
	o.add("wt", parsed(&request.Warning.Before, lsfTime))
	o.add("env", valued(l.setEnvironment))
	o.add("u", loose(valued(r.mail)))
	o.add("B N Ne", option{loose: true, set: r.mail})
	o.add("sp", valued(r.harmless(noPriority)))
	o.add("U", valued(r.harmless(byItself)))
	o.add("c C D F S v p T We", valued(r.harmless(notKept)))
	o.add("t", valued(r.dropped(noDeadline)))
	o.add("a app", valued(func(value string) error {
		if !r.noteIfUnmet(value) {
			r.warnOf(r.text, noProfiles)
		}
		return nil
	}))
	o.add("G g Lp Jd sla ext extsched mig rnc csm eptl ptl s freq smt core_isolation step_cgroup cn_cu rcacct network", valued(r.harmless(noEffect)))
	o.add("outdir alloc_flags k jsm clusters notify", valued(r.dropped(noEffect)))
	o.add("L", valued(r.dropped(noLogin)))
	o.add("Q", valued(r.dropped("no exit code queues a job again; add #TESSEL --retries N")))
	o.add("r", flag(l.allowReruns))
	o.add("rn", flag(func() { request.NoRerun = true }))
	o.add("ar ti ul hl tty Zs", option{set: r.harmless(noEffect)})
	o.add("XF", option{set: r.dropped(noDisplay)})
	o.add("I Ip Is IS ISp ISs IX", option{set: r.dropped("`tessel run` gives a terminal")})
	o.add("E Ep", valued(unsupported("put the command in the script")))
	o.add("i is", valued(noInput))
	o.add("f stage", valued(unsupported("copy the files in the script")))
	o.add("data", valued(r.unmet(noStaging)))
	return l
}

func (l *lsf) read(words []string) error {
	// People leave the quotes off a requirement of several sections.
	words = joinWords(words, " ", func(before []string, word string) bool {
		return isValueOf("-R", before) && (strings.Contains(word, "[") || strings.Count(before[len(before)-1], "[") > strings.Count(before[len(before)-1], "]"))
	})
	return l.readLine(words, l.options, l.options.word, l.seen)
}

var lsfArray = lazily(`^(.*)\[([^\]]*)\](%\d+)?$`)

func (l *lsf) setName(value string) error {
	match := lsfArray().FindStringSubmatch(strings.TrimSpace(value))
	if l.Request.Name = value; match == nil && strings.Contains(value, "[") {
		return errors.New("an array's indices end its name; write it like name[1-10]%2")
	} else if match == nil {
		return nil
	}
	l.Request.Name = match[1]
	return l.setArray(match[2] + match[3])
}

// lsfTime reads [H:]M, and drops the host that it may be scaled by.
func lsfTime(text string) (time.Duration, error) {
	length, _, _ := strings.Cut(text, "/")
	units := []time.Duration{time.Hour, time.Minute}
	total, ok := clock(length, units[max(1-strings.Count(length, ":"), 0):]...)
	if !ok {
		return 0, fmt.Errorf("%.40q is not a time; write minutes, or hours:minutes%s", text, variableHint(text))
	}
	return total, nil
}

func (l *lsf) date(text string) (time.Time, error) {
	var digits strings.Builder
	for field := range strings.SplitSeq(text, ":") {
		digits.WriteString(strings.Repeat("0", len(field)%2) + field)
	}
	at, err := l.touchDate(digits.String())
	if err != nil {
		err = fmt.Errorf("%.40q is not a date; write it as [[[year:]month:]day:]hour:minute", text)
	}
	return at, err
}

// setMemory passes over a bare number: sites read it in KB, MB or GB, and a wrong guess would kill the job.
func (l *lsf) setMemory(target *inventory.Bytes, value string) (err error) {
	if isNumber(value) {
		l.warnOf("memory of "+value, "its unit is a setting of each LSF site, so the job gets no limit; add MB or GB")
		return nil
	}
	*target, err = sizeIn("")(value)
	return err
}

func (l *lsf) setHosts(list string) error {
	for host := range strings.FieldsSeq(list) {
		host, _, _ = strings.Cut(host, "@")
		if host, _, _ = strings.Cut(strings.TrimSuffix(host, "!"), "+"); host == "others" {
			l.Request.On = nil
			return nil
		}
		if err := addHosts(&l.Request.On, host); err != nil {
			return err
		}
	}
	return nil
}

func (l *lsf) setEnvironment(list string) error {
	first, rest, _ := strings.Cut(list, ",")
	switch l.Export = ExportNone; strings.TrimSpace(first) {
	case "all":
		l.Export, list = ExportAll, rest
	case "none":
		list = rest
	}
	return l.addVariables(list)
}

var lsfCondition = lazily(`^(?:(done|ended|exit)\s*\(\s*['"]?([^'"(),]+?)['"]?\s*\)|['"]?([^'"()|! ]+)['"]?)$`)

func (l *lsf) setDependencies(expression string) error {
	for term := range strings.SplitSeq(expression, "&&") {
		match := lsfCondition().FindStringSubmatch(strings.TrimSpace(term))
		if match == nil {
			return unsupported("use done(), ended() and exit(), with && between them")(term)
		}
		on := cmp.Or(map[string]job.Condition{"ended": job.OnAny, "exit": job.OnFailure}[match[1]], job.OnSuccess)
		name, each := strings.CutSuffix(match[2]+match[3], "[*]")
		if each && on == job.OnSuccess {
			on = job.OnEach
		}
		if err := l.addDependencyOrName(name, on); err != nil {
			return err
		}
	}
	return nil
}

func (l *lsf) setGPUs(spec string) (err error) {
	l.gpus, l.gpusPerSlot, l.gpuFlag, l.gpusAt = 1, false, true, l.here()
	for item := range strings.SplitSeq(spec, ":") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(item), "="); name {
		case "", "-":
		case "num":
			number, per, _ := strings.Cut(value, "/")
			if l.gpus, err = count(number); !isOneOf(cmp.Or(per, "host"), "task host") {
				err = errors.New("a number of GPUs is for each /task or /host")
			}
			l.gpusPerSlot = per == "task"
		case "gmodel":
			// A size may follow the model, which the driver's own name has too.
			if model, size, sized := strings.Cut(value, "-"); sized && !isNumber(size) {
				if memory, sizeErr := inventory.ParseBytes(size); sizeErr == nil {
					value = model
					l.Request.GPUMemory = cmp.Or(l.Request.GPUMemory, memory/10*9)
				}
			}
			l.setModel(value)
		case "gmem":
			l.Request.GPUMemory, err = sizeIn("M")(value)
		case "mig":
			var size int
			gpuInstance, _, _ := strings.Cut(value, "/")
			size, err = positive(gpuInstance)
			l.Request.MIG = inventory.ProfileName(fmt.Sprint(size, "g"))
		case "mode", "j_exclusive", "mps":
			l.ignoreText(item, noSharing)
		case "aff", "block", "gpack", "glink", "nvlink", "gtile", "tile", "gvendor":
			l.ignoreText(item, noBinding)
		default:
			err = fmt.Errorf("%.40q is not a setting of -gpu; there are num, gmodel, gmem, mig and mode, among others", name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var (
	lsfSection = lazily(`(\w+)\s*\[([^\[\]]*)\]`)
	lsfHost    = lazily(`hname\s*(!=|==?)\s*['"]?([\w.-]+)['"]?`)
	lsfCores   = lazily(`^\s*(?:core|thread)\s*(?:\(\s*(\d+)(?:[^()]|\([^()]*\))*\))?\s*(?:\*\s*(\d+))?`)
)

func (l *lsf) addRequirements(spec string) error {
	if strings.ContainsAny(spec, "{}") {
		return unsupported("ask for the same on every node")(spec)
	}
	sections := lsfSection().FindAllStringSubmatch(spec, -1)
	if bare := strings.TrimSpace(lsfSection().ReplaceAllString(spec, "")); strings.ContainsAny(bare, "[]") {
		return errors.New("a bracket is not closed; put quotes around the whole requirement")
	} else if bare != "" {
		sections = append(sections, []string{bare, "select", bare})
	}
	for _, section := range sections {
		var err error
		switch section[1] = strings.ToLower(section[1]); section[1] {
		case "select":
			err = l.addSelection(section[0], section[2])
		case "span", "rusage":
			// Of alternatives, the first.
			body, _, _ := strings.Cut(section[2], "||")
			for item := range strings.FieldsFuncSeq(body, func(c rune) bool { return c == ',' || c == ':' }) {
				name, value, _ := strings.Cut(strings.ReplaceAll(item, " ", ""), "=")
				err = cmp.Or(err, l.setAmount(section[1], name, value))
			}
		case "affinity":
			if match := lsfCores().FindStringSubmatch(section[2]); match != nil {
				cores, coresErr := positive(cmp.Or(match[1], "1"))
				repeats, repeatsErr := positive(cmp.Or(match[2], "1"))
				l.coresPerSlot, err = cores*repeats, cmp.Or(coresErr, repeatsErr)
			} else {
				l.ignoreText(section[0], noBinding)
			}
		case "order", "same", "cu":
			l.ignoreText(section[0], noEffect)
		default:
			err = fmt.Errorf("there is no section %.40q; there are select, rusage and span", section[1])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *lsf) addSelection(whole, body string) (err error) {
	for _, match := range lsfHost().FindAllStringSubmatch(body, -1) {
		if match[1] == "!=" {
			err = cmp.Or(err, addHosts(&l.Request.NotOn, match[2]))
		} else {
			err = cmp.Or(err, addHosts(&l.Request.On, match[2]))
		}
	}
	if rest := lsfHost().ReplaceAllString(body, ""); strings.Trim(rest, "&|() ") != "" {
		if !strings.Contains(rest, "!=") {
			l.addFeatures(rest)
		}
		l.warnOf(whole, asFeature)
	}
	return err
}

func (l *lsf) setAmount(section, name, value string) (err error) {
	amount, per, _ := strings.Cut(value, "/")
	switch section + " " + name {
	case "span hosts", "span host":
		if value != "-1" {
			l.nodes, err = positive(value)
		}
	case "span ptile":
		if l.slotsPerNode, err = positive(value); strings.Contains(value, "!") {
			err = nil
		}
	case "rusage mem":
		l.memoryPer, err = per, l.setMemory(&l.memory, amount)
	case "rusage ngpus_excl_p", "rusage ngpus_excl_t", "rusage ngpus_physical", "rusage ngpus_shared", "rusage ngpus", "rusage gpu":
		if l.gpuFlag {
			l.ignoreText(name+"="+value, "-gpu counts")
			break
		}
		l.gpus, err = count(strings.TrimSuffix(strings.TrimSuffix(amount, ".00"), ".0"))
		l.gpusPerSlot, l.gpusAt = per == "task", l.here()
	case "span gtile":
		l.ignoreText(name+"="+value, noBinding)
	default:
		if near := nearest(name, []string{"hosts", "ptile", "ngpus_excl_p", "ngpus_physical"}); near != "" || aboutGPUs().MatchString(name) && isNumber(amount) {
			return fmt.Errorf("there is no %.40q in %s; mend it, %s", name, section, orSkip)
		}
		if !l.noteIfUnmet(name) {
			l.warnOf(section+"["+name+"="+value+"]", notKept)
		}
	}
	return err
}

func (l *lsf) finish() error {
	request, nodes := &l.Request, max(l.nodes, 1)
	if l.slotsPerNode > 0 && l.nodes == 0 {
		nodes = perNode(max(l.slots, 1), l.slotsPerNode)
	}
	slots := perNode(l.slots, nodes)
	if l.slotsPerNode > 0 {
		slots = min(l.slots, max(l.slotsPerNode, slots))
	}
	request.Nodes, request.Origin.Slots = nodes, min(slots, job.MaxSlots)
	request.CPUs = cpusOf(cmp.Or(max(slots, 1)*l.coresPerSlot, slots))
	// Sites differ on whether it is for each slot. That reading never gives a job too little.
	if !slices.Contains([]string{"host", "job"}, l.memoryPer) {
		l.memory = times(l.memory, max(slots, 1))
		l.memoryByCPU = l.memory >= l.memoryLimit
	}
	if request.Memory = max(l.memory, l.memoryLimit); l.gpusPerSlot {
		l.gpus *= max(slots, 1)
	}
	if request.GPUs = gpusOf(l.gpus); request.Warning.Signal == 0 {
		request.Warning.Before = 0
	}
	// One setting holds for both files, and keeping too much loses nothing.
	l.Files.Append = l.Files.Append || l.appendsErrors
	l.setOutput(l.nameFiles)
	l.at(l.gpusAt)
	return l.settleGPUs()
}

func (l *lsf) nameFiles(array bool) output {
	index := "0"
	if array {
		index = "%a"
	}
	words := []string{"%J", "%A", "%I", index, "%U", "%u", "%H", "%N"}
	return output{[2]job.Raw{pattern(l.stdout, words...), pattern(l.stderr, words...)}, [2]job.Raw{"%j.out", "%j.err"}}
}
