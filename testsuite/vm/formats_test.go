package vm

import "strings"

// forgetInstance follows the removal of a package, and leaves the machine as if Tessel had never been installed.
const forgetInstance = "; rm -rf /var/lib/tessel /etc/tessel; userdel tessel"

// startAfterInstalling checks what every format must give: enabled units, a confined controller, a fenced job and Slurm's commands.
func (s *guestState) startAfterInstalling(root shell, prefix string) {
	root.says("tessel up --simulate "+node, "survives a reboot", "hard fence")
	root.equal(root.run("systemctl is-enabled "+controller+" "+shim), "enabled enabled")
	root.equal(root.run("readlink /proc/"+root.pid(shim)+"/exe; stat -c %U /proc/"+root.pid(controller)), prefix+"/bin/tessel tessel")
	s.running = root.as("first").startProbeJob(strings.ReplaceAll(prefix, "/", "_"))
	root.as("first").says(prefix+"/lib/tessel/slurm/bin/squeue -h -o %T", "RUNNING")
}

// rpm leaves out the check of dependencies, since Debian's glibc is not in rpm's database.
func (s *guestState) rpm(root shell) {
	const packageFile = " --nodeps /share/tessel.rpm"
	root.run("dpkg --force-unsafe-io --purge tessel" + forgetInstance)
	root.run("rpm --install" + packageFile)
	s.startAfterInstalling(root, "/usr")

	// As in an upgrade, the old version's scripts for removal run after the new one is installed.
	before := root.pid(shim)
	root.run("rpm --reinstall" + packageFile)
	root.equal(root.run("systemctl is-active "+controller+" "+shim), "active active")
	if root.pid(shim) == before {
		root.Fatal("the shim was not restarted")
	}
	root.checkFenced(s.running)

	root.run("rpm --erase tessel; test ! -e /usr/bin/tessel -a -s /var/lib/tessel/state/tessel.db")
	root.fails("systemctl is-active " + controller + " " + shim)
	root.checkFenced(s.running)
	root.run("rpm --install" + packageFile + "; tessel up")
	root.finish(s.running)
	root.run("tessel down --cancel")
}

func (s *guestState) tarball(root shell) {
	const unpack = "tar -C /usr/local --strip-components=1 -xf /share/tessel.tar"
	root.run("tessel down --cancel; tessel down --cancel --dir /srv/head; rpm --erase tessel" + forgetInstance)
	root.run(unpack)
	s.startAfterInstalling(root, "/usr/local")

	root.run(unpack + "; systemctl daemon-reload; tessel down; tessel up")
	root.checkFenced(s.running)
	root.finish(s.running)
}
