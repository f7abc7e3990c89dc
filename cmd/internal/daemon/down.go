package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/enforce/launcher"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Down stops an instance's daemons.
type Down struct {
	Instance instance.Instance
	// Cancel ends all jobs first. Confirm is asked with their number, and Waiting is told of those
	// that take their grace time.
	Cancel  bool
	Confirm func(jobs int) bool
	Waiting func(jobs []job.ID)
	// OnlyShims and OnlyController leave the other daemon running. Neither goes with Cancel.
	OnlyShims, OnlyController bool

	// Run fills in whether anything was running, how many jobs it cancelled, and those that run on.
	WasRunning bool
	Cancelled  int
	RunOn      map[inventory.NodeName][]job.ID
}

// errDeclined means that the user did not confirm.
var errDeclined = errors.New("nothing was cancelled or stopped")

// Run leaves no process or cgroup behind if it cancels.
func (d *Down) Run(ctx context.Context) (err error) {
	if err := instance.CheckTrust(d.Instance.Path("run")); err != nil || !d.Instance.Exists() {
		return err
	}
	if d.Instance, err = d.Instance.Prepare(); err != nil {
		return err
	}
	release, err := d.Instance.LockUpDown()
	if err != nil {
		return err
	}
	defer release()
	for _, daemon := range d.daemons() {
		d.WasRunning = d.WasRunning || isRunning(d.Instance, daemon)
	}
	if d.OnlyController {
		return stop(d.Instance, instance.Controller)
	}
	if d.Cancel && d.Instance.Joined() { // The rest of the cluster is not this machine's to stop.
		d.Cancelled = d.localJobs()
		if d.Cancelled > 0 && !d.Confirm(d.Cancelled) {
			return errDeclined
		}
	} else if d.Cancel {
		err = d.cancelAll(ctx)
		if errors.Is(err, errDeclined) || ctx.Err() != nil {
			return err
		} else if err != nil {
			err = fmt.Errorf("running jobs were killed, but waiting ones may start at the next `tessel up`: %w", err)
		}
	}
	d.RunOn = map[inventory.NodeName][]job.ID{}
	for _, name := range d.Instance.LocalNodes() {
		folder := launcher.Folder(d.Instance.NodeFolder(name))
		err = errors.Join(err, stop(d.Instance, instance.Shim(name)), folder.CleanUp(d.Cancel))
		for id, running := range folder.Jobs() {
			if running {
				d.RunOn[name] = append(d.RunOn[name], id)
			}
		}
		slices.SortFunc(d.RunOn[name], job.ID.Compare)
	}
	if d.OnlyShims {
		return err
	}
	err = errors.Join(err, stop(d.Instance, instance.Controller), os.RemoveAll(emptyConfigPath(d.Instance)))
	if len(d.RunOn) == 0 {
		err = errors.Join(err, d.releaseMachine())
	}
	return err
}

// releaseMachine undoes what is there only for the sake of jobs.
func (d *Down) releaseMachine() (err error) {
	for _, name := range d.Instance.LocalNodes() {
		err = errors.Join(err, fence.OpenLogins(d.Instance.NodeFolder(name)))
	}
	if Packaged(d.Instance) {
		err = errors.Join(err, releaseJobsUnit())
	}
	return err
}

// emptyConfigPath names an empty configuration. It exists only while `down --cancel` runs daemons whose real configuration is broken.
func emptyConfigPath(in instance.Instance) string { return in.Path("run", "defaults.toml") }

func (d *Down) localJobs() (count int) {
	for _, name := range d.Instance.LocalNodes() {
		for _, running := range launcher.Folder(d.Instance.NodeFolder(name)).Jobs() {
			if running {
				count++
			}
		}
	}
	return count
}

// daemons gives those that are to be stopped.
func (d *Down) daemons() (daemons []instance.Daemon) {
	if !d.OnlyController {
		for _, name := range d.Instance.LocalNodes() {
			daemons = append(daemons, instance.Shim(name))
		}
	}
	if !d.OnlyShims {
		daemons = append(daemons, instance.Controller)
	}
	return daemons
}

// cancelAll starts what is not running, since a job is cancelled by the controller and ended by its shim.
func (d *Down) cancelAll(ctx context.Context) error {
	up := &Up{Instance: d.Instance}
	up.Setup, _ = LoadSetup(d.Instance) // If the setup cannot be read, the nodes' jobs are killed at the end.
	if _, err := LoadConfig(d.Instance, up.Config); err != nil {
		up.Config = emptyConfigPath(d.Instance)
		if err := replaceFile(up.Config, nil, 0o644); err != nil {
			return err
		}
	}
	running := isRunning(d.Instance, instance.Controller)
	if !running {
		if !d.Confirm(0) {
			return errDeclined
		}
		// No shim may be there when the controller starts, or waiting jobs would start too.
		for _, daemon := range d.daemons() {
			if err := stop(d.Instance, daemon); err != nil {
				return err
			}
		}
		if err := up.start(instance.Controller, "controller"); err != nil {
			return err
		}
	}
	client := api.NewClient(d.Instance.Endpoint())
	client.OnSilence = TellOfSilence
	// Jobs can submit jobs, so go on until none is left that could end.
	cancelled := map[job.ID]bool{}
	for confirmed, shimsUp := !running, false; ; confirmed = true {
		ids, ending, err := cancellable(ctx, client, cancelled)
		switch {
		case err != nil:
			return err
		case !confirmed && len(ids)+len(ending) > 0 && !d.Confirm(len(ids)+len(ending)):
			return errDeclined
		case len(ids) > 0:
			_, err = client.Control(ctx, &job.Selector{IDs: ids}, job.Cancel, 0)
			d.Cancelled += len(ids)
		case !shimsUp:
			shimsUp = true
			if up.startShims(ctx, client) == nil { // If a shim cannot start, its jobs are killed at the end.
				_, err = up.awaitNodes(ctx, client)
			}
		case len(ending) > 0:
			d.Waiting(ending)
			_, err = client.Wait(ctx, ending)
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// cancellable gives the jobs that are yet to be cancelled, and those that connected nodes are ending.
func cancellable(ctx context.Context, client *api.Client, cancelled map[job.ID]bool) (ids, ending []job.ID, err error) {
	nodes, err := client.Nodes(ctx)
	if err != nil {
		return nil, nil, err
	}
	jobs, err := client.Jobs(ctx, &job.Selector{})
	if err != nil {
		return nil, nil, err
	}
	for _, j := range jobs {
		// An array runs until its last member has stopped.
		waits := j.State.Waiting() || j.Members != nil && j.Members.Waiting > 0
		if waits || !cancelled[j.ID] && (j.State != job.Stopping || j.Reason.Code.Requeues() || j.Request.Retries > 0) {
			ids, cancelled[j.ID] = append(ids, j.ID), true
		}
	}
	jobs, err = client.Jobs(ctx, &job.Selector{States: []job.State{job.Stopping}, Members: true})
	for _, j := range jobs {
		if !slices.Contains(ids, j.ID.Array()) && !slices.ContainsFunc(j.Last().Holding(), func(part job.Part) bool {
			return !slices.ContainsFunc(nodes, func(n link.NodeView) bool { return n.Connected && n.Name == part.Node })
		}) {
			ending = append(ending, j.ID)
		}
	}
	return ids, ending, err
}
