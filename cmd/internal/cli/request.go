package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// requestFlags gives the flags that both submit and edit take, but for --name and --queue.
func requestFlags(request *job.Request) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.VarP(value(&request.GPUs, inventory.ParseGPUs), "gpus", "g", "`N` whole GPUs, or a share of one such as 0.25")
	flags.Var(value(&request.GPUMemory, inventory.ParseBytes), "gpu-mem", "the smallest shard, instance or GPU with this `size`")
	flags.Var(value(&request.Shards, atLeast(1)), "shards", "`N` shards of one GPU, of usually 8")
	flags.Var(value(&request.MIG, parseProfile), "mig", "one MIG instance of this `profile`, such as 1g.10gb")
	flags.Var(value(&request.Hard, parseIsolation), "isolation", "`hard` for an instance or a whole GPU, never a shard")
	flags.Var(values(&request.Models, asIs[string]), "model", "only these `models`, such as a100,h100 or pascal")
	flags.VarP(value(&request.CPUs, inventory.ParseCPUs), "cpus", "c", "`N` CPUs; whole ones are pinned near the GPUs")
	flags.Var(value(&request.Memory, inventory.ParseBytes), "mem", "host memory `size`, such as 32G")
	flags.VarP(value(&request.Time, job.ParseDuration), "time", "t", "time `limit`, such as 90m; a job with one starts sooner")
	flags.VarP(value(&request.Nodes, atLeast(1)), "nodes", "N", "book `N` nodes; the job runs on the first")
	flags.BoolVar(&request.EachNode, "each-node", false, "run it on every one of its nodes")
	flags.Var(values(&request.On, inventory.ParseNodeName), "on", "only these `nodes`")
	flags.Var(values(&request.NotOn, inventory.ParseNodeName), "not-on", "not these `nodes`")
	flags.BoolVar(&request.Exclusive, "exclusive", false, "keep other jobs off its nodes")
	flags.StringVar(&request.Account, "account", "", "the `account` that it is charged to")
	flags.StringVar(&request.QOS, "qos", "", "a `word` for the site's rules; it selects a queue of that name")
	flags.Var(value(&request.Array.Throttle, atLeast(0)), "throttle", "run at most `N` members of the array at once")
	for _, on := range job.Conditions() {
		flags.Var(dependencies(&request.After, on), on.Flag(), map[job.Condition]string{
			job.OnSuccess: "wait for these `jobs` to succeed", job.OnAny: "wait for these `jobs` to end",
			job.OnFailure: "wait for these `jobs` to fail", job.OnEach: "each member waits for the same member of these `arrays`",
		}[on])
	}
	flags.Var(value(&request.Preemptible, job.ParsePreemptible), "preemptible", "give way to other jobs, at once or between members")
	flags.Lookup("preemptible").NoOptDefVal = string(job.PreemptNow)
	flags.Var(value(&request.Retries, atLeast(0)), "retries", "run again after up to `N` failures")
	flags.BoolVar(&request.RerunIfLost, "rerun-if-lost", false, "run again if its node falls silent or restarts")
	flags.BoolVar(&request.NoRerun, "no-rerun", false, "never run a second time, whatever stops it")
	flags.Var(value(&request.Grace, job.ParseDuration), "grace", "`time` from SIGTERM to SIGKILL (30s)")
	flags.Var(value(&request.Warning, job.ParseWarning), "signal", "warn before the time limit or preemption, as `USR1@90s`")
	flags.Var(value(&request.Begin, parseFuture), "begin", "not before this `time`, such as +2h or 18:00")
	return flags
}

func parseFuture(text string) (time.Time, error) { return parseTime(text, time.Now()) }

// dependencies also takes the colons that qsub and sbatch put between ids.
func dependencies(target *[]job.Dependency, on job.Condition) pflag.Value {
	list := values(target, func(text string) (job.Dependency, error) {
		id, err := job.ParseID(text)
		return job.Dependency{Job: id, On: on}, err
	})
	return filtered{list, func(text string) error { return list.Set(strings.ReplaceAll(text, ":", ",")) }}
}

// filtered is a flag that looks at its text first.
type filtered struct {
	pflag.Value
	set func(string) error
}

func (f filtered) Set(text string) error { return f.set(text) }

// allowNone lets each flag that takes a list be given the word none, for an empty one.
func allowNone(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if list := flag.Value; slices.Contains([]string{"model", "on", "not-on"}, flag.Name) || strings.HasPrefix(flag.Name, "after") {
			flag.Value = filtered{list, func(text string) error {
				if text == "none" {
					return nil
				}
				return list.Set(text)
			}}
		}
	})
}

func parseProfile(text string) (inventory.ProfileName, error) {
	if strings.ContainsAny(text, ",:") {
		return "", errors.New("give one profile, such as 1g.10gb: a job gets one instance, since a CUDA process cannot work across several")
	}
	return inventory.ProfileName(strings.ToLower(text)), nil
}

func parseIsolation(text string) (hard bool, err error) {
	if text != "hard" && text != "any" {
		err = errors.New("give hard, or any")
	}
	return text == "hard", err
}
