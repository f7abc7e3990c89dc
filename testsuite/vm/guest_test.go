package vm

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
)

// guestState is what the steps hand on. Each begins where the last left the machine.
type guestState struct {
	mode           string
	early, running probeJob
}

type step struct {
	name  string
	run   func(*guestState, shell)
	where bootFilter
}

// bootFilter says where a step runs. Those that do not depend on the kind of cgroups are shared out, since the boots run side by side.
type bootFilter int

const (
	everyBoot bootFilter = iota
	onV2
	elsewhere
)

const rebootMark = "/root/rebooted"

func TestGuest(t *testing.T) {
	s := &guestState{mode: guestMode()}
	if s.mode == "" {
		t.Skip("it changes the whole machine, so it runs only in the guest")
	}
	steps := []step{
		{"CgroupsAreAsAskedFor", (*guestState).cgroups, everyBoot},
		{"UpWithoutThePackage", (*guestState).upWithoutPackage, onV2},
		{"Install", (*guestState).install, everyBoot},
		{"InstanceCarriesOn", (*guestState).carriesOn, onV2},
		{"TwoUsersAreFencedApart", (*guestState).twoUsers, everyBoot},
		{"JobInheritsNoSandbox", (*guestState).noSandbox, everyBoot},
		{"OutOfMemory", (*guestState).outOfMemory, everyBoot},
		{"MemoryPressure", (*guestState).memoryPressure, everyBoot},
		{"SelfTest", (*guestState).selfTest, onV2},
		{"DaemonReload", (*guestState).daemonReload, everyBoot},
		{"RestartEachUnit", (*guestState).restarts, everyBoot},
		{"Watchdog", (*guestState).watchdog, elsewhere},
		{"ControllerIsConfined", (*guestState).confined, elsewhere},
		{"Upgrade", (*guestState).upgrade, onV2},
		{"HeldGPUsAreClosedToLogins", (*guestState).heldGPUs, everyBoot},
		{"LoginFence", (*guestState).loginFence, everyBoot},
		{"LoginJoinsItsJob", (*guestState).loginJoinsJob, everyBoot},
		{"UserOfNSSWithASquashedHome", (*guestState).remoteUser, onV2},
		{"Reboot", (*guestState).reboot, onV2},
		{"StatusNeedsNoPrivilege", (*guestState).unprivilegedStatus, elsewhere},
		{"UpAndDownWithoutDBus", (*guestState).withoutDBus, elsewhere},
		{"DownCancel", (*guestState).downCancel, elsewhere},
		{"RPM", (*guestState).rpm, elsewhere},
		{"Join", (*guestState).join, elsewhere},
		{"Tarball", (*guestState).tarball, elsewhere},
	}
	if _, err := os.Stat(rebootMark); err == nil {
		steps = []step{
			{"AfterTheReboot", (*guestState).afterReboot, onV2},
			{"RemovalKeepsJobsAndData", (*guestState).removal, onV2},
			{"DownCancel", (*guestState).downCancel, onV2},
		}
	}
	for _, step := range steps {
		if step.where != everyBoot && (step.where == onV2) != (s.mode == "v2") {
			continue
		}
		if !t.Run(step.name, func(t *testing.T) { step.run(s, shell{t, "root"}) }) {
			_, _ = shell{t, "root"}.try("journalctl -n 60 --no-pager >/dev/ttyS0; systemd-cgls --no-pager >/dev/ttyS0")
			return
		}
	}
	if os.Remove(rebootMark+".soon") == nil {
		// The shutdown may reach these processes before they end, which must not pass for a failure.
		signal.Ignore(syscall.SIGTERM)
		shell{t, "root"}.run("trap '' TERM; touch " + rebootMark + "; systemctl --no-block reboot")
		return
	}
	fmt.Println(passed)
}

func (s *guestState) cgroups(root shell) {
	mounts := root.run("cut -d' ' -f3 /proc/mounts | grep cgroup | sort -u")
	root.equal(mounts, map[string]string{"v2": "cgroup2", "v1": "cgroup", "hybrid": "cgroup cgroup2"}[s.mode])
}

func (s *guestState) upWithoutPackage(root shell) {
	root.run("cp /share/tessel /usr/bin/tessel")
	root.says("tessel up --simulate "+node, "does not survive a reboot", "hard fence")
	s.early = root.as("first").startProbeJob("early")
	root.has(root.ask(s.early, "cat /proc/self/cgroup"), ".scope/")
	root.as("first").submit("-g 0 --hold --name waited", "true")
}

func (s *guestState) install(root shell) {
	// Another scheduler's package is there first.
	root.run(`mkdir -p other/DEBIAN other/usr/bin other/usr/share/man/man1; touch other/usr/bin/qsub other/usr/share/man/man1/qsub.1.gz
		printf 'Package: other\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n' >other/DEBIAN/control
		dpkg-deb -Znone -b other; dpkg --force-unsafe-io -i other.deb /share/first.deb`)
	root.run("test -f /usr/share/man/man1/tessel-up.1.gz -a -f /usr/share/bash-completion/completions/tessel -a -f /usr/share/tessel/examples/tessel.toml")
	up := "tessel up --listen 127.0.0.1:7411"
	if s.mode != "v2" {
		up += " --simulate " + node
	}
	root.says(up, "survives a reboot", "hard fence")
	root.equal(root.run("systemctl is-enabled "+controller+" "+shim), "enabled enabled")
	root.as("first").run("/usr/lib/tessel/pbs/bin/qstat")
}

func (s *guestState) carriesOn(root shell) {
	root.checkFenced(s.early)
	root.finish(s.early)
	root.as("first").run("tessel release 2; tessel wait 2")
}

func (s *guestState) twoUsers(root shell) {
	s.running = root.as("first").startProbeJob("running")
	mine, theirs := root.ask(s.running, probe), root.as("second").output("-g 3", "id -un; "+probe)
	root.equal(theirs, "second "+opposite(mine))
	root.as("second").fails("tessel cancel " + s.running.id)
}

func (s *guestState) noSandbox(root shell) {
	root.equal(root.ask(s.running, "grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status; cat /proc/self/oom_score_adj; readlink /proc/self/ns/mnt"),
		"NoNewPrivs: 0 Seccomp: 0 -900 "+root.run("readlink /proc/1/ns/mnt"))
	// In no hierarchy may a job, a task or the parent of either be in the shim's unit.
	groups := root.ask(s.running, "cat /proc/self/cgroup /proc/$PPID/cgroup") + root.as("first").run("tessel exec "+s.running.id+" -- sh -c 'cat /proc/self/cgroup /proc/$PPID/cgroup'")
	root.has(groups, jobsUnit)
	if strings.Contains(groups, "tessel-shim") {
		root.Fatal(groups)
	}
}

func (s *guestState) outOfMemory(root shell) {
	second := root.as("second")
	id := second.submit("-g 0 --mem 30M", "tail /dev/zero")
	second.fails("tessel wait " + id)
	root.equal(root.show(id).Reason.Code, "out_of_memory")
	root.says("dmesg", "Memory cgroup out of memory")
	root.checkFenced(s.running)
}

// memoryPressure has a job that asked for nothing exhaust the node, beside a larger one that keeps to its booking.
func (s *guestState) memoryPressure(root shell) {
	daemons := root.pid(controller) + " " + root.pid(shim)
	root.equal(root.run("for pid in "+daemons+"; do cat /proc/$pid/oom_score_adj; done"), "-999 -999")
	second := root.as("second")
	// Three GPUs are booked with 192M, and the running job is within its 200M. The hog is booked at none.
	booked := second.submit("-g 3", "mkfifo held; (head -c 170M /dev/zero; echo >full; cat held) | tail -c 170M >/dev/null")
	second.eventually("ls", "full")
	hog := second.submit("-g 0", "for k in 1 2 3 4; do tail /dev/zero & done; wait")
	second.fails("tessel wait " + hog)
	root.equal(root.show(hog).Reason.Code, "out_of_memory")
	second.says("tessel show "+hog, "furthest over its booking")
	second.run("echo >held; tessel wait " + booked)
	root.checkFenced(s.running)
	root.equal(root.pid(controller)+" "+root.pid(shim), daemons)
}

func (s *guestState) selfTest(root shell) {
	root.says("tessel selftest", "a job holds it", "with the right results", "got only its own GPU", "its neighbour ran on", "the meter saw")
	root.checkFenced(s.running)
}

func (s *guestState) daemonReload(root shell) {
	before := root.ask(s.running, "cat /proc/self/cgroup")
	// Starting a unit has systemd go over its neighbours' cgroups too.
	root.run("systemctl daemon-reload; systemd-run --quiet --wait -p DevicePolicy=closed -p MemoryMax=50M true")
	root.checkFenced(s.running)
	root.equal(root.ask(s.running, "cat /proc/self/cgroup"), before)
}

func (s *guestState) restarts(root shell) {
	root.run("systemctl restart " + controller + " " + shim)
	root.fails("systemctl restart "+jobsUnit, "refused")
	root.checkFenced(s.running)
	root.equal(root.as("second").output("-g 0", probe), "DDDD")
	root.equal(root.show(s.running.id).State, "running")
}

func (s *guestState) watchdog(root shell) {
	const dropIn = "/run/systemd/system/" + shim + ".service.d"
	lastBeat := "systemctl show --value -p WatchdogTimestampMonotonic " + shim
	root.run("mkdir " + dropIn + `; printf '[Service]\nWatchdogSec=3\n' >` + dropIn + "/short.conf; systemctl daemon-reload; systemctl restart " + shim)
	first := root.run(lastBeat)
	root.until("the shim beats", func() bool { return root.run(lastBeat) != first })
	stuck := root.pid(shim)
	root.run("kill -STOP " + stuck)
	root.until("the shim is replaced", func() bool { pid := root.pid(shim); return pid != stuck && pid != "0" })
	root.run("rm -r " + dropIn) // The next reload and restart take that up.
	root.checkFenced(s.running)
}

func (s *guestState) upgrade(root shell) {
	root.run("dpkg --force-unsafe-io -i /share/next.deb")
	for _, unit := range []string{controller, shim} {
		root.equal(root.run("tail -c 5 /proc/"+root.pid(unit)+"/exe"), "next")
	}
	root.checkFenced(s.running)
	root.finish(s.running)
	s.running = root.as("first").startProbeJob("upgraded")
}

const fenceLogins = "[[node]]\nname = '*'\nfence_logins = true"

// login is open all along, and runs each line that it is sent, as a probeJob does.
var login = probeJob{owner: "first", pipe: "login"}

// opposite turns what a job may open into what a login may.
var opposite = strings.NewReplacer("A", "D", "D", "A").Replace

func (s *guestState) heldGPUs(root shell) {
	root.overSSH(`mkfifo login.in login.out; (while line=$(cat login.in); do eval "$line" >login.out 2>&1; done) >/dev/null 2>&1 </dev/null &`)
	free := opposite(root.ask(s.running, probe))
	root.equal(root.ask(login, probe), free)
	root.has(root.ask(login, "tessel doctor"), "nvidia-smi in a login lists only the other GPUs", "the kernel denied this login GPU")

	// A card that drives a display stays open, and the others are closed before their job's first instruction.
	root.ask(login, "ln -s /usr/bin/tessel Xorg; CUDA_VISIBLE_DEVICES=0 ./Xorg sim burn --graphics --mem 100M --for 1h >drawn 2>&1 & echo $! >Xorg.pid")
	root.eventually("tessel nodes", "desktop: Xorg")
	second := root.as("second")
	id := second.submit("-g 3", "mkfifo hold; cat hold")
	second.eventually("ls", "hold")
	root.equal(strings.ReplaceAll(root.ask(login, probe), "D", ""), "A")
	root.ask(login, "kill $(cat Xorg.pid)")
	root.until("the last card is closed", func() bool { return root.ask(login, probe) == "DDDD" })
	second.run("echo >hold; tessel wait " + id)
	root.until("the free cards are open again", func() bool { return root.ask(login, probe) == free })

	root.run("systemctl stop " + shim + "; systemctl daemon-reload")
	root.equal(root.overSSH(probe), free)
	root.run("systemctl start " + shim)
	root.equal(root.ask(login, probe), free)
}

func (s *guestState) loginFence(root shell) {
	root.run("mknod -m 666 /dev/other c 125 0")
	root.configure(fenceLogins)
	root.run("tessel reload")
	root.until("the login is fenced", func() bool { return root.ask(login, probe) == "DDDD" })

	// With the shim stopped, nothing could put back what systemd took away.
	root.run("systemctl stop " + shim + "; systemctl daemon-reload")
	root.equal(root.overSSH(probe), "DDDD")
	root.equal(root.ask(login, probe), "DDDD")
	root.run("systemctl start " + shim)
	root.has(root.ask(login, "cat /dev/other; head -c1 /dev/urandom /dev/zero >/dev/null && echo fine"), "No such device or address", "fine")
	root.has(root.ask(login, "cat "+devices+"dri/card1"), "not permitted")
	root.checkFenced(s.running)
	root.equal(root.ask(login, `tessel wait $(tessel submit -g 1 -o probed -- sh -c "`+strings.NewReplacer("$", `\$`).Replace(probe)+`") >/dev/null 2>&1; tr -cd A <probed`), "A")
	root.has(root.ask(login, "tessel doctor"), "denied this login")
	root.says("systemd-run --quiet --scope --slice user.slice tessel doctor", "denied this login", "inside a new fence", "lists 4 GPUs")

	root.configure("[[node]]\nname = '*'\nfence_logins = false")
	root.run("tessel reload")
	root.until("the login is free", func() bool { return root.ask(login, probe) == "AAAA" })
	root.configure("")
	root.run("tessel reload")
	root.ask(login, "exit")
}

func (s *guestState) remoteUser(root shell) {
	root.run(`! grep -q remote /etc/passwd /etc/group || exit 1
		install -d -m 700 -o remote -g remote /srv/homes/remote
		echo '/srv/homes 127.0.0.1(rw,root_squash,no_subtree_check,fsid=0)' >/etc/exports
		modprobe nfsd; mount -t nfsd nfsd /proc/fs/nfsd; exportfs -a
		rpc.mountd -N 3; rpc.nfsd -N 3 --grace-time 10 1; echo Y >/proc/fs/nfsd/v4_end_grace || true
		mount -t nfs4 -o soft 127.0.0.1:/ /nfs`)
	root.fails("ls /nfs/remote", "Permission denied")
	remote := root.as("remote")
	remote.run(`printf '#!/bin/sh\nid -un; id -G | wc -w; pwd\n' >job.sh`)
	remote.equal(remote.run("id=$(tessel submit -g 1 job.sh); tessel wait $id >/dev/null 2>&1; tessel logs $id; stat -c %U tessel-$id.out"), "remote 61 /nfs/remote remote")
	root.run("umount /nfs; rpc.nfsd 0")
}

func (s *guestState) confined(root shell) {
	pid := root.pid(controller)
	root.says("cat /proc/"+pid+"/status", "Uid: "+root.run("id -u tessel"), "NoNewPrivs: 1", "Seccomp: 2", "CapBnd: 0000000000000000")
	root.equal(root.run("cat /var/lib/tessel/run/controller.pid"), pid)
	root.equal(root.run("tessel backup copy.db 2>/dev/null; head -c 6 copy.db"), "SQLite")
	root.equal(root.run("find /var/lib/tessel -user tessel -prune; find /var/lib/tessel/state ! -user tessel"), "/var/lib/tessel/state")
	root.fails("tessel controller", "belongs to the package's controller")
	root.fails("tessel wait $(tessel submit -g 0 -- true) || { tessel queue --all --json; exit 1; }", "allow_root")
}

func (s *guestState) reboot(root shell) {
	root.configure(fenceLogins)
	first := root.as("first")
	first.submit("-g 1 --name cut", `trap 'echo >graceful; exit' TERM; echo >began; while :; do sleep 1; done`)
	first.submit("-g 4 --name next", "("+probe+") >after")
	first.eventually("ls", "began")
	root.run("touch " + rebootMark + ".soon")
}

func (s *guestState) afterReboot(root shell) {
	first := root.as("first")
	// Nothing has been started by hand. This job waited for the GPUs of those that the reboot ended.
	first.eventually("cat after", "AAAA")
	first.run("test -f graceful")
	first.says("tessel queue --all --json --name cut", `"node_lost"`)
	root.equal(root.overSSH(probe), "DDDD")
	root.says("tessel config show", `listen = "127.0.0.1:7411"`, "fence_logins = true")
	root.run("tessel token")
}

func (s *guestState) removal(root shell) {
	s.running = root.as("first").startProbeJob("last")
	root.run("dpkg --force-unsafe-io --purge tessel; test ! -e /usr/bin/tessel -a -s /var/lib/tessel/state/tessel.db -a -s /etc/tessel/tessel.toml")
	root.fails("systemctl is-active " + controller + " " + shim)
	root.checkFenced(s.running)
	root.run("dpkg --force-unsafe-io -i /share/next.deb; tessel up")
	root.equal(root.show("1").State+" "+root.show(s.running.id).State, "succeeded running")
}

// unprivilegedStatus relies on doctor, which gives this finding only once systemd has said that the shim's unit is enabled.
func (s *guestState) unprivilegedStatus(root shell) {
	root.as("first").eventually("tessel doctor", "has proved its fence")
}

func (s *guestState) withoutDBus(root shell) {
	const bus, dropIn = "dbus.socket dbus.service", "/run/systemd/system/" + shim + ".service.d"
	root.run("systemctl mask --runtime --now " + bus)
	root.as("first").fails("systemctl show " + shim)
	root.says("tessel down", "stays down")
	root.equal(root.run("systemctl show --value -p ActiveState -p UnitFileState "+shim), "inactive disabled")

	root.run("mkdir " + dropIn + `; printf '[Service]\nExecStartPre=false\n' >` + dropIn + "/fail.conf; systemctl daemon-reload")
	root.fails("tessel up", "did not start", "journalctl")
	root.run("rm -r " + dropIn + "; systemctl daemon-reload")

	root.says("tessel up", "survives a reboot")
	root.equal(root.run("systemctl show --value -p ActiveState -p UnitFileState "+shim), "active enabled")
	root.checkFenced(s.running)
	root.run("systemctl unmask --runtime " + bus + "; systemctl start " + bus)
}

func (s *guestState) downCancel(root shell) {
	root.says("tessel down", "stays down", "job "+s.running.id+" on n")
	root.fails("systemctl is-enabled " + controller + " " + shim)
	root.checkFenced(s.running)
	root.fails("tessel doctor", "failed controller", "inside a new fence")
	root.fails("tessel store move postgres://127.0.0.1:1/none", "refused")
	root.configure("not TOML")
	root.says("tessel down --cancel", "Cancelled 1 job")
	root.equal(root.run("for p in /proc/[0-9]*; do if [ -e $p/exe ]; then grep -lsx tessel $p/comm || true; fi; done; find /sys/fs/cgroup -name '*tessel*'"), "")
	root.equal(root.run(`systemd-run --quiet --scope --slice user.slice sh -c "$1"`, probe), "AAAA")
	root.configure("")
}

// join has the system's instance join a controller that runs beside it.
func (s *guestState) join(root shell) {
	root.run("mv /var/lib/tessel /var/lib/tessel.old; tessel up --dir /srv/head --listen 127.0.0.1:7412 --simulate head=1xT4")
	const line = "tessel join 127.0.0.1:7412 $(tessel token --dir /srv/head | cut -d' ' -f4) "
	root.says(line+"--login --name door", "survives a reboot")
	root.as("first").says("tessel doctor", "ok clock", "ok certificate door")
	root.says(line+"--simulate n=4xT4", "survives a reboot")
	root.run("systemctl start " + controller)
	root.equal(root.run("systemctl is-active "+controller+" tessel-shim@door "+shim+"; systemctl is-enabled "+controller+" tessel-shim@door "+shim),
		"inactive inactive active disabled disabled enabled")
	root.equal(root.as("first").output("-g 4", probe), "AAAA")
}
