package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// prepareDevices finds each GPU free and sound, and cuts an instance if one is wanted.
func prepareDevices(l *launch) *job.Exit {
	decline := func(cause string) *job.Exit {
		return exitNow(job.ReasonDeclined, fmt.Sprintf("node %s gave it back: %s", l.node.Name, cause))
	}
	if l.node.clashesWithSelfTest(l.attempt) {
		return decline(selfTestProblem)
	}
	// Logins are shut out before each card is sampled, so that a login cannot take a card after it was found free.
	l.node.closeToLogins(l.devices)
	for _, device := range l.devices {
		access, err := l.node.gpuManager.Prepare(device)
		if err != nil {
			return decline(err.Error())
		}
		l.gpus = append(l.gpus, access)
		l.earlierPIDs = append(l.earlierPIDs, access.Listed...)
	}
	slices.SortFunc(l.gpus, func(x, y cards.Access) int { return cmp.Compare(x.PCI, y.PCI) })
	if len(l.gpus) == 1 {
		l.state.Grant.Instance = l.gpus[0].Instance
	}
	return nil
}

// grantDevices records what only the node knows of the attempt's device. It also asks the driver to cap a shard:
// setting the limit and reading it back is the probe.
func grantDevices(l *launch) *job.Exit {
	group := l.spec.Group.UnifiedPath()
	if len(l.devices) == 1 && l.devices[0].Kind == job.KindShard && group != "" && l.spec.Canary != "" {
		err := l.node.Driver.CapMemory(l.devices[0].GPU, group, l.devices[0].Memory)
		if err == nil {
			l.state.Grant.Limit = job.LimitCapped
		}
		l.node.noteCapFailure(err)
	}
	if l.state.Grant == (job.Grant{}) {
		return nil
	}
	return l.declineOn(l.record.WriteState(l.state))
}

func liftMemoryCap(l *launch) {
	if l.state.Grant.Limit == job.LimitCapped {
		_ = l.node.Driver.CapMemory(l.devices[0].GPU, l.spec.Group.UnifiedPath(), 0) // At worst the driver keeps a stale entry.
	}
}

// noteCapFailure shows why a driver that can cap a shard's memory did not. With nil it takes that back.
func (l *Launcher) noteCapFailure(err error) {
	note := ""
	if err != nil && !errors.Is(err, nvml.ErrNoMemoryCaps) {
		note = fmt.Sprintf("a shard's memory is watched, since the driver would not cap it: %v; see `tessel doctor`", err)
	}
	l.mutex.Lock()
	changed := l.capNote != note
	l.capNote = note
	l.mutex.Unlock()
	if changed {
		l.reportNode()
	}
}
