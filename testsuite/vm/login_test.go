package vm

import "strings"

func (s *guestState) loginJoinsJob(root shell) {
	const asSecond = `ssh -i /root/login-key -o StrictHostKeyChecking=no -o BatchMode=yes second@127.0.0.1 `
	root.run(`cp /etc/pam.d/sshd /root/sshd.pam; cat /usr/share/tessel/pam/* >>/etc/pam.d/sshd; systemctl start ssh
		printf 'LD_DEBUG=libs\nLD_DEBUG_OUTPUT=/tmp/loaded\nPAM_USER=first\n' >/home/second/.pam_environment`)
	root.fails(asSecond+"true", "you have no job on guest")

	second := root.as("second")
	own := second.startProbeJob("own")
	root.run("systemctl stop " + controller + " " + shim)
	root.equal(root.run(asSecond+`"$1" 2>/dev/null`, probe), root.ask(own, probe))
	root.equal(root.run("find /tmp -name 'loaded*' -user root"), "")
	root.has(root.run("ls /tmp"), "loaded") // The variables did reach the user's own shell.
	// As VS Code's server does, it stays behind when the connection closes.
	pid := strings.TrimSpace(root.run(asSecond + `'setsid sleep 1d >/dev/null 2>&1 </dev/null & echo $!' 2>/dev/null`))
	root.run("systemctl start " + controller + " " + shim + "; systemctl daemon-reload; test -d /proc/" + pid)
	second.finish(own)
	root.run("test ! -e /proc/" + pid + "/exe") // A process that has ended has none, even before it is reaped.

	root.run("mv /usr/bin/tessel-launch /root; " + asSecond + "true; mv /root/tessel-launch /usr/bin")
	root.run("mv /root/sshd.pam /etc/pam.d/sshd; rm /home/second/.pam_environment")
}
