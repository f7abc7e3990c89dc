package server

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Access says who may use the controller.
type Access struct {
	// Operators gives a Unix group. Root and the controller's own user are always operators.
	Operators func() string
	// NamesGroups reports whether a submission needs its owner's groups.
	NamesGroups func() bool
	// SingleUser admits only the controller's own user, as a rootless instance must.
	SingleUser bool
	Network    func() Network
	// Metrics is a TCP address at which anyone may read counts of jobs and GPUs, or empty.
	Metrics string
	// DemoOwners maps the names of the demo's jobs to the names that they are shown and charged under. No uid changes.
	DemoOwners map[string]string
}

// directoryTTL spares a directory server a lookup for each submission of a burst.
const directoryTTL = 10 * time.Second

const maxEntries = 100_000

// directory resolves users through NSS.
type directory struct {
	Access
	mutex   sync.Mutex
	entries map[job.UID]userEntry
}

type userEntry struct {
	name     string
	member   bool
	operator *job.GID
	expires  time.Time
	groups   func() []string
}

func (e userEntry) isOperator(peer socket.Peer) bool {
	return socket.Own(peer.UID) || e.member || e.operator != nil && (peer.GID == *e.operator || slices.Contains(peer.Groups, *e.operator))
}

func (d *directory) caller(ctx context.Context) (controller.Caller, error) {
	from := originOf(ctx)
	if d.SingleUser && int(from.UID) != os.Geteuid() {
		return controller.Caller{}, connect.NewError(connect.CodePermissionDenied,
			fmt.Errorf("this instance runs without root, and serves only uid %d; start your own with `tessel up`", os.Geteuid()))
	}
	if from.remote != nil {
		return d.vouchedCaller(from), nil
	}
	known := d.lookUp(from.UID)
	return controller.Caller{User: job.User{UID: from.UID, GID: from.GID, Name: known.name}, Operator: known.isOperator(from.Peer)}, nil
}

func (d *directory) lookUp(uid job.UID) userEntry {
	d.mutex.Lock()
	known := d.entries[uid]
	d.mutex.Unlock()
	if time.Now().Before(known.expires) {
		return known
	}
	known = userEntry{name: strconv.FormatUint(uint64(uid), 10), expires: time.Now().Add(directoryTTL)}
	account, err := user.LookupId(known.name)
	if err == nil {
		known.name = job.Printable(account.Username)
	}
	known.groups = sync.OnceValue(func() []string { return groupNames(account) })
	if group, groupErr := user.LookupGroup(d.Operators()); d.Operators() != "" && groupErr == nil {
		if gid, err := strconv.ParseUint(group.Gid, 10, 32); err == nil {
			known.operator = new(job.GID(gid))
		}
		if account != nil {
			groups, _ := account.GroupIds() // A failed lookup grants nothing.
			known.member = slices.Contains(groups, group.Gid)
		}
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	if len(d.entries) > maxEntries { // Another machine can vouch for any number of uids.
		clear(d.entries)
	}
	d.entries[uid] = known
	return known
}

func (d *directory) groupsOf(uid job.UID) []string { return d.lookUp(uid).groups() }

func (d *directory) clearCache() {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	clear(d.entries)
}

func groupNames(account *user.User) (names []string) {
	if account == nil {
		return nil
	}
	ids, _ := account.GroupIds() // A failed lookup grants nothing.
	for _, id := range ids {
		if group, err := user.LookupGroupId(id); err == nil {
			names = append(names, group.Name)
		}
	}
	return names
}

// nameOf gives the name that a user's jobs go under, from a name or a uid.
func nameOf(typed string) (string, error) {
	account, err := user.Lookup(typed)
	if _, notNumber := strconv.ParseUint(typed, 10, 32); err != nil && notNumber == nil {
		if account, err = user.LookupId(typed); err != nil {
			return typed, nil //nolint:nilerr // A uid that has no name goes under its number.
		}
	}
	if err != nil {
		return "", fmt.Errorf("there is no user named %.80q on the controller's machine; check the name, or give the uid", typed)
	}
	return job.Printable(account.Username), nil
}
