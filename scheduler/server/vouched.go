package server

import (
	"fmt"
	"math"
	"os/user"
	"strconv"

	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// readOnlyUID is the uid of a caller who may only look. The kernel never gives it to a process, so it owns no job.
const readOnlyUID = job.UID(math.MaxUint32)

// vouchedCaller is the user of another machine.
func (d *directory) vouchedCaller(from *origin) controller.Caller {
	var barred error
	network, known, name := d.Network(), d.lookUp(from.UID), job.Printable(from.Name)
	trusted := network.trusts(from.machine())
	number := strconv.FormatUint(uint64(from.UID), 10)
	switch {
	case !trusted && (from.UID < network.MinUID || socket.Own(from.UID)):
		barred = fmt.Errorf("uid %d of %s may only look; work as an ordinary user, or see operators_from and min_uid under [cluster]", from.UID, from.machine())
	case name == "" || name == number || len(name) > maxNameBytes || from.UID == readOnlyUID:
		barred = fmt.Errorf("uid %d has no name on %s, so it may only look; add the user there", from.UID, from.machine())
	case known.name != number && known.name != name:
		barred = fmt.Errorf("uid %d is %s on %s, but %s on the controller's machine; give each user one uid everywhere", from.UID, name, from.machine(), known.name)
	case known.name == number && isTaken(name):
		barred = fmt.Errorf("%s is uid %d on %s, but has another on the controller's machine; give each user one uid everywhere", name, from.UID, from.machine())
	default:
		return controller.Caller{User: job.User{UID: from.UID, GID: from.GID, Name: name}, Operator: trusted && known.isOperator(from.Peer)}
	}
	return controller.Caller{User: job.User{UID: readOnlyUID, Name: fmt.Sprintf("%.32s@%s", name, from.machine())}, Barred: barred}
}

const maxNameBytes = 256

func isTaken(name string) bool {
	_, err := user.Lookup(name)
	return err == nil
}
