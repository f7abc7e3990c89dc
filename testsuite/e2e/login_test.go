package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// The guest of `make test-vm` has the real sshd. Here a shell stands in for it, and calls what its PAM lines do.
func TestLoginJoinsAJobOrIsRefusedWithNoDaemon(t *testing.T) {
	needRoot(t)
	c := prepare(t, "n=2xT4")
	c.write("passwd", testUsers+"boss:x:60003:60003::/:/bin/sh\nhelper:x:60004:60004::/:/bin/sh\n")
	c.write("group", "root:x:0:\nops:x:60100:boss\nwheel:x:60101:helper\n")
	c.withMounts("mount --bind passwd /etc/passwd; mount --bind group /etc/group")
	c.configure("operators = 'ops'")
	c.start()
	login := func(action, phase, name, then string) result {
		line := `env PAM_SERVICE=sshd PAM_TYPE=` + phase + ` PAM_USER="$1" tessel-launch ` + action + ` "$TESSEL_DIR"; ` + then
		return finish(c.program(append(c.wrapper, "sh", "-c", line, "sh", name)...))
	}
	refused := func(name string) bool { return login("refuse-without-job", "account", name, "exit").status == 0 }

	withGPU := c.as(author).submit("-g 1", gate("end"))
	c.reach(withGPU, "running")
	c.reach(c.as(author).submit("-g 0", gate("end")), "running")
	c.reach(c.as(&syscall.Credential{Uid: 60003, Gid: 60003}).submit("-g 1", gate("end")), "running")
	paths := []string{c.nodes()[0].GPUs[0].DevicePath, c.nodes()[0].GPUs[1].DevicePath}
	c.ok("down")
	for name, want := range map[string]bool{"editor": true, "author": false, "root": false, "boss": false, "helper": false, "daemon": false, "unknown": false} {
		if refused(name) != want {
			t.Errorf("%s: want refused to be %v", name, want)
		}
	}
	for _, name := range []string{"root", "boss", "editor"} {
		equal(t, login("join-job", "open_session", name, "grep -c job- /proc/self/cgroup").stdout, "0\n")
	}
	joined := login("join-job", "open_session", "author", "cat "+strings.Join(paths, " ")+"; sleep 1d >/dev/null 2>&1 & echo $! >pid")
	contains(t, joined.stdout, "this login is in job "+withGPU)
	equal(t, len(opened(t, joined.stderr, paths)), 1)

	config := filepath.Join(c.root, "tessel.toml")
	check(t, os.WriteFile(config, []byte("operators = "), 0o644))
	equal(t, refused("editor"), false)
	check(t, os.WriteFile(config, []byte("operators = 'ops'"), 0o644))

	c.up()
	c.ok("cancel", withGPU)
	c.reach(withGPU, "cancelled")
	equal(t, alive(must(strconv.Atoi(c.await("pid")))), false)
}
