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

func value[T any](target *T, parse func(string) (T, error)) pflag.Value {
	return parsed[T]{target, parse}
}

func (p parsed[T]) Set(text string) (err error) {
	*p.target, err = p.parse(text)
	return err
}

func (parsed[T]) String() string { return "" }
func (parsed[T]) Type() string   { return "value" }

// values is a flag that takes a list with commas, and may be repeated.
func values[T any](target *[]T, parse func(string) (T, error)) pflag.Value {
	return value(target, func(text string) ([]T, error) { return job.AppendList(*target, text, parse) })
}

func asIs[T ~string](text string) (T, error) { return T(text), nil }

// optional is a flag that is nil unless given.
func optional[T any](target **T, parse func(string) (T, error)) pflag.Value {
	return value(target, func(text string) (*T, error) {
		one, err := parse(text)
		return &one, err
	})
}

// selectorFlags adds the filters that several commands share.
func selectorFlags(command *cobra.Command, selector *job.Selector) {
	flags := command.Flags()
	flags.StringVarP(&selector.User, "user", "u", "", "only the jobs of this `user`")
	flags.BoolVar(&selector.Mine, "mine", false, "only your own jobs")
	flags.StringVar(&selector.Name, "name", "", "only jobs whose name matches this `glob`")
	flags.Var(values(&selector.States, asIs[job.State]), "state", "only jobs in these `states`, such as queued,held")
	flags.VarP(value(&selector.Queue, asIs[job.QueueName]), "queue", "q", "only the jobs of this `queue`")
}

func parseIDs(args []string) ([]job.ID, error) {
	ids := make([]job.ID, len(args))
	for i, arg := range args {
		var err error
		if ids[i], err = job.ParseID(arg); err != nil {
			return nil, usageError{err}
		}
	}
	return ids, nil
}

// oneID is the argument check of a command that takes a single job.
func oneID(id *job.ID) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) (err error) {
		if len(args) != 1 {
			return errors.New("give one job id")
		}
		*id, err = job.ParseID(args[0])
		return err
	}
}
