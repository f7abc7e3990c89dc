package e2e

import (
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestJobRunsAsItsSubmitter(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	const who = "id -u; id -g; id -G; grep CapEff /proc/self/status | tr -d 0; stat -c %u tessel-$TESSEL_JOB_ID.out"
	groups := strings.Join(must(must(user.LookupId("65534")).GroupIds()), " ")
	for credential, want := range map[*syscall.Credential]string{
		nobody: "65534 65534 " + groups + " CapEff: 65534", stranger: "54321 54321 54321 CapEff: 54321",
	} {
		if diff := cmp.Diff(words(want), words(c.as(credential).output("", who))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestPathsAreOpenedAsTheUser(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	secret := filepath.Join(c.root, "secret")
	check(t, os.WriteFile(secret, []byte("root's"), 0o600))
	j := c.ends(c.as(nobody).submit("-o "+secret, "echo overwritten"), "failed", "launch_failed", -1)
	contains(t, j.Reason.Text, secret, "permission denied")
	id := c.as(nobody).submit("-o out", "rm out; ln -s "+secret+" out")
	c.ok("wait", id)
	for _, reader := range []*cluster{c, c.as(nobody)} {
		reader.fails(1, []string{"logs", id}, "permission denied")
	}
	if text := string(must(os.ReadFile(secret))); text != "root's" {
		t.Errorf("the file now holds %q", text)
	}
}

func TestOnlyOwnersAndOperatorsTouchAJob(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=1xT4")
	c.configure(`operators = "daemon"`)
	c.start()
	gid := uint32(must(strconv.Atoi(must(user.LookupGroup("daemon")).Gid)))
	owner, other, operator := c.as(nobody), c.as(stranger), c.as(&syscall.Credential{Uid: 54322, Gid: 54322, Groups: []uint32{gid}})
	c.write("job.sh", "echo output >&2; sleep 1000 # SECRET")
	running := strings.TrimSpace(owner.ok("submit", "-g", "1", "--env", "KEY=SECRET", "job.sh", "SECRET"))
	held := owner.submit("--hold", "SECRET")
	c.await("tessel-1.out")
	c.reach(running, "running")
	for _, line := range []string{"cancel 1", "signal 1 KILL", "logs 1", "logs -f 2", "hold 2", "release 2", "cancel 2", "cancel -u nobody"} {
		other.fails(2, words(line), "belongs to nobody")
	}
	other.ok("cancel", "--state", "running,held")
	contains(t, owner.ends(owner.submit("-o /SECRET/out", "true"), "failed", "launch_failed", -1).Reason.Text, "SECRET")
	for _, line := range []string{"show 3 --json", "why 3", "queue --all --json", "show 1", "show 1 --json", "queue --json", "events --json", "why 2"} {
		if text := other.ok(words(line)...); strings.Contains(text, "SECRET") {
			t.Errorf("%s tells another user:\n%s", line, text)
		}
	}
	if found := finish(other.program("grep", "-rls", "-D", "skip", "SECRET", c.dir, filepath.Join(c.dir, "nodes/n/scripts/1.1"))).stdout; found != "" {
		t.Errorf("another user can read %s", found)
	}
	if c.show(running).State != "running" || c.show(held).State != "held" {
		t.Fatal("another user changed a job")
	}
	contains(t, operator.ok("logs", running)+operator.ok("show", running), "output\n", "job.sh SECRET")
	operator.ok("hold", held)
	owner.fails(2, []string{"release", held}, "only an operator")
	operator.ok("cancel", running)
	c.ok("cancel", "-u", "nobody")
	contains(t, c.reach(running, "cancelled").Reason.Text+c.reach(held, "cancelled").Reason.Text, "by 54322", "by root")
}

func TestOnlyRootMayActAsANodeOrStopTheInstance(t *testing.T) {
	needRoot(t)
	c := start(t, "n=1xT4")
	other := c.as(nobody)
	other.dir = filepath.Join(c.root, "other")
	finish(other.program("mkdir", "-p", filepath.Join(other.dir, "run")))
	check(t, os.Symlink(filepath.Join(c.dir, "run/controller.sock"), filepath.Join(other.dir, "run/controller.sock")))
	shim := other.command("shim", "--simulate", "rogue=1xT4")
	shim.Stderr = must(os.Create(filepath.Join(c.work, "log")))
	check(t, shim.Start())
	until(t, "the shim is refused", func() bool { return strings.Contains(c.read("log"), "may act as a node") })
	_, _ = shim.Process.Signal(syscall.SIGTERM), shim.Wait()
	c.as(nobody).fails(1, words("down --cancel"), "sudo")
	if nodes := c.nodes(); len(nodes) != 1 || nodes[0].State != "up" {
		t.Errorf("the nodes are %+v", nodes)
	}
}

func TestRootlessInstanceServesOneUser(t *testing.T) {
	c := prepare(t, "n=2xT4").rootless()
	contains(t, c.start(), "only you", "advisory")
	j := c.reach(c.submit("-g 1", "tessel sim burn --for 0s"), "succeeded")
	if node := c.nodes()[0]; node.Fence != "advisory" || node.GPUs[0].DevicePath != "" || j.Attempts[0].Devices[0].MemoryLimit != "advisory" {
		t.Errorf("%+v", node)
	}
	if os.Geteuid() != 0 {
		return
	}
	c.as(nil).fails(2, words("submit true"), "nothing was sent")
	c.as(stranger).fails(2, words("submit true"), "another user's")
}

func TestRootJobsCanBeRefused(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=1xT4")
	c.configure("allow_root = false")
	c.start()
	contains(t, c.ends(c.submit("", "true"), "failed", "launch_failed", -1).Reason.Text, "allow_root")
	c.as(nobody).output("", "true")
}

func TestWhatAnotherUserCouldReplaceIsRefused(t *testing.T) {
	c := prepare(t, "n=1xT4")
	open := filepath.Join(c.root, "open")
	check(t, os.Mkdir(open, 0o755))
	check(t, os.Chmod(open, 0o777))
	check(t, os.Symlink(open, filepath.Join(c.root, "link")))
	for _, folder := range []string{filepath.Join(open, "t"), filepath.Join(c.root, "link/t")} {
		for _, command := range words("up controller shim down") {
			c.fails(1, []string{command, "--dir", folder}, "others can write to "+open)
		}
	}
	c.configure("")
	check(t, os.Chmod(filepath.Join(c.root, "tessel.toml"), 0o666))
	c.fails(2, append(words("up"), c.flags...), "tessel.toml", "another user could replace it")
	if os.Geteuid() == 0 {
		check(t, os.Chmod(open, fs.ModeSticky|0o777))
		check(t, os.Chown(open, int(nobody.Uid), 0))
		c.fails(1, []string{"up", "--dir", filepath.Join(open, "t")}, "belongs to uid 65534")
	}
	c.checkNothingLeft()
}
