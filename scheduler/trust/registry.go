package trust

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Machine is one that has joined.
type Machine struct {
	Name inventory.NodeName `json:"name"`
	Key  Key                `json:"key"`
	// Login means that it has no node, and only passes on its users' requests.
	Login    bool      `json:"login,omitempty"`
	JoinedAt time.Time `json:"joined_at"`
	// IssuedAt and Expires are of its latest certificate.
	IssuedAt time.Time `json:"issued_at"`
	Expires  time.Time `json:"expires"`
}

// Invitation is the controller's half of a token.
type Invitation struct {
	// For, if set, is the only name that it can enrol, and lets it replace a machine of that name.
	For     inventory.NodeName `json:"for,omitempty"`
	Expires time.Time          `json:"expires"`
	// UsedBy is the key that it enrolled.
	UsedBy Key `json:"used_by,omitempty"`
}

// Registry is who may connect over the network. Its methods leave it as it is, and give a new one.
type Registry struct {
	Authority   *Authority                     `json:"authority,omitempty"`
	Machines    map[inventory.NodeName]Machine `json:"machines,omitempty"`
	Invitations map[Key]Invitation             `json:"invitations,omitempty"`
}

const (
	// expiredTokenRetention is how long an expired token is kept, so that its holder is told "expired" and not "unknown".
	expiredTokenRetention = 24 * time.Hour
	maxInvitations        = 10_000
)

func with[K comparable, V any](old map[K]V, key K, value V) map[K]V {
	next := make(map[K]V, len(old)+1)
	maps.Copy(next, old)
	next[key] = value
	return next
}

// Invite adds a token, and forgets old ones.
func (r Registry) Invite(now time.Time, key Key, invitation Invitation) (Registry, error) {
	r.Invitations = with(r.Invitations, key, invitation)
	maps.DeleteFunc(r.Invitations, func(_ Key, one Invitation) bool { return now.Sub(one.Expires) > expiredTokenRetention })
	if len(r.Invitations) > maxInvitations {
		return r, errors.New("there are too many tokens; `tessel token --withdraw` drops them all")
	}
	return r, nil
}

// Admits says why a holder may not connect, or gives nil. The holder of a used token may connect, so that Join can explain.
func (r Registry) Admits(holder Holder, now time.Time) error {
	invitation, invited := r.Invitations[holder.Key]
	switch machine := r.Machines[holder.Name]; {
	case holder.Name == "" && (!invited || now.Sub(invitation.Expires) > expiredTokenRetention):
		return errors.New("its token is not known")
	case holder.Name == "" || holder.Name == Standby:
		return nil
	case machine.Key != holder.Key:
		return fmt.Errorf("the certificate of %s was revoked", holder.Name)
	case now.After(machine.Expires):
		return fmt.Errorf("the certificate of %s has expired", holder.Name)
	}
	return nil
}

// Join spends a token. The same machine may ask again while the token lasts, since the answer can be lost.
// taken says that a node has the machine's name.
func (r Registry) Join(now time.Time, token Key, machine Machine, taken bool) (Registry, error) {
	const remedy = "; run `tessel token` on the controller for a new one"
	invitation, invited := r.Invitations[token]
	before, enrolled := r.Machines[machine.Name]
	again := enrolled && before.Key == machine.Key && invitation.UsedBy == machine.Key
	switch {
	case !invited:
		return r, errors.New("the token was withdrawn" + remedy)
	case invitation.UsedBy != "" && !again:
		return r, errors.New("the token has been used" + remedy)
	case now.After(invitation.Expires):
		return r, errors.New("the token has expired" + remedy)
	case invitation.For != "" && invitation.For != machine.Name:
		return r, fmt.Errorf("the token is for a machine named %s; add --name %[1]s", invitation.For)
	case taken && !enrolled:
		return r, fmt.Errorf("%s is a node on the controller's machine; give another name with --name", machine.Name)
	case enrolled && !again && invitation.For == "":
		return r, fmt.Errorf("a machine named %s has joined; give another name with --name, or replace it with a token from `tessel token --name %[1]s`", machine.Name)
	}
	invitation.UsedBy = machine.Key
	r.Invitations = with(r.Invitations, token, invitation)
	return r.With(machine), nil
}

// With adds or replaces a machine.
func (r Registry) With(machine Machine) Registry {
	r.Machines = with(r.Machines, machine.Name, machine)
	return r
}

// Without revokes a machine.
func (r Registry) Without(name inventory.NodeName) Registry {
	r.Machines = maps.Clone(r.Machines)
	delete(r.Machines, name)
	return r
}
