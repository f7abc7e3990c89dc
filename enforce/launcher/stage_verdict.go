package launcher

import (
	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// explainEnd settles why the attempt ended, and ends its output with that.
func explainEnd(l *launch) {
	blameBrokenGPU(l)
	if !l.reported {
		blameMachine(l)
	}
	if err := l.node.fence.Helper.WriteLastLine(l.spec, &l.state); err != nil {
		l.node.Log.Info("a job's output does not say why it was stopped", zap.Stringer("attempt", l.id), zap.String("cause", err.Error()))
	}
}

func (l *launch) failedByItself() bool {
	return l.state.Exit.Reason.Code == job.ReasonExit && !l.state.Exit.Succeeded()
}

// overrideReason replaces the Exit instead of changing it, since the old Exit may already have been reported.
func (l *launch) overrideReason(reason job.Reason) {
	if reason.Code != "" {
		l.state.Exit = &job.Exit{At: l.state.Exit.At, Code: l.state.Exit.Code, Reason: reason}
	}
}

// blameBrokenGPU puts a failure down to a GPU that broke, since its job often crashes before the fault is seen.
func blameBrokenGPU(l *launch) {
	for _, device := range l.devices {
		if l.failedByItself() {
			l.overrideReason(l.node.gpuManager.Fault(device.GPU))
		}
	}
}

// blameMachine puts a quick failure down to the machine, if CUDA cannot start there. It holds back the job's end
// until that is known, since the next job on those GPUs would fail in the same way.
func blameMachine(l *launch) {
	exit := l.state.Exit
	failedAtOnce := l.failedByItself() && exit.Code != nil && l.state.Stopping.Code == "" && exit.At.Sub(l.state.StartedAt) <= quickFailure
	if failedAtOnce && len(l.devices) > 0 && !isSelfTest(l.id) {
		l.overrideReason(l.node.gpuManager.Unusable(l.devices))
	}
}
