package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// parsed is a flag whose value goes through one of the project's own parsers.
type parsed[T any] struct {
	target *T
	parse  func(string) (T, error)
}

// FlagValue is a flag whose text goes through a parser.
func FlagValue[T any](target *T, parse func(string) (T, error)) pflag.Value {
	return parsed[T]{target, parse}
}

func (p parsed[T]) Set(text string) (err error) {
	*p.target, err = p.parse(text)
	return err
}

func (parsed[T]) String() string { return "" }
func (parsed[T]) Type() string   { return "value" }

// ListValue is a flag that takes a list with commas, and may be repeated.
func ListValue[T any](target *[]T, parse func(string) (T, error)) pflag.Value {
	return FlagValue(target, func(text string) ([]T, error) { return job.AppendList(*target, text, parse) })
}

// AsIs is the parser of a flag that takes any text.
func AsIs[T ~string](text string) (T, error) { return T(text), nil }

// OptionalValue is a flag that is nil unless given.
func OptionalValue[T any](target **T, parse func(string) (T, error)) pflag.Value {
	return FlagValue(target, func(text string) (*T, error) {
		one, err := parse(text)
		return &one, err
	})
}

// SelectorFlags adds the filters that several commands share.
func SelectorFlags(command *cobra.Command, selector *job.Selector) {
	flags := command.Flags()
	flags.StringVarP(&selector.User, "user", "u", "", "only the jobs of this `user`")
	flags.BoolVar(&selector.Mine, "mine", false, "only your own jobs")
	flags.StringVar(&selector.Name, "name", "", "only jobs whose name matches this `glob`")
	flags.Var(ListValue(&selector.States, AsIs[job.State]), "state", "only these job `states`, such as queued,held")
	flags.VarP(FlagValue(&selector.Queue, AsIs[job.QueueName]), "queue", "q", "only the jobs of this `queue`")
}

// ParseIDs reads a job id from each argument.
func ParseIDs(args []string) ([]job.ID, error) {
	ids := make([]job.ID, len(args))
	for i, arg := range args {
		var err error
		if ids[i], err = job.ParseID(arg); err != nil {
			return nil, UsageError{Cause: err}
		}
	}
	return ids, nil
}

// OneID is the argument check of a command that takes a single job.
func OneID(id *job.ID) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) (err error) {
		if len(args) != 1 {
			return errors.New("give one job id")
		}
		*id, err = job.ParseID(args[0])
		return err
	}
}

// Hide leaves a flag out of the help.
func Hide(flag *pflag.Flag) { flag.Hidden = true }
