package daemon

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/enforce/launcher"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

// Join enrols this machine as a node, and leaves it for Up to start.
func Join(ctx context.Context, in instance.Instance, controllers []string, token trust.Token, setup Setup) (err error) {
	if os.Geteuid() != 0 {
		return errors.New("joining needs root, since this machine will vouch for its users; use sudo")
	}
	if in, err = in.Prepare(); err != nil {
		return err
	}
	release, err := in.LockUpDown()
	if err != nil {
		return err
	}
	defer release()
	node := setup.Nodes[0]
	// All that can be checked comes first, since the token is good only once.
	if err := checkMayJoin(in, node, token); err != nil {
		return err
	}
	if _, err := LoadConfig(in, setup.Config); err != nil {
		return err
	}
	// The key stays on disk until the membership is saved, so that an interrupted join can be run again.
	pending := in.Membership() + ".key"
	secret, _ := os.ReadFile(pending)
	if len(secret) != ed25519.SeedSize {
		secret = trust.NewSecret()
	}
	if err := replaceFile(pending, secret, 0o600); err != nil {
		return err
	}
	membership, err := api.Join(ctx, controllers, token, api.Applicant{Name: node.Name, Secret: secret, Login: node.Login})
	if errors.Is(err, api.ErrUnreachable) {
		return fmt.Errorf("cannot reach the controller: %s; check the address and the firewall, and run the same line again", err.Error())
	} else if err != nil {
		return err
	}
	for _, name := range in.LocalNodes() {
		err = errors.Join(err, shutDownNode(in, name))
	}
	if failed := saveMembership(in, membership); failed != nil {
		return errors.Join(err, failed)
	}
	return errors.Join(err, setup.save(in), os.Remove(pending))
}

func checkMayJoin(in instance.Instance, node Node, token trust.Token) error {
	_, running := in.Holder(instance.Controller)
	if _, err := os.Stat(in.Database()); err == nil || running {
		return fmt.Errorf("this machine has a controller of its own; to give that up, run `tessel down --cancel` and move %s away", in.Folder)
	}
	before, _ := LoadMembership(in) // Joining again is the remedy for a damaged file, so its error is ignored.
	for _, name := range in.LocalNodes() {
		same := name == node.Name && !node.Login && (before == nil || before.Authority == token.Authority)
		if !same && len(launcher.Folder(in.NodeFolder(name)).Jobs()) > 0 {
			return fmt.Errorf("this machine has jobs as node %s; end them with `tessel down --cancel` first, and move %s away", name, in.NodeFolder(name))
		}
	}
	return nil
}
