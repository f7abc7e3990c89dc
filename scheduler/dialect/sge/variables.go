package sge

import (
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// isOwnVariable takes the names that have no prefix for Grid Engine's only inside one of its jobs.
func isOwnVariable(name string, env job.Environment) bool {
	return strings.HasPrefix(name, "SGE_") ||
		script.IsOneOf(name, "JOB_ID JOB_NAME REQUEST QUEUE NSLOTS NHOSTS ENVIRONMENT RESTARTED") && env.Get("SGE_TASK_ID") != ""
}

func atSubmission(v *script.Variables, request *job.Request, caller script.Caller) {
	script.Set(v, "SGE_O_WORKDIR SGE_CWD_PATH", caller.Folder)
	script.Set(v, "SGE_O_HOST", caller.Host)
	caller.Copy(v, "SGE_O_", "HOME LOGNAME PATH MAIL SHELL TZ")
	if ranges := request.Array.Ranges; len(ranges) > 0 {
		script.Set(v, "SGE_TASK_FIRST", ranges[0].First)
		script.Set(v, "SGE_TASK_LAST", ranges[len(ranges)-1].Last)
		script.Set(v, "SGE_TASK_STEPSIZE", ranges[0].Step)
	}
}

func atLaunch(v *script.Variables, l *script.Launch) {
	id := l.Attempt.Job
	script.Set(v, "JOB_ID", id.Number)
	script.Set(v, "JOB_NAME REQUEST", l.Request.Name)
	script.Set(v, "QUEUE", l.Request.Queue)
	script.Set(v, "NSLOTS", l.Slots)
	script.Set(v, "NHOSTS", len(l.Nodes))
	script.Set(v, "ENVIRONMENT", "BATCH")
	script.Set(v, "RESTARTED", min(l.Attempt.Number-1, 1))
	if id.Member {
		script.Set(v, "SGE_TASK_ID", id.Index)
	} else {
		script.Set(v, "SGE_TASK_ID", "undefined")
	}
}
