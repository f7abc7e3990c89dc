package launcher

import (
	"time"

	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// JobForLogin gives the job that a user's login on a machine belongs in, or nil: the one that started last, of those that
// have GPUs if any has. It needs no shim.
func JobForLogin(nodes []Folder, uid job.UID) (chosen *supervisor.Spec) {
	var chosenAt time.Time
	hasGPUs := func(spec *supervisor.Spec) bool { return len(spec.Part().Devices) > 0 }
	for _, node := range nodes {
		for _, record := range node.records() {
			spec, err := record.Spec()
			if err != nil || spec.Owner.UID != uid || isSelfTest(spec.Attempt) || !record.Supervised() {
				continue
			}
			state, err := record.State()
			if err != nil || state.StartedAt.IsZero() || state.Stopping.Code != "" || state.Exit != nil {
				continue
			}
			if chosen == nil || hasGPUs(spec) && !hasGPUs(chosen) || hasGPUs(spec) == hasGPUs(chosen) && state.StartedAt.After(chosenAt) {
				chosen, chosenAt = spec, state.StartedAt
			}
		}
	}
	return chosen
}
