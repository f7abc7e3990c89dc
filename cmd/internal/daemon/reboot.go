package daemon

import (
	"context"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/enforce/launcher"
	"github.com/tessel-scheduler/tessel/inventory/sim"
	"github.com/tessel-scheduler/tessel/scheduler/api"
)

// Reboot cuts a simulated node's power, and starts its shim again if that was running.
func Reboot(ctx context.Context, in instance.Instance, node Node, machine *sim.Machine) (err error) {
	if in, err = in.Prepare(); err != nil {
		return err
	}
	release, err := in.LockUpDown()
	if err != nil {
		return err
	}
	defer release()
	setup, err := LoadSetup(in)
	if err != nil {
		return err
	}
	_, running := in.Holder(instance.Shim(node.Name))
	for _, step := range []func() error{
		func() error { return stop(in, instance.Shim(node.Name)) }, launcher.Folder(in.NodeFolder(node.Name)).CutPower, machine.Reboot,
	} {
		if err := step(); err != nil {
			return err
		}
	}
	if !running {
		return nil
	}
	up := Up{Instance: in, Setup: Setup{Config: setup.Config, Nodes: []Node{node}}}
	client := api.NewClient(in.Endpoint())
	if err := up.startShims(ctx, client); err != nil {
		return err
	}
	_, err = up.awaitNodes(ctx, client)
	return err
}
