package pbs

import (
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func isOwnVariable(name string, env job.Environment) bool {
	return strings.HasPrefix(name, "PBS_") || name == "NCPUS" && env.Get("PBS_JOBID") != ""
}

func atSubmission(v *script.Variables, _ *job.Request, caller script.Caller) {
	script.Set(v, "PBS_O_WORKDIR", caller.Folder)
	script.Set(v, "PBS_O_HOST", caller.Host)
	script.Set(v, "PBS_O_SYSTEM", "Linux")
	caller.Copy(v, "PBS_O_", "HOME LANG LOGNAME PATH MAIL SHELL TZ")
}

func atLaunch(v *script.Variables, l *script.Launch) {
	id, request := l.Attempt.Job, &l.Request
	script.Set(v, "PBS_JOBID", id.PBS(false))
	script.Set(v, "PBS_JOBNAME", request.Name)
	script.Set(v, "PBS_QUEUE PBS_O_QUEUE", request.Queue)
	script.Set(v, "PBS_SERVER", job.Server)
	script.Set(v, "PBS_JOBDIR", l.Files.Folder)
	script.Set(v, "PBS_NODEFILE", l.NodeFile)
	script.Set(v, "PBS_NODENUM", l.Rank)
	script.Set(v, "PBS_TASKNUM", 1)
	script.Set(v, "PBS_NUM_NODES", len(l.Nodes))
	script.Set(v, "PBS_NUM_PPN", l.Slots)
	script.Set(v, "PBS_NP", l.Slots*len(l.Nodes))
	script.Set(v, "NCPUS PBS_NCPUS", l.Cpus)
	script.Set(v, "PBS_NGPUS", len(l.Part().Devices))
	script.Set(v, "PBS_ENVIRONMENT", map[bool]string{false: "PBS_BATCH", true: "PBS_INTERACTIVE"}[request.Interactive])
	if request.Time > 0 {
		script.Set(v, "PBS_WALLTIME", int(request.Time.Seconds()))
	}
	if id.Member {
		script.Set(v, "PBS_ARRAY_INDEX PBS_ARRAYID", id.Index)
		script.Set(v, "PBS_ARRAY_ID", id.Array().PBS(true))
	}
}
