package systemd

import (
	"os"
	"os/exec"
	"slices"
)

// InScope wraps a command so that root runs it in a delegated systemd scope, if there is systemd. A login's cgroup will
// not do: it can end with the login; on v2 it cannot delegate controllers; and on v1 systemd moves its processes back
// out of any group that systemd does not know, which would take a job out of its fence.
func InScope(description string, line []string) []string {
	runner, err := exec.LookPath("systemd-run")
	if !Booted() || err != nil || os.Geteuid() != 0 {
		return line
	}
	// By default systemd would stop the whole scope when one job runs out of memory. Before version
	// 253 it has no such setting for scopes, and does not.
	scope := []string{runner, "--scope", "--quiet", "--collect", "--description=" + description, "--property=Delegate=yes", "--property=TasksMax=infinity"}
	for _, options := range [][]string{slices.Concat(scope, []string{"--property=OOMPolicy=continue"}), scope} {
		if err := run(slices.Concat(options, []string{"true"})...); err == nil {
			return slices.Concat(options, line)
		}
	}
	return line
}
