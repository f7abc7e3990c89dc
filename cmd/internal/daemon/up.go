package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/enforce/launcher"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Up starts what is not running.
type Up struct {
	Instance instance.Instance
	// Any field of Setup that is empty keeps its value from the last up.
	Setup
	// Advisory, unless empty, is the reason for the nodes that this starts to go without a fence.
	Advisory string
	// Tethered daemons end with this process.
	Tethered bool
	// Owners is for the demo. See server.Access.
	Owners map[string]string

	// Started is what Run started.
	Started []instance.Daemon
}

const connectTimeout, oldLinkTimeout = 30 * time.Second, 10 * time.Second

// Run returns the local nodes once all are ready. If it fails, it stops what it started.
func (u *Up) Run(ctx context.Context) (nodes []link.NodeView, err error) {
	if u.Instance, err = u.Instance.Prepare(); err != nil {
		return nil, err
	}
	release, err := u.Instance.LockUpDown()
	if err != nil {
		return nil, err
	}
	defer release()
	before, err := LoadSetup(u.Instance)
	if err != nil {
		return nil, err
	}
	// A machine that has joined keeps its shim while the controller is away.
	nodes, err = u.run(ctx, before)
	if err != nil && !u.Instance.Joined() {
		err = errors.Join(err, before.save(u.Instance))
		for _, daemon := range slices.Backward(u.Started) {
			err = errors.Join(err, stop(u.Instance, daemon))
		}
	}
	return nodes, err
}

func (u *Up) run(ctx context.Context, before Setup) ([]link.NodeView, error) {
	dropped, err := u.mergeSetup(before)
	if err != nil {
		return nil, err
	}
	if _, err := LoadConfig(u.Instance, u.Config); err != nil {
		return nil, err
	}
	if err := errors.Join(u.save(u.Instance), os.RemoveAll(emptyConfigPath(u.Instance))); err != nil {
		return nil, err
	}
	if !u.Instance.Joined() {
		err = u.start(instance.Controller, u.controllerArgs()...)
	}
	client := api.NewClient(u.Instance.Endpoint()) // Only now is it known whom the controller runs as.
	client.OnSilence = TellOfSilence
	if err == nil && u.Listen != before.Listen && len(u.Started) == 0 {
		_, err = client.Reload(ctx)
	}
	if err != nil {
		return nil, err
	}
	if err := u.startShims(ctx, client); err != nil {
		return nil, err
	}
	for _, name := range dropped {
		// A node on which the controller still has jobs stays listed, as not connected.
		_ = client.RemoveNode(ctx, name, false)
		if err := shutDownNode(u.Instance, name); err != nil {
			return nil, err
		}
	}
	return u.awaitNodes(ctx, client)
}

// shutDownNode stops a node's shim and lifts its login fence. Its jobs run on.
func shutDownNode(in instance.Instance, name inventory.NodeName) error {
	return errors.Join(stop(in, instance.Shim(name)), fence.OpenLogins(in.NodeFolder(name)))
}

func (u *Up) startShims(ctx context.Context, client *api.Client) error {
	u.awaitOldLinksEnded(ctx, client)
	for _, node := range u.Nodes {
		args := []string{"shim", "--name", string(node.Name)}
		if spec := node.Simulated; spec != nil {
			args = []string{"shim", "--simulate", spec.String()}
		}
		if node.Login {
			args = append(args, "--login")
		} else if node.Advisory != "" {
			args = append(args, "--advisory="+node.Advisory)
		}
		if err := u.start(instance.Shim(node.Name), args...); err != nil {
			return err
		}
	}
	return nil
}

// awaitOldLinksEnded gives the controller a moment to notice the shims that have just ended. Otherwise awaitNodes would
// take such a shim's link for the new one's, and give the node as it was before.
func (u *Up) awaitOldLinksEnded(ctx context.Context, client *api.Client) {
	if u.Instance.Joined() || slices.Contains(u.Started, instance.Controller) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, oldLinkTimeout)
	defer cancel()
	for _, node := range u.Nodes {
		for ; ; time.Sleep(10 * time.Millisecond) {
			if _, running := u.Instance.Holder(instance.Shim(node.Name)); running {
				break
			}
			views, _ := client.Nodes(ctx) // After an error there are none, and awaitNodes reports it.
			if !slices.ContainsFunc(views, func(view link.NodeView) bool { return view.Name == node.Name && view.Connected }) {
				break
			}
		}
	}
}

func (u *Up) start(daemon instance.Daemon, args ...string) error {
	if Packaged(u.Instance) {
		started, err := startUnit(u.Instance, daemon)
		if started {
			u.Started = append(u.Started, daemon)
		}
		return err
	}
	if _, running := u.Instance.Holder(daemon); running {
		return nil
	}
	if u.Config != "" {
		args = append(args, "--config", u.Config)
	}
	if err := u.spawn(daemon, args...); err != nil {
		return err
	}
	u.Started = append(u.Started, daemon)
	return nil
}

// mergeSetup merges what was asked for with what was there, and gives the nodes that are no longer
// wanted. A node that runs, or has jobs, is always kept.
func (u *Up) mergeSetup(before Setup) (dropped []inventory.NodeName, err error) {
	if u.Instance.Joined() && (u.Listen != "" || len(u.Nodes) > 1 || len(u.Nodes) == 1 && len(before.Nodes) == 1 && u.Nodes[0].Name != before.Nodes[0].Name) {
		return nil, errors.New("this machine has joined a cluster as one node, and has no controller; run `tessel up` with no flags")
	}
	if u.Config != "" && u.Config != before.Config && isRunning(u.Instance, instance.Controller) {
		return nil, errors.New("the controller is running with another configuration; run `tessel down` first, which leaves jobs running")
	}
	u.Config, u.Listen = cmp.Or(u.Config, before.Config), cmp.Or(u.Listen, before.Listen)
	if u.Listen == NoListening {
		u.Listen = ""
	}
	if len(u.Nodes) == 0 {
		u.Nodes = slices.Clone(before.Nodes)
	}
	if len(u.Nodes) == 0 {
		u.Nodes = []Node{{Name: instance.HostName()}}
	}
	for i := range u.Nodes {
		u.Nodes[i].Advisory = u.Advisory // Going without the fence must be asked for each time.
	}
	for _, old := range before.Nodes {
		_, running := u.Instance.Holder(instance.Shim(old.Name))
		busy := running || len(launcher.Folder(u.Instance.NodeFolder(old.Name)).Jobs()) > 0
		switch i := slices.IndexFunc(u.Nodes, func(n Node) bool { return n.Name == old.Name }); {
		case i < 0 && busy:
			u.Nodes = append(u.Nodes, old)
		case i < 0:
			dropped = append(dropped, old.Name)
		case busy && !sameHardware(old, u.Nodes[i]):
			return nil, fmt.Errorf("node %s is in use with other hardware; pick another name, or run `tessel down --cancel` first", old.Name)
		case running:
			u.Nodes[i] = old
		}
	}
	return dropped, nil
}

func sameHardware(a, b Node) bool {
	if a.Simulated == nil || b.Simulated == nil {
		return a.Simulated == b.Simulated
	}
	return *a.Simulated == *b.Simulated
}

func (u *Up) awaitNodes(ctx context.Context, client *api.Client) ([]link.NodeView, error) {
	for began := time.Now(); ; time.Sleep(2*time.Millisecond + time.Since(began)/20) {
		views, err := client.Nodes(ctx)
		views = slices.DeleteFunc(views, func(view link.NodeView) bool {
			return !view.Connected || !slices.ContainsFunc(u.Nodes, func(n Node) bool { return n.Name == view.Name })
		})
		if len(views) == len(u.Nodes) || err == nil && u.Nodes[0].Login {
			return views, nil
		}
		if errors.Is(err, api.ErrSilent) {
			return nil, err
		}
		if errors.Is(err, api.ErrRefused) || errors.Is(err, api.ErrNoLink) && u.Instance.Joined() {
			return nil, fmt.Errorf("the shim runs, and keeps trying, but %w", err)
		}
		if ctx.Err() != nil || time.Since(began) > connectTimeout {
			return nil, errors.Join(err, fmt.Errorf("not all nodes connected; see %s", LogsOf(u.Instance)))
		}
	}
}

func (u *Up) controllerArgs() []string {
	args := []string{"controller"}
	for name, owner := range u.Owners {
		args = append(args, "--"+OwnersFlag+"="+name+"="+owner)
	}
	return args
}

// TellOfSilence is a client's OnSilence for commands that people wait on.
func TellOfSilence() { fmt.Fprintln(os.Stderr, "The controller does not answer; waiting for it.") }
