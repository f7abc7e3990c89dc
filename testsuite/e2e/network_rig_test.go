package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// network is machines on one host. Each has its own network namespace, instance, users and work folder.
type network struct {
	t testing.TB
	// hub is the namespace with the bridge that joins them.
	hub   string
	head  *machine
	count int
}

type machine struct {
	*cluster
	network                  *network
	name, namespace, address string
	// disk is where its work folder really is, and passwd its list of users.
	disk, passwd string
}

const clusterPort = "7411"

// The users that each machine knows.
var (
	author = &syscall.Credential{Uid: 60001, Gid: 60001}
	editor = &syscall.Credential{Uid: 60002, Gid: 60002}
)

const testUsers = "root:x:0:0::/root:/bin/sh\nauthor:x:60001:60001::/:/bin/sh\neditor:x:60002:60002::/:/bin/sh\ndaemon:x:1:1::/:/bin/sh\n"

// `make test-cluster` runs the tests that use this.
func newNetwork(t *testing.T) *network {
	if os.Getenv("TESSEL_TEST_CLUSTER") == "" {
		skip(t, "needs network namespaces; run make test-cluster")
	}
	needRoot(t)
	c := prepare(t)
	n := &network{t: t, head: &machine{cluster: c}}
	n.hub = n.namespace("hub")
	n.ip(n.hub, "link add bridge0 up type bridge")
	check(t, os.WriteFile(n.hosts(), []byte("127.0.0.1 localhost\n"), 0o644))
	n.head = n.machine("head")
	return n
}

// startNetwork has a controller with a small node of its own, which GPU jobs for V100s pass over.
func startNetwork(t *testing.T, config string) *network {
	n := newNetwork(t)
	n.head.configure(config)
	n.head.flags = append(n.head.flags, "--simulate", "head=1xT4", "--listen", ":"+clusterPort)
	n.head.start()
	return n
}

// hosts is the file that every machine has as /etc/hosts.
func (n *network) hosts() string { return filepath.Join(n.head.root, "hosts") }

// resolveNames lets the machines find each other by name, which Tessel itself does not need.
func (n *network) resolveNames(machines ...*machine) {
	text := "127.0.0.1 localhost\n"
	for _, m := range machines {
		text += m.address + " " + m.name + "\n"
	}
	check(n.t, os.WriteFile(n.hosts(), []byte(text), 0o644))
}

func (n *network) shell(line ...string) string {
	n.t.Helper()
	result := finish(n.head.program(line...))
	if result.status != 0 {
		n.t.Fatalf("%q: %+v", line, result)
	}
	return result.stdout
}

func (n *network) ip(namespace, line string) {
	n.t.Helper()
	n.shell(append([]string{"ip", "-n", namespace}, words(line)...)...)
}

func (n *network) namespace(name string) string {
	name = filepath.Base(n.head.root) + "-" + name
	n.shell("ip", "netns", "add", name)
	n.t.Cleanup(func() { n.shell("ip", "netns", "delete", name) })
	n.ip(name, "link set lo up")
	return name
}

// machine starts nothing. Its daemons and jobs see its own disk at the work folder, and its clients see none of them.
func (n *network) machine(name string) *machine {
	n.count++
	c := *n.head.cluster
	own := filepath.Join(c.root, name)
	m := &machine{&c, n, name, n.namespace(name), fmt.Sprint("192.0.2.", n.count), own + "-disk", own + "-passwd"}
	c.dir, c.flags = own+"-state", nil
	check(n.t, os.Mkdir(m.disk, 0o755))
	check(n.t, os.Chmod(m.disk, fs.ModeSticky|0o777))
	check(n.t, os.WriteFile(m.passwd, []byte(testUsers), 0o644))
	n.ip(n.hub, fmt.Sprintf("link add %s up master bridge0 type veth peer name eth0 netns %s", name, m.namespace))
	n.ip(m.namespace, fmt.Sprintf("address add %s/24 dev eth0", m.address))
	n.ip(m.namespace, "link set eth0 up")
	c.withMounts(fmt.Sprintf("mount --bind %s /etc/passwd; mount --bind %s /etc/hosts; mount --bind %s %s; hostname %s", m.passwd, n.hosts(), m.disk, c.work, name))
	// Not `ip netns exec`, which would hide the cgroups.
	c.wrapper = slices.Concat([]string{"nsenter", "--net=/run/netns/" + m.namespace, "unshare", "--uts"}, c.wrapper)
	return m
}

// token gives the arguments of a join. The machines have no DNS, so only the address is kept.
func (n *network) token(flags ...string) []string {
	line := words(n.head.ok(append([]string{"token"}, flags...)...))
	addresses := strings.Split(line[2], ",")
	line[2] = addresses[len(addresses)-1]
	return line[1:4]
}

func (m *machine) join(args []string, flags ...string) result {
	m.t.Cleanup(func() {
		m.ok("down", "--cancel")
		m.checkNothingLeft()
	})
	return m.run(slices.Concat(args, flags)...)
}

func (n *network) joined(name string, flags ...string) *machine {
	n.t.Helper()
	m := n.machine(name)
	if result := m.join(n.token(), flags...); result.status != 0 {
		n.t.Fatalf("join: %+v", result)
	}
	return m
}

func (n *network) node(name string) *machine { return n.joined(name, "--simulate", name+"=2xV100") }
func (n *network) login() *machine           { return n.joined("login", "--login") }

// plug connects it to the others, or drops all that it sends and is sent.
func (m *machine) plug(in bool) {
	m.network.ip(m.network.hub, "link set "+m.name+map[bool]string{true: " master bridge0", false: " nomaster"}[in])
}

// files reads and writes the machine's own disk.
func (m *machine) files() *cluster {
	c := *m.cluster
	c.work = m.disk
	return &c
}

func (n *network) awaitState(name, state string) {
	n.t.Helper()
	until(n.t, name+" is "+state, func() bool {
		return slices.ContainsFunc(n.head.nodes(), func(node nodeJSON) bool { return node.Name == name && node.State == state })
	})
}
