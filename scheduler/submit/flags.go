package submit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Flags are those of submit, from a command line or from #TESSEL lines. What they set goes over a script's directives.
type Flags struct {
	Set       *pflag.FlagSet
	request   job.Request
	files     job.Files
	env       []string
	hold      bool
	gres      slurm.Gres
	grid      job.Sweep
	linesFile string
	snapshot  bool
	// BeginAsTyped stays the same from one try to the next, where the time that it means may not.
	BeginAsTyped string
}

// NewFlags gives flags that are yet to be parsed.
func NewFlags() *Flags {
	f := &Flags{}
	f.Set = fieldFlags(&f.request)
	flags, request := f.Set, &f.request
	flags.SetOutput(io.Discard)
	begin := flags.Lookup("begin")
	parsed := begin.Value
	begin.Value = filtered{parsed, func(text string) error {
		f.BeginAsTyped = text
		return parsed.Set(text)
	}}
	flags.VarP(flags.Lookup("license").Value, "licenses", "L", "the same as --`license`")
	flags.Func("gres", "as in sbatch, such as `gpu:a100:2` or shard:2", into(&f.gres, slurm.ParseGres))
	flags.FuncP("array", "a", "run an array with one member for each of\nthese `indices`, started in that order;\n1-100:2,150%10 is every second index to 100,\nthen 150, with at most 10 running at once", into(&request.Array, func(text string) (job.Array, error) {
		array, err := job.ParseOrderedArray(text)
		array.Chunk, array.Throttle = request.Array.Chunk, cmp.Or(array.Throttle, request.Array.Throttle)
		return array, err
	}))
	flags.Func("chunk", "each member covers `N` indices, from {index}\nto {end}", into(&request.Array.Chunk, job.AtLeast(1)))
	flags.Func("grid", "run once for each value in `NAME=A,B,0-9`,\nwhich replaces {NAME} in the command; repeat\nthe flag to run all combinations", func(text string) error {
		axis, err := ParseAxis(text)
		f.grid = append(f.grid, axis)
		return err
	})
	flags.StringVar(&f.linesFile, "each-line", "", "run each line of this `file` as a shell\ncommand, or, if you give a command, put the\nline in place of {line}")
	flags.BoolVar(&f.snapshot, "snapshot", false, "run on a copy of the git work tree as it is\nnow, so that later edits have no effect")
	flags.StringVarP(&request.Name, "name", "J", "", "the job's `name`")
	flags.StringVarP((*string)(&request.Queue), "queue", "q", "", "the job's `queue`")
	flags.StringVarP((*string)(&request.Queue), "partition", "p", "", "the same as --`queue`")
	flags.FuncP("output", "o", "output `file`, by default tessel-%j.out;\n%j is the id, %a the index, %x the name", into(&f.files.Stdout, parseOutputPath))
	flags.FuncP("error", "e", "a separate `file` for standard error", into(&f.files.Stderr, parseErrorPath))
	flags.StringVarP((*string)(&f.files.Folder), "chdir", "D", "", "run in this `folder`; output paths are then\nrelative to it")
	flags.StringVar((*string)(&f.files.Container.Image), "image", "", "run in an Apptainer container from this\nimage `file`, folder or URI")
	flags.Func("mount", "mount `SRC[:DST[:ro]]` in the container", f.files.Container.AddMounts)
	flags.StringArrayVar(&f.env, "env", nil, "set a variable, as `K=V`")
	flags.BoolVar(&f.hold, "hold", false, "hold the job until you run tessel release")
	flags.BoolVar(&request.Now, "now", false, "start at once or not at all")
	return f
}

// into gives the setter of a flag.
func into[T any](target *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*target, err = parse(text)
		return err
	}
}

func parseOutputPath(text string) (job.Raw, error) {
	if slices.Contains([]string{"-", "/dev/stdout", "/dev/stderr", "/dev/tty"}, text) {
		return "", errors.New("a job has no terminal; name a file and follow it with tessel logs -f, or use tessel run")
	}
	return job.Raw(strings.ReplaceAll(text, "{index}", "%a")), nil
}

// IsAssignment reports whether a word would set a variable in a shell.
func IsAssignment(word string) bool {
	return strings.Contains(word, "=") && regexp.MustCompile(`^[A-Za-z_]\w*=`).MatchString(word)
}

func parseErrorPath(text string) (job.Raw, error) {
	if IsAssignment(text) {
		return "", fmt.Errorf("-e names the file for standard error; use --env %s to set a variable, or -e ./%[1]s for a file", text)
	}
	return parseOutputPath(text)
}

// readOwnLines reads #TESSEL lines.
func readOwnLines(lines []script.Directive) (*Flags, error) {
	f := NewFlags()
	for _, line := range lines {
		words, err := line.Words()
		for i, word := range words {
			// A web page makes one long dash of two.
			if name, _, _ := strings.Cut(strings.TrimPrefix(word, "-"), "="); name != word && len(name) > 1 && word[0] == '-' && f.Set.Lookup(name) != nil {
				words[i] = "-" + word
			}
		}
		if err == nil {
			err = f.Set.Parse(words)
		}
		if err == nil && f.Set.NArg() > 0 {
			err = fmt.Errorf("%.60q is not a flag; put quotes around a value, or # before a comment", f.Set.Arg(0))
		}
		if err == nil { // So that a conflict has its line.
			_, err = f.edit(nil)
		}
		if err != nil {
			return nil, &script.Error{Line: line.Line, Text: job.Printable(line.Text), Cause: fmt.Errorf("%w; `tessel submit --help` lists the flags", err)}
		}
	}
	return f, nil
}

// Given reports whether a flag was set.
func (f *Flags) Given(name string) bool { return f.Set.Lookup(name).Changed }

func (f *Flags) check() error {
	others := slices.DeleteFunc([]string{"shards", "mig", "gpu-mem"}, func(name string) bool { return !f.Given(name) })
	switch {
	case f.Given("gpus") && f.request.GPUs == 0 && f.request.Devices() > 0:
		return fmt.Errorf("--gpus 0 and --%s conflict; give one of them", others[0])
	case f.Given("gpu-mem") && f.request.GPUMemory == 0:
		return errors.New("--gpu-mem must be more than 0; leave it out for a job that needs none")
	case f.Given("gres") && (f.Given("gpus") || f.Given("shards") || f.Given("mig")):
		return errors.New("--gres conflicts with --gpus, --shards and --mig; give one of them")
	}
	for _, variable := range f.env {
		if name, _, assigns := strings.Cut(variable, "="); name == "" || !assigns {
			return fmt.Errorf("--env %s sets nothing; write it as NAME=VALUE", variable)
		}
	}
	return nil
}

// edit gives the changes to a request, less those that others outrank.
func (f *Flags) edit(outranked []job.Field) (*job.Edit, error) {
	edit := &job.Edit{Values: f.request}
	f.Set.VisitAll(func(flag *pflag.Flag) {
		if field := job.Field(strings.NewReplacer("partition", "queue", "licenses", "license").Replace(flag.Name)); flag.Changed && field.Editable() {
			edit.Fields = append(edit.Fields, field)
		}
	})
	if f.Given("gres") {
		asked, err := f.gres.Request()
		if err != nil {
			return nil, err
		}
		values := &edit.Values
		values.GPUs, values.Shards, values.MIG, edit.Fields = asked.GPUs, asked.Shards, asked.MIG, append(edit.Fields, job.FieldGPUs)
		if asked.GPUMemory > 0 && !f.Given("gpu-mem") {
			values.GPUMemory, edit.Fields = asked.GPUMemory, append(edit.Fields, job.FieldGPUMemory)
		}
		if len(asked.Models) > 0 && !f.Given("model") {
			values.Models, edit.Fields = asked.Models, append(edit.Fields, job.FieldModel)
		}
	}
	oneOfThem := func(field job.Field) bool {
		return field == job.FieldGPUs || field == job.FieldShards || field == job.FieldMIG
	}
	edit.Fields = slices.DeleteFunc(edit.Fields, func(field job.Field) bool {
		return slices.Contains(outranked, field) || oneOfThem(field) && slices.ContainsFunc(outranked, oneOfThem) ||
			strings.HasPrefix(string(field), "after") && slices.Contains(outranked, "after")
	})
	return edit, f.check()
}

func (f *Flags) putOver(r *script.Directives, outranked []job.Field) error {
	edit, err := f.edit(outranked)
	if err != nil {
		return err
	}
	request, sets := &r.Request, func(name string) bool { return f.Given(name) && !slices.Contains(outranked, job.Field(name)) }
	if err := r.Override(edit); err != nil {
		return err
	}
	if sets("array") {
		array := f.request.Array
		if slices.Contains(outranked, "throttle") {
			array.Throttle = 0
		}
		r.SetArray(array)
	}
	if sets("output") {
		// Unless the script named a file for errors, they go where -o says.
		r.Files.Stdout = f.files.Stdout
		if r.UsualErrors {
			r.Files.Stderr = ""
		}
	}
	if sets("error") {
		r.Files.Stderr, r.UsualErrors = f.files.Stderr, false
	}
	if f.Given("chdir") && !slices.Contains(outranked, "folder") {
		r.Files.Folder = f.files.Folder
	}
	if sets("image") {
		r.Files.Container.Image = f.files.Container.Image
	}
	if sets("mount") {
		_ = r.Files.Container.AddMounts(string(f.files.Container.Mounts)) // They were checked as they were given.
	}
	if sets("hold") {
		r.Hold = f.hold
	}
	if sets("now") {
		request.Now = f.request.Now
	}
	if sets("chunk") {
		request.Array.Chunk = f.request.Array.Chunk
	}
	r.AddVariables(f.env)
	// The API's strings must be UTF-8.
	request.Queue, request.Models = job.QueueName(job.Printable(request.Queue)), wire.Each(request.Models, job.Printable[string])
	return nil
}
