// Package slurm has sbatch, squeue and Slurm's other commands. Each translates its command line to the API, and prints the answer.
package slurm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tessel-scheduler/tessel/cmd/internal/cli"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/fields"
	"github.com/tessel-scheduler/tessel/cmd/internal/render/slurmout"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// statusBadOption is that of sbatch, srun and salloc. Every other failure of Slurm's commands is 1.
const statusBadOption = 255

// Commands gives them all.
func Commands(a *cli.App) []*cobra.Command {
	return []*cobra.Command{
		sbatchCommand(a), srunCommand(a), sallocCommand(a), squeueCommand(a), scancelCommand(a), sacctCommand(a),
		sinfoCommand(a), scontrolCommand(a), sacctmgrCommand(a), sshareCommand(a), sreportCommand(a),
	}
}

// OptionsOf is nil for sbatch, srun and salloc, whose options are directives too and are read as such.
func OptionsOf(command string) *getopt.Table {
	if options := map[string]func() *getopt.Table{
		"squeue": squeueOptions, "scancel": scancelOptions, "sacct": sacctOptions, "sinfo": sinfoOptions, "scontrol": scontrolOptions,
		"sacctmgr": sacctmgrOptions, "sshare": sshareOptions, "sreport": sreportOptions,
	}[command]; options != nil {
		return options()
	}
	return nil
}

// newOptions adds those that every command takes.
func newOptions(own string) *getopt.Table {
	return getopt.NewTable("help|usage version|V verbose|v clusters|cluster|M= local federation "+own).
		Refusing("json? yaml?", "use a format string, or `tessel` with --json")
}

// call is one use of a command.
type call struct {
	*cli.App
	getopt.Given
	operands []string
}

func likeSlurm(a *cli.App, command *cobra.Command, act cli.Action) *cobra.Command {
	return a.Foreign(command, func(ctx context.Context, args []string) error { return inSlurmsWords(act(ctx, args)) })
}

// withOptions is likeSlurm for a command that OptionsOf knows.
func withOptions(a *cli.App, command *cobra.Command, act func(*call, context.Context) error) *cobra.Command {
	return likeSlurm(a, command, func(ctx context.Context, args []string) (err error) {
		c := &call{App: a}
		c.Given, c.operands, err = OptionsOf(command.Name()).Parse(args)
		switch {
		case err != nil:
			return fmt.Errorf("%w\nTry \"%s --help\" for more information", err, a.Name)
		case c.Has("help"):
			return command.Help()
		case c.Has("version"):
			return printVersion(a)
		}
		return act(c, ctx)
	})
}

func printVersion(a *cli.App) error { return a.PrintText("slurm " + slurmout.Version) }

// inSlurmsWords gives an error the beginning and the status that tools look for.
func inSlurmsWords(err error) error {
	if err == nil || errors.As(err, new(cli.QuietExit)) {
		return err
	}
	if errors.Is(err, api.ErrUnreachable) || errors.Is(err, api.ErrNoLink) || errors.Is(err, api.ErrSilent) {
		fmt.Fprintln(os.Stderr, "slurm_load_jobs error: Unable to contact slurm controller (connect failure)")
	}
	status := cli.StatusFailed
	if own, hasOwn := errors.AsType[cli.StatusError](err); hasOwn && own.Status == statusBadOption {
		status = own.Status
	}
	return cli.StatusError{Cause: fmt.Errorf("error: %w", err), Status: status}
}

// failWith ends a command with a line that tools match whole, so it has no prefix.
func failWith(format string, values ...any) error {
	fmt.Fprintln(os.Stderr, job.Printable(fmt.Sprintf(format, values...)))
	return cli.QuietExit(cli.StatusFailed)
}

// fromVariables gives options the defaults in variables such as SQUEUE_FORMAT. Each word is the end of a variable's name,
// and after a colon the option's if that is not the same in lower case.
func (c *call) fromVariables(words string) {
	for word := range strings.FieldsSeq(words) {
		suffix, option, renamed := strings.Cut(word, ":")
		if !renamed {
			option = strings.ToLower(suffix)
		}
		c.Default(option, os.Getenv(strings.ToUpper(c.Name)+"_"+suffix))
	}
}

func (c *call) noOperands() error {
	if len(c.operands) > 0 {
		return fmt.Errorf("Unrecognized option: %.60s; `%s --help` lists the options", c.operands[0], c.Name) //nolint:staticcheck // Slurm's words.
	}
	return nil
}

// grid reads the options that sacct and its like share.
func (c *call) grid() fields.Grid {
	grid := fields.Grid{NoHeading: c.Has("noheader"), Trailing: !c.Has("parsable2")}
	if c.Has("parsable", "parsable2") {
		grid.Delimiter = cmp.Or(c.Last("delimiter"), "|")
	}
	return grid
}

// layoutOf reads the formats of squeue and sinfo. A flag outranks the variables, and those outrank the usual format.
func layoutOf[T any](c *call, table fields.Table[T], usual string) (fields.Layout[T], error) {
	if !c.Has("format", "Format", "long", "start", "summarize", "list-reasons") {
		c.fromVariables("FORMAT FORMAT2:Format")
	}
	if c.Has("Format") && !c.Has("format") {
		return table.ParseNames(c.Last("Format"))
	}
	return table.ParseLetters(cmp.Or(c.Last("format"), usual))
}

// repeat prints a list once, or with --iterate for good. The lines above the heading are as Slurm has them.
func (c *call) repeat(ctx context.Context, list func() error) error {
	seconds, err := strconv.ParseUint(cmp.Or(c.Last("iterate"), "1"), 10, 20)
	if err != nil || seconds == 0 {
		return errors.New("--iterate takes a number of seconds, 1 or more")
	}
	for {
		if !c.Has("noheader") && c.Has("long", "iterate") {
			fmt.Println(time.Now().Format(time.ANSIC))
		}
		if !c.Has("noheader") && c.Has("clusters") {
			fmt.Println("CLUSTER:", job.Printable(strings.Replace(c.Last("clusters"), "all", job.Server, 1)))
		}
		if err := list(); err != nil || !c.Has("iterate") {
			return err
		}
		fmt.Println()
		select {
		case <-time.After(time.Duration(seconds) * time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
