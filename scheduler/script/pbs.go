package script

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Qsub is what the PBS options say of how to submit.
type Qsub struct {
	Interactive, Block, Silent bool
	// Args are for the script.
	Args  []string
	Umask *uint32
}

// pbs reads the options of OpenPBS and of Torque. Of two that are the same the first wins, and flags come first.
type pbs struct {
	*reader
	options table
	seen    map[string]bool
	resources
	project, stdout, stderr, join string
	prefix                        *string
	torqueArray                   bool
	// fields are those that the options set.
	fields []job.Field
}

func newPBS(r *reader) *pbs {
	p := &pbs{reader: r, options: table{}, seen: repeatable("l v W"), resources: resources{given: map[string]bool{}}}
	o, request := p.options, &r.Request
	sets := func(field job.Field, o option) option {
		set := o.set
		o.set = func(value string) error {
			p.fields = append(p.fields, field)
			return set(value)
		}
		return o
	}
	o.add("N", sets("name", text(&request.Name)))
	o.add("q", sets("queue", parsed(&request.Queue, destination)))
	o.add("A", sets("account", text(&request.Account)))
	o.add("P", sets("account", parsed(&p.project, func(value string) (string, error) { return job.Printable(value), nil })))
	o.add("a", sets("begin", parsed(&request.Begin, r.touchDate)))
	o.add("o", sets("output", text(&p.stdout)))
	o.add("e", sets("error", text(&p.stderr)))
	o.add("j", sets("error", valued(p.setJoin)))
	o.add("J", sets("array", valued(func(value string) error { return p.setIndices(value, false) })))
	o.add("t", sets("array", valued(func(value string) error { return p.setIndices(value, true) })))
	o.add("d w", sets("folder", parsed(&r.Files.Folder, folderOf)))
	o.add("l", valued(p.addResources))
	o.add("W", valued(p.addAttributes))
	o.add("v", sets("env", valued(r.addVariables)))
	o.add("V", sets("env", flag(func() { r.Export = ExportAll })))
	o.add("S", sets("shell", parsed(&r.Shell, firstShell)))
	o.add("F", parsed(&r.Args, func(value string) ([]string, error) { return Directive{Text: value}.Words() }))
	o.add("C", parsed(&p.prefix, func(value string) (*string, error) { return &value, nil }))
	o.add("h", flag(func() { r.Hold = true }))
	o.add("I", flag(func() { r.Interactive = true }))
	o.add("z", flag(func() { r.Silent = true }))
	o.add("n", sets("exclusive", flag(func() { request.Exclusive = true })))
	o.add("m M", loose(valued(r.mail)))
	o.add("p", valued(func(value string) error {
		if _, err := strconv.Atoi(value); err != nil { // It may be Grid Engine's -pe.
			return errors.New("a priority is a number; ask for CPUs with -l ncpus=N")
		}
		return r.harmless(noPriority)(value)
	}))
	o.add("k", valued(r.harmless("output is written straight to its files")))
	o.add("r", sets("no-rerun", valued(r.setRerunnable)))
	o.add("b c R K", valued(r.harmless(noEffect)))
	o.add("T", valued(r.dropped(ofOtherSite)))
	o.add("u", valued(r.dropped("a job runs as the user who submits it")))
	o.add("E f G x", option{set: r.harmless(noEffect)})
	o.add("X", option{set: r.dropped(noDisplay)})
	return p
}

func destination(text string) (job.QueueName, error) {
	queue, _, _ := strings.Cut(text, "@")
	return job.QueueName(queue), nil
}

func firstShell(list string) (string, error) {
	path, _, _ := strings.Cut(list, ",")
	path, _, _ = strings.Cut(path, "@")
	return path, nil
}

func (p *pbs) setIndices(value string, torque bool) error {
	if p.isArray() {
		return p.harmless(earlier)(value)
	}
	p.torqueArray = torque
	return p.setArray(value)
}

func (p *pbs) setJoin(value string) error {
	if p.join = value; !slices.Contains([]string{"oe", "eo", "n"}, value) {
		return errors.New("give oe, eo or n")
	}
	return nil
}

func (p *pbs) read(words []string) error {
	// People put a space after a comma of a list, and Torque lets them.
	words = joinWords(words, "", func(before []string, _ string) bool { return strings.HasSuffix(before[len(before)-1], ",") })
	// Some sites' own word for starting where the job was submitted, which is not -w d.
	if len(words) == 1 && words[0] == "-wd" {
		return p.harmless(noEffect)("")
	}
	return p.readLine(words, p.options, p.options.letter, p.seen)
}

// addAttributes reads -W, in which only an item with an equals sign begins a new attribute.
func (p *pbs) addAttributes(list string) (err error) {
	name := ""
	for item := range strings.SplitSeq(list, ",") {
		if key, value, assigns := strings.Cut(item, "="); assigns && !strings.Contains(key, ":") {
			name, item = strings.ToLower(strings.TrimSpace(key)), value
		}
		key := "-W " + name
		if p.given[key] {
			p.ignoreText(key+"="+item, earlier)
			continue
		}
		switch p.given[key] = isOneOf(name, "block max_run_subjobs umask"); name {
		case "depend":
			p.fields, err = append(p.fields, "after"), p.addDependencies(item)
		case "block":
			p.Block, err = yes(item)
		case "max_run_subjobs":
			p.fields = append(p.fields, "throttle")
			p.Request.Array.Throttle, err = positive(item)
		case "umask":
			err = p.setUmask(item)
		case "stagein", "stageout":
			err = unsupported("copy the files in the script")(item)
		case "":
			err = errors.New("give NAME=VALUE, such as depend=afterok:12")
		default:
			if name == "x" && aboutGPUs().MatchString(strings.ToLower(item)) {
				return unsupported("ask for GPUs with -l ngpus=N")(item)
			}
			if nearest(name, []string{"depend", "block"}) != "" {
				return fmt.Errorf("there is no attribute %.40q; mend it, %s", name, orSkip)
			}
			p.warnOf(key+"="+item, noEffect)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *pbs) addDependencies(item string) error {
	kind, ids, _ := strings.Cut(item, ":")
	on, known := map[string]job.Condition{"afterok": job.OnSuccess, "afterany": job.OnAny, "afternotok": job.OnFailure}[strings.TrimSuffix(kind, "array")]
	if !known && item != "" {
		return unsupported("use afterok, afterany or afternotok")(item)
	}
	// Workflow tools leave the list empty for a job that waits for none.
	for id := range strings.FieldsFuncSeq(ids, func(c rune) bool { return c == ':' || c == ' ' }) {
		id, _, _ = strings.Cut(id, "@")
		if err := p.addDependency(id, on); err != nil {
			return err
		}
	}
	return nil
}

func (p *pbs) finish() error {
	p.Request.Account = cmp.Or(p.Request.Account, p.project)
	p.UsualErrors = p.stderr == ""
	p.setOutput(p.nameFiles)
	return p.settleResources()
}

func (p *pbs) nameFiles(array bool) output {
	id, member := "%A", ""
	if array {
		if id, member = "%A[%a]", ".%a"; p.torqueArray {
			member = "-%a"
		}
	}
	id += "." + job.Server
	words := append(shellWords("PBS_JOBID", id, "PBS_JOBNAME", "%x", "PBS_ARRAYID", "%a", "PBS_ARRAY_INDEX", "%a", "PBS_O_WORKDIR", ".", "USER", "%u"), "^array_index^", "%a")
	path := func(given, letter string) job.Raw {
		if given == "" {
			return job.Raw("%x." + letter + "%A" + member)
		}
		own := pattern(withoutHost(given), words...)
		if p.torqueArray && !strings.Contains(string(own), "%a") && !strings.HasSuffix(given, "/") && given != "/dev/null" {
			own += job.Raw(member)
		}
		return own
	}
	o := output{[2]job.Raw{path(p.stdout, "o"), path(p.stderr, "e")}, [2]job.Raw{job.Raw(id + ".OU"), job.Raw(id + ".ER")}}
	if p.join == "eo" {
		o.paths[0], o.inFolder[0] = o.paths[1], o.inFolder[1]
	}
	if len(p.join) == 2 {
		o.paths[1] = ""
	}
	return o
}
