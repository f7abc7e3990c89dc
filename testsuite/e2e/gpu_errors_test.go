package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (c *cluster) gpuErrors() string {
	var texts []string
	for _, event := range decode[[]struct{ Kind, Text string }](c, "events") {
		if event.Kind == "gpu_error" {
			texts = append(texts, event.Text)
		}
	}
	return strings.Join(texts, "\n")
}

func TestEveryXIDIsRecordedOnceAcrossRestarts(t *testing.T) {
	c := start(t, "n=2xH100")
	hit, spared := c.reach(c.submit("-g 1", gate("end")), "running"), c.reach(c.submit("-g 1", gate("end")), "running")
	c.ok("sim", "fault", "n:0", "xid=31")
	until(t, "the error is an event", func() bool { return c.gpuErrors() != "" })
	c.crash("controller", "shim-n")
	c.ok("sim", "fault", "n:0", "xid=63")
	c.up()
	c.crash("controller")
	c.ok("sim", "fault", "n:0", "xid=92")
	c.up()
	c.open("end")
	notes := c.reach(hit.ID, "succeeded").Attempts[0].Notes
	equal(t, len(c.reach(spared.ID, "succeeded").Attempts[0].Notes), 0)
	contains(t, c.ok("show", hit.ID), "Note", "XID 31")
	contains(t, strings.Join(notes, "\n"), "XID 31", "XID 63", "XID 92")
	contains(t, c.gpuErrors(), "GPU 0 reported XID 31, an illegal memory access", "XID 63", "XID 92")
	gpus := c.nodes()[0].GPUs
	equal(t, fmt.Sprint(strings.Count(c.gpuErrors(), "XID"), gpus[0].Errors, gpus[1].Errors, " ", c.states()), "3 3 0 idle idle")
}

func TestErrorOfOneInstanceIsNotedOnItsJobAlone(t *testing.T) {
	c := start(t, "n=1xA100-40,mig=3g.20gb/2g.10gb")
	hit, sibling := c.reach(c.submit("--mig 3g.20gb", gate("end")), "running"), c.reach(c.submit("--mig 2g.10gb", gate("end")), "running")
	const line = "4,1,0,-;NVRM: Xid (PCI:0000:1a:00 GPU-I:01 GPU-CI:00): 13, pid=7\n"
	check(t, os.WriteFile(filepath.Join(c.dir, "sim/n/dev/kmsg"), []byte(line), 0o600))
	until(t, "the job has a note", func() bool { return len(c.show(hit.ID).Attempts[0].Notes) == 1 })
	equal(t, len(c.show(sibling.ID).Attempts[0].Notes), 0)
}

func TestDoubleBitErrorLetsJobsFinishFromAmpereOn(t *testing.T) {
	t.Parallel()
	for _, one := range []struct{ node, fault, history string }{
		{"A100-40", "double-bit", "exit"}, {"H100", "xid=48", "exit"}, {"A100-40,driver=535", "double-bit", "exit"}, {"V100", "double-bit", "gpu_fault"},
	} {
		t.Run(one.node+" "+one.fault, func(t *testing.T) {
			c := start(t, "n=1x"+one.node)
			first, second := c.reach(c.submit("-g 0.5", gate("end")), "running"), c.reach(c.submit("-g 0.5", gate("never")), "running")
			c.ok("sim", "fault", "n:0", one.fault)
			c.awaitStates("down")
			c.crash("shim-n")
			c.up()
			c.open("end")
			until(t, "the first job's attempt ends", func() bool { return c.show(first.ID).history() != "" })
			equal(t, c.show(first.ID).history(), one.history)
			contains(t, c.gpuErrors(), "XID 48")
			c.ok("sim", "fault", "n:0", "xid=95")
			equal(t, c.reach(second.ID, "queued").history(), "gpu_fault")
		})
	}
}

func TestLostCardShowsNoStaleReadings(t *testing.T) {
	c := start(t, "n=2xT4")
	c.submit("-g 2", "tessel sim burn --for 1h")
	gauges := func() string {
		return finish(c.program("curl", "-sS", "--unix-socket", filepath.Join(c.dir, "run/controller.sock"), "--json", "{}",
			"http://tessel/tessel.v1.SchedulerService/GetOverview")).stdout
	}
	lost := c.card().UUID
	hasGauge := func() bool {
		_, list, _ := strings.Cut(gauges(), `"gauges"`)
		return strings.Contains(list, lost)
	}
	until(t, "the card is hot and has a gauge", func() bool { return c.card().Temperature != nil && *c.card().Temperature == 75 && hasGauge() })
	contains(t, c.ok("nodes"), "DRIVER", "580.00", "TEMP", "75C", "ERRORS")
	c.ok("sim", "fault", "n:0", "lost")
	c.awaitStates("down idle")
	if node := c.nodes()[0]; node.GPUs[0].Temperature != nil || node.GPUs[1].Temperature == nil || node.Driver != "580.00" || hasGauge() {
		t.Errorf("%+v\n%s", node, gauges())
	}
}
