// Package slurm reads #SBATCH lines, and Slurm's lists of resources and hosts, and gives a job the variables that its script expects.
package slurm

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Dialect is that of #SBATCH lines.
var Dialect = &script.Dialect{
	Name:               job.Slurm,
	Prefix:             "#SBATCH",
	Syntax:             script.Syntax{Unindented: true},
	NewParser:          func(r *script.Reader) script.Parser { return newParser(r) },
	AtSubmission:       atSubmission,
	AtLaunch:           atLaunch,
	IsOwnVariable:      isOwnVariable,
	ExportsEnvironment: true,
	Commands:           []string{"sbatch", "srun", "salloc", "squeue", "scancel", "sacct", "sinfo", "scontrol", "sacctmgr", "sshare", "sreport"},
	CommandsVariable:   "TESSEL_SLURM_BIN",
	AskForGPUs:         "#SBATCH --gpus-per-node=N",
}

// parser reads #SBATCH lines, of which the last wins.
type parser struct {
	*script.Reader
	options script.Options

	nodes, mostNodes, sockets, leastCPUs                      int
	tasks, tasksPerNode, tasksPerGPU, cpusPerTask, cpusPerGPU int
	memoryPerCPU, memoryPerGPU                                inventory.Bytes
	// These are the ways to ask for GPUs, and gpusAt the last that was used.
	gres, gpusPerNode, gpusPerJob, gpusPerTask, gpusPerSocket Gres
	gpusAt, nodesAt                                           script.Position
	stdout, stderr                                            string
	// nodeCounts are those of a range or a list, the highest first.
	nodeCounts []int
	// wholeNodes means that it is to have all that its nodes have.
	wholeNodes bool
	// declinesGPUs means that it asked for none in so many words.
	declinesGPUs bool
	// These are as they were typed.
	gpuBinding, distribution string
}

func newParser(r *script.Reader) *parser {
	p := &parser{Reader: r, options: script.Options{}}
	p.addResources()
	p.addOthers()
	p.addIgnored()
	p.options.Add("container container-id image environment uenv", script.Valued(r.Refused(script.NoContainers)))
	maps.Copy(p.options, ContainerOptions(&r.Files.Container))
	p.options.Add("gpu-bind tres-bind", forSteps(p, &p.gpuBinding, ParseGPUBinding))
	p.options.Add("m distribution", forSteps(p, &p.distribution, ParseDistribution))
	p.options.Add("L licenses", script.Valued(r.SetLicenses))
	p.options.Add("bb bbf", script.Valued(r.Refused(script.NoStaging)))
	p.options.Add("i input", r.Input(outputPattern))
	p.options.Add("wrap", script.Valued(script.Unsupported("put the command in the script")))
	return p
}

// forSteps is an option that a job's steps inherit. Another site's script may hold a value that only it knows.
func forSteps[T any](p *parser, text *string, parse func(string) (T, error)) script.Option {
	return script.Valued(func(value string) error {
		_, err := parse(value)
		if err == nil {
			*text = value
		} else if p.Line > 0 {
			return p.Dropped(err.Error())(value)
		}
		return err
	})
}

func (p *parser) addIgnored() {
	o := p.options
	for why, names := range map[string]string{
		script.NoSharing:  "gpu_cmode",
		script.NoBinding:  "B extra-node-info hint cpu-bind cpu_bind mem-bind accel-bind mem_bind gres-flags cores-per-socket threads-per-core ntasks-per-core ntasks-per-socket switches segment",
		script.NoPriority: "priority",
		script.ByItself:   "reservation",
		script.NotKept:    "time-min S core-spec thread-spec network resv-ports",
		script.NoEffect: "wckey cluster-constraint mcs-label profile acctg-freq cpu-freq gpu-freq wait-all-nodes delay-boot extra batch power prefer " +
			"ear ear-policy mpi view",
	} {
		o.Add(names, script.Valued(p.Harmless(why)))
	}
	for why, names := range map[string]string{
		script.NotKept:                 "tmp",
		script.NoDeadline:              "deadline",
		script.NoEffect:                "checkpoint checkpoint-dir",
		"the job runs on this cluster": "M clusters cluster",
	} {
		o.Add(names, script.Valued(p.Dropped(why)))
	}
	o.Add("O overcommit s oversubscribe share contiguous spread-job use-min-nodes parsable Q quiet v verbose ignore-pbs stepmgr", script.Option{Set: p.Harmless(script.NoEffect)})
	o.Add("kill-on-invalid-dep", script.Valued(func(value string) error {
		if strings.EqualFold(value, "no") {
			return p.Dropped("a job whose dependency can never be met is cancelled; `tessel requeue` brings it back")(value)
		}
		return nil
	}))
	o.Add("reboot killable", script.Option{Set: p.Dropped(script.NoEffect)})
	o.Add("mail-type", script.WithComment(script.Valued(p.SetMailTypes)))
	o.Add("mail-user", script.WithComment(script.Valued(p.SetMailTo)))
	o.Add("nice", script.Option{Optional: true, Loose: true, Set: p.Harmless(script.NoPriority)})
	o.Add("k no-kill propagate oom-kill-step", script.Option{Optional: true, Set: p.Dropped(script.NoEffect)})
	o.Add("get-user-env", script.Option{Optional: true, Set: p.Dropped(script.NoLogin)})
	o.Add("x11", script.Option{Optional: true, Set: p.Dropped(script.NoDisplay)})
}

func (p *parser) addOthers() {
	o, request := p.options, &p.Request
	o.Add("J job-name", script.Into(&request.Name))
	o.Add("p partition", script.Into(&request.Queue))
	o.Add("q qos", script.Into(&request.QOS))
	o.Add("A account", script.Into(&request.Account))
	o.Add("comment", script.WithComment(script.Parsed(&request.Comment, func(text string) (string, error) {
		return fmt.Sprintf("%.*s", job.MaxNameBytes/utf8.UTFMax, job.Printable(text)), nil
	})))
	o.Add("o output", p.path(&p.stdout))
	o.Add("e error", p.path(&p.stderr))
	o.Add("D chdir workdir", script.Parsed(&p.Files.Folder, script.ParseFolder))
	o.Add("a array", script.Valued(func(value string) error {
		request.Array = job.Array{}
		return p.ParseArray(value)
	}))
	o.Add("d dependency", script.Valued(p.setDependencies))
	o.Add("b begin", script.Parsed(&request.Begin, func(text string) (time.Time, error) { return ParseFuture(text, p.Now) }))
	o.Add("requeue", script.Switch(p.AllowReruns))
	o.Add("no-requeue", script.Switch(func() { request.NoRerun = true }))
	o.Add("H hold", script.Switch(func() { p.Hold = true }))
	o.Add("W wait", script.Switch(func() { p.Block = true }))
	o.Add("signal", script.Parsed(&request.Warning, script.ParseSignalAtSeconds))
	o.Add("open-mode", script.Parsed(&p.Files.Append, func(mode string) (bool, error) { return strings.HasPrefix(strings.ToLower(mode), "a"), nil }))
	o.Add("export", script.Valued(func(value string) error {
		switch first, rest, _ := strings.Cut(value, ","); strings.ToUpper(first) {
		case "ALL":
			p.Export, value = script.ExportAll, rest
		case "NONE", "NIL":
			p.Export, value = script.ExportNone, rest
		default:
			p.Export = script.ExportNone
		}
		return p.ParseVariables(value)
	}))
}

func (p *parser) Parse(words []string) error {
	if len(words) == 1 && (words[0] == "hetjob" || words[0] == "packjob") {
		return script.Unsupported("submit each part as a job of its own")("")
	}
	return p.ReadLine(words, p.options, p.find, nil)
}

// find also takes a long name after one dash, which is what a web page leaves of two.
func (p *parser) find(word string) (getopt.Match, error) {
	name, value, attached := strings.Cut(strings.TrimLeft(word, "-"), "=")
	if _, known := p.options[name]; known && len(name) > 1 {
		return getopt.Match{Name: name, Value: value, Attached: attached}, nil
	}
	// Read as a letter and its value, a slip such as -memory=4G would pass for -m.
	looksLong := attached && len(name) > 2 && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz-") == ""
	if !strings.HasPrefix(word, "--") && !looksLong {
		return p.options.FindLetter(word)
	}
	begun := slices.DeleteFunc(slices.Sorted(maps.Keys(p.options)), func(long string) bool { return len(long) == 1 || !strings.HasPrefix(long, name) })
	switch {
	case len(begun) == 0 || name == "":
		return getopt.Match{}, p.options.UnknownError(name)
	// Each of --ntask and --job means the shortest option that it begins.
	case len(begun) == 1 || len(name) > 3 && !slices.ContainsFunc(begun, func(long string) bool { return !strings.HasPrefix(long, begun[0]) }):
		return getopt.Match{Name: begun[0], Value: value, Attached: attached}, nil
	}
	return getopt.Match{}, fmt.Errorf("it could be --%s; write it out", strings.Join(begun, " or --"))
}

func (p *parser) setDependencies(list string) error {
	p.Request.After, p.Request.Origin.AfterNames = nil, nil
	for item := range strings.SplitSeq(list, ",") {
		kind, ids, _ := strings.Cut(item, ":")
		if script.IsNumber(kind) {
			kind, ids = "afterany", item
		}
		on, known := map[string]job.Condition{"afterok": job.OnSuccess, "afterany": job.OnAny, "afternotok": job.OnFailure, "aftercorr": job.OnEach}[kind]
		switch {
		case item == "":
		case item == "singleton":
			p.Request.Origin.AfterNames = []job.NamedDependency{{On: job.OnAny}}
		case !known || strings.Contains(item, "?"):
			return script.Unsupported("use afterok, afterany, afternotok, aftercorr or singleton, with commas between them")(item)
		default:
			for id := range strings.SplitSeq(ids, ":") {
				if err := p.AddDependency(id, on); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// path is the setter of a file's name, in which people expect a shell's variables to work.
func (p *parser) path(into *string) script.Option {
	return script.Valued(func(value string) error {
		*into = value
		if p.Line > 0 && strings.Contains(value, "$") {
			p.Warn("the variable in "+p.Text, "no shell reads a directive, so the name keeps its $; write the path out")
		}
		return nil
	})
}
