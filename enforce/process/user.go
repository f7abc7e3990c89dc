package process

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// NoGroup is the group that owns nothing.
const NoGroup = 65534

// IdentityOf gives a user with the groups that NSS has. Without root it gives nil, and only checks that
// the user is this process's own.
func IdentityOf(owner job.User) (*launch.Identity, error) {
	if os.Geteuid() == 0 {
		gid, groups, err := groupsOf(owner)
		return &launch.Identity{UID: int(owner.UID), GID: gid, Groups: groups}, err
	}
	if os.Geteuid() != int(owner.UID) {
		return nil, fmt.Errorf("this node runs without root, and cannot act as uid %d", owner.UID)
	}
	return nil, nil
}

// Become drops this process's privilege for good.
func Become(owner job.User) error {
	identity, err := IdentityOf(owner)
	if err != nil {
		return err
	}
	return identity.Assume()
}

// groupsOf refuses a uid that belongs to another user on this node, and gives no group that the user is not in. A uid with no name
// anywhere, as in a container, keeps the gid that it was submitted with only if that gid has no name either.
func groupsOf(owner job.User) (primary int, groups []int, err error) {
	const remedy = "; give each user one name and uid on every machine"
	number := strconv.FormatUint(uint64(owner.UID), 10)
	account, err := user.LookupId(number)
	unknown := errors.As(err, new(user.UnknownUserIdError))
	switch {
	case unknown && owner.Name == number:
		primary = int(owner.GID)
		if _, err := user.LookupGroupId(strconv.Itoa(primary)); !errors.As(err, new(user.UnknownGroupIdError)) {
			primary = NoGroup
		}
		return primary, []int{primary}, nil
	case unknown:
		return 0, nil, fmt.Errorf("this node knows no user with uid %d, which is that of %s%s", owner.UID, owner.Name, remedy)
	case err != nil:
		return 0, nil, fmt.Errorf("look up uid %d: %w", owner.UID, err)
	case owner.UID != 0 && job.Printable(account.Username) != owner.Name:
		return 0, nil, fmt.Errorf("uid %d is %s on this node, and not %s%s", owner.UID, account.Username, owner.Name, remedy)
	}
	names, err := account.GroupIds()
	groups = make([]int, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		groups[i], err = strconv.Atoi(names[i])
	}
	primary = int(owner.GID)
	if err == nil && !slices.Contains(groups, primary) {
		primary, err = strconv.Atoi(account.Gid)
	}
	if err != nil {
		return 0, nil, fmt.Errorf("look up the groups of %s: %w", owner.Name, err)
	}
	return primary, groups, nil
}
