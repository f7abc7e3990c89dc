// Package pbs reads the directives of OpenPBS and Torque, and the flags of qsub and qalter, and gives a job the variables that its script expects.
package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Dialect is that of #PBS lines.
var Dialect = &script.Dialect{
	Name:             job.PBS,
	Prefix:           "#PBS",
	Syntax:           script.Syntax{Continues: true},
	NewParser:        func(r *script.Reader) script.Parser { return newParser(r) },
	AtSubmission:     atSubmission,
	AtLaunch:         atLaunch,
	IsOwnVariable:    isOwnVariable,
	HasNodeFile:      true,
	HasScratchFolder: true,
	Commands:         []string{"qsub", "qstat", "qdel", "qhold", "qrls", "qalter", "qsig", "qrerun", "qmove", "pbsnodes", "pbsdsh"},
	CommandsVariable: "TESSEL_PBS_BIN",
	AskForGPUs:       "ngpus=N to its chunk",
}

// parser reads the options of OpenPBS and of Torque. Of two that are the same the first wins, and flags come first.
type parser struct {
	*script.Reader
	options script.Options
	seen    map[string]bool
	resources
	project, stdout, stderr, join string
	prefix                        *string
	torqueArray                   bool
	// fields are those that the options set.
	fields []job.Field
}

func newParser(r *script.Reader) *parser {
	p := &parser{Reader: r, options: script.Options{}, seen: script.Repeatable("l v W"), resources: resources{given: map[string]bool{}}}
	o, request := p.options, &r.Request
	sets := func(field job.Field, o script.Option) script.Option {
		set := o.Set
		o.Set = func(value string) error {
			p.fields = append(p.fields, field)
			return set(value)
		}
		return o
	}
	o.Add("N", sets("name", script.Into(&request.Name)))
	o.Add("q", sets("queue", script.Parsed(&request.Queue, script.ParseDestination)))
	o.Add("A", sets("account", script.Into(&request.Account)))
	o.Add("P", sets("account", script.Parsed(&p.project, func(value string) (string, error) { return job.Printable(value), nil })))
	o.Add("a", sets("begin", script.Parsed(&request.Begin, r.ParseDate)))
	o.Add("o", sets("output", script.Into(&p.stdout)))
	o.Add("e", sets("error", script.Into(&p.stderr)))
	o.Add("j", sets("error", script.Valued(p.setJoin)))
	o.Add("J", sets("array", script.Valued(func(value string) error { return p.setIndices(value, false) })))
	o.Add("t", sets("array", script.Valued(func(value string) error { return p.setIndices(value, true) })))
	o.Add("d w", sets("folder", script.Parsed(&r.Files.Folder, script.ParseFolder)))
	o.Add("l", script.Valued(p.addResources))
	o.Add("W", script.Valued(p.addAttributes))
	o.Add("v", sets("env", script.Valued(r.ParseVariables)))
	o.Add("V", sets("env", script.Switch(func() { r.Export = script.ExportAll })))
	o.Add("S", sets("shell", script.Parsed(&r.Shell, script.ParseShell)))
	o.Add("F", script.Parsed(&r.Args, func(value string) ([]string, error) { return script.Directive{Text: value}.Words() }))
	o.Add("C", script.Parsed(&p.prefix, func(value string) (*string, error) { return &value, nil }))
	o.Add("h", script.Switch(func() { r.Hold = true }))
	o.Add("I", script.Switch(func() { r.Interactive = true }))
	o.Add("z", script.Switch(func() { r.Silent = true }))
	o.Add("n", sets("exclusive", script.Switch(func() { request.Exclusive = true })))
	o.Add("m", script.WithComment(script.Valued(r.SetMailLetters)))
	o.Add("M", script.WithComment(script.Valued(r.SetMailTo)))
	o.Add("p", script.Valued(func(value string) error {
		if _, err := strconv.Atoi(value); err != nil { // It may be Grid Engine's -pe.
			return errors.New("a priority is a number; ask for CPUs with -l ncpus=N")
		}
		return r.Harmless(script.NoPriority)(value)
	}))
	o.Add("k", script.Valued(r.Harmless("output is written straight to its files")))
	o.Add("r", sets("no-rerun", script.Valued(r.SetRerunnable)))
	o.Add("b c R K", script.Valued(r.Harmless(script.NoEffect)))
	o.Add("T", script.Valued(r.Dropped(script.OfOtherSite)))
	o.Add("u", script.Valued(r.Dropped("a job runs as the user who submits it")))
	o.Add("E f G x", script.Option{Set: r.Harmless(script.NoEffect)})
	o.Add("X", script.Option{Set: r.Dropped(script.NoDisplay)})
	return p
}

func (p *parser) setIndices(value string, torque bool) error {
	if p.IsArray() {
		return p.Harmless(script.EarlierCounts)(value)
	}
	p.torqueArray = torque
	return p.ParseArray(value)
}

func (p *parser) setJoin(value string) error {
	p.join = value
	if !slices.Contains([]string{"oe", "eo", "n"}, value) {
		return errors.New("give oe, eo or n")
	}
	return nil
}

func (p *parser) Parse(words []string) error {
	// People put a space after a comma of a list, and Torque lets them.
	words = script.JoinWords(words, "", func(before []string, _ string) bool { return strings.HasSuffix(before[len(before)-1], ",") })
	// Some sites' own word for starting where the job was submitted, which is not -w d.
	if len(words) == 1 && words[0] == "-wd" {
		return p.Harmless(script.NoEffect)("")
	}
	return p.ReadLine(words, p.options, p.options.FindLetter, p.seen)
}

// addAttributes reads -W, in which only an item with an equals sign begins a new attribute.
func (p *parser) addAttributes(list string) (err error) {
	name := ""
	for item := range strings.SplitSeq(list, ",") {
		if key, value, assigns := strings.Cut(item, "="); assigns && !strings.Contains(key, ":") {
			name, item = strings.ToLower(strings.TrimSpace(key)), value
		}
		key := "-W " + name
		if p.given[key] {
			p.IgnoreText(key+"="+item, script.EarlierCounts)
			continue
		}
		p.given[key] = script.IsOneOf(name, "block max_run_subjobs umask")
		switch name {
		case "depend":
			p.fields, err = append(p.fields, "after"), p.addDependencies(item)
		case "block":
			p.Block, err = script.ParseYesNo(item)
		case "max_run_subjobs":
			p.fields = append(p.fields, "throttle")
			p.Request.Array.Throttle, err = script.ParsePositive(item)
		case "umask":
			err = p.SetUmask(item)
		case "stagein", "stageout":
			err = script.Unsupported("copy the files in the script")(item)
		case "":
			err = errors.New("give NAME=VALUE, such as depend=afterok:12")
		default:
			if name == "x" && script.AboutGPUs().MatchString(strings.ToLower(item)) {
				return script.Unsupported("ask for GPUs with -l ngpus=N")(item)
			}
			if script.NearestName(name, []string{"depend", "block"}) != "" {
				return fmt.Errorf("there is no attribute %.40q; mend it, %s", name, script.OrSkip)
			}
			p.Warn(key+"="+item, script.NoEffect)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) addDependencies(item string) error {
	kind, ids, _ := strings.Cut(item, ":")
	on, known := map[string]job.Condition{"afterok": job.OnSuccess, "afterany": job.OnAny, "afternotok": job.OnFailure}[strings.TrimSuffix(kind, "array")]
	if !known && item != "" {
		return script.Unsupported("use afterok, afterany or afternotok")(item)
	}
	// Workflow tools leave the list empty for a job that waits for none.
	for id := range strings.FieldsFuncSeq(ids, func(c rune) bool { return c == ':' || c == ' ' }) {
		id, _, _ = strings.Cut(id, "@")
		if err := p.AddDependency(id, on); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) Finish() error {
	p.Request.Account = cmp.Or(p.Request.Account, p.project)
	p.UsualErrors = p.stderr == ""
	p.SetOutput(p.nameFiles)
	return p.settleResources()
}

func (p *parser) nameFiles(array bool) script.OutputNames {
	id, member := "%A", ""
	if array {
		id, member = "%A[%a]", ".%a"
		if p.torqueArray {
			member = "-%a"
		}
	}
	id += "." + job.Server
	words := append(script.ShellWords("PBS_JOBID", id, "PBS_JOBNAME", "%x", "PBS_ARRAYID", "%a", "PBS_ARRAY_INDEX", "%a", "PBS_O_WORKDIR", ".", "USER", "%u"), "^array_index^", "%a")
	path := func(given, letter string) job.Raw {
		if given == "" {
			return job.Raw("%x." + letter + "%A" + member)
		}
		own := script.OutputPattern(script.WithoutHost(given), words...)
		if p.torqueArray && !strings.Contains(string(own), "%a") && !strings.HasSuffix(given, "/") && given != "/dev/null" {
			own += job.Raw(member)
		}
		return own
	}
	o := script.OutputNames{Paths: [2]job.Raw{path(p.stdout, "o"), path(p.stderr, "e")}, InFolder: [2]job.Raw{job.Raw(id + ".OU"), job.Raw(id + ".ER")}}
	if p.join == "eo" {
		o.Paths[0], o.InFolder[0] = o.Paths[1], o.InFolder[1]
	}
	if len(p.join) == 2 {
		o.Paths[1] = ""
	}
	return o
}
