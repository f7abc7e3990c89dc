package lsf

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Flags are those of a bsub command line.
type Flags struct {
	*parser
	// Operands begin at the first word that is no option.
	Operands []string
	// Interactive is set by -I and its like.
	Interactive bool
}

// ReadFlags takes the arguments after the command's name.
func ReadFlags(args []string, now time.Time) (*Flags, error) {
	f := &Flags{parser: newParser(&script.Reader{Now: now})}
	inScript := maps.Clone(f.options)
	f.options.Add("I Ip Is IS ISp ISs", script.Switch(func() { f.Interactive = true }))
	// A script from another site may hold these with a warning, but whoever types them means them.
	for name, remedy := range map[string]string{"t": "use -W", "Q": "add #TESSEL --retries N to the script", "XF": "use ssh -X to the node", "IX": "use -Is"} {
		f.options[name] = script.Option{Words: inScript[name].Words, Set: script.Unsupported(remedy)}
	}
	rest, err := f.ReadOptions(args, f.options, f.options.FindWord, script.Repeatable("R"))
	if err != nil {
		return nil, f.Fail(err)
	}
	f.options = inScript
	for words := args[:len(args)-len(rest)]; len(words) > 0; {
		option, remaining, _ := f.options.Next(words, f.options.FindWord) // They have been read once.
		f.seen[option.Name], words = option.Name != "R", remaining
	}
	f.Operands = rest
	if len(rest) > 0 && rest[0] == "--" {
		f.Operands = rest[1:]
	}
	return f, cmp.Or(f.CheckMet(), f.CheckSoFar())
}

// fieldsOfOptions has, for each of submit's flags, the options that stand for it.
var fieldsOfOptions = map[job.Field][]string{
	job.FieldName: {"J"}, job.FieldQueue: {"q"}, "account": {"P"}, job.FieldTime: {"W"}, job.FieldBegin: {"b"}, job.FieldSignal: {"wa"},
	job.FieldNoRerun: {"r", "rn"}, job.FieldNodes: {"nnodes"}, "cpus": {"n"}, job.FieldMemory: {"M"}, job.FieldGPUs: {"gpu"},
	job.FieldExclusive: {"x"}, "on": {"m"}, "after": {"w"}, "output": {"o", "oo"}, "error": {"e", "eo"}, "folder": {"cwd"}, "hold": {"H"},
}

// Read adds a script's directives beneath the flags, and gives the fields that the flags set. A script with no #BSUB lines
// is read in the first of the dialects that it has.
func (f *Flags) Read(text []byte, dialects []*script.Dialect) (*script.Directives, []job.Field, error) {
	var fields []job.Field
	for field, names := range fieldsOfOptions {
		if slices.ContainsFunc(names, func(name string) bool { return f.seen[name] }) {
			fields = append(fields, field)
			for _, name := range names {
				f.seen[name] = true
			}
		}
	}
	if f.IsArray() {
		fields = append(fields, "array")
	}
	slices.Sort(fields)
	found, err := f.Scan(text, dialects)
	if err != nil {
		return nil, nil, err
	}
	if len(found) == 0 || slices.ContainsFunc(found, func(d script.Directive) bool { return d.Dialect == Dialect }) {
		err = f.ReadAll(found, Dialect, f.parser)
		return f.Result(), fields, err
	}
	other := &script.Reader{Now: f.Now, Directives: script.Directives{Own: f.Own}}
	err = cmp.Or(other.ReadAll(found, found[0].Dialect, found[0].Dialect.NewParser(other)), f.ReadAll(nil, Dialect, f.parser))
	if err == nil {
		err = other.PutUnder(f.Result(), fields)
	}
	return other.Result(), fields, err
}
