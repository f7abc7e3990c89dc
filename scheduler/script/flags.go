package script

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Flags are those of a qsub or qalter command line.
type Flags struct {
	*pbs
	// Operands are the words that are no options. Those after "--" are Command.
	Operands, Command []string
}

// ReadFlags takes options wherever they stand before a "--".
func ReadFlags(args []string, now time.Time) (*Flags, error) {
	f := &Flags{pbs: newPBS(&reader{now: now})}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = mendDashes(arg)
	}
	for len(words) > 0 {
		var err error
		switch words, err = f.readOptions(words, f.options, f.options.letter, f.seen); {
		case err != nil:
			return nil, f.fail(err)
		case len(words) > 0 && words[0] == "--":
			f.Command, words = args[len(args)-len(words)+1:], nil
		case len(words) > 0:
			f.Operands, words = append(f.Operands, args[len(args)-len(words)]), words[1:]
		}
	}
	return f, f.checkSoFar()
}

// Edit gives the flags as changes to a job.
func (f *Flags) Edit() (*job.Edit, error) {
	if err := f.finish(); err != nil {
		return nil, f.fail(err)
	}
	if err := f.CheckMet(); err != nil {
		return nil, err
	}
	// The job may have GPUs that the flags do not name.
	f.recallModels()
	slices.Sort(f.fields)
	return &job.Edit{Fields: slices.Compact(f.fields), Values: f.done().Request}, nil
}

// Read adds a script's directives beneath the flags. One with no #PBS lines is read in its own dialect.
// It also gives the fields that the flags set, which outrank #TESSEL lines.
func (f *Flags) Read(script []byte) (*Directives, []job.Field, error) {
	f.outrank()
	outranking, variables := slices.Clone(f.fields), f.Variables
	f.Variables = nil
	found, err := f.scan(script, *cmp.Or(f.prefix, new("#PBS")))
	if err != nil {
		return nil, nil, err
	}
	final := f.reader
	if len(found) == 0 || slices.ContainsFunc(found, func(d Directive) bool { return d.dialect == job.PBS }) {
		err = f.readAll(found, job.PBS, f.pbs)
	} else {
		final = &reader{now: f.now}
		err = cmp.Or(final.readAll(found, found[0].dialect, final.dialectOf(found[0].dialect)), f.readAll(nil, job.PBS, f.pbs))
		if err == nil {
			err = f.putOver(final)
		}
	}
	// Of two with one name, the job gets the later.
	final.Variables, final.flagVariables = append(final.Variables, variables...), len(variables)
	return final.done(), outranking, err
}

// outrank keeps a script from adding to what a flag has replaced.
func (f *Flags) outrank() {
	if f.given["gpus"] || f.given["shards"] || f.given["mig"] {
		f.given["gpus"], f.given["shards"], f.given["mig"] = true, true, true
		if f.whole.gpus+f.each.gpus == 0 && f.Request.Devices() == 0 {
			f.given["gpu-mem"], f.fields = true, append(f.fields, "gpu-mem", "model")
		}
	}
	if slices.Contains(f.fields, "after") {
		f.given["-W depend"] = true
	}
}

// putOver puts the flags over another dialect's reading.
func (f *Flags) putOver(other *reader) error {
	f.recallModels()
	edit := &job.Edit{Fields: slices.DeleteFunc(slices.Clone(f.fields), func(field job.Field) bool { return !field.Editable() }), Values: f.Request}
	if err := other.Override(edit); err != nil {
		return err
	}
	if slices.Contains(f.fields, "array") {
		other.SetArray(f.Request.Array)
	}
	request, named := &other.Request, f.nameFiles(other.isArray())
	other.line = 0
	other.setModelsAside()
	request.Array.Chunk, request.Origin.Slots = f.Request.Array.Chunk, cmp.Or(f.Request.Origin.Slots, request.Origin.Slots)
	request.Origin.Dialects, request.Origin.Features = append(request.Origin.Dialects, job.PBS), append(request.Origin.Features, f.Request.Origin.Features...)
	if f.stdout != "" || f.join == "eo" && f.stderr != "" {
		other.Files.Stdout, other.InFolder[0] = named.paths[0], named.inFolder[0]
	}
	if f.stderr != "" || len(f.join) == 2 {
		other.Files.Stderr, other.InFolder[1], other.UsualErrors = named.paths[1], named.inFolder[1], false
	}
	other.Files.Folder, other.Shell = cmp.Or(f.Files.Folder, other.Files.Folder), cmp.Or(f.Shell, other.Shell)
	if request.Origin.Dialects[0] != job.SGE { // sbatch and bsub pass on the environment.
		other.Export = cmp.Or(other.Export, ExportAll)
	}
	f.Umask, other.Defined = cmp.Or(f.Umask, other.Umask), append(other.Defined, f.Defined...)
	other.Unmet = append(other.Unmet, f.Unmet...)
	f.Block = f.Block || other.Block && !f.given["-W block"]
	other.Export, other.Hold, other.Qsub, other.Own = cmp.Or(f.Export, other.Export), f.Hold || other.Hold, f.Qsub, f.Own
	other.Variables, other.Ignored = append(other.Variables, f.Variables...), append(other.Ignored, f.Ignored...)
	return nil
}
