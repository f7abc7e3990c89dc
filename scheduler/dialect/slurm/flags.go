package slurm

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Submitter is one of the commands that make a job.
type Submitter string

// The submitters.
const (
	Sbatch Submitter = "sbatch"
	Srun   Submitter = "srun"
	Salloc Submitter = "salloc"
)

// Flags are those of a submitter's command line, with those that its variables stand for.
type Flags struct {
	// Operands begin at the first word that is no option.
	Operands []string
	// The rest may also be set by a script's directives, once Read has been called.
	Wrap                                                        *string
	Parsable, Quiet, TestOnly, NoShell, WantsHelp, WantsVersion bool
	// Terminal is srun's --pty, and StepFlags are those of its flags that are about tasks and not about the job.
	Terminal  bool
	StepFlags []string
	// Patience is how long --immediate lets the job wait, where that is more than a moment.
	Patience time.Duration
	Cluster  string
	Nice     int

	submitter Submitter
	now       time.Time
	// given has those from variables first, since the last counts.
	given []getopt.Option
}

// ReadFlags takes the arguments after the command's name.
func ReadFlags(submitter Submitter, args []string, env job.Environment, now time.Time) (*Flags, error) {
	f := &Flags{submitter: submitter, now: now}
	p := f.newParser(&script.Reader{Now: now})
	f.given = optionsFromVariables(submitter, env, p.options)
	words := slices.Clone(args)
	for len(words) > 0 {
		words[0] = script.MendDashes(words[0])
		if !getopt.IsOption(words[0]) {
			break
		}
		option, remaining, err := p.options.Next(words, p.find)
		if err != nil {
			return nil, &script.Error{Text: job.Printable(words[0]), Cause: err}
		}
		f.given, words = append(f.given, option), remaining
	}
	f.Operands = args[len(args)-len(words):]
	if len(words) > 0 && words[0] == "--" {
		f.Operands = f.Operands[1:]
	}
	return f, cmp.Or(f.apply(p), p.CheckMet())
}

func (f *Flags) apply(p *parser) error {
	f.StepFlags = nil
	for _, option := range f.given {
		p.MoveTo(script.Position{Text: option.Text})
		if err := cmp.Or(p.options[option.Name].Set(option.Value), p.CheckSoFar()); err != nil {
			return p.Fail(err)
		}
	}
	return nil
}

func (f *Flags) newParser(r *script.Reader) *parser {
	p := newParser(r)
	o := p.options
	o.Add("h help usage", script.Switch(func() { f.WantsHelp = true }))
	o.Add("V version", script.Switch(func() { f.WantsVersion = true }))
	o.Add("Q quiet", script.Switch(func() { f.Quiet = true }))
	o.Add("test-only", script.Switch(func() { f.TestOnly = true }))
	o.Add("M clusters cluster", script.Into(&f.Cluster))
	o.Add("nice", script.Option{Optional: true, Loose: true, Set: f.setNice})
	p.refuseAsFlags("deadline", "use --time, and cancel the job if it has not started in time")
	p.refuseAsFlags("reboot", "ask an operator to restart the node")
	p.refuseAsFlags("x11", "use ssh -X to the node")
	p.refuseAsFlags("tmp", "name nodes that have the space, with -w")
	p.refuseAsFlags("propagate", "set the limits in the script, with ulimit")
	p.refuseAsFlags("k no-kill", "a job ends when it loses a node; add #TESSEL --retries to have it run again")
	o.Add("uid gid", script.Valued(script.Unsupported("submit it as that user, with sudo -u")))
	o.Add("export-file", script.Valued(script.Unsupported("use --export")))
	switch f.submitter {
	case Sbatch:
		o.Add("parsable", script.Switch(func() { f.Parsable = true }))
		o.Add("wrap", script.Valued(f.setWrap(p)))
	case Srun:
		f.addInteractive(p)
		f.addStepOptions(p)
	case Salloc:
		f.addInteractive(p)
		o.Add("no-shell", script.Switch(func() { f.NoShell = true }))
		o.Add("bell no-bell", script.Option{Set: p.Harmless(script.NoEffect)})
		o.Add("K kill-command", script.Option{Optional: true, Set: script.Unsupported("run the command with `timeout`")})
	}
	return p
}

// refuseAsFlags is for options that a script from another site may hold with a warning, but that whoever types them means.
func (p *parser) refuseAsFlags(names, remedy string) {
	inScript := p.options[strings.Fields(names)[0]]
	either := inScript
	either.Set = func(value string) error {
		if p.Line > 0 {
			return inScript.Set(value)
		}
		return script.Unsupported(remedy)(value)
	}
	p.options.Add(names, either)
}

func (f *Flags) setNice(value string) (err error) {
	if f.Nice, err = strconv.Atoi(cmp.Or(value, "100")); err != nil {
		return errors.New("give a whole number")
	}
	f.Nice = min(f.Nice, int(job.MaxPoints))
	return nil
}

func (f *Flags) setWrap(p *parser) func(string) error {
	return func(command string) error {
		if p.Line > 0 {
			return script.Unsupported("put the command in the script")(command)
		}
		f.Wrap = &command
		return nil
	}
}

func (f *Flags) addInteractive(p *parser) {
	for name := range strings.FieldsSeq("a array W wait o output e error i input wrap parsable open-mode") {
		delete(p.options, name)
	}
	p.options.Add("I immediate", script.Option{Optional: true, Set: func(value string) error {
		seconds, err := script.ParseCount(cmp.Or(value, "0"))
		p.Request.Now, f.Patience = seconds <= 1, 0
		if seconds > 1 {
			f.Patience = time.Duration(seconds) * time.Second
		}
		return err
	}})
}

// addStepOptions passes on to the job's own srun what is about its tasks. That one refuses what it cannot do.
func (f *Flags) addStepOptions(p *parser) {
	p.options.Add("pty", script.Switch(func() { f.Terminal = true }))
	for word := range strings.FieldsSeq(`label|l unbuffered|u kill-on-bad-exit|K? overlap exact whole preserve-env|E disable-status|X quit-on-interrupt
		output|o= error|e= input|i= open-mode= wait|W= mpi= distribution|m= gpu-bind= export= multi-prog
		prolog= epilog= task-prolog= task-epilog= relative|r= het-group= bcast? cpu-bind|cpu_bind= mem-bind|mem_bind= accel-bind= tres-bind=
		cpu-freq= gpu-freq= network= overcommit|O`) {
		names := strings.Split(strings.TrimRight(word, "=?"), "|")
		option := script.Option{Words: strings.Count(word, "="), Optional: strings.HasSuffix(word, "?")}
		option.Set = func(value string) error {
			flag := "--" + names[0]
			if option.Words > 0 || value != "" {
				flag += "=" + value
			}
			f.StepFlags = append(f.StepFlags, flag)
			return nil
		}
		p.options.Add(strings.Join(names, " "), option)
	}
	for name, option := range ContainerOptions(&p.Files.Container) {
		forJob := option.Set
		option.Set = func(value string) error {
			f.StepFlags = append(f.StepFlags, strings.TrimSuffix("--"+name+"="+value, "="))
			return forJob(value)
		}
		p.options.Add(name, option)
	}
	p.options.Add("jobid", script.Valued(p.Harmless(script.NoEffect)))
}

// JobID gives srun's --jobid, or "".
func (f *Flags) JobID() string { return f.last("jobid").Value }

// Constraint gives the option -C, which is zero if it was not given.
func (f *Flags) Constraint() getopt.Option { return f.last("C constraint") }

func (f *Flags) last(names string) (last getopt.Option) {
	for _, option := range f.given {
		if script.IsOneOf(option.Name, names) {
			last = option
		}
	}
	return last
}

// Read gives a script's directives with the flags over them, and the fields that the flags set. A script with no #SBATCH
// lines is read in the first of the dialects that it has.
func (f *Flags) Read(text []byte, dialects []*script.Dialect) (*script.Directives, []job.Field, error) {
	r := &script.Reader{Now: f.now}
	if slices.ContainsFunc(f.given, func(o getopt.Option) bool { return o.Name == "ignore-pbs" }) {
		dialects = []*script.Dialect{Dialect}
	}
	found, err := r.Scan(text, dialects)
	if err != nil {
		return nil, nil, err
	}
	if len(found) == 0 || slices.ContainsFunc(found, func(d script.Directive) bool { return d.Dialect == Dialect }) {
		err = r.ReadAll(found, Dialect, flagsLast{f.newParser(r), f})
		return r.Result(), f.fields(), err
	}
	alone := &script.Reader{Now: f.now}
	err = cmp.Or(r.ReadAll(found, found[0].Dialect, found[0].Dialect.NewParser(r)), alone.ReadAll(nil, Dialect, flagsLast{f.newParser(alone), f}))
	if err == nil {
		err = r.PutUnder(alone.Result(), f.fields())
	}
	return r.Result(), f.fields(), err
}

// Edit gives the flags as changes to a job.
func (f *Flags) Edit() (*job.Edit, error) {
	directives, fields, err := f.Read(nil, nil)
	if err != nil {
		return nil, err
	}
	return directives.AsEdit(fields), nil
}

// flagsLast is a parser that takes the flags after a script's last directive.
type flagsLast struct {
	*parser
	flags *Flags
}

func (p flagsLast) Finish() error {
	if err := p.flags.apply(p.parser); err != nil {
		return errors.Unwrap(err)
	}
	return p.parser.Finish()
}

// fieldsOfOptions has, for each of submit's flags, the options that stand for it.
var fieldsOfOptions = map[job.Field]string{
	job.FieldName: "J job-name", job.FieldQueue: "p partition", "qos": "q qos", "account": "A account", job.FieldComment: "comment",
	job.FieldTime: "t time", job.FieldBegin: "b begin", job.FieldSignal: "signal", job.FieldNoRerun: "requeue no-requeue",
	job.FieldNodes: "N nodes", "cpus": "c cpus cpus-per-task n ntasks tasks cpus-per-gpu", job.FieldMemory: "mem mem-per-cpu mem-per-gpu",
	job.FieldGPUs: "gres G gpus gpus-per-node gpus-per-task", job.FieldExclusive: "exclusive", "on": "w nodelist", "not-on": "x exclude",
	job.FieldLicense: "L licenses", job.FieldNotify: "mail-type", job.FieldMailTo: "mail-user",
	"after": "d dependency", "array": "a array", "output": "o output", "error": "e error", "folder": "D chdir workdir", "hold": "H hold",
}

func (f *Flags) fields() (fields []job.Field) {
	for field, names := range fieldsOfOptions {
		if slices.ContainsFunc(f.given, func(o getopt.Option) bool { return script.IsOneOf(o.Name, names) }) {
			fields = append(fields, field)
		}
	}
	slices.Sort(fields)
	return fields
}
