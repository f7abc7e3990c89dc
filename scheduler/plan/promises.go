package plan

import (
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/plan/timeline"
)

// promises remembers the reservations of the previous pass, so that this pass can keep to them.
type promises struct {
	nodes *nodeTable
	// previous maps a job that still waits to its reservation in the previous pass.
	previous map[job.ID]*Reservation
	// marked has the jobs whose GPUs are marked in node.promised. A mark lasts until its job has its turn.
	marked map[job.ID]bool
	// keepDevices has every reservation keep its devices if it can. Otherwise only those with no sure start do.
	keepDevices bool
}

func (pr *promises) read(snapshot *Snapshot) {
	pr.previous = make(map[job.ID]*Reservation, len(snapshot.Reservations))
	pr.marked = map[job.ID]bool{}
	for i := range snapshot.Reservations {
		before := &snapshot.Reservations[i]
		at, live := job.Find(snapshot.Jobs, before.Job)
		if !live && before.Job.Member {
			at, live = job.Find(snapshot.Jobs, before.Job.Array())
		}
		if live && snapshot.Jobs[at].State == job.Queued {
			pr.previous[before.Job] = before
			pr.mark(before, true)
		}
	}
}

func (pr *promises) withdraw(id job.ID) {
	if pr.marked[id] {
		pr.mark(pr.previous[id], false)
	}
}

// mark sets or clears the marks on a reservation's GPUs. The marks steer jobs that outrank the reservation to other
// GPUs, where they have the choice.
func (pr *promises) mark(before *Reservation, promised bool) {
	if !before.Start.IsZero() && !before.IsForecast && !pr.keepDevices {
		return
	}
	delete(pr.marked, before.Job)
	if promised {
		pr.marked[before.Job] = true
	}
	for i := range before.Parts {
		if n := pr.nodes.byName[before.Parts[i].Node]; n != nil && promised {
			n.promised |= n.bookingOf(&before.Parts[i]).GPUs
		} else if n != nil {
			n.promised &^= n.bookingOf(&before.Parts[i]).GPUs
		}
	}
}

// claimedPlacements gives the placements of a job's last reservation, or nil if the job may no longer have them.
// What a node keeps from CPU-only jobs does not apply, since a victim that waits again must not undo its own
// eviction.
func (pr *promises) claimedPlacements(next queueEntry) []placement {
	if before := pr.previous[next.job.ID]; before != nil {
		return pr.nodes.placementsOn(next, before.Parts)
	}
	return nil
}

// placementsOn gives placements on just the given devices, or nil if the job may not have them.
func (t *nodeTable) placementsOn(next queueEntry, parts []job.Part) (placements []placement) {
	for i := range parts {
		part := &parts[i]
		n := t.byName[part.Node]
		if n == nil {
			return nil
		}
		had, options := n.bookingOf(part), next.optionsOn(n)
		same := slices.IndexFunc(options, func(option deviceOption) bool {
			return option.Portion == had.Portion && had.GPUs&^option.Among == 0 && (had.GPUs == 0 || option.profile == part.Devices[0].Profile)
		})
		if same < 0 || had.GPUs.Count() != next.devices {
			return nil
		}
		want := timeline.Need{Resources: had.Resources, Portion: had.Portion, Among: had.GPUs, Count: next.devices}
		placements = append(placements, placement{node: n, need: need{want, &options[same].device}, gpus: had.GPUs})
	}
	return placements
}
