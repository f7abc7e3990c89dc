package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"time"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/inventory"
	v1 "github.com/tessel-scheduler/tessel/scheduler/api/tesselv1"
	"github.com/tessel-scheduler/tessel/scheduler/api/wire"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

// Network says how other machines reach the controller, and how far they are trusted.
type Network struct {
	// Listen is a TCP address, or empty for none. Advertise, if set, is what machines are told to dial.
	Listen    string
	Advertise []string
	// OperatorsFrom are the machines whose root and operators are operators here too.
	OperatorsFrom []policy.Glob
	// MinUID is the lowest uid that a machine outside OperatorsFrom may act for.
	MinUID          job.UID
	CertificateLife time.Duration
}

func (n *Network) trusts(machine inventory.NodeName) bool {
	return machine == trust.Standby || slices.ContainsFunc(n.OperatorsFrom, func(pattern policy.Glob) bool { return pattern.Matches(machine) })
}

// addresses are those that machines should dial. The host's name comes first, since it outlasts its addresses.
func (s *service) addresses() (addresses []string) {
	at, listens := s.tlsListener.listening().(*net.TCPAddr)
	switch advertised := s.directory.Network().Advertise; {
	case !listens:
		return nil
	case len(advertised) > 0:
		return advertised
	case !at.IP.IsUnspecified():
		return []string{at.String()}
	}
	name, _ := os.Hostname()
	for _, host := range slices.Compact([]string{cmp.Or(name, "localhost"), OwnAddress()}) {
		addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(at.Port)))
	}
	return addresses
}

// OwnAddress is this machine's first IPv4 address that others could reach, or else its name.
func OwnAddress() string {
	interfaces, _ := net.Interfaces()
	for _, iface := range interfaces {
		addresses, _ := iface.Addrs()
		for _, address := range addresses {
			if own, is := address.(*net.IPNet); is && iface.Flags&net.FlagRunning != 0 && own.IP.IsGlobalUnicast() && own.IP.To4() != nil {
				return own.IP.String()
			}
		}
	}
	name, _ := os.Hostname()
	return cmp.Or(name, "localhost")
}

func (s *service) MakeToken(ctx context.Context, request *v1.MakeTokenRequest) (*v1.MakeTokenResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.MakeTokenResponse, error) {
		name, addresses := inventory.NodeName(request.GetName()), s.addresses()
		if _, err := inventory.ParseNodeName(string(name)); name != "" && err != nil {
			return nil, controller.Invalid(err)
		}
		if len(addresses) == 0 && caller.Operator {
			return nil, controller.Invalid(errors.New("the controller does not listen for other machines; run `tessel up --listen :7411`, or set listen under [cluster]"))
		}
		token, err := s.controller.Invite(caller, name, request.GetLife().AsDuration())
		return &v1.MakeTokenResponse{Token: token.String(), Controllers: addresses}, err
	})
}

func (s *service) WithdrawTokens(ctx context.Context, _ *v1.WithdrawTokensRequest) (*v1.WithdrawTokensResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.WithdrawTokensResponse, error) {
		defer s.tlsListener.closeRevoked()
		unused, err := s.controller.WithdrawTokens(caller)
		return &v1.WithdrawTokensResponse{Unused: int32(unused)}, err
	})
}

func (s *service) ListMachines(ctx context.Context, _ *v1.ListMachinesRequest) (*v1.ListMachinesResponse, error) {
	return respondAsCaller(ctx, s, func(controller.Caller) (*v1.ListMachinesResponse, error) {
		machines := slices.SortedFunc(maps.Values(s.controller.Registry().Machines), func(a, b trust.Machine) int { return cmp.Compare(a.Name, b.Name) })
		return &v1.ListMachinesResponse{Machines: wire.Each(machines, wire.FromMachine)}, nil
	})
}

func (s *service) RemoveNode(ctx context.Context, request *v1.RemoveNodeRequest) (*v1.RemoveNodeResponse, error) {
	return &v1.RemoveNodeResponse{}, s.asCaller(ctx, func(caller controller.Caller) error {
		defer s.tlsListener.closeRevoked()
		name := inventory.NodeName(request.GetName())
		err := s.controller.RemoveNode(caller, name, request.GetForce())
		// Even if the commit failed, the controller no longer heeds that link.
		if !errors.Is(err, controller.ErrForbidden) && !errors.Is(err, controller.ErrInvalid) {
			s.nodes.closeLink(name)
		}
		return err
	})
}

func (s *service) Greet(ctx context.Context, _ *v1.GreetRequest) (*v1.GreetResponse, error) {
	return respondAsCaller(ctx, s, func(caller controller.Caller) (*v1.GreetResponse, error) {
		return wire.FromGreeting(link.Greeting{Now: time.Now(), Caller: caller.User, Operator: caller.Operator, Machine: originOf(ctx).machine()}), nil
	})
}

func (s *service) Join(ctx context.Context, request *v1.JoinRequest) (*v1.JoinResponse, error) {
	name, err := inventory.ParseNodeName(request.GetName())
	if err != nil {
		return nil, toConnectError(controller.Invalid(err))
	}
	token, network := originOf(ctx).remote.holder.Key, s.directory.Network()
	if network.trusts(name) && s.controller.Registry().Invitations[token].For != name {
		return nil, connect.NewError(connect.CodePermissionDenied, fmt.Errorf("%s is in operators_from, so it needs a token from `tessel token --name %[1]s`", name))
	}
	defer s.tlsListener.closeRevoked()
	machine := trust.Machine{Name: name, Key: trust.Key(request.GetPublicKey()), Login: request.GetLogin()}
	certificate, err := s.controller.Enrol(token, machine, network.CertificateLife)
	return &v1.JoinResponse{Certificate: certificate}, toConnectError(err)
}

func (s *service) Renew(ctx context.Context, _ *v1.RenewRequest) (*v1.RenewResponse, error) {
	certificate, err := s.controller.Renew(originOf(ctx).remote.holder, s.directory.Network().CertificateLife)
	return &v1.RenewResponse{Certificate: certificate, Controllers: s.directory.Network().Advertise}, toConnectError(err)
}
