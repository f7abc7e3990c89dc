package pbs

import (
	"cmp"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Flags are those of a qsub or qalter command line.
type Flags struct {
	*parser
	// Operands are the words that are no options. Those after "--" are Command.
	Operands, Command []string
}

// ReadFlags takes options wherever they stand before a "--".
func ReadFlags(args []string, now time.Time) (*Flags, error) {
	f := &Flags{parser: newParser(&script.Reader{Now: now})}
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = script.MendDashes(arg)
	}
	for len(words) > 0 {
		var err error
		words, err = f.ReadOptions(words, f.options, f.options.FindLetter, f.seen)
		switch {
		case err != nil:
			return nil, f.Fail(err)
		case len(words) > 0 && words[0] == "--":
			f.Command, words = args[len(args)-len(words)+1:], nil
		case len(words) > 0:
			f.Operands, words = append(f.Operands, args[len(args)-len(words)]), words[1:]
		}
	}
	return f, f.CheckSoFar()
}

// Edit gives the flags as changes to a job.
func (f *Flags) Edit() (*job.Edit, error) {
	if err := f.Finish(); err != nil {
		return nil, f.Fail(err)
	}
	if err := f.CheckMet(); err != nil {
		return nil, err
	}
	// The job may have GPUs that the flags do not name.
	f.RecallModels()
	slices.Sort(f.fields)
	return &job.Edit{Fields: slices.Compact(f.fields), Values: f.Result().Request}, nil
}

// Read adds a script's directives beneath the flags. One with no #PBS lines is read in the first of the dialects that it has.
// It also gives the fields that the flags set, which outrank #TESSEL lines.
func (f *Flags) Read(text []byte, dialects []*script.Dialect) (*script.Directives, []job.Field, error) {
	f.outrank()
	outranking, variables := slices.Clone(f.fields), f.Variables
	f.Variables = nil
	own := *Dialect
	if f.prefix != nil {
		own.Prefix = *f.prefix
	}
	others := slices.DeleteFunc(slices.Clone(dialects), func(d *script.Dialect) bool { return d == Dialect })
	found, err := f.Scan(text, append([]*script.Dialect{&own}, others...))
	if err != nil {
		return nil, nil, err
	}
	final := f.Reader
	if len(found) == 0 || slices.ContainsFunc(found, func(d script.Directive) bool { return d.Dialect == &own }) {
		err = f.ReadAll(found, &own, f.parser)
	} else {
		first := found[0].Dialect
		final = &script.Reader{Now: f.Now}
		err = cmp.Or(final.ReadAll(found, first, first.NewParser(final)), f.ReadAll(nil, &own, f.parser))
		if err == nil {
			err = f.putOver(final, first)
		}
	}
	// Of two with one name, the job gets the later.
	final.Variables, final.FlagVariables = append(final.Variables, variables...), len(variables)
	return final.Result(), outranking, err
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

// putOver puts the flags over another dialect's directives.
func (f *Flags) putOver(other *script.Reader, dialect *script.Dialect) error {
	f.RecallModels()
	edit := &job.Edit{Fields: slices.DeleteFunc(slices.Clone(f.fields), func(field job.Field) bool { return !field.Editable() }), Values: f.Request}
	if err := other.Override(edit); err != nil {
		return err
	}
	if slices.Contains(f.fields, "array") {
		other.SetArray(f.Request.Array)
	}
	request, named := &other.Request, f.nameFiles(other.IsArray())
	other.Line = 0
	other.SetModelsAside()
	request.Array.Chunk, request.Origin.Slots = f.Request.Array.Chunk, cmp.Or(f.Request.Origin.Slots, request.Origin.Slots)
	request.Origin.Dialects, request.Origin.Features = append(request.Origin.Dialects, job.PBS), append(request.Origin.Features, f.Request.Origin.Features...)
	if f.stdout != "" || f.join == "eo" && f.stderr != "" {
		other.Files.Stdout, other.InFolder[0] = named.Paths[0], named.InFolder[0]
	}
	if f.stderr != "" || len(f.join) == 2 {
		other.Files.Stderr, other.InFolder[1], other.UsualErrors = named.Paths[1], named.InFolder[1], false
	}
	other.Files.Folder, other.Shell = cmp.Or(f.Files.Folder, other.Files.Folder), cmp.Or(f.Shell, other.Shell)
	if dialect.ExportsEnvironment {
		other.Export = cmp.Or(other.Export, script.ExportAll)
	}
	f.Umask = cmp.Or(f.Umask, other.Umask)
	if fromFlags := f.Derived(); len(fromFlags) > 0 {
		// They are also given outright, so that they outrank the script's own variables.
		f.Variables = fromFlags
		fromScript := other.Derive
		other.Derive = func(final *job.Request) []string {
			if fromScript == nil {
				return fromFlags
			}
			return append(fromScript(final), fromFlags...)
		}
	}
	other.Unmet = append(other.Unmet, f.Unmet...)
	f.Block = f.Block || other.Block && !f.given["-W block"]
	other.Export, other.Hold, other.Qsub, other.Own = cmp.Or(f.Export, other.Export), f.Hold || other.Hold, f.Qsub, f.Own
	other.Variables, other.Ignored = append(other.Variables, f.Variables...), append(other.Ignored, f.Ignored...)
	return nil
}
