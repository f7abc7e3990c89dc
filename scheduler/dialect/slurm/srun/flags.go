// Package srun reads the command line of Slurm's srun, and lays its tasks out over the nodes of the job that
// it runs in. It touches nothing.
package srun

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
)

// Command is one call of srun. A count that was not given is 0.
type Command struct {
	Args                                          []string
	Label, Terminal, KillOnFailure, Quiet, Append bool
	WantsHelp, WantsVersion                       bool
	// WantsOwnResources means that it expects to be kept apart from the job's other steps.
	WantsOwnResources bool
	// JobID is empty unless it names a job.
	Folder, JobID string

	nodes, tasks, tasksPerNode, cpusPerTask, gpusPerTask int
	// gpusPerNode and gpus are what the step asks for of the job's, and binding is a --gpu-bind that is not followed.
	gpusPerNode, gpus             int
	binding                       string
	on, notOn                     []inventory.NodeName
	output, errors, input, export string
}

// Parse takes the arguments after the command's name.
func Parse(args []string) (*Command, error) {
	c, flags := &Command{}, pflag.NewFlagSet("srun", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SetInterspersed(false)
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		name = strings.ReplaceAll(name, "_", "-")
		if name == "tasks-per-node" {
			name = "n" + name
		}
		return pflag.NormalizedName(name)
	})
	flags.BoolVarP(&c.WantsVersion, "version", "V", false, "")
	flags.BoolVarP(&c.WantsHelp, "help", "h", false, "")
	c.addFlags(flags)
	c.addGPUFlags(flags)
	addIgnored(flags)
	// The value of -K is optional, and has no equals sign.
	words := slices.Clone(args)
	for i, word := range words {
		if word == "-K0" || word == "-K1" {
			words[i] = "-K=" + word[2:]
		}
	}
	err := flags.Parse(words)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return nil, fmt.Errorf("%w; inside a job srun starts tasks, and `srun --help` lists the flags that it takes", unknown)
	} else if err != nil {
		return nil, err
	}
	c.Args = args[len(args)-flags.NArg():]
	if len(c.Args) == 0 && !c.WantsHelp && !c.WantsVersion {
		return nil, errors.New("there is nothing to run; give a command")
	}
	return c, nil
}

func (c *Command) addFlags(flags *pflag.FlagSet) {
	count := func(target *int) func(string) error {
		return func(text string) (err error) {
			least, _, _ := strings.Cut(text, "-") // -N takes a range.
			*target, err = strconv.Atoi(least)
			if err != nil || *target < 1 {
				return errors.New("give a whole number, 1 or more")
			}
			return nil
		}
	}
	nodes := func(target *[]inventory.NodeName) func(string) error {
		return func(text string) (err error) {
			*target, err = slurm.HostList(text)
			return err
		}
	}
	flags.FuncP("ntasks", "n", "", count(&c.tasks))
	flags.FuncP("nodes", "N", "", count(&c.nodes))
	flags.Func("ntasks-per-node", "", count(&c.tasksPerNode))
	flags.FuncP("cpus-per-task", "c", "", count(&c.cpusPerTask))
	flags.Func("gpus-per-task", "", func(text string) error { return count(&c.gpusPerTask)(text[strings.LastIndex(text, ":")+1:]) })
	flags.FuncP("nodelist", "w", "", nodes(&c.on))
	flags.FuncP("exclude", "x", "", nodes(&c.notOn))
	flags.BoolVarP(&c.Label, "label", "l", false, "")
	flags.BoolVar(&c.Terminal, "pty", false, "")
	flags.BoolVarP(&c.KillOnFailure, "kill-on-bad-exit", "K", false, "")
	flags.BoolVarP(&c.Quiet, "quiet", "Q", false, "")
	flags.BoolVar(&c.WantsOwnResources, "exclusive", false, "")
	flags.BoolVar(&c.WantsOwnResources, "exact", false, "")
	flags.StringVarP(&c.output, "output", "o", "", "")
	flags.StringVarP(&c.errors, "error", "e", "", "")
	flags.StringVarP(&c.input, "input", "i", "all", "")
	flags.StringVarP(&c.Folder, "chdir", "D", "", "")
	flags.StringVar(&c.export, "export", "ALL", "")
	flags.StringVar(&c.JobID, "jobid", "", "")
	flags.Func("open-mode", "", func(mode string) error {
		c.Append = strings.HasPrefix(strings.ToLower(mode), "a")
		return nil
	})
	flags.Func("mpi", "", func(kind string) error {
		if kind != "none" {
			return errors.New("there is no MPI launcher here; only --mpi=none is taken")
		}
		return nil
	})
	flags.FuncP("distribution", "m", "", func(text string) error {
		if !strings.HasPrefix(text, "block") && !strings.HasPrefix(text, "*") {
			return errors.New("tasks are numbered node by node; only block is taken")
		}
		return nil
	})
}

// addGPUFlags takes those that would give a task only some of the GPUs.
func (c *Command) addGPUFlags(flags *pflag.FlagSet) {
	lastNumber := func(text string) int {
		number, _ := strconv.Atoi(text[strings.LastIndex(text, ":")+1:])
		return number
	}
	noteCount := func(target *int) func(string) error {
		return func(text string) error {
			*target = lastNumber(text)
			return nil
		}
	}
	flags.FuncP("gpus", "G", "", noteCount(&c.gpus))
	flags.Func("gpus-per-node", "", noteCount(&c.gpusPerNode))
	flags.Func("gres", "", func(list string) error {
		gres, _ := slurm.ParseGres(list) // The job has what it has, whatever the list names.
		c.gpusPerNode = gres.Count
		return nil
	})
	flags.Func("gpu-bind", "", func(text string) error {
		switch kind := strings.TrimPrefix(text, "verbose,"); {
		case kind == "single:1" || strings.HasPrefix(kind, "per_task:"):
			c.gpusPerTask = cmp.Or(c.gpusPerTask, lastNumber(kind))
		case kind != "none" && kind != "verbose":
			c.binding = text
		}
		return nil
	})
}

// addIgnored takes the flags that tune what Tessel decides itself, or repeat what the job asked for.
func addIgnored(flags *pflag.FlagSet) {
	for entry := range strings.FieldsSeq(`cpu-bind mem-bind accel-bind tres-bind hint threads-per-core ntasks-per-core ntasks-per-socket
		cpu-freq gpu-freq gres-flags cpus-per-gpu mem mem-per-cpu mem-per-gpu
		job-name/J partition/p account/A qos/q constraint/C comment wait/W network`) {
		name, letter, _ := strings.Cut(entry, "/")
		flags.StringP(name, letter, "", "")
	}
	for entry := range strings.FieldsSeq("unbuffered/u verbose/v overlap overcommit/O oversubscribe/s whole preserve-env/E") {
		name, letter, _ := strings.Cut(entry, "/")
		flags.BoolP(name, letter, false, "")
	}
}
