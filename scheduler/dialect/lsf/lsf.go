// Package lsf reads #BSUB lines, and gives a job the variables that its script expects.
package lsf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Dialect is that of #BSUB lines.
var Dialect = &script.Dialect{
	Name:               job.LSF,
	Prefix:             "#BSUB",
	Syntax:             script.Syntax{BelowCommands: true},
	NewParser:          func(r *script.Reader) script.Parser { return newParser(r) },
	AtSubmission:       atSubmission,
	AtLaunch:           atLaunch,
	IsOwnVariable:      isOwnVariable,
	HasNodeFile:        true,
	ExportsEnvironment: true,
	Commands:           []string{"bsub", "bjobs", "bkill", "bacct", "blaunch"},
	CommandsVariable:   "TESSEL_LSF_BIN",
	AskForGPUs:         `#BSUB -gpu "num=N"`,
}

// parser reads #BSUB lines, of which the first wins.
type parser struct {
	*script.Reader
	options script.Options
	seen    map[string]bool

	slots, slotsPerNode, nodes, coresPerSlot, gpus int
	// mostSlots is the upper end of a range. gpuChoices are the counts of alternatives, if there are any.
	mostSlots  int
	gpuChoices []int
	// gpuFlag means that -gpu was given, which outranks the older form.
	gpusPerSlot, gpuFlag bool
	gpusAt               script.Position
	// memory is for each slot, unless memoryPer is "host" or "job".
	memory, memoryLimit inventory.Bytes
	memoryPer           string
	stdout, stderr      string
	appendsErrors       bool
}

func newParser(r *script.Reader) *parser {
	p := &parser{Reader: r, options: script.Options{}, seen: script.Repeatable("R")}
	o, request := p.options, &r.Request
	o.Add("J", script.WithComment(script.Valued(p.setName)))
	o.Add("q", script.Parsed(&request.Queue, func(list string) (job.QueueName, error) {
		return job.QueueName(strings.Join(strings.Fields(list), ",")), nil
	}))
	o.Add("P", script.Into(&request.Account))
	o.Add("W", script.Parsed(&request.Time, parseTime))
	o.Add("n", script.Valued(p.setSlots))
	o.Add("nnodes", script.Parsed(&p.nodes, script.ParsePositive))
	o.Add("M", script.Valued(func(value string) error { return p.setMemory(&p.memoryLimit, strings.TrimSuffix(value, "!")) }))
	o.Add("R", script.Valued(p.addRequirements))
	o.Add("gpu", script.Valued(p.setGPUs))
	o.Add("m", script.Valued(p.setHosts))
	o.Add("x", script.Switch(func() { request.Exclusive = true }))
	o.Add("o", script.WithComment(script.Valued(func(path string) error {
		p.stdout, r.Files.Append = path, true
		return nil
	})))
	o.Add("oo", script.WithComment(script.Into(&p.stdout)))
	o.Add("e", script.WithComment(script.Valued(func(path string) error {
		p.stderr, p.appendsErrors = path, true
		return nil
	})))
	o.Add("eo", script.WithComment(script.Into(&p.stderr)))
	o.Add("cwd", script.Parsed(&r.Files.Folder, script.ParseFolder))
	o.Add("w", script.Valued(p.setDependencies))
	o.Add("b", script.Parsed(&request.Begin, p.date))
	o.Add("H", script.Switch(func() { r.Hold = true }))
	o.Add("K", script.Switch(func() { r.Block = true }))
	o.Add("wa", script.Parsed(&request.Warning.Signal, job.ParseSignal))
	o.Add("wt", script.Parsed(&request.Warning.Before, parseTime))
	o.Add("env", script.Valued(p.setEnvironment))
	o.Add("u", script.WithComment(script.Valued(r.SetMailTo)))
	for name, moment := range map[string]job.Moment{"B": job.AtStart, "N": job.AtEnd, "Ne": job.AtFailure} {
		o.Add(name, script.Option{Loose: true, Set: func(string) error {
			r.Notify(moment)
			return nil
		}})
	}
	o.Add("sp", script.Valued(r.Harmless(script.NoPriority)))
	o.Add("U", script.Valued(r.Harmless(script.ByItself)))
	o.Add("c C D F S v p T We", script.Valued(r.Harmless(script.NotKept)))
	o.Add("t", script.Valued(r.Dropped(script.NoDeadline)))
	o.Add("a app", script.Valued(func(value string) error {
		if !r.NoteIfUnmet(value) {
			r.Warn(r.Text, script.NoProfiles)
		}
		return nil
	}))
	o.Add("G g Lp Jd sla ext extsched mig rnc csm eptl ptl s freq smt core_isolation step_cgroup cn_cu rcacct network", script.Valued(r.Harmless(script.NoEffect)))
	o.Add("outdir alloc_flags k jsm clusters notify", script.Valued(r.Dropped(script.NoEffect)))
	o.Add("L", script.Valued(r.Dropped(script.NoLogin)))
	o.Add("Q", script.Valued(r.Dropped("no exit code queues a job again; add #TESSEL --retries N")))
	o.Add("r", script.Switch(p.AllowReruns))
	o.Add("rn", script.Switch(func() { request.NoRerun = true }))
	o.Add("ar ti ul hl tty Zs", script.Option{Set: r.Harmless(script.NoEffect)})
	o.Add("XF", script.Option{Set: r.Dropped(script.NoDisplay)})
	o.Add("I Ip Is IS ISp ISs IX", script.Option{Set: r.Dropped("`tessel run` gives a terminal")})
	o.Add("E Ep", script.Valued(script.Unsupported("put the command in the script")))
	o.Add("i", r.Input(func(path string) job.Raw { return script.OutputPattern(path, "%J", "%A", "%I", "%a") }))
	o.Add("is", script.Valued(script.NoInput))
	o.Add("f stage", script.Valued(script.Unsupported("copy the files in the script")))
	o.Add("data", script.Valued(r.Refused(script.NoStaging)))
	return p
}

func (p *parser) Parse(words []string) error {
	// People leave the quotes off a requirement of several sections.
	words = script.JoinWords(words, " ", func(before []string, word string) bool {
		return script.IsValueOf("-R", before) && (strings.Contains(word, "[") || strings.Count(before[len(before)-1], "[") > strings.Count(before[len(before)-1], "]"))
	})
	return p.ReadLine(words, p.options, p.options.FindWord, p.seen)
}

var arrayPattern = script.Regexp(`^(.*)\[([^\]]*)\](%\d+)?$`)

func (p *parser) setName(value string) error {
	match := arrayPattern().FindStringSubmatch(strings.TrimSpace(value))
	p.Request.Name = value
	if match == nil && strings.Contains(value, "[") {
		return errors.New("an array's indices end its name; write it like name[1-10]%2")
	} else if match == nil {
		return nil
	}
	p.Request.Name = match[1]
	return p.ParseArray(match[2] + match[3])
}

// parseTime reads [H:]M, and drops the host that it may be scaled by.
func parseTime(text string) (time.Duration, error) {
	length, _, _ := strings.Cut(text, "/")
	units := []time.Duration{time.Hour, time.Minute}
	total, ok := script.ParseClock(length, units[max(1-strings.Count(length, ":"), 0):]...)
	if !ok {
		return 0, fmt.Errorf("%.40q is not a time; write minutes, or hours:minutes%s", text, script.VariableHint(text))
	}
	return total, nil
}

func (p *parser) date(text string) (time.Time, error) {
	var digits strings.Builder
	for field := range strings.SplitSeq(text, ":") {
		digits.WriteString(strings.Repeat("0", len(field)%2) + field)
	}
	at, err := p.ParseDate(digits.String())
	if err != nil {
		err = fmt.Errorf("%.40q is not a date; write it as [[[year:]month:]day:]hour:minute", text)
	}
	return at, err
}

func (p *parser) setHosts(list string) error {
	for host := range strings.FieldsSeq(list) {
		host, _, _ = strings.Cut(host, "@")
		host, _, _ = strings.Cut(strings.TrimSuffix(host, "!"), "+")
		if host == "others" {
			p.Request.On = nil
			return nil
		}
		if err := script.AddHosts(&p.Request.On, host); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) setEnvironment(list string) error {
	first, rest, _ := strings.Cut(list, ",")
	p.Export = script.ExportNone
	switch strings.TrimSpace(first) {
	case "all":
		p.Export, list = script.ExportAll, rest
	case "none":
		list = rest
	}
	return p.ParseVariables(list)
}

var conditionPattern = script.Regexp(`^(?:(done|ended|exit)\s*\(\s*['"]?([^'"(),]+?)['"]?\s*\)|['"]?([^'"()|! ]+)['"]?)$`)

func (p *parser) setDependencies(expression string) error {
	for term := range strings.SplitSeq(expression, "&&") {
		match := conditionPattern().FindStringSubmatch(strings.TrimSpace(term))
		if match == nil {
			return script.Unsupported("use done(), ended() and exit(), with && between them")(term)
		}
		on := cmp.Or(map[string]job.Condition{"ended": job.OnAny, "exit": job.OnFailure}[match[1]], job.OnSuccess)
		name, each := strings.CutSuffix(match[2]+match[3], "[*]")
		if each && on == job.OnSuccess {
			on = job.OnEach
		}
		if err := p.AddDependencyOrName(name, on); err != nil {
			return err
		}
	}
	return nil
}

// setSlots reads a count, or the least and the most.
func (p *parser) setSlots(text string) (err error) {
	if p.slots, err = script.ParseLowerEnd(text, ","); err == nil {
		p.mostSlots, err = script.ParsePositive(cmp.Or(strings.TrimSpace(text[strings.LastIndex(text, ",")+1:]), "1"))
	}
	return err
}

// sizeFor gives the amounts on each node for some slots in all, and for a count of GPUs as the script gives it.
func (p *parser) sizeFor(allSlots, gpus int) job.Size {
	nodes, memory := max(p.nodes, 1), p.memory
	if p.slotsPerNode > 0 && p.nodes == 0 {
		nodes = script.DivideUp(max(allSlots, 1), p.slotsPerNode)
	}
	slots := script.DivideUp(allSlots, nodes)
	if p.slotsPerNode > 0 {
		slots = min(allSlots, max(p.slotsPerNode, slots))
	}
	// Sites differ on whether it is for each slot. That reading never gives a job too little.
	if !slices.Contains([]string{"host", "job"}, p.memoryPer) {
		memory = script.Multiply(memory, max(slots, 1))
		p.MemoryByCPU = memory >= p.memoryLimit
	}
	if p.gpusPerSlot {
		gpus *= max(slots, 1)
	}
	return job.Size{
		Nodes: nodes, Slots: min(slots, job.MaxSlots), CPUs: script.CPUs(cmp.Or(max(slots, 1)*p.coresPerSlot, slots)),
		Memory: max(memory, p.memoryLimit), GPUs: script.GPUs(gpus),
	}
}

func (p *parser) Finish() error {
	request := &p.Request
	var sizes []job.Size
	switch {
	case request.MIG != "":
	case len(p.gpuChoices) > 1 && !p.gpuFlag:
		for _, gpus := range p.gpuChoices {
			sizes = append(sizes, p.sizeFor(p.slots, gpus))
		}
	case p.mostSlots > p.slots:
		for _, slots := range script.CountsDown(p.slots, p.mostSlots, 1) {
			sizes = append(sizes, p.sizeFor(slots, p.gpus))
		}
	}
	if request.Origin.Range = sizes != nil; sizes == nil {
		sizes = []job.Size{p.sizeFor(p.slots, p.gpus)}
	}
	request.SetSizes(sizes)
	if request.Warning.Signal == 0 {
		request.Warning.Before = 0
	}
	// One setting holds for both files, and keeping too much loses nothing.
	p.Files.Append = p.Files.Append || p.appendsErrors
	p.SetOutput(p.nameFiles)
	p.MoveTo(p.gpusAt)
	return p.SettleGPUs()
}

func (p *parser) nameFiles(array bool) script.OutputNames {
	index := "0"
	if array {
		index = "%a"
	}
	words := []string{"%J", "%A", "%I", index, "%U", "%u", "%H", "%N"}
	return script.OutputNames{Paths: [2]job.Raw{script.OutputPattern(p.stdout, words...), script.OutputPattern(p.stderr, words...)}, InFolder: [2]job.Raw{"%j.out", "%j.err"}}
}
