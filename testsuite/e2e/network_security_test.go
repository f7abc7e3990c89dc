package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/api/socket"
	"github.com/tessel-scheduler/tessel/scheduler/gateway"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

func (m *machine) membership() *trust.Membership {
	membership := &trust.Membership{}
	check(m.t, json.Unmarshal(must(os.ReadFile(filepath.Join(m.dir, "membership.json"))), membership))
	return membership
}

// dial opens a plain connection from this machine to the controller's port.
func (m *machine) dial() net.Conn {
	relay := m.program("nsenter", "--net=/run/netns/"+m.namespace, "socat", "-t0", "-", "TCP:"+m.network.head.address+":"+clusterPort)
	near, far := net.Pipe()
	input := must(relay.StdinPipe())
	relay.Stdout = far
	check(m.t, relay.Start())
	go func() { _, _ = io.Copy(input, far); _ = input.Close() }()
	go func() { _, _ = relay.Wait(), far.Close() }()
	m.t.Cleanup(func() { _ = near.Close() })
	return near
}

// uplink lets the test itself speak as this machine, through a port on loopback.
func (m *machine) uplink(membership *trust.Membership) *api.Uplink {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	m.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far := m.dial()
			go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
			go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
		}
	}()
	through := *membership
	through.Controllers = []string{listener.Addr().String()}
	return api.NewUplink(&through)
}

func (m *machine) refusal(membership *trust.Membership) string {
	_, err := m.uplink(membership).Dial(context.Background())
	return fmt.Sprint(err)
}

// post gives the status and the body of the answer to one call in JSON.
func post(conn net.Conn, route, header, body string) string {
	defer conn.Close()
	go fmt.Fprintf(conn, "POST /tessel.v1.%s HTTP/1.1\r\nHost: tessel\r\nContent-Type: application/json\r\n%sContent-Length: %d\r\n\r\n%s", route, header, len(body), body)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(text)
}

func vouchFor(uid uint32, name string) string {
	return fmt.Sprintf("%s: %s\r\n", gateway.Header, gateway.Voucher{Peer: socket.Peer{UID: job.UID(uid)}, Name: name})
}

func TestNetworkTokens(t *testing.T) {
	n := startNetwork(t, "")
	first, second := n.machine("n1"), n.machine("n2")
	refused := func(m *machine, args []string, flags, cause string) {
		t.Helper()
		result := m.join(args, words(flags)...)
		contains(t, result.said(), cause)
		if result.status == 0 {
			t.Errorf("it joined: %+v", result)
		}
	}
	used, brief := n.token(), n.token("--for", "1s")
	equal(t, first.join(used, "--login").status, 0)
	refused(second, used, "--login", "has been used")
	until(t, "the token expires", func() bool {
		return strings.Contains(second.run(append(brief, "--login", "--name", "head")...).said(), "has expired")
	})
	withdrawn := n.token()
	n.head.ok("token", "--withdraw")
	refused(second, withdrawn, "--login", "refuses this machine")

	good := n.token()
	seed, _, _ := strings.Cut(good[2], ".")
	refused(second, []string{"join", good[1], seed + "." + seed}, "--login", "not a controller of this cluster")
	refused(second, []string{"join", good[1], seed}, "--login", "not a whole token")
	refused(second, []string{"join", n.head.address + ":1", good[2]}, "--login", "cannot reach the controller")
	refused(second, good, "--login --name head", "a node on the controller's machine")
	refused(second, good, "--login --name n1", "has joined")
	refused(second, n.token("--name", "n9"), "--login", "--name n9")
	refused(n.head, good, "--login", "a controller of its own")
	holder := &trust.Membership{Credentials: must(must(trust.ParseToken(good[2])).Credentials(time.Now()))}
	contains(t, post(must(second.uplink(holder).Dial(t.Context())), "SchedulerService/ListNodes", vouchFor(0, "root"), "{}"), "403", "a token is for joining")
	equal(t, second.join(good, "--login").status, 0)

	// A reinstalled machine takes its name back, and the old key is no longer any good.
	equal(t, n.machine("n3").join(n.token("--name", "n1"), "--login", "--name", "n1").status, 0)
	first.fails(2, words("queue"), "refuses this machine")
}

func TestNetworkRevokedAndForeignCertificates(t *testing.T) {
	n := startNetwork(t, "")
	node := n.node("n1")
	own := node.membership()
	foreign := *own
	foreign.Certificate = must(must(trust.NewAuthority(time.Now())).Issue("n1", own.Secret.Key(), time.Now(), time.Hour))
	contains(t, node.refusal(&foreign), "refuses this machine")
	equal(t, node.refusal(own), "<nil>")
	if answer := post(node.dial(), "SchedulerService/ListNodes", "", "{}"); strings.Contains(answer, "200") {
		t.Errorf("plain HTTP was served: %s", answer)
	}

	user := node.as(author)
	id := user.submit("-g 1 --on n1", gate("never"))
	user.reach(id, "running")
	open := must(node.uplink(own).Dial(t.Context()))
	n.head.fails(2, words("remove n1"), "1 job", "--force")
	n.head.ok("remove", "--force", "n1")
	if _, err := open.Read(make([]byte, 1)); err == nil {
		t.Error("an open connection outlasted the revocation")
	}
	equal(t, n.head.reach(id, "failed").Reason.Code, "node_lost")
	contains(t, node.refusal(own), "refuses this machine")
	user.fails(2, words("queue"), "refuses this machine")
	equal(t, len(n.head.nodes()), 1)

	// One that was down when it was removed can come back.
	node.ok("down", "--cancel")
	for range 2 {
		equal(t, node.join(n.token(), "--simulate", "n1=2xV100").status, 0)
		user.output("--on n1", "true")
		node.ok("down")
		n.awaitState("n1", "unknown")
		n.head.ok("remove", "n1")
	}
}

func TestNetworkMachineSpeaksOnlyForItself(t *testing.T) {
	n := startNetwork(t, "")
	node, other, login := n.node("n1"), n.node("n2"), n.login()
	node.ok("down")
	report := func(m *machine, name inventory.NodeName, gpus ...inventory.GPU) *api.Link {
		connection := must(api.NewNodeClient(api.Endpoint{Uplink: m.uplink(m.membership())}).Link(t.Context()))
		check(t, connection.Send(link.Message{Report: &link.Report{Node: link.Node{
			Name: name, Hardware: inventory.Hardware{CPUs: inventory.OneCPU, Memory: inventory.GiB, GPUs: gpus},
		}}}))
		return connection
	}
	for cause, connection := range map[string]*api.Link{
		"may not report for node n2": report(node, "n2"), "may not report for node head": report(node, "head"), "login host": report(login, "login"),
	} {
		if _, err := connection.Receive(); !errors.Is(err, api.ErrRefused) || !strings.Contains(err.Error(), cause) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
	report(node, "n1", inventory.GPU{UUID: inventory.UUID(other.nodes()[2].GPUs[0].UUID), Memory: inventory.GiB})
	until(t, "the other's GPU is left out", func() bool { return strings.Contains(n.head.ok("nodes", "--json"), "since node n2 lists it") })
	equal(t, len(n.head.nodes()[1].GPUs), 0)

	// A user reaches no route of a node's through the shim, and cannot vouch in its place.
	local := func() net.Conn { return must(socket.Dial(filepath.Join(login.dir, "run", "controller.sock"))) }
	contains(t, post(local(), "EnrolService/Renew", "", "{}"), "404")
	contains(t, post(local(), "SchedulerService/..%2ftessel.v1.EnrolService%2fRenew", "", "{}"), "404")
	contains(t, post(local(), "SchedulerService/Greet", vouchFor(author.Uid, "author")+"Connection: "+gateway.Header+"\r\n", "{}"), "root@login")
	head := must(socket.Dial(filepath.Join(n.head.dir, "run", "controller.sock")))
	contains(t, post(head, "SchedulerService/Greet", vouchFor(author.Uid, "author"), "{}"), `"root"`)
	uplink := login.uplink(login.membership())
	contains(t, post(must(uplink.Dial(t.Context())), "SchedulerService/Greet", "", "{}"), "403", "must vouch")
	contains(t, post(must(uplink.Dial(t.Context())), "EnrolService/Renew", vouchFor(author.Uid, "author"), "{}"), "403")
}

func TestNetworkOversizedAndSlowRequestsAreCutOff(t *testing.T) {
	n := startNetwork(t, "")
	login := n.login()
	uplink, voucher := login.uplink(login.membership()), vouchFor(author.Uid, "author")
	dial := func() net.Conn { return must(uplink.Dial(t.Context())) }
	contains(t, post(dial(), "SchedulerService/Submit", voucher, `{"key":"`+strings.Repeat("x", 17<<20)+`"}`), "resource_exhausted")
	contains(t, post(dial(), "SchedulerService/Greet", voucher+"Padding: "+strings.Repeat("x", 1<<17)+"\r\n", "{}"), "431")

	begun := "POST /tessel.v1.SchedulerService/Submit HTTP/1.1\r\nHost: tessel\r\nContent-Type: application/json\r\n" + voucher
	var slow sync.WaitGroup
	for _, one := range []struct {
		conn net.Conn
		text string
	}{{login.dial(), ""}, {dial(), begun}, {dial(), begun + "Content-Length: 100\r\n\r\n{"}} {
		slow.Go(func() {
			_ = one.conn.SetDeadline(time.Now().Add(patience))
			if one.text != "" {
				fmt.Fprint(one.conn, one.text)
			}
			if _, err := io.ReadAll(one.conn); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("after %q the connection stayed open", one.text)
			}
		})
	}
	// A call that only waits for its answer is not slow.
	user := login.as(author)
	id := user.submit("", gate("end"))
	waiter := user.command("wait", id)
	var said strings.Builder
	waiter.Stderr = &said
	check(t, waiter.Start())
	slow.Wait()
	n.head.files().open("end")
	check(t, waiter.Wait())
	equal(t, said.String(), "")
}
