package e2e

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestNetworkNothingListensUntilConfigured(t *testing.T) {
	n := newNetwork(t)
	head := n.head
	head.flags = words("--simulate head=1xT4")
	head.start()
	listening := func() string { return n.shell("ip", "netns", "exec", head.namespace, "ss", "-Hltn") }
	equal(t, listening(), "")
	head.fails(2, words("token"), "--listen")
	head.ok("up", "--listen", ":"+clusterPort)
	contains(t, listening(), ":"+clusterPort)
	head.as(author).fails(2, words("token"), "only root")
	n.node("n1")
	head.ok("up", "--listen", "off")
	equal(t, listening(), "")
}

func TestNetworkUsersWorkFromAnyMachineWithNoSharedDisk(t *testing.T) {
	n := startNetwork(t, "")
	node, login := n.node("n1"), n.login()
	user := login.as(author)
	contains(t, strings.Join(words(user.ok("machines")), " "), "login login", "n1 node")
	equal(t, len(user.nodes()), 2)

	id := user.submit("-g 1 --model v100", "id -un; hostname; "+gate("end")+"; echo done")
	n.head.reach(id, "running")
	equal(t, decode[struct{ User string }](n.head.cluster, "show", id).User, "author")
	follower := user.command("logs", "-f", id)
	var followed bytes.Buffer
	follower.Stdout = &followed
	check(t, follower.Start())
	equal(t, user.ok("exec", id, "--", "sh", "-c", "id -u; hostname"), "60001\nn1\n")
	equal(t, node.as(author).ok("exec", id, "--", "hostname"), "n1\n")
	login.as(editor).fails(2, words("cancel "+id), "belongs to author")
	login.as(editor).fails(2, words("logs "+id), "belongs to author")
	node.files().open("end")
	check(t, follower.Wait())
	equal(t, followed.String(), "author\nn1\ndone\n")
	equal(t, len(must(os.ReadDir(user.work))), 0)

	run, input := user.runLine("-g 1 --model v100", "cat; exit 7"), noise(4<<20)
	run.Stdin = bytes.NewReader(input)
	if result := finish(run); result.status != 7 || result.stdout != string(input) {
		t.Errorf("status %d, %d bytes: %s", result.status, len(result.stdout), result.stderr)
	}
}

func TestNetworkOtherSchedulersCommandsWorkOnAJoinedMachine(t *testing.T) {
	n := startNetwork(t, "")
	n.node("n1")
	login := n.login()
	user := login.as(author)
	equal(t, user.ok(words("srun -Q --gres=gpu:v100:1 hostname")...), "n1\n")
	equal(t, user.ok(words("salloc -Q --gres=gpu:v100:1 tessel srun hostname")...), "n1\n")
	user.ok("sbatch", "-W", "--gres=gpu:v100:1", "--wrap", "squeue -h -j $SLURM_JOB_ID -o '%u %N'")
	equal(t, user.ok("logs", "3"), "author n1\n")
	equal(t, user.ok(words("sacct -nXP -j 3 -o State")...), "COMPLETED\n")
	equal(t, user.ok("bjobs", "-noheader", "-o", "stat exec_host", "3"), "DONE n1\n")
	contains(t, user.ok("sinfo", "-N"), "n1")
	login.plug(false)
	defer login.plug(true)
	user.fails(1, words("squeue"), "Unable to contact slurm controller")
}

func TestNetworkMultiNodeJob(t *testing.T) {
	n := startNetwork(t, "")
	nodes, user := []*machine{n.node("n1"), n.node("n2"), n.node("n3")}, n.login().as(author)
	// Each task tells the first node its host, at the address and port that torchrun would use.
	// The tasks can end before the listener has taken any connection, so the file is made first.
	user.write("job.sh", `#!/bin/sh
#SBATCH --nodes=3 --gres=gpu:v100:2
: >heard
socat -u TCP-LISTEN:$MASTER_PORT,fork,reuseaddr OPEN:heard,creat,append &
srun sh -c 'hostname | socat -u - TCP:$MASTER_ADDR:$MASTER_PORT,retry=600,interval=0.1'
until [ $(wc -l <heard) = 3 ]; do sleep 0.02; done
kill $!
sort heard
`)
	id := strings.TrimSpace(user.ok("submit", "job.sh"))
	user.ok("wait", id)
	equal(t, user.ok("logs", id), "n1\nn2\nn3\n")

	id = user.submit("--nodes 3 -g 2 --each-node", "echo $$ >pid; "+gate("fail")+"; exit 4")
	pid := must(strconv.Atoi(nodes[0].files().await("pid")))
	nodes[2].files().open("fail")
	contains(t, user.ends(id, "failed", "exit", 4).Reason.Text, "n3")
	equal(t, alive(pid), false)
}

func TestNetworkInteractiveJobEndsWithItsClientAndNotWithItsShim(t *testing.T) {
	n := startNetwork(t, "")
	node, login := n.node("n1"), n.login()
	client := login.as(author).runLine("-g 1 --model v100", "while read line; do echo $line >>heard; done")
	input := must(client.StdinPipe())
	check(t, client.Start())
	fmt.Fprintln(input, "before")
	node.files().await("heard")
	login.ok("down")
	login.up()
	fmt.Fprintln(input, "after")
	until(t, "the job hears again", func() bool { return node.files().read("heard") == "before\nafter\n" })
	check(t, client.Process.Kill())
	_ = client.Wait() // It was killed.
	contains(t, n.head.reach("1", "cancelled").Reason.Text, "client went away")
}

func TestNetworkOtherMachinesHaveNoRootOrOperatorsByDefault(t *testing.T) {
	n := startNetwork(t, `operators = "root"`)
	login := n.login()
	id := n.head.submit("-g 1", gate("end"))
	operator, system := login.as(&syscall.Credential{Uid: author.Uid}), login.as(&syscall.Credential{Uid: 1, Gid: 1})
	for _, caller := range []*cluster{login.cluster, system} {
		equal(t, caller.listed(""), id)
		caller.fails(2, words("submit -- true"), "may only look", "operators_from")
		caller.fails(2, words("cancel "+id), "may only look")
		caller.fails(2, words("logs "+id), "belongs to root")
		caller.fails(2, words("exec "+id+" -- true"), "belongs to root")
	}
	for _, caller := range []*cluster{login.cluster, operator} {
		caller.fails(2, words("drain head"), "operators_from")
		caller.fails(2, words("token"), "operators_from")
	}
	login.as(stranger).fails(2, words("submit -- true"), "has no name on login")
	// Nor does a group that the user is not in reach the job.
	equal(t, operator.output("", "id -G"), "60001\n")

	n.head.configure("operators = \"root\"\n[cluster]\noperators_from = [\"log*\"]")
	n.head.ok("reload")
	operator.ok("drain", "head")
	login.ok("cancel", id)
	contains(t, n.machine("login2").join(n.token(), "--login").said(), "token --name login2")
}

func TestNetworkUIDThatMeansSomeoneElseIsRefused(t *testing.T) {
	n := startNetwork(t, "")
	node, login := n.node("n1"), n.login()
	check(t, os.WriteFile(node.passwd, []byte("root:x:0:0::/:/bin/sh\nguest:x:60001:60001::/:/bin/sh\n"), 0o644))
	for user, cause := range map[*syscall.Credential]string{author: "is guest on this node, and not author", editor: "knows no user with uid 60002"} {
		c := login.as(user)
		contains(t, c.reach(c.submit("--on n1", "touch ran"), "failed").Reason.Text, cause)
	}
	equal(t, len(must(os.ReadDir(node.disk))), 0)
	node.as(author).fails(2, words("submit -- true"), "is guest on n1, but author on the controller's machine")
	contains(t, n.head.reach(n.head.submit("--on n1", "true"), "failed").Reason.Text, "runs no jobs as root")
}

func TestNetworkPartitionHeals(t *testing.T) {
	n := startNetwork(t, "")
	node := n.node("n1")
	user := n.head.as(author)
	ends, cancelled := user.submit("-g 1 --on n1", gate("end")+"; echo ran >>runs; exit 3"), user.submit("-g 1 --on n1", gate("never"))
	user.reach(ends, "running")
	user.reach(cancelled, "running")
	node.plug(false)
	node.files().open("end")
	user.ok("cancel", cancelled)
	n.awaitState("n1", "unknown")
	equal(t, user.show(ends).State+user.show(cancelled).State, "runningstopping")
	node.as(author).fails(1, words("submit -- true"), "cannot reach the controller")
	node.plug(true)
	user.ends(ends, "failed", "exit", 3)
	user.reach(cancelled, "cancelled")
	equal(t, node.files().read("runs"), "ran\n")
	equal(t, node.as(author).output("-g 2 --on n1", "echo back"), "back\n")
}

func TestNetworkNodeReboots(t *testing.T) {
	n := startNetwork(t, "")
	node := n.node("n1")
	user := n.head.as(author)
	lost := user.submit("-g 2 --on n1", gate("never"))
	user.reach(lost, "running")
	next := user.submit("-g 2 --on n1", "true")
	n.shell(append(node.wrapper, filepath.Join(bin, "tessel"), "sim", "reboot", "n1", "--dir", node.dir)...)
	equal(t, user.reach(lost, "failed").Reason.Code, "node_lost")
	user.ok("wait", next)
}

func TestNetworkEnrolmentOutlastsTheControllerAndCertificatesRenew(t *testing.T) {
	n := startNetwork(t, "[cluster]\ncertificate_life = \"12s\"")
	node := n.node("n1")
	first := node.membership()
	until(t, "the first certificate has expired", func() bool { return node.membership().Expires().Sub(first.Expires()).Seconds() > 12 })
	n.head.crash("controller")
	n.head.up()
	node.ok("down")
	node.up()
	equal(t, node.as(author).output("--on n1", "hostname"), "n1\n")
	contains(t, node.refusal(first), "refuses this machine")
}
