package job

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Field names a part of a request by the flag of submit that sets it.
type Field string

// The fields that code refers to. The others are named only in requestFields.
const (
	FieldName             Field = "name"
	FieldQueue            Field = "queue"
	FieldGPUs             Field = "gpus"
	FieldGPUMemory        Field = "gpu-mem"
	FieldShards           Field = "shards"
	FieldMIG              Field = "mig"
	FieldModel            Field = "model"
	FieldCPUs             Field = "cpus"
	FieldMemory           Field = "mem"
	FieldTime             Field = "time"
	FieldNodes            Field = "nodes"
	FieldExclusive        Field = "exclusive"
	FieldThrottle         Field = "throttle"
	FieldPreemptible      Field = "preemptible"
	FieldRetries          Field = "retries"
	FieldRequeueOnTimeout Field = "requeue-on-timeout"
	FieldRerunIfLost      Field = "rerun-if-lost"
	FieldNoRerun          Field = "no-rerun"
	FieldSignal           Field = "signal"
	FieldBegin            Field = "begin"
	FieldComment          Field = "comment"
	FieldLicense          Field = "license"
	FieldNotify           Field = "notify"
	FieldMailTo           Field = "mail-to"
)

// FieldSpec says how one field is typed, edited and shown.
type FieldSpec struct {
	Name Field
	// Short is its one-letter flag, if any. In Help, backquotes mark the word that stands for its value.
	Short, Help string
	// Bare is what its flag means with no value. It is empty if a value is needed.
	Bare string
	// IsSwitch means that it is true or false, and IsList that its flag adds to a list.
	IsSwitch, IsList bool
	// Set parses the value of its flag into a request.
	Set func(r *Request, text string) error

	editableWhileRunning bool
	copy                 func(to, from *Request)
	// format gives its value as Set would take it, or nothing if that is the usual one.
	format func(r *Request) string
}

// Fields lists those that submit and edit both take as flags.
func Fields() []*FieldSpec { return slices.Clone(requestFields) }

// fieldsByName also has the name and the queue. Those are not in requestFields, since edit's flags for them select jobs.
var fieldsByName = func() map[Field]*FieldSpec {
	specs := map[Field]*FieldSpec{
		FieldName: {editableWhileRunning: true, copy: func(to, from *Request) { to.Name = Printable(from.Name) }},
		// A QOS may have selected the old queue, so it goes with that.
		FieldQueue: {copy: func(to, from *Request) { to.Queue, to.Routed, to.QOS = from.Queue, false, from.QOS }},
	}
	for _, spec := range requestFields {
		specs[spec.Name] = spec
	}
	return specs
}()

// Editable reports whether an Edit can change a field.
func (f Field) Editable() bool { return fieldsByName[f] != nil }

// WhileRunning reports whether a field can still change once the job has started.
func (f Field) WhileRunning() bool { return f.Editable() && fieldsByName[f].editableWhileRunning }

// valueField is one whose flag takes a single value. With no format, it is left out of Request.Flags.
func valueField[T comparable](name Field, in func(*Request) *T, parse func(string) (T, error), format func(T) string) *FieldSpec {
	return &FieldSpec{
		Name: name,
		Set: func(r *Request, text string) (err error) {
			*in(r), err = parse(text)
			return err
		},
		copy: func(to, from *Request) { *in(to) = *in(from) },
		format: func(r *Request) string {
			usual := Request{Nodes: min(r.Nodes, 1), Grace: DefaultGrace}
			if format == nil || *in(r) == *in(&usual) {
				return ""
			}
			return format(*in(r))
		},
	}
}

func switchField(name Field, in func(*Request) *bool) *FieldSpec {
	spec := valueField(name, in, strconv.ParseBool, strconv.FormatBool).bare("true")
	spec.IsSwitch = true
	return spec
}

// listField is one whose flag takes names with commas between, and may be repeated.
func listField[T ~string](name Field, in func(*Request) *[]T, parse func(string) (T, error)) *FieldSpec {
	return &FieldSpec{
		Name: name, IsList: true,
		Set: func(r *Request, text string) (err error) {
			*in(r), err = AppendList(*in(r), text, parse)
			return err
		},
		copy:   func(to, from *Request) { *in(to) = *in(from) },
		format: func(r *Request) string { return strings.Join(Texts[string](*in(r)), ",") },
	}
}

func gpusField() *FieldSpec {
	spec := valueField(FieldGPUs, func(r *Request) *inventory.Share { return &r.GPUs }, nil, inventory.Share.String)
	single := spec.format
	spec.Set = (*Request).SetGPUs
	spec.format = func(r *Request) string { return cmp.Or(joinCounts(r.GPUCounts()), single(r)) }
	return spec
}

func licenseField() *FieldSpec {
	return &FieldSpec{
		Name: FieldLicense, IsList: true,
		Set: func(r *Request, text string) (err error) {
			r.Licenses, err = AppendList(r.Licenses, text, ParseLicense)
			return err
		},
		copy:   func(to, from *Request) { to.Licenses, to.Origin.Resources = from.Licenses, from.Origin.Resources },
		format: (*Request).LicenseList,
	}
}

// dependencyField also takes the colons that qsub and sbatch put between ids. All conditions share one list, which an
// edit replaces as a whole.
func dependencyField(on Condition) *FieldSpec {
	parse := func(text string) (Dependency, error) {
		id, err := ParseID(text)
		return Dependency{Job: id, On: on}, err
	}
	return &FieldSpec{
		Name: Field(on.Flag()), IsList: true,
		Set: func(r *Request, text string) (err error) {
			r.After, err = AppendList(r.After, strings.ReplaceAll(text, ":", ","), parse)
			return err
		},
		copy:   func(to, from *Request) { to.After, to.Origin.Singleton = from.After, false },
		format: func(*Request) string { return "" },
	}
}

func (s *FieldSpec) help(text string) *FieldSpec {
	s.Help = text
	return s
}

func (s *FieldSpec) short(letter string) *FieldSpec {
	s.Short = letter
	return s
}

func (s *FieldSpec) bare(meaning string) *FieldSpec {
	s.Bare = meaning
	return s
}

func (s *FieldSpec) whileRunning() *FieldSpec {
	s.editableWhileRunning = true
	return s
}
