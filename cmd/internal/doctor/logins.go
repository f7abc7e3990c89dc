package doctor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

func (c *checker) logins(ctx context.Context, node daemon.Node, policy fence.LoginPolicy) {
	switch policy {
	case fence.CloseAllGPUs:
		c.allGPUsClosed(node)
	case fence.CloseHeldGPUs:
		c.heldGPUsClosed(ctx, node)
	}
}

const usePAM = "install pam_systemd, and set UsePAM yes for sshd"

func inSSHOutsideTheFence() bool { return !cgroup.InLogin() && os.Getenv("SSH_CONNECTION") != "" }

func (c *checker) heldGPUsClosed(ctx context.Context, node daemon.Node) {
	const (
		effect = "a GPU that a job holds is closed to logins, so nvidia-smi in a login lists only the other GPUs, and numbers them from 0"
		seeAll = "to see a job's GPU, run `tessel exec ID -- nvidia-smi`; to see all, `sudo systemd-run --scope nvidia-smi`; fence_logins = false leaves all open"
	)
	subject := string(node.Name)
	if inSSHOutsideTheFence() {
		c.add(checkLogins, subject, finding.Warning, "this ssh login is not in user.slice, so it can open the GPUs of running jobs", usePAM)
		return
	}
	if !cgroup.InLogin() {
		c.add(checkLogins, subject, finding.Skipped, effect+"; that can be tried only from a login", seeAll)
		return
	}
	closed, open := c.tryHeldGPUs(ctx, node)
	switch {
	case len(open) > 0:
		c.add(checkLogins, subject, finding.Warning, effect+"; but this login can open "+job.List(open),
			"a GPU that drives a display stays open; for any other, see "+daemon.LogsOf(c.in))
	case len(closed) > 0:
		c.add(checkLogins, subject, finding.OK, effect+"; the kernel denied this login "+job.List(closed), seeAll)
	default:
		c.add(checkLogins, subject, finding.Skipped, effect+"; no job holds one now", seeAll)
	}
}

// tryHeldGPUs names the GPUs that jobs hold, by whether this process may open them.
func (c *checker) tryHeldGPUs(ctx context.Context, node daemon.Node) (closed, open []string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	views, _ := api.NewClient(c.in.Endpoint()).Nodes(ctx) // The check of the controller says what is wrong.
	for _, view := range views {
		for _, gpu := range view.Hardware.GPUs {
			held := slices.ContainsFunc(view.Tenants, func(tenant link.Tenant) bool { return tenant.GPU == gpu.UUID })
			if view.Name != node.Name || !held || gpu.DevicePath == "" {
				continue
			}
			name := fmt.Sprint("GPU ", gpu.Index)
			if err := (devfs.Node{Path: gpu.DevicePath}).Open(); errors.Is(err, unix.EPERM) || errors.Is(err, unix.EACCES) {
				closed = append(closed, name)
			} else {
				open = append(open, name)
			}
		}
	}
	return closed, open
}

func (c *checker) allGPUsClosed(node daemon.Node) {
	subject := string(node.Name)
	closed, known := driverDeniedHere(node.Root(c.in))
	switch {
	case inSSHOutsideTheFence() && known && !closed:
		c.add(checkLogins, subject, finding.Failed, "this ssh login is not in user.slice, and can open the GPUs", usePAM)
	case !cgroup.InLogin() || !known:
		c.add(checkLogins, subject, finding.Skipped, "fence_logins can be tried only from a login, with the driver loaded", "run `tessel doctor` over ssh")
	case closed:
		c.add(checkLogins, subject, finding.OK, "the kernel denied this login an open of the GPUs' driver", "")
	default:
		c.add(checkLogins, subject, finding.Failed, "fence_logins is set, but this login can open the GPUs",
			fmt.Sprintf("run `sudo tessel up` and `sudo tessel reload`; if it stays so, see %s", daemon.LogsOf(c.in)))
	}
}
