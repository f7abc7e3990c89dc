package wire

import (
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func fromStep(s job.Step) *v1.Step {
	return &v1.Step{
		Attempt: int32(s.Attempt), Id: int32(s.ID), Name: s.Name, Nodes: job.Texts[string](s.Nodes), Tasks: int32(s.Tasks), Cpus: int32(s.CPUs), Gpus: int32(s.GPUs),
		StartedAt: fromTime(s.StartedAt), EndedAt: fromTime(s.EndedAt), ExitCode: (*int32)(s.Code), Signal: int32(s.Signal), Stopped: string(s.Stopped),
		CpuTimeNs: (*int64)(s.CPUTime), PeakMemoryBytes: (*int64)(s.Peak),
	}
}

func toStep(s *v1.Step) job.Step {
	return job.Step{
		Attempt: job.AttemptNumber(s.GetAttempt()), ID: job.StepID(s.GetId()), Name: s.GetName(), Nodes: job.Texts[inventory.NodeName](s.GetNodes()),
		Tasks: int(s.GetTasks()), CPUs: int(s.GetCpus()), GPUs: int(s.GetGpus()), StartedAt: toTime(s.GetStartedAt()), EndedAt: toTime(s.GetEndedAt()),
		StepResult: job.StepResult{
			Code: (*job.ExitCode)(s.ExitCode), Signal: job.Signal(s.GetSignal()), Stopped: job.ReasonCode(s.GetStopped()),
			CPUTime: (*time.Duration)(s.CpuTimeNs), Peak: (*inventory.Bytes)(s.PeakMemoryBytes),
		},
	}
}

func fromContainer(c job.Container) *v1.Container {
	if c == (job.Container{}) {
		return nil
	}
	return &v1.Container{Image: []byte(c.Image), Mounts: []byte(c.Mounts), Folder: []byte(c.Folder), NoHome: c.NoHome, Writable: c.Writable}
}

func toContainer(c *v1.Container) job.Container {
	return job.Container{Image: job.Raw(c.GetImage()), Mounts: job.Raw(c.GetMounts()), Folder: job.Raw(c.GetFolder()), NoHome: c.GetNoHome(), Writable: c.GetWritable()}
}
