package lsf

import (
	"fmt"
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

func isOwnVariable(name string, _ job.Environment) bool {
	return strings.HasPrefix(name, "LSB_") || strings.HasPrefix(name, "LS_SUBCWD")
}

func atSubmission(v *script.Variables, request *job.Request, caller script.Caller) {
	script.Set(v, "LS_SUBCWD", caller.Folder)
	script.Set(v, "LSB_SUB_HOST", caller.Host)
	if ranges := request.Array.Ranges; len(ranges) > 0 {
		script.Set(v, "LSB_JOBINDEX_END", ranges[len(ranges)-1].Last)
		script.Set(v, "LSB_JOBINDEX_STEP", ranges[0].Step)
	}
}

func atLaunch(v *script.Variables, l *script.Launch) {
	id, name := l.Attempt.Job, l.Request.Name
	if id.Member {
		name += fmt.Sprintf("[%d]", id.Index)
	}
	script.Set(v, "LSB_JOBID", id.Number)
	script.Set(v, "LSB_BATCH_JID", id)
	script.Set(v, "LSB_JOBINDEX", id.Index)
	script.Set(v, "LSB_JOBNAME", name)
	script.Set(v, "LSB_QUEUE", l.Request.Queue)
	script.Set(v, "LSB_DJOB_NUMPROC LSB_MAX_NUM_PROCESSORS", l.Slots*len(l.Nodes))
	script.Set(v, "LSB_MCPU_HOSTS", strings.Join(l.Nodes, fmt.Sprintf(" %d ", l.Slots))+fmt.Sprint(" ", l.Slots))
	script.Set(v, "LSB_DJOB_HOSTFILE", l.NodeFile)
	// LSF too leaves out a list that is too long.
	if l.Slots*len(l.Nodes) <= 1024 {
		script.Set(v, "LSB_HOSTS", strings.Join(l.Hosts(), " "))
	}
}
