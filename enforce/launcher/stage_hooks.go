package launcher

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/scheduler/hook"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Hooks are run before each attempt, and after it once its GPUs are clean.
type Hooks struct{ Prolog, Epilog hook.Hook }

func hookVariables(start *link.Start, grant job.Grant) []string {
	var uuids []string
	for _, device := range start.Part().Devices {
		uuids = append(uuids, string(cmp.Or(grant.Instance, device.GPU)))
	}
	return append(hook.Variables(start.Attempt.Job, start.Owner, &start.Request),
		fmt.Sprint("TESSEL_ATTEMPT=", start.Attempt.Number), "TESSEL_NODE="+string(start.Part().Node), "TESSEL_GPU_UUIDS="+strings.Join(uuids, ","))
}

func (l *Launcher) runHook(name string, h hook.Hook, variables []string) error {
	if failure := h.Run(context.Background(), variables, nil); failure != nil {
		l.Log.Error("a hook failed", zap.String("hook", name), zap.Strings("variables", variables), zap.Error(failure), zap.String("output", failure.Output))
		return fmt.Errorf("its %s failed: %w", name, failure)
	}
	return nil
}

func runProlog(l *launch) *job.Exit {
	if isSelfTest(l.id) { // A site's hook may change a GPU's settings.
		return nil
	}
	if err := l.node.runHook("prolog", l.node.Hooks().Prolog, hookVariables(l.start, l.state.Grant)); err != nil {
		l.node.takeOutOfService(err.Error(), 0)
		return exitNow(job.ReasonProlog, fmt.Sprintf("node %s gave it back, since %v", l.node.Name, err))
	}
	return nil
}

// runEpilog keeps the node out of service until the epilog passes, since the next job may count on it.
func runEpilog(l *launch) {
	exit := l.state.Exit
	if isSelfTest(l.id) || exit.Reason.Code == job.ReasonProlog {
		return
	}
	variables := slices.Concat(hookVariables(l.start, l.state.Grant), hook.Outcome(exit.Reason, exit.Code))
	if err := l.node.runHook("epilog", l.node.Hooks().Epilog, variables); err != nil {
		l.node.mutex.Lock()
		l.node.failedEpilogs = append(l.node.failedEpilogs, variables)
		l.node.mutex.Unlock()
		l.node.takeOutOfService(err.Error(), 0)
	}
}

func (l *Launcher) retryEpilogs() error {
	const pause = 10 * time.Second
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for ; len(l.failedEpilogs) > 0; l.failedEpilogs = l.failedEpilogs[1:] {
		variables := l.failedEpilogs[0]
		l.mutex.Unlock()
		err := l.runHook("epilog", l.Hooks().Epilog, variables)
		l.mutex.Lock()
		if err != nil {
			l.recheckAt = time.Now().Add(pause)
			return err
		}
	}
	return nil
}

// Reconfigure takes up new settings at once, where the node would otherwise come to them in time.
func (l *Launcher) Reconfigure() {
	l.mutex.Lock()
	l.recheckAt = time.Time{}
	l.mutex.Unlock()
	l.gpuManager.Reconsider()
}
