// Package sge reads Grid Engine's #$ lines, and gives a job the variables that its script expects.
package sge

import (
	"cmp"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Dialect is that of #$ lines.
var Dialect = &script.Dialect{
	Name:             job.SGE,
	Prefix:           "#$",
	Syntax:           script.Syntax{BelowCommands: true, NeedsDash: true},
	NewParser:        func(r *script.Reader) script.Parser { return newParser(r) },
	AtSubmission:     atSubmission,
	AtLaunch:         atLaunch,
	IsOwnVariable:    isOwnVariable,
	HasScratchFolder: true,
	AskForGPUs:       "#$ -l gpu=N",
}

// parser reads Grid Engine's #$ lines, of which the last wins.
type parser struct {
	*script.Reader
	options script.Options

	slots int
	// environment is the parallel one, and countsGPUs means that -l gave a number of them.
	environment string
	countsGPUs  bool
	// memory is for each slot, by the name of its resource.
	memory         map[string]inventory.Bytes
	resourcesAt    script.Position
	softTime       time.Duration
	soft, join     bool
	stdout, stderr string
}

func newParser(r *script.Reader) *parser {
	p := &parser{Reader: r, options: script.Options{}, memory: map[string]inventory.Bytes{}}
	o, request := p.options, &r.Request
	o.Add("N", script.Into(&request.Name))
	o.Add("q", script.Parsed(&request.Queue, script.ParseDestination))
	o.Add("P A", script.Into(&request.Account))
	o.Add("l", script.Valued(p.addResources))
	o.Add("pe", script.Option{Words: 2, Set: func(value string) (err error) {
		p.environment, value, _ = strings.Cut(value, " ")
		p.slots, err = script.ParseLowerEnd(value, "-")
		return err
	}})
	o.Add("t", script.Valued(func(value string) error {
		if !strings.Contains(script.PlainDashes(value), "-") { // It takes a colon for the dash too.
			value = strings.Replace(value, ":", "-", 1)
		}
		return r.ParseArray(value)
	}))
	o.Add("tc", script.Parsed(&request.Array.Throttle, script.ParseCount))
	o.Add("o", script.Into(&p.stdout))
	o.Add("e", script.Into(&p.stderr))
	o.Add("j", script.Parsed(&p.join, func(value string) (bool, error) { return script.ParseYesNo(strings.Replace(value, "oe", "y", 1)) }))
	o.Add("cwd", script.Switch(func() { r.Files.Folder = "" }))
	o.Add("wd", script.Parsed(&r.Files.Folder, script.ParseFolder))
	o.Add("S", script.Parsed(&r.Shell, func(value string) (string, error) { return script.ParseShell(script.WithoutHost(value)) }))
	o.Add("V", script.Switch(func() { r.Export = script.ExportAll }))
	o.Add("v", script.Valued(r.ParseVariables))
	o.Add("a", script.Parsed(&request.Begin, r.ParseDate))
	o.Add("h", script.Switch(func() { r.Hold = true }))
	o.Add("sync", script.Parsed(&r.Block, script.ParseYesNo))
	o.Add("now", script.Parsed(&request.Now, script.ParseYesNo))
	o.Add("hold_jid", script.Valued(p.dependencies(job.OnAny)))
	o.Add("hold_jid_ad", script.Valued(p.dependencies(job.OnEach)))
	o.Add("soft", script.Switch(func() { p.soft = true }))
	o.Add("hard", script.Switch(func() { p.soft = false }))
	o.Add("notify", script.Switch(func() { request.Warning, _ = job.ParseWarning("USR2") }))
	o.Add("m", script.WithComment(script.Valued(r.SetMailLetters)))
	o.Add("M", script.WithComment(script.Valued(r.SetMailTo)))
	o.Add("p js", script.Valued(r.Harmless(script.NoPriority)))
	o.Add("ar", script.Valued(r.Harmless(script.ByItself)))
	o.Add("binding mbind", script.WithComment(script.Valued(r.Harmless(script.NoBinding))))
	o.Add("r", script.Valued(r.SetRerunnable))
	o.Add("umask", script.Valued(r.SetUmask))
	o.Add("R b w c shell pty ac dc sc g par rou tcon si", script.Valued(r.Harmless(script.NoEffect)))
	o.Add("ckpt jc jsv masterq", script.Valued(r.Dropped(script.OfOtherSite)))
	o.Add("dl", script.Valued(r.Dropped(script.NoDeadline)))
	o.Add("terse verbose", script.Option{Set: r.Harmless(script.NoEffect)})
	o.Add("clear", script.Option{Set: r.Dropped("the options before it still count")})
	o.Add("i", script.Valued(script.NoInput))
	return p
}

func (p *parser) Parse(words []string) error {
	// A list of resources goes on through spaces.
	words = script.JoinWords(words, ",", func(before []string, word string) bool {
		return script.IsValueOf("-l", before) && strings.Contains(word, "=") || strings.HasSuffix(before[len(before)-1], ",")
	})
	return p.ReadLine(words, p.options, p.options.FindWord, nil)
}

func (p *parser) dependencies(on job.Condition) func(string) error {
	return func(list string) (err error) {
		for name := range strings.SplitSeq(list, ",") {
			if name != "" {
				err = cmp.Or(err, p.AddDependencyOrName(name, on))
			}
		}
		return err
	}
}

// parseTime reads seconds or H:M:S, in which a field may be empty.
func parseTime(text string) (time.Duration, error) {
	if strings.EqualFold(text, "infinity") {
		return 0, nil
	}
	if fields := strings.Split(text, ":"); len(fields) == 3 {
		text = "0" + strings.Join(fields, ":0")
	} else if len(fields) == 2 {
		return 0, fmt.Errorf("%.40q can be read in two ways; write hours:minutes:seconds", text)
	}
	return script.ParseSeconds(text)
}

func (p *parser) addResources(list string) error {
	p.resourcesAt = p.Position()
	for item := range strings.SplitSeq(list, ",") {
		if item != "" && p.soft {
			p.IgnoreText(item, "it is only a wish")
		} else if err := p.setResource(item); err != nil {
			return err
		}
	}
	return nil
}

// setResource knows the names that most sites use. Each site has others, which mean nothing here.
func (p *parser) setResource(item string) (err error) {
	request := &p.Request
	name, value, _ := strings.Cut(item, "=")
	name = strings.ToLower(name)
	model, isCard := strings.CutPrefix(name, "coproc_")
	switch {
	case item == "":
	case script.IsOneOf(name, "h_rt time"):
		request.Time, err = parseTime(value)
	case name == "s_rt":
		p.softTime, err = parseTime(value)
	case script.IsOneOf(name, "h_vmem h_rss h_data m_mem_free mem rmem"):
		delete(p.memory, name)
		if !strings.EqualFold(value, "infinity") {
			p.memory[name], err = script.SizeIn("b")(value)
		}
	case script.IsOneOf(name, "gpu gpus ngpu ngpus gpu_card gpu_cards num_gpu num_gpus cuda gpgpu use_gpu"):
		err = p.setGPUs(item, value)
	case isCard:
		p.AddFeatures(model)
		err = p.setGPUs(item, value)
	case script.IsOneOf(name, "gpu_type gputype gpu_model") && !strings.ContainsAny(value, "!*?&(["):
		p.SetModel(value)
	case script.IsOneOf(name, "gpu_mem gpu_memory gpu_ram gpumem") && !script.IsNumber(value):
		request.GPUMemory, err = inventory.ParseBytes(value)
	case script.IsOneOf(name, "h hostname") && !strings.ContainsAny(value, "*?![(&"):
		err = script.AddHosts(&request.On, value)
	case script.IsOneOf(name, "excl exclusive"):
		request.Exclusive, err = script.ParseYesNo(cmp.Or(value, "true"))
	case script.IsOneOf(name, "hrt h_tr h-rt rt walltime"):
		err = fmt.Errorf("%.40q is not understood; write h_rt=H:M:S", item)
	case p.NoteIfUnmet(name), p.AddIfLicense(name, value):
	case value == "" || script.AboutGPUs().MatchString(name):
		p.AddFeatures(cmp.Or(value, name))
		p.Warn(item, script.AsFeature)
	default:
		p.AddOtherResource(item, name, value, script.NotKept)
	}
	return err
}

// setGPUs takes a count, yes or no, or a kind.
func (p *parser) setGPUs(item, value string) (err error) {
	request := &p.Request
	wanted, notBoolean := script.ParseYesNo(cmp.Or(value, "true"))
	switch {
	case value != "" && !script.IsLetter(value[0]):
		if request.GPUs, err = inventory.ParseGPUs(value); err != nil {
			err = fmt.Errorf("%w%s", err, script.VariableHint(value))
		}
		p.countsGPUs = true
	case notBoolean == nil && !wanted:
		request.GPUs = 0
	case notBoolean != nil:
		p.AddFeatures(value)
		p.Warn(item, "it asks for a GPU, and its value counts only if it names a model")
		fallthrough
	default:
		request.GPUs = cmp.Or(request.GPUs, inventory.WholeGPU)
	}
	return err
}

func (p *parser) Finish() error {
	request, memory := &p.Request, inventory.Bytes(0)
	for _, size := range p.memory {
		memory = max(memory, size)
	}
	request.Nodes, request.CPUs, request.Origin.Slots = 1, script.CPUs(p.slots), min(p.slots, job.MaxSlots)
	request.Memory, request.Time = script.Multiply(memory, max(p.slots, 1)), cmp.Or(request.Time, p.softTime)
	if p.softTime > 0 && p.softTime < request.Time { // Grid Engine sends SIGUSR1 at the soft limit.
		request.Warning = job.Warning{Signal: job.Signal(syscall.SIGUSR1), Before: request.Time - p.softTime}
	}
	p.MemoryByCPU = true
	// The slots of such an environment are GPUs, and say nothing of CPUs.
	if model, forGPUs := strings.CutPrefix(p.environment+"-", "gpu-"); forGPUs && !p.countsGPUs {
		request.GPUs, request.CPUs = script.GPUs(p.slots), 0
		p.AddFeatures(strings.TrimSuffix(model, "-"))
	}
	if !p.IsArray() {
		request.Array.Throttle = 0
	}
	p.Files.Append, p.UsualErrors = true, p.stderr == ""
	p.SetOutput(p.nameFiles)
	p.MoveTo(p.resourcesAt)
	return p.SettleGPUs()
}

func (p *parser) nameFiles(array bool) (o script.OutputNames) {
	member, task := "", "undefined"
	if array {
		member, task = ".%a", "%a"
	}
	words := script.ShellWords("JOB_ID", "%A", "JOB_NAME", "%x", "TASK_ID", task, "USER", "%u", "HOSTNAME", "%N")
	o.InFolder = [2]job.Raw{job.Raw("%x.o%A" + member), job.Raw("%x.e%A" + member)}
	o.Paths[0] = cmp.Or(script.OutputPattern(script.WithoutHost(p.stdout), words...), o.InFolder[0])
	if !p.join {
		o.Paths[1] = cmp.Or(script.OutputPattern(script.WithoutHost(p.stderr), words...), o.InFolder[1])
	}
	return o
}
