package submit

import (
	"github.com/spf13/pflag"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// fieldFlags gives the flags that both submit and edit take, but for --name and --queue.
func fieldFlags(request *job.Request) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	for _, field := range job.Fields() {
		flags.VarPF(fieldFlag{field, request}, string(field.Name), field.Short, field.Help).NoOptDefVal = field.Bare
	}
	return flags
}

// fieldFlag sets one field of a request.
type fieldFlag struct {
	field   *job.FieldSpec
	request *job.Request
}

func (f fieldFlag) Set(text string) error { return f.field.Set(f.request, text) }
func (fieldFlag) String() string          { return "" }

func (f fieldFlag) Type() string {
	if f.field.IsSwitch {
		return "bool"
	}
	return "value"
}

// filtered is a flag that looks at its text first.
type filtered struct {
	pflag.Value
	set func(string) error
}

func (f filtered) Set(text string) error { return f.set(text) }

// EditFlags gives the flags of edit and requeue. Each that takes a list may be given the word none, for an empty one.
func EditFlags(request *job.Request) *pflag.FlagSet {
	flags := fieldFlags(request)
	flags.VisitAll(func(flag *pflag.Flag) {
		if list, ok := flag.Value.(fieldFlag); ok && list.field.IsList {
			flag.Value = filtered{list, func(text string) error {
				if text == "none" {
					return nil
				}
				return list.Set(text)
			}}
		}
	})
	return flags
}
