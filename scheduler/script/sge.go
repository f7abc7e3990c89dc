package script

import (
	"cmp"
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// sge reads Grid Engine's #$ lines, of which the last wins.
type sge struct {
	*reader
	options table

	slots int
	// environment is the parallel one, and countsGPUs means that -l gave a number of them.
	environment string
	countsGPUs  bool
	// memory is for each slot, by the name of its resource.
	memory         map[string]inventory.Bytes
	resourcesAt    place
	softTime       time.Duration
	soft, join     bool
	stdout, stderr string
}

func newSGE(r *reader) *sge {
	s := &sge{reader: r, options: table{}, memory: map[string]inventory.Bytes{}}
	o, request := s.options, &r.Request
	o.add("N", text(&request.Name))
	o.add("q", parsed(&request.Queue, destination))
	o.add("P A", text(&request.Account))
	o.add("l", valued(s.addResources))
	o.add("pe", option{words: 2, set: func(value string) (err error) {
		s.environment, value, _ = strings.Cut(value, " ")
		s.slots, err = least(value, "-")
		return err
	}})
	o.add("t", valued(func(value string) error {
		if !strings.Contains(plainDashes(value), "-") { // It takes a colon for the dash too.
			value = strings.Replace(value, ":", "-", 1)
		}
		return r.setArray(value)
	}))
	o.add("tc", parsed(&request.Array.Throttle, count))
	o.add("o", text(&s.stdout))
	o.add("e", text(&s.stderr))
	o.add("j", parsed(&s.join, func(value string) (bool, error) { return yes(strings.Replace(value, "oe", "y", 1)) }))
	o.add("cwd", flag(func() { r.Files.Folder = "" }))
	o.add("wd", parsed(&r.Files.Folder, folderOf))
	o.add("S", parsed(&r.Shell, func(value string) (string, error) { return firstShell(withoutHost(value)) }))
	o.add("V", flag(func() { r.Export = ExportAll }))
	o.add("v", valued(r.addVariables))
	o.add("a", parsed(&request.Begin, r.touchDate))
	o.add("h", flag(func() { r.Hold = true }))
	o.add("sync", parsed(&r.Block, yes))
	o.add("now", parsed(&request.Now, yes))
	o.add("hold_jid", valued(s.dependencies(job.OnAny)))
	o.add("hold_jid_ad", valued(s.dependencies(job.OnEach)))
	o.add("soft", flag(func() { s.soft = true }))
	o.add("hard", flag(func() { s.soft = false }))
	o.add("notify", flag(func() { request.Warning, _ = job.ParseWarning("USR2") }))
	o.add("m M", loose(valued(r.mail)))
	o.add("p js", valued(r.harmless(noPriority)))
	o.add("ar", valued(r.harmless(byItself)))
	o.add("binding mbind", loose(valued(r.harmless(noBinding))))
	o.add("r", valued(r.setRerunnable))
	o.add("umask", valued(r.setUmask))
	o.add("R b w c shell pty ac dc sc g par rou tcon si", valued(r.harmless(noEffect)))
	o.add("ckpt jc jsv masterq", valued(r.dropped(ofOtherSite)))
	o.add("dl", valued(r.dropped(noDeadline)))
	o.add("terse verbose", option{set: r.harmless(noEffect)})
	o.add("clear", option{set: r.dropped("the options before it still count")})
	o.add("i", valued(noInput))
	return s
}

func (s *sge) read(words []string) error {
	// A list of resources goes on through spaces.
	words = joinWords(words, ",", func(before []string, word string) bool {
		return isValueOf("-l", before) && strings.Contains(word, "=") || strings.HasSuffix(before[len(before)-1], ",")
	})
	return s.readLine(words, s.options, s.options.word, nil)
}

func (s *sge) dependencies(on job.Condition) func(string) error {
	return func(list string) (err error) {
		for name := range strings.SplitSeq(list, ",") {
			if name != "" {
				err = cmp.Or(err, s.addDependencyOrName(name, on))
			}
		}
		return err
	}
}

// sgeTime reads seconds or H:M:S, in which a field may be empty.
func sgeTime(text string) (time.Duration, error) {
	if strings.EqualFold(text, "infinity") {
		return 0, nil
	}
	if fields := strings.Split(text, ":"); len(fields) == 3 {
		text = "0" + strings.Join(fields, ":0")
	} else if len(fields) == 2 {
		return 0, fmt.Errorf("%.40q can be read in two ways; write hours:minutes:seconds", text)
	}
	return secondsLast(text)
}

func (s *sge) addResources(list string) error {
	s.resourcesAt = s.here()
	for item := range strings.SplitSeq(list, ",") {
		if item != "" && s.soft {
			s.ignoreText(item, "it is only a wish")
		} else if err := s.setResource(item); err != nil {
			return err
		}
	}
	return nil
}

// setResource knows the names that most sites use. Each site has others, which mean nothing here.
func (s *sge) setResource(item string) (err error) {
	request := &s.Request
	name, value, _ := strings.Cut(item, "=")
	name = strings.ToLower(name)
	model, isCard := strings.CutPrefix(name, "coproc_")
	switch {
	case item == "":
	case isOneOf(name, "h_rt time"):
		request.Time, err = sgeTime(value)
	case name == "s_rt":
		s.softTime, err = sgeTime(value)
	case isOneOf(name, "h_vmem h_rss h_data m_mem_free mem rmem"):
		if delete(s.memory, name); !strings.EqualFold(value, "infinity") {
			s.memory[name], err = sizeIn("b")(value)
		}
	case isOneOf(name, "gpu gpus ngpu ngpus gpu_card gpu_cards num_gpu num_gpus cuda gpgpu use_gpu"):
		err = s.setGPUs(item, value)
	case isCard:
		s.addFeatures(model)
		err = s.setGPUs(item, value)
	case isOneOf(name, "gpu_type gputype gpu_model") && !strings.ContainsAny(value, "!*?&(["):
		s.setModel(value)
	case isOneOf(name, "gpu_mem gpu_memory gpu_ram gpumem") && !isNumber(value):
		request.GPUMemory, err = inventory.ParseBytes(value)
	case isOneOf(name, "h hostname") && !strings.ContainsAny(value, "*?![(&"):
		err = addHosts(&request.On, value)
	case isOneOf(name, "excl exclusive"):
		request.Exclusive, err = yes(cmp.Or(value, "true"))
	case isOneOf(name, "hrt h_tr h-rt rt walltime"):
		err = fmt.Errorf("%.40q is not understood; write h_rt=H:M:S", item)
	case s.noteIfUnmet(name):
	case value == "" || aboutGPUs().MatchString(name):
		s.addFeatures(cmp.Or(value, name))
		s.warnOf(item, asFeature)
	default:
		s.warnOf(item, notKept)
	}
	return err
}

// setGPUs takes a count, yes or no, or a kind.
func (s *sge) setGPUs(item, value string) (err error) {
	request := &s.Request
	wanted, notBoolean := yes(cmp.Or(value, "true"))
	switch {
	case value != "" && !isLetter(value[0]):
		if request.GPUs, err = inventory.ParseGPUs(value); err != nil {
			err = fmt.Errorf("%w%s", err, variableHint(value))
		}
		s.countsGPUs = true
	case notBoolean == nil && !wanted:
		request.GPUs = 0
	case notBoolean != nil:
		s.addFeatures(value)
		s.warnOf(item, "it asks for a GPU, and its value counts only if it names a model")
		fallthrough
	default:
		request.GPUs = cmp.Or(request.GPUs, inventory.WholeGPU)
	}
	return err
}

func (s *sge) finish() error {
	request, memory := &s.Request, inventory.Bytes(0)
	for _, size := range s.memory {
		memory = max(memory, size)
	}
	request.Nodes, request.CPUs, request.Origin.Slots = 1, cpusOf(s.slots), min(s.slots, job.MaxSlots)
	request.Memory, request.Time = times(memory, max(s.slots, 1)), cmp.Or(request.Time, s.softTime)
	if s.softTime > 0 && s.softTime < request.Time { // Grid Engine sends SIGUSR1 at the soft limit.
		request.Warning = job.Warning{Signal: job.Signal(syscall.SIGUSR1), Before: request.Time - s.softTime}
	}
	s.memoryByCPU = true
	// The slots of such an environment are GPUs, and say nothing of CPUs.
	if model, forGPUs := strings.CutPrefix(s.environment+"-", "gpu-"); forGPUs && !s.countsGPUs {
		request.GPUs, request.CPUs = gpusOf(s.slots), 0
		s.addFeatures(strings.TrimSuffix(model, "-"))
	}
	if !s.isArray() {
		request.Array.Throttle = 0
	}
	s.Files.Append, s.UsualErrors = true, s.stderr == ""
	s.setOutput(s.nameFiles)
	s.at(s.resourcesAt)
	return s.settleGPUs()
}

func (s *sge) nameFiles(array bool) (o output) {
	member, task := "", "undefined"
	if array {
		member, task = ".%a", "%a"
	}
	words := shellWords("JOB_ID", "%A", "JOB_NAME", "%x", "TASK_ID", task, "USER", "%u", "HOSTNAME", "%N")
	o.inFolder = [2]job.Raw{job.Raw("%x.o%A" + member), job.Raw("%x.e%A" + member)}
	if o.paths[0] = cmp.Or(pattern(withoutHost(s.stdout), words...), o.inFolder[0]); !s.join {
		o.paths[1] = cmp.Or(pattern(withoutHost(s.stderr), words...), o.inFolder[1])
	}
	return o
}
