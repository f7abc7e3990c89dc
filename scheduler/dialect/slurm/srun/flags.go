// Package srun reads the command line of Slurm's srun, and turns it into a step of the job that it runs in. It touches nothing.
package srun

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect/slurm"
	"github.com/tessel-scheduler/tessel/scheduler/getopt"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// Options are those of srun inside a job.
func Options() *getopt.Table {
	// As in Slurm, these do nothing for a step. Tessel counts each CPU as a core, and each node as one socket.
	const idle = `partition|p= account|A= qos|q= constraint|C= comment= hint= threads-per-core= ntasks-per-core= ntasks-per-socket= gres-flags=
		oversubscribe|s unbuffered|u verbose|v disable-status|X quit-on-interrupt`
	containers := ""
	for name, option := range slurm.ContainerOptions(&job.Container{}) {
		containers += " " + name + strings.Repeat("=", option.Words)
	}
	table := getopt.NewTable(`help|usage|h version|V jobid= job-name|J= chdir|D= export= preserve-env|E mpi= external-launcher
		ntasks|n= nodes|N= ntasks-per-node|tasks-per-node= ntasks-per-gpu= nodelist|w= exclude|x= relative|r= distribution|m=
		cpus-per-task|c= cpus-per-gpu= gpus|G= gpus-per-node= gpus-per-task= gres= mem= mem-per-cpu= mem-per-gpu=
		exact exclusive? whole overlap overcommit|O immediate|I? cpu-bind|cpu_bind= mem-bind|mem_bind= gpu-bind|tres-bind=
		time|t= wait|W= kill-on-bad-exit|K? label|l pty quiet|Q output|o= error|e= input|i= open-mode= ` + idle + containers)
	table.EndsAtOperand = true
	return table.Refusing("multi-prog", "choose the program by $SLURM_PROCID in a script").
		Refusing("prolog= epilog= task-prolog= task-epilog=", "run it from a script around the command").
		Refusing("cpu-freq= gpu-freq= network= accel-bind= gpus-per-socket= switches= no-kill|k? signal= bcast? het-group= x11? container=", "leave it out")
}

// variableForms are the options that a variable can stand for. Those that count CPUs and GPUs are apart, since a job sets them too.
const variableForms = `SLURM_CPU_BIND:cpu-bind SLURM_MEM_BIND:mem-bind SLURM_GPU_BIND:gpu-bind SLURM_TRES_BIND:gpu-bind SLURM_DISTRIBUTION:distribution
	SLURM_EXACT:exact SLURM_EXCLUSIVE:exclusive SLURM_OVERLAP:overlap SLURM_OVERCOMMIT:overcommit SLURM_IMMEDIATE:immediate SLURM_GRES:gres
	SRUN_CPUS_PER_TASK:cpus-per-task SLURM_KILL_BAD_EXIT:kill-on-bad-exit SLURM_WAIT:wait SLURM_TIMELIMIT:time SLURM_LABELIO:label SLURM_MPI_TYPE:mpi
	SLURM_EXPORT_ENV:export SRUN_EXPORT_ENV:export SLURM_OPEN_MODE:open-mode SLURM_WORKING_DIR:chdir SLURM_REMOTE_CWD:chdir
	SLURM_STDOUTMODE:output SRUN_OUTPUT:output SLURM_STDERRMODE:error SRUN_ERROR:error SLURM_STDINMODE:input SRUN_INPUT:input
	SLURM_CPU_FREQ_REQ:cpu-freq SLURM_GPU_FREQ:gpu-freq SLURM_NETWORK:network SLURM_ACCEL_BIND:accel-bind SLURM_BCAST:bcast
	SLURM_PROLOG:prolog SLURM_EPILOG:epilog SLURM_TASK_PROLOG:task-prolog SLURM_TASK_EPILOG:task-epilog`

// Command is one call of srun. A count that was not given is 0.
type Command struct {
	Args                                          []string
	Label, Terminal, KillOnFailure, Quiet, Append bool
	WantsHelp, WantsVersion, ListsMPI             bool
	// JobID is empty unless it names a job.
	Folder, JobID string
	Container     job.Container
	// Limit is its time limit, and Wait how long its tasks may run on once one has ended.
	Limit, Wait time.Duration
	// Patience is nil unless it is to give up waiting for resources.
	Patience *time.Duration

	given                                              getopt.Given
	nodes, tasks, tasksPerNode, tasksPerGPU, firstNode int
	cpusPerTask, cpusPerGPU                            int
	gpus, gpusPerNode, gpusPerTask                     int
	memory, memoryPerCPU, memoryPerGPU                 inventory.Bytes
	// declinesGPUs and sharesGPUs come from --gres, and bindsCPUs gives each task CPUs of its own.
	declinesGPUs, sharesGPUs, bindsCPUs bool
	binding                             slurm.GPUBinding
	// models and profile are the type that its count of GPUs names.
	models  []string
	profile inventory.ProfileName
	// plane is as from slurm.ParseDistribution.
	plane     int
	on, notOn []inventory.NodeName
}

// Parse takes the arguments after the command's name. The environment has the defaults of some options.
func Parse(args []string, env job.Environment) (*Command, error) {
	options := Options()
	given, operands, err := options.Parse(args)
	if errors.Is(err, getopt.ErrUnknown) {
		return nil, fmt.Errorf("%w; inside a job srun starts tasks, and `srun --help` lists the flags that it takes", err)
	} else if err != nil {
		return nil, err
	}
	c := &Command{given: given, Args: operands, WantsHelp: given.Has("help"), WantsVersion: given.Has("version"), ListsMPI: given.Last("mpi") == "list"}
	if c.WantsHelp || c.WantsVersion || c.ListsMPI {
		return c, nil
	}
	if len(c.Args) == 0 {
		return nil, errors.New("there is nothing to run; give a command")
	}
	if c.startsLauncher() { // What the job's variables say of binding is meant for ranks, and this starts only their daemons.
		env = nil
	}
	return c, cmp.Or(addVariables(options, given, env), c.interpret())
}

// startsLauncher reports whether the tasks are the daemons of mpirun, which start the ranks themselves.
func (c *Command) startsLauncher() bool {
	return c.given.Has("external-launcher") || script.IsOneOf(filepath.Base(c.Args[0]), "orted prted hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy")
}

func addVariables(options *getopt.Table, given getopt.Given, env job.Environment) error {
	typed, supported := maps.Clone(given), options.Supported()
	for form := range strings.FieldsSeq(variableForms) {
		variable, name, _ := strings.Cut(form, ":")
		value := env.Get(variable)
		switch arity, known := supported[name]; {
		case value == "" || typed.Has(name) || known && arity.Words == 0 && script.IsOneOf(value, "0 no"):
		case !known:
			return fmt.Errorf("%s is set, and --%s is not supported; unset it", variable, name)
		default:
			given[name] = []string{value}
		}
	}
	return nil
}

func (c *Command) interpret() error {
	g := c.given
	c.Label, c.Terminal, c.Quiet, c.Folder, c.JobID = g.Has("label"), g.Has("pty"), g.Has("quiet"), g.Last("chdir"), g.Last("jobid")
	c.KillOnFailure = g.Has("kill-on-bad-exit") && g.Last("kill-on-bad-exit") != "0"
	c.Append = strings.HasPrefix(strings.ToLower(g.Last("open-mode")), "a")
	g.Default("input", "all")
	g.Default("export", "ALL")
	setters := c.setters()
	for _, name := range slices.Sorted(maps.Keys(g)) {
		for _, value := range g[name] {
			if set := setters[name].Set; set != nil {
				if err := set(value); err != nil {
					return fmt.Errorf("--%s: %w", name, err)
				}
			}
		}
	}
	return c.Container.Check()
}

func (c *Command) setters() script.Options {
	o := slurm.ContainerOptions(&c.Container)
	// A count of nodes may be a range, and one of GPUs may follow a model.
	count := func(text string) (int, error) {
		least, _, _ := strings.Cut(text[strings.LastIndex(text, ":")+1:], "-")
		return script.ParsePositive(least)
	}
	for name, target := range map[string]*int{
		"ntasks": &c.tasks, "nodes": &c.nodes, "ntasks-per-node": &c.tasksPerNode, "ntasks-per-gpu": &c.tasksPerGPU,
		"cpus-per-task": &c.cpusPerTask, "cpus-per-gpu": &c.cpusPerGPU,
	} {
		o.Add(name, script.Parsed(target, count))
	}
	for name, target := range map[string]*int{"gpus": &c.gpus, "gpus-per-node": &c.gpusPerNode, "gpus-per-task": &c.gpusPerTask} {
		o.Add(name, script.Valued(func(text string) (err error) {
			if last := strings.LastIndex(text, ":"); last >= 0 && text[:last] != "gpu" {
				c.setType(strings.TrimPrefix(text[:last], "gpu:"))
			}
			*target, err = script.ParseCount(text[strings.LastIndex(text, ":")+1:])
			c.declinesGPUs = *target == 0
			return err
		}))
	}
	for name, target := range map[string]*inventory.Bytes{"mem": &c.memory, "mem-per-cpu": &c.memoryPerCPU, "mem-per-gpu": &c.memoryPerGPU} {
		o.Add(name, script.Parsed(target, script.SizeIn("M")))
	}
	o.Add("relative", script.Parsed(&c.firstNode, script.ParseCount))
	o.Add("nodelist", script.Parsed(&c.on, slurm.HostList))
	o.Add("exclude", script.Parsed(&c.notOn, slurm.HostList))
	o.Add("distribution", script.Parsed(&c.plane, slurm.ParseDistribution))
	o.Add("gpu-bind", script.Parsed(&c.binding, slurm.ParseGPUBinding))
	o.Add("time", script.Parsed(&c.Limit, slurm.ParseTime))
	o.Add("wait", script.Parsed(&c.Wait, parseSeconds))
	o.Add("immediate", script.Parsed(&c.Patience, func(text string) (*time.Duration, error) {
		patience, err := parseSeconds(cmp.Or(text, "0"))
		return &patience, err
	}))
	o.Add("gres", script.Valued(c.setGres))
	o.Add("cpu-bind", script.Valued(c.setCPUBinding))
	o.Add("mem-bind", script.Valued(oneOf("none local q quiet v verbose", "memory is taken near the task's CPUs; use local or none")))
	o.Add("mpi", script.Valued(checkMPI))
	o.Add("input", script.Valued(func(text string) error {
		if _, err := script.ParseCount(text); err != nil && text != "all" && text != "none" {
			return errors.New("it takes all, none or a task's number; redirect a file with <")
		}
		return nil
	}))
	return o
}

func parseSeconds(text string) (time.Duration, error) {
	seconds, err := script.ParseCount(text)
	return time.Duration(seconds) * time.Second, err
}

// oneOf checks each word of a list.
func oneOf(words, refusal string) func(string) error {
	return func(list string) error {
		for word := range strings.SplitSeq(strings.ToLower(list), ",") {
			if !script.IsOneOf(word, words) {
				return errors.New(refusal)
			}
		}
		return nil
	}
}

// setType reads a type of GPU as sbatch does.
func (c *Command) setType(name string) {
	var reader script.Reader
	reader.SetModel(name)
	c.models, c.profile = reader.Request.Models, reader.Request.MIG
}

func (c *Command) setGres(list string) error {
	gres, err := slurm.ParseGres(list)
	c.setType(gres.Type)
	c.gpusPerNode, c.sharesGPUs = gres.Count, gres.Shards+gres.Percent > 0
	c.declinesGPUs = gres.Count == 0 && !c.sharesGPUs && (strings.EqualFold(list, "none") || strings.Contains(list, "gpu:"))
	return err
}

func (c *Command) setCPUBinding(list string) error {
	const own = "cores core threads thread rank"
	c.bindsCPUs = slices.ContainsFunc(strings.Split(strings.ToLower(list), ","), func(word string) bool { return script.IsOneOf(word, own) })
	return oneOf(own+" no none sockets socket ldoms ldom q quiet v verbose", "the job's CPUs are chosen for it, so they cannot be listed; use cores or none")(list)
}

// MPITypes are the values of --mpi. One socket serves both versions of PMI.
const MPITypes = "none pmi1 pmi2"

func checkMPI(kind string) error {
	if script.IsOneOf(kind, MPITypes+" pmi") {
		return nil
	}
	return fmt.Errorf("srun has no %.20s; start a program for Open MPI with `mpirun PROGRAM`, and one for MPICH with `srun PROGRAM`", kind)
}
