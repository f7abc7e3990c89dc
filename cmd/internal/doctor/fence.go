package doctor

import (
	"errors"
	"os"

	"github.com/containerd/cgroups/v3"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
)

func (c *checker) cgroups() {
	if _, err := cgroup.Locate(0, "", ""); err != nil {
		c.add(checkCgroups, "", finding.Failed, err.Error(), "mount cgroup2 on /sys/fs/cgroup")
		return
	}
	mode := map[cgroups.CGMode]string{cgroups.Unified: "v2", cgroups.Hybrid: "hybrid: v2 for the fence, and v1 for limits"}[cgroups.Mode()]
	if mode == "" {
		mode = "v1"
	}
	c.add(checkCgroups, "", finding.OK, mode, "")
}

// fence tries to build a fence. It always calls use, with nil if no fence could be built.
func (c *checker) fence(node daemon.Node, use func(*fence.Trial)) {
	subject := string(node.Name)
	if os.Geteuid() != 0 {
		c.add(checkFence, subject, finding.Skipped, "trying it needs root", useSudo)
		use(nil)
		return
	}
	err := fence.Try(node.Root(c.in), func(trial fence.Trial) {
		c.add(checkFence, subject, finding.OK, "the kernel denied an open of the GPUs' driver inside a new fence, and allowed it outside", "")
		if !trial.Limits {
			c.add(checkCgroups, subject, finding.Warning, "the memory and cpu controllers are not handed down, so --mem is only watched",
				"start Tessel under systemd, or alone in a cgroup that has those controllers")
		}
		use(&trial)
	})
	if err != nil {
		c.add(checkFence, subject, finding.Failed, err.Error(), "run Tessel on the host, with cgroups that root can write; `tessel up --advisory` goes without the fence")
		use(nil)
	}
}

// driverDeniedHere reports whether a fence keeps this very process from a machine's driver.
func driverDeniedHere(root devfs.Root) (closed, known bool) {
	majors, _ := root.Majors()
	err := root.ControlNode(majors).Open()
	return errors.Is(err, unix.EPERM), !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES)
}
