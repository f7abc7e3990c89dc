package cli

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
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// layer is submit's flags, from a command line or from #TESSEL lines. What it sets goes over a script's reading.
type layer struct {
	flags   *pflag.FlagSet
	request job.Request
	files   job.Files
	env     []string
	hold    bool
	gres    script.Gres
	// beginAsTyped stays the same from one try to the next, where the time that it means may not.
	beginAsTyped string
}

func newLayer() *layer {
	l := &layer{}
	l.flags = requestFlags(&l.request)
	flags, request := l.flags, &l.request
	flags.SetOutput(io.Discard)
	begin := flags.Lookup("begin")
	parsed := begin.Value
	begin.Value = filtered{parsed, func(text string) error {
		l.beginAsTyped = text
		return parsed.Set(text)
	}}
	flags.Var(value(&l.gres, script.ParseGres), "gres", "as in sbatch, such as `gpu:a100:2` or shard:2")
	flags.VarP(value(&request.Array, func(text string) (job.Array, error) {
		array, err := job.ParseArray(text)
		array.Chunk, array.Throttle = request.Array.Chunk, cmp.Or(array.Throttle, request.Array.Throttle)
		return array, err
	}), "array", "a", "a member for each of these `indices`, as 1-100:2,150%10")
	flags.Var(value(&request.Array.Chunk, job.AtLeast(1)), "chunk", "each member covers `N` indices, from {index} to {end}")
	flags.StringVarP(&request.Name, "name", "J", "", "the job's `name`")
	flags.VarP(value(&request.Queue, asIs[job.QueueName]), "queue", "q", "the job's `queue`")
	flags.VarP(value(&request.Queue, asIs[job.QueueName]), "partition", "p", "the same as --`queue`")
	flags.VarP(value(&l.files.Stdout, parseOutputPath), "output", "o", "output `file`; %j is the id, %a the index, %x the name (tessel-%j.out)")
	flags.VarP(value(&l.files.Stderr, parseErrorPath), "error", "e", "a separate `file` for standard error")
	flags.VarP(value(&l.files.Folder, asIs[job.Raw]), "chdir", "D", "run in this `folder`, which output paths then start from")
	flags.StringArrayVar(&l.env, "env", nil, "set a variable, as `K=V`")
	flags.BoolVar(&l.hold, "hold", false, "wait for tessel release")
	flags.BoolVar(&request.Now, "now", false, "start at once or not at all")
	return l
}

func parseOutputPath(text string) (job.Raw, error) {
	if slices.Contains([]string{"-", "/dev/stdout", "/dev/stderr", "/dev/tty"}, text) {
		return "", errors.New("a job has no terminal; name a file and follow it with tessel logs -f, or use tessel run")
	}
	if strings.Contains(text, "{end}") {
		return "", errors.New("a member's file is named by its first index alone; write {index} or %a")
	}
	return job.Raw(strings.ReplaceAll(text, "{index}", "%a")), nil
}

func assignment() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_]\w*=`) }

func parseErrorPath(text string) (job.Raw, error) {
	if assignment().MatchString(text) {
		return "", fmt.Errorf("-e names the file for standard error; use --env %s to set a variable, or -e ./%[1]s for a file", text)
	}
	return parseOutputPath(text)
}

// layerOf reads #TESSEL lines.
func layerOf(lines []script.Directive) (*layer, error) {
	l := newLayer()
	for _, line := range lines {
		words, err := line.Words()
		for i, word := range words {
			// A web page makes one long dash of two.
			if name, _, _ := strings.Cut(strings.TrimPrefix(word, "-"), "="); name != word && len(name) > 1 && word[0] == '-' && l.flags.Lookup(name) != nil {
				words[i] = "-" + word
			}
		}
		if err == nil {
			err = l.flags.Parse(words)
		}
		if err == nil && l.flags.NArg() > 0 {
			err = fmt.Errorf("%.60q is not a flag; put quotes around a value, or # before a comment", l.flags.Arg(0))
		}
		if err == nil { // So that a conflict has its line.
			_, err = l.edit(nil)
		}
		if err != nil {
			return nil, &script.Error{Line: line.Line, Text: job.Printable(line.Text), Cause: fmt.Errorf("%w; `tessel submit --help` lists the flags", err)}
		}
	}
	return l, nil
}

func (l *layer) given(name string) bool { return l.flags.Lookup(name).Changed }

func (l *layer) check() error {
	others := slices.DeleteFunc([]string{"shards", "mig", "gpu-mem"}, func(name string) bool { return !l.given(name) })
	switch {
	case l.given("gpus") && l.request.GPUs == 0 && l.request.Devices() > 0:
		return fmt.Errorf("--gpus 0 and --%s conflict; give one of them", others[0])
	case l.given("gpu-mem") && l.request.GPUMemory == 0:
		return errors.New("--gpu-mem must be more than 0; leave it out for a job that needs none")
	case l.given("gres") && (l.given("gpus") || l.given("shards") || l.given("mig")):
		return errors.New("--gres conflicts with --gpus, --shards and --mig; give one of them")
	}
	for _, variable := range l.env {
		if name, _, assigns := strings.Cut(variable, "="); name == "" || !assigns {
			return fmt.Errorf("--env %s sets nothing; write it as NAME=VALUE", variable)
		}
	}
	return nil
}

// edit gives the changes to a request, less those that others outrank.
func (l *layer) edit(outranked []job.Field) (*job.Edit, error) {
	edit := &job.Edit{Values: l.request}
	l.flags.VisitAll(func(flag *pflag.Flag) {
		if field := job.Field(strings.Replace(flag.Name, "partition", "queue", 1)); flag.Changed && field.Editable() {
			edit.Fields = append(edit.Fields, field)
		}
	})
	if l.given("gres") {
		asked, err := l.gres.Request()
		if err != nil {
			return nil, err
		}
		values := &edit.Values
		values.GPUs, values.Shards, values.MIG, edit.Fields = asked.GPUs, asked.Shards, asked.MIG, append(edit.Fields, job.FieldGPUs)
		if asked.GPUMemory > 0 && !l.given("gpu-mem") {
			values.GPUMemory, edit.Fields = asked.GPUMemory, append(edit.Fields, job.FieldGPUMemory)
		}
		if len(asked.Models) > 0 && !l.given("model") {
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
	return edit, l.check()
}

func (l *layer) putOver(r *script.Directives, outranked []job.Field) error {
	edit, err := l.edit(outranked)
	if err != nil {
		return err
	}
	request, sets := &r.Request, func(name string) bool { return l.given(name) && !slices.Contains(outranked, job.Field(name)) }
	if err := r.Override(edit); err != nil {
		return err
	}
	if sets("array") {
		array := l.request.Array
		if slices.Contains(outranked, "throttle") {
			array.Throttle = 0
		}
		r.SetArray(array)
	}
	if sets("output") {
		// Unless the script named a file for errors, they go where -o says.
		if r.Files.Stdout = l.files.Stdout; r.UsualErrors {
			r.Files.Stderr = ""
		}
	}
	if sets("error") {
		r.Files.Stderr, r.UsualErrors = l.files.Stderr, false
	}
	if l.given("chdir") && !slices.Contains(outranked, "folder") {
		r.Files.Folder = l.files.Folder
	}
	if sets("hold") {
		r.Hold = l.hold
	}
	if sets("now") {
		request.Now = l.request.Now
	}
	if sets("chunk") {
		request.Array.Chunk = l.request.Array.Chunk
	}
	r.AddVariables(l.env)
	// The API's strings must be UTF-8.
	request.Queue, request.Models = job.QueueName(job.Printable(request.Queue)), wire.Each(request.Models, job.Printable[string])
	return nil
}
