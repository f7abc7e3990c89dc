package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/cmd/internal/instance"
	"github.com/tessel-scheduler/tessel/enforce/fence"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/api"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/trust"
)

const (
	answerTimeout = 15 * time.Second
	checkNetwork  = "check that the controller runs, and that the firewall lets this machine reach its port"
)

// cluster makes the checks that need the controller.
func (c *checker) cluster(ctx context.Context, certificateLife time.Duration) {
	if !c.in.Exists() {
		c.add(checkController, "", finding.Warning, "Tessel has not been started in "+c.in.Folder, "run `tessel up`, or the line from `tessel token` on a controller")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	client := api.NewClient(c.in.Endpoint())
	_, err := client.Greet(ctx) // The first call also connects, and that delay would look like clock skew.
	asked := time.Now()
	var greeting link.Greeting
	if err == nil {
		greeting, err = client.Greet(ctx)
	}
	if err != nil {
		c.unreachable(err)
		return
	}
	took := time.Since(asked)
	c.add(checkController, "", finding.OK, fmt.Sprintf("it answers in %s, and knows you as %s", took.Round(100*time.Microsecond), greeting.Caller.Name), "")
	if greeting.Machine != "" {
		c.clock(asked.Add(took/2).Sub(greeting.Now), took/2)
	}
	if machines, err := client.Machines(ctx); err != nil {
		c.add(checkCertificate, "", finding.Skipped, err.Error(), "")
	} else {
		c.certificates(machines, greeting, certificateLife)
	}
	views, err := client.Nodes(ctx)
	for _, node := range c.setup.Nodes {
		if err != nil {
			c.add(checkNode, string(node.Name), finding.Skipped, err.Error(), "")
		} else if !node.Login {
			c.node(node.Name, views)
		}
	}
}

func (c *checker) unreachable(err error) {
	remedy := "run `tessel up`; if it was up, see " + daemon.LogsOf(c.in)
	if errors.Is(err, api.ErrNoLink) {
		remedy = checkNetwork
	} else if errors.Is(err, api.ErrRefused) {
		remedy = "" // A refusal gives its own.
	}
	c.add(checkController, "", finding.Failed, err.Error(), remedy)
	if !c.in.Joined() {
		return
	}
	c.add(checkClock, "", finding.Skipped, "it needs the controller's time", "")
	membership, loadErr := daemon.LoadMembership(c.in)
	if loadErr != nil || membership == nil {
		c.add(checkCertificate, "", finding.Skipped, "it cannot be read", useSudo+"; if it is damaged, join again")
		return
	}
	c.certificate(membership.Name, membership.Expires(), time.Now(), false)
	if errors.Is(err, api.ErrNoLink) || errors.Is(err, api.ErrRefused) {
		return
	}
	// The local shim is down, so dial the controller directly, as the shim would.
	addresses := strings.Join(membership.Controllers, ",")
	if conn, err := api.NewUplink(membership).Dial(context.Background()); err != nil {
		c.add(checkController, addresses, finding.Failed, err.Error(), checkNetwork)
	} else {
		_ = conn.Close()
		c.add(checkController, addresses, finding.OK, "it admits this machine, so only the shim here is down", "")
	}
}

// clock reports on how far this machine's clock is ahead. The uncertainty is the part that network delay could explain.
func (c *checker) clock(ahead, uncertainty time.Duration) {
	const noticeable, harmful = time.Second, time.Minute
	direction := "ahead of"
	if ahead < 0 {
		direction = "behind"
	}
	text := fmt.Sprintf("it is %s %s the controller's", ahead.Abs().Round(time.Millisecond), direction)
	const remedy = "run a time service on both machines, as with `timedatectl set-ntp true`; jobs' times and usage come from their nodes' clocks"
	switch skew := ahead.Abs() - uncertainty; {
	case skew > harmful:
		c.add(checkClock, "", finding.Failed, text, remedy)
	case skew > noticeable:
		c.add(checkClock, "", finding.Warning, text, remedy)
	default:
		c.add(checkClock, "", finding.OK, text, "")
	}
}

// certificates checks this machine's certificate. On the controller, it reports each machine whose renewal is overdue.
func (c *checker) certificates(machines []trust.Machine, greeting link.Greeting, life time.Duration) {
	before := len(c.findings)
	for _, machine := range machines {
		// A machine renews long before half of the lifetime is over. Only the controller's configuration has that lifetime.
		overdue := greeting.Machine == "" && machine.Expires.Sub(greeting.Now) < life/2
		if machine.Name == greeting.Machine || overdue {
			c.certificate(machine.Name, machine.Expires, greeting.Now, overdue)
		}
	}
	if len(c.findings) == before && len(machines) > 0 {
		c.add(checkCertificate, "", finding.OK, "those of "+job.Count(len(machines), "machine")+" are fresh", "")
	}
}

func (c *checker) certificate(name inventory.NodeName, expires, now time.Time, overdue bool) {
	text := "it expires in " + job.FormatDuration(max(expires.Sub(now), time.Second))
	switch {
	case !expires.After(now):
		c.add(checkCertificate, string(name), finding.Failed, "it expired on "+expires.Format(time.DateOnly),
			fmt.Sprintf("run `tessel token --name %s` on the controller, and join again", name))
	case overdue:
		c.add(checkCertificate, string(name), finding.Warning, text+", and is not being renewed", "run `tessel up` on that machine; its shim renews it")
	default:
		c.add(checkCertificate, string(name), finding.OK, text, "")
	}
}

// node gives what the node's shim has told the controller.
func (c *checker) node(name inventory.NodeName, views []link.NodeView) {
	subject := string(name)
	i := slices.IndexFunc(views, func(view link.NodeView) bool { return view.Name == name })
	if i < 0 || !views[i].Connected {
		c.add(checkNode, subject, finding.Failed, "its shim is not connected", "run `tessel up`; if it was up, see "+daemon.LogsOf(c.in))
		return
	}
	switch view := &views[i]; {
	case view.Problem != "":
		c.add(checkNode, subject, finding.Failed, "it takes no jobs: "+view.Problem, "mend that, and it comes back by itself; see "+daemon.LogsOf(c.in))
	case view.Fence != link.FenceHard:
		c.add(checkNode, subject, finding.Warning, "its fence is advisory, so jobs can open each other's GPUs", "run `tessel down`, then `sudo tessel up` without --advisory")
	case daemon.Packaged(c.in) && !daemon.UnitOf(instance.Shim(name)).Status().Enabled:
		c.add(checkNode, subject, finding.Warning, "its unit is not enabled, so it does not survive a reboot", "run `sudo tessel up`")
	default:
		c.add(checkNode, subject, finding.OK, "its shim is connected, and has proved its fence", "")
	}
	for _, note := range views[i].Notes {
		if strings.HasPrefix(note, fence.LoginsOpen) {
			c.add(checkLogins, subject, finding.Failed, note, "mend that, or take fence_logins out")
		}
	}
	for _, gpu := range views[i].Hardware.GPUs {
		switch card, text := fmt.Sprintf("%s:%d", name, gpu.Index), "it takes no jobs: "+gpu.Problem; {
		case gpu.Problem == "":
		case gpu.Outage == inventory.Drained: // An operator drained it, so this is no failure.
			c.add(checkGPU, card, finding.Warning, text, "`tessel resume "+card+"` returns it to service")
		case gpu.Outage == inventory.Testing:
		case gpu.Outage == inventory.Foreign:
			c.add(checkGPU, card, finding.Warning, text, "it comes back by itself when that process ends")
		default:
			c.add(checkGPU, card, finding.Failed, text, "mend that; if it then stays out of service, run `tessel resume "+card+"`")
		}
	}
}
