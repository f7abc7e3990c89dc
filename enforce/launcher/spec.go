package launcher

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// specFor decides how the node will run an attempt, on devices that are in PCI order.
func (l *Launcher) specFor(a *attempt, start *link.Start, gpus []cards.Access) *supervisor.Spec {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// Only what was asked for is enforced. The part's amounts may be mere bookings.
	limits := cgroup.Limits{Memory: start.Request.Memory, CPUs: start.Request.CPUs}
	if start.Request.Exclusive {
		limits.CPUs = 0
	}
	if limits.CPUs%inventory.OneCPU == 0 {
		a.cores = l.pickCores(int(limits.CPUs/inventory.OneCPU), gpus)
		limits.Cores = a.cores
	}
	spec := &supervisor.Spec{Format: supervisor.Format, Incarnation: l.incarnation, Start: *start, Limits: limits, Booking: l.bookingFor(start, gpus)}
	spec.AnswersPings = true
	spec.OOMAdjustment = l.oom.atStart(spec.Booking.Memory, limits.Memory > 0)
	if len(limits.Cores) == 0 && !l.hasCpusets() {
		spec.UnpinnedCores = l.coresForUnpinned()
	}
	if len(gpus) > 0 {
		spec.MPSFolder = temporaryName("tessel-mps", start)
	}
	spec.LeaseUntil = max(start.LeaseUntil, a.leaseUntil)
	if len(start.Program.Script) > 0 {
		spec.Script = l.Folder.script(start.Attempt)
	}
	added := slices.Concat(jobVariables(start, gpus, l.fence.Canary != ""), dialect.AtLaunch(start, l.Folder.nodeFile(start.Attempt)), l.Env)
	spec.Scratch = scratchFor(start)
	if spec.Scratch != "" {
		added = append(added, "TMPDIR="+spec.Scratch)
	}
	if l.InstanceFolder != "" {
		added = append(added, "TESSEL_DIR="+l.InstanceFolder)
	}
	spec.Local, spec.TaskSocket, spec.Runtime = l.localNames(), l.Folder.taskSocket(start.Attempt), l.runtime
	added = append(added, "TESSEL_TASK_SOCKET="+spec.TaskSocket)
	spec.Shared = l.sharedWithContainers(start)
	for _, d := range dialect.Of(&start.Request) {
		if d.CommandsVariable != "" {
			added = append(added, d.CommandsVariable+"="+l.Folder.commandsOf(d))
		}
	}
	if l.fence.Tree != nil {
		spec.Group, spec.Canary = l.fence.Tree.JobGroup(fmt.Sprintf("job-%s-%.6s", start.Attempt, l.identity), limits), l.fence.Canary
	} else {
		spec.Marker = "TESSEL_ATTEMPT_MARK=" + rand.Text()
		added = append(added, spec.Marker)
	}
	spec.Program.Env = environment(start.Program.Env, added, append(defaultVariables(spec, gpus), l.Folder.mpiVariables(start)...))
	a.members, a.ranking = spec.Members, rankingOf(spec)
	return spec
}

func (f Folder) script(id job.AttemptID) string { return f.path("scripts", id.String()) }

func (f Folder) nodeFile(id job.AttemptID) string { return f.script(id) + ".nodes" }

func (f Folder) taskSocket(id job.AttemptID) string { return f.script(id) + ".tasks" }

// writeFiles makes the copy of a script, and the list of nodes, that only the job's owner can read.
func (f Folder) writeFiles(spec *supervisor.Spec) error {
	text := dialect.KeepingCommands(spec.Program.Script, &spec.Request)
	return errors.Join(makeScratch(spec), f.writeHostFiles(spec), writeFor(spec.Owner, spec.Script, text), writeFor(spec.Owner, f.nodeFile(spec.Attempt), []byte(dialect.NodeFile(&spec.Start))))
}

func writeFor(owner job.User, path string, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if os.Geteuid() == 0 {
		err = errors.Join(err, file.Chown(int(owner.UID), int(owner.GID)))
	}
	return errors.Join(err, file.Close())
}
