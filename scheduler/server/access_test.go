package server

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"connectrpc.com/connect"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/api/tesselv1/tesselv1connect"
	"github.com/tessel-scheduler/tessel/scheduler/gateway"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

// unlistedUID is too high to be in the directory of the machine that runs the tests.
const unlistedUID = job.UID(3_999_999_001)

const (
	submitPath = tesselv1connect.SchedulerServiceSubmitProcedure
	linkPath   = tesselv1connect.NodeServiceLinkProcedure
	joinPath   = tesselv1connect.EnrolServiceJoinProcedure
)

func TestLocalCallerReachesOnlyItsOwnRoutes(t *testing.T) {
	for _, c := range []struct {
		uid     job.UID
		path    string
		allowed bool
	}{
		{unlistedUID, submitPath, true},
		{unlistedUID, linkPath, false},
		{0, linkPath, true},
		{0, joinPath, false},
	} {
		if err := checkLocal(c.path, socket.Peer{UID: c.uid}); (err == nil) != c.allowed {
			t.Errorf("uid %d at %s: got %v", c.uid, c.path, err)
		}
	}
}

func TestRemoteCallerReachesOnlyItsOwnRoutes(t *testing.T) {
	const tokenHolder = ""
	voucher := gateway.Voucher{Peer: socket.Peer{UID: unlistedUID}, Name: "ann"}.String()
	for _, c := range []struct {
		machine       inventory.NodeName
		path, voucher string
		allowed       bool
	}{
		{tokenHolder, joinPath, "", true},
		{tokenHolder, linkPath, "", false},
		{tokenHolder, submitPath, voucher, false},
		{"a", joinPath, "", false},
		{"a", linkPath, "", true},
		{"a", linkPath, voucher, false},
		{"a", submitPath, voucher, true},
		{"a", submitPath, "", false},
		{"a", submitPath, "not a voucher", false},
	} {
		request := httptest.NewRequest(http.MethodPost, c.path, nil)
		request.Header.Set(gateway.Header, c.voucher)
		if _, err := checkRemote(request, &remoteConn{holder: trust.Holder{Name: c.machine}}); (err == nil) != c.allowed {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func testAccess() Access {
	return Access{
		Operators: func() string { return "" }, NamesGroups: func() bool { return false },
		Network: func() Network { return Network{MinUID: 1000, OperatorsFrom: []policy.Glob{"admin*"}} },
	}
}

func TestMachineIsBelievedOnlyForUsersThatItMayActFor(t *testing.T) {
	users := &directory{Access: testAccess(), entries: map[job.UID]userEntry{}}
	for _, c := range []struct {
		machine  inventory.NodeName
		uid      job.UID
		name     string
		operator bool
		barred   string
	}{
		{machine: "gpu1", uid: unlistedUID, name: "only-on-gpu1"},
		{machine: "admin1", uid: 0, name: "root", operator: true},
		{machine: "gpu1", uid: 0, name: "root", barred: "operators_from"},
		{machine: "gpu1", uid: 999, name: "service", barred: "min_uid"},
		{machine: "gpu1", uid: unlistedUID, barred: "has no name"},
		{machine: "gpu1", uid: unlistedUID, name: "root", barred: "has another on the controller's machine"},
		{machine: "admin1", uid: 0, name: "ann", barred: "but root on the controller's machine"},
	} {
		caller := users.vouchedCaller(&origin{
			Voucher: gateway.Voucher{Peer: socket.Peer{UID: c.uid}, Name: c.name}, remote: &remoteConn{holder: trust.Holder{Name: c.machine}},
		})
		believed := c.barred == ""
		if (caller.Barred == nil) != believed || (caller.UID == c.uid) != believed || caller.Operator != c.operator ||
			!strings.Contains(fmt.Sprint(caller.Barred), c.barred) {
			t.Errorf("%+v: got %+v", c, caller)
		}
	}
}

func TestRootlessInstanceServesNoOtherUser(t *testing.T) {
	users := &directory{Access: testAccess(), entries: map[job.UID]userEntry{}}
	ctx := context.WithValue(t.Context(), originKey{}, &origin{Voucher: gateway.Voucher{Peer: socket.Peer{UID: unlistedUID}}})
	if caller, err := users.caller(ctx); err != nil || caller.UID != unlistedUID || caller.Operator {
		t.Errorf("a shared instance gave %+v and %v", caller, err)
	}
	users.SingleUser = true
	if _, err := users.caller(ctx); connect.CodeOf(err) != connect.CodePermissionDenied {
		t.Errorf("a rootless instance gave %v", err)
	}
}

type idleConn struct {
	net.Conn
	closed bool
}

func (c *idleConn) Close() error {
	c.closed = true
	return nil
}

func TestHostWithTooManyHandshakesLosesOnlyItsOwnOldest(t *testing.T) {
	var pending pendingHandshakes
	var otherHost, finished idleConn
	pending.add("other", &otherHost)
	finish := pending.add("busy", &finished)
	finish()
	conns := make([]idleConn, maxHandshakesPerHost+1)
	for i := range conns {
		pending.add("busy", &conns[i])
	}
	for i, conn := range conns {
		if conn.closed != (i == 0) {
			t.Errorf("connection %d: closed is %t", i, conn.closed)
		}
	}
	if otherHost.closed || finished.closed {
		t.Error("a connection of another host, or one that had finished its handshake, was closed")
	}
}
