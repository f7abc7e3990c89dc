package supervisor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/torchrun"
)

// runFacts is what a job's environment lacks until its supervisor runs.
type runFacts struct {
	Own   job.Port
	First job.Rendezvous
	// Step is where the tasks of a step on one node meet, if not at Own.
	Step job.Port
	// End is when it reaches its time limit, and is zero if it has none.
	End time.Time
}

func onLoopback(port job.Port) job.Rendezvous {
	return job.Rendezvous{Address: "127.0.0.1", Port: port}
}

func (s *State) facts() runFacts {
	facts := runFacts{Own: s.Port, First: cmp.Or(s.Rendezvous, onLoopback(s.Port))}
	if s.Limit > 0 && !s.StartedAt.IsZero() {
		facts.End = s.StartedAt.Add(s.Limit)
	}
	return facts
}

// environment is that of a task, or with the zero Task that of the job's own process.
func (s *Spec) environment(at runFacts, task *console.Task) job.Environment {
	env := job.Environment(s.Program.Env)
	if task.Env != nil {
		local := env.Keep(func(name string) bool { return slices.Contains(s.Local, name) })
		env = append(task.Env.Without(s.Local...), local...)
	}
	env = env.With(fmt.Sprint("TESSEL_PORT=", at.Own)).With(job.Texts[string](task.Set)...)
	if !at.End.IsZero() {
		env = env.With(fmt.Sprint("TESSEL_END_TIME=", at.End.Unix()))
	}
	if !at.End.IsZero() && slices.Contains(s.Request.Origin.Dialects, job.Slurm) {
		env = env.With(fmt.Sprint("SLURM_JOB_END_TIME=", at.End.Unix()))
	}
	env = dialect.WithCommands(env, launch.UsualPath)
	place := torchrun.Place{Rendezvous: at.First, Nodes: len(s.Parts), Rank: s.Rank, GPUs: len(s.Part().Devices)}
	if task.GPUs != nil || task.NoGPUs {
		for _, name := range []string{"CUDA_VISIBLE_DEVICES", "TESSEL_GPU_UUIDS"} {
			own := pick(strings.Split(env.Get(name), ","), task.GPUs)
			env, place.GPUs = env.With(name+"="+strings.Join(own, ",")), len(own)
		}
		env = env.With(fmt.Sprint("TESSEL_GPUS=", place.GPUs))
	}
	if task.PMI {
		env = env.With(fmt.Sprint("PMI_FD=", launch.PMIFD))
	}
	if peers := task.Peers; peers != nil {
		place.Nodes, place.Rank, place.Address = peers.Nodes, peers.Rank, cmp.Or(peers.Address, place.Address)
		if peers.Nodes == 1 {
			place.Rendezvous = onLoopback(cmp.Or(at.Step, at.Own))
		}
	}
	return torchrun.Provide(env, place)
}

func pick[S ~[]T, T any](all S, places []int) (picked S) {
	for i, one := range all {
		if slices.Contains(places, i) {
			picked = append(picked, one)
		}
	}
	return picked
}
