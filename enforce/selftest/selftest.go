// Package selftest tries a node's free GPUs with short real jobs, and says what worked. It changes no GPU setting.
package selftest

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/enforce/gpuprobe"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// The checks.
const (
	checkInventory finding.Check = "inventory"
	checkCUDA      finding.Check = "cuda"
	checkFence     finding.Check = "fence"
	checkQuota     finding.Check = "quota"
	checkMeter     finding.Check = "meter"
	checkMIG       finding.Check = "mig"
)

// Subject is the node under test.
type Subject struct {
	Node link.Node
	// Cards are the node's GPUs, with what only the node knows of them.
	Cards []nvml.Card
	// Free are the GPUs that are kept from other jobs while the test runs.
	Free []inventory.UUID
	Root devfs.Root
	// Cgroups is the kind in use, or empty.
	Cgroups string
	SMI     func(args ...string) *exec.Cmd
	// Start launches a probe as a job on some devices.
	Start func(gpuprobe.Order, ...job.Device) Job
}

// Job is a probe that has been launched.
type Job interface {
	Ended() <-chan struct{}
	// Outcome is what is known so far.
	Outcome() Outcome
	// Close ends the job if it still runs, and returns when it is gone.
	Close()
}

// Outcome is what a node saw of a job.
type Outcome struct {
	link.Progress
	Readings []link.UsageSample
	Output   []byte
}

func (o *Outcome) report() gpuprobe.Report {
	report, _ := gpuprobe.LastReport(o.Output)
	return report
}

// failure says why a probe that has ended did not do all its work, and is empty if it did.
func (o *Outcome) failure() string {
	report, reported := gpuprobe.LastReport(o.Output)
	switch {
	case report.Error != "":
		return report.Error
	case o.Exit.Succeeded() && reported:
		return ""
	case reported || len(o.Output) == 0:
		return "the job ended early: " + o.Exit.Reason.Text
	default:
		return fmt.Sprintf("the job ended early: %s; it printed: %.300s", o.Exit.Reason.Text, strings.TrimSpace(string(o.Output)))
	}
}

type test struct {
	*Subject
	ctx    context.Context
	report func(finding.Finding)
}

// Run passes on each finding as it is made. It returns early if ctx ends.
func Run(ctx context.Context, subject *Subject, report func(finding.Finding)) {
	t := &test{subject, ctx, report}
	t.checkInventory()
	free := t.freeCards()
	var whole, instances []device
	for _, card := range free {
		if card.MIG == nil || !card.MIG.Enabled {
			whole = append(whole, t.wholeDevice(card))
		} else {
			instances = append(instances, t.instanceDevices(card)...)
		}
	}
	working := t.checkLoads(slices.Concat(whole, instances))
	t.checkJobWithoutGPUs()
	t.checkQuota(slices.DeleteFunc(working, func(d device) bool { return d.Kind == job.KindMIG }))
	if len(instances) == 0 {
		t.add(checkMIG, t.name(), finding.Skipped, "no free GPU has a MIG instance, and the self-test makes none", "")
	}
}

func (t *test) add(check finding.Check, subject string, status finding.Status, text, remedy string) {
	if t.ctx.Err() == nil {
		t.report(finding.New(check, subject, status, text, remedy))
	}
}

func (t *test) name() string { return string(t.Node.Name) }

func (t *test) nameOf(card *nvml.Card) string { return fmt.Sprintf("%s:%d", t.Node.Name, card.Index) }

func (t *test) fenced() bool { return t.Node.Fence == link.FenceHard }

// freeCards gives those that can be tried, and says why the others cannot.
func (t *test) freeCards() (free []*nvml.Card) {
	if t.Node.Problem != "" {
		t.add(checkCUDA, t.name(), finding.Failed, "the node takes no jobs: "+t.Node.Problem, "mend that, and run the self-test again")
		return nil
	}
	if len(t.Cards) == 0 {
		t.add(checkCUDA, t.name(), finding.Failed, "the node has no GPU to try", "run `sudo tessel doctor` on the node")
	}
	for i := range t.Cards {
		card := &t.Cards[i]
		gpu := &t.Node.Hardware.GPUs[t.Node.Hardware.Find(card.UUID)]
		switch {
		case !slices.Contains(t.Free, card.UUID) && gpu.Problem == "":
			t.add(checkCUDA, t.nameOf(card), finding.Skipped, "a job holds it", fmt.Sprintf("run `tessel drain %s --wait`, and the self-test again", t.nameOf(card)))
		case gpu.Outage == inventory.Foreign:
			t.add(checkCUDA, t.nameOf(card), finding.Skipped, gpu.Problem, "run the self-test again when that process has ended")
		case gpu.Problem != "":
			t.add(checkCUDA, t.nameOf(card), finding.Failed, gpu.Problem, "run the self-test again when it is back in service")
		case card.MIG != nil && card.MIG.Enabled && len(t.instanceDevices(card)) == 0:
			t.add(checkCUDA, t.nameOf(card), finding.Skipped, "it is in MIG mode with no free instance, and the self-test makes none",
				"make an instance, or on a dynamic card run a job with --mig, and run the self-test again")
		default:
			free = append(free, card)
		}
	}
	return free
}

// finish gives a job's outcome once it has ended, and reports false if the test was interrupted first.
func (t *test) finish(running Job) (Outcome, bool) {
	defer running.Close()
	select {
	case <-running.Ended():
		return running.Outcome(), true
	case <-t.ctx.Done():
		return Outcome{}, false
	}
}
