package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/gateway"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

// LoadMembership gives nil on a machine that has not joined a cluster. Only root can read one.
func LoadMembership(in instance.Instance) (*trust.Membership, error) {
	text, err := os.ReadFile(in.Membership())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	membership := &trust.Membership{}
	if err == nil {
		err = json.Unmarshal(text, membership)
	}
	if err == nil {
		err = membership.Check()
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w; as root, join again with a token from `tessel token --name NAME`", in.Membership(), err)
	}
	return membership, nil
}

func saveMembership(in instance.Instance, membership *trust.Membership) error {
	text, err := json.MarshalIndent(membership, "", "  ")
	if err != nil {
		return err
	}
	return replaceFile(in.Membership(), text, 0o600)
}

// reachController gives the endpoint that a shim dials. On a machine that has joined, it also starts the gateway and
// certificate renewal.
func (f *Foreground) reachController(ctx context.Context, node Node, log *zap.Logger) (api.Endpoint, error) {
	in := f.Instance
	membership, err := LoadMembership(in)
	switch {
	case err == nil && membership == nil && node.Login:
		return api.Endpoint{}, errors.New("a login host must join a cluster first; `tessel token` on the controller prints the line")
	case membership == nil:
		return in.Endpoint(), err
	case membership.Name != node.Name:
		return api.Endpoint{}, fmt.Errorf("this machine joined as %s, so it cannot be node %s; give --name %[1]s", membership.Name, node.Name)
	}
	listener, err := socket.Listen(in.Endpoint().Socket, 0o666)
	if err != nil {
		return api.Endpoint{}, err
	}
	uplink := api.NewUplink(membership)
	go func() {
		log.Fatal("cannot serve users", zap.Error(gateway.Serve(gateway.NewServer(uplink, false), listener)))
	}()
	go keepRenewed(ctx, in, uplink, log)
	return api.Endpoint{Uplink: uplink}, nil
}

func keepRenewed(ctx context.Context, in instance.Instance, uplink *api.Uplink, log *zap.Logger) {
	// Often enough to learn of a new controller soon after it is configured.
	const maxPause = 5 * time.Minute
	for failing := false; ctx.Err() == nil; {
		err := renew(ctx, in, uplink)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("cannot renew the certificate", zap.Time("expires", uplink.Membership().Expires()), zap.Error(err))
		}
		failing = err != nil
		pause := time.Until(uplink.Membership().Expires()) / 5
		if pause <= 0 {
			pause = maxPause
		}
		select {
		case <-ctx.Done():
		case <-time.After(min(max(pause, time.Second), maxPause)):
		}
	}
}

func renew(ctx context.Context, in instance.Instance, uplink *api.Uplink) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	old := uplink.Membership()
	next, err := uplink.Renew(ctx)
	if err != nil || next.Expires().Equal(old.Expires()) && slices.Equal(next.Controllers, old.Controllers) {
		return err
	}
	// A full disk must not cut the machine off while it runs.
	uplink.Use(next)
	if stored, err := LoadMembership(in); err != nil || stored == nil || !bytes.Equal(stored.Secret, next.Secret) {
		return err // It has joined again meanwhile.
	}
	return saveMembership(in, next)
}
