package selftest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/gpuprobe"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/cuda"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

const (
	loadMemory = 256 * inventory.MiB
	// loadLength spans several of the meter's samples, which are a second apart.
	loadLength = 4 * time.Second
	reportBug  = "attach this output, and that of `sudo tessel doctor`, to a bug report"
)

// device is a whole GPU or an instance that gets a job of its own.
type device struct {
	job.Device
	name string
	// uuid is the one that CUDA should see.
	uuid inventory.UUID
	card *nvml.Card
}

func (t *test) wholeDevice(card *nvml.Card) device {
	held := job.Device{Kind: job.KindGPU, GPU: card.UUID, Index: card.Index, Model: card.Model, Share: inventory.WholeGPU, Memory: card.Memory}
	return device{held, t.nameOf(card), card.UUID, card}
}

func (t *test) instanceDevices(card *nvml.Card) (devices []device) {
	for _, instance := range card.MIG.Instances {
		if instance.Problem != "" {
			continue
		}
		held := job.Device{
			Kind: job.KindMIG, GPU: card.UUID, Index: card.Index, Model: card.Model, Share: card.MIG.ShareOf(instance.Compute),
			Memory: instance.Memory, Profile: instance.Profile, Positions: instance.Positions,
		}
		devices = append(devices, device{held, fmt.Sprintf("%s/%s@%d", t.nameOf(card), instance.Profile, instance.Positions.Start()), instance.UUID, card})
	}
	return devices
}

// otherNodes are the device nodes that a job on a device must not be able to open. With nil they are all of them.
func (t *test) otherNodes(own *device) (paths []string) {
	var ownCaps []string
	for i := range t.Cards {
		card := &t.Cards[i]
		if card.DevicePath != "" && (own == nil || own.GPU != card.UUID) {
			paths = append(paths, card.DevicePath)
		}
		// Jobs may be changing the instances of a card that is not free.
		if card.MIG == nil || !slices.Contains(t.Free, card.UUID) {
			continue
		}
		for _, instance := range card.MIG.Instances {
			paths = append(paths, instance.CapPaths...)
			if own != nil && own.uuid == instance.UUID {
				ownCaps = instance.CapPaths
			}
		}
	}
	// Compute instances of one GPU instance have one node in common.
	return slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(ownCaps, path) })
}

// checkLoads runs a job on every device at once.
func (t *test) checkLoads(devices []device) (working []device) {
	if len(devices) == 0 {
		t.add(checkMeter, t.name(), finding.Skipped, "no GPU could be tried", "")
	}
	jobs := make([]Job, len(devices))
	for i := range devices {
		order := gpuprobe.Order{Load: &gpuprobe.Load{Memory: loadMemory, Length: loadLength}}
		if t.fenced() {
			order.AskForAll, order.TryNodes = true, t.otherNodes(&devices[i])
		}
		jobs[i] = t.Start(order, devices[i].Device)
	}
	for i := range devices {
		outcome, ended := t.finish(jobs[i])
		if !ended {
			continue
		}
		d := &devices[i]
		if failure := outcome.failure(); failure != "" {
			t.add(checkCUDA, d.name, finding.Failed, failure, "run `sudo tessel doctor` on the node, and see `dmesg`")
			continue
		}
		report := outcome.report()
		t.add(checkCUDA, d.name, finding.OK, fmt.Sprintf("a job took %s through CUDA %s, and ran %s with the right results", loadMemory, report.Version, job.Count(report.Rounds, "kernel")), "")
		t.reportIsolation(d, &report)
		t.reportMetering(d, outcome.Readings)
		working = append(working, *d)
	}
	return working
}

func (t *test) reportIsolation(d *device, report *gpuprobe.Report) {
	check, kind := checkFence, "GPU"
	if d.Kind == job.KindMIG {
		check, kind = checkMIG, "instance"
	}
	seesOnlyItsOwn := slices.Equal(report.Devices, []cuda.DeviceID{cuda.IDOf(d.uuid)})
	switch {
	case len(report.NotDenied) > 0:
		t.add(check, d.name, finding.Failed, "the fence did not deny its job "+strings.Join(report.NotDenied, ", "), reportBug)
	case !seesOnlyItsOwn:
		t.add(check, d.name, finding.Failed, fmt.Sprintf("its job held %s, but CUDA showed it %v", d.uuid, report.Devices), reportBug)
	case t.fenced():
		t.add(check, d.name, finding.OK, fmt.Sprintf("its job asked CUDA for every device and got only its own %s; the kernel denied it %s",
			kind, job.Count(len(t.otherNodes(d)), "other device node")), "")
	case d.Kind == job.KindMIG:
		t.add(check, d.name, finding.Warning, "its job was given the right instance, but no fence keeps it from the others", "")
	}
}

func (t *test) checkJobWithoutGPUs() {
	if !t.fenced() {
		t.add(checkFence, t.name(), finding.Skipped, "the fence is advisory, so jobs can open each other's GPUs", "`tessel nodes` says why")
		return
	}
	paths := t.otherNodes(nil)
	if len(paths) == 0 {
		t.add(checkFence, t.name(), finding.Skipped, "no GPU has a device node to try", "")
		return
	}
	outcome, ended := t.finish(t.Start(gpuprobe.Order{TryNodes: paths, AskForAll: true}))
	report, reported := gpuprobe.LastReport(outcome.Output)
	switch {
	case !ended:
	case !reported:
		t.add(checkFence, t.name(), finding.Failed, outcome.failure(), "run `sudo tessel doctor` on the node")
	case len(report.NotDenied) > 0:
		t.add(checkFence, t.name(), finding.Failed, "the fence did not deny a job with no GPUs "+strings.Join(report.NotDenied, ", "), reportBug)
	case report.Started:
		t.add(checkFence, t.name(), finding.Failed, "a job with no GPUs could start CUDA", reportBug)
	default:
		t.add(checkFence, t.name(), finding.OK, fmt.Sprintf("a job with no GPUs was denied %s, and could not start CUDA", job.Count(len(paths), "device node")), "")
	}
}

// minBusyPercent is in percent. The job keeps its device busy, but for the time that CUDA takes to start.
const minBusyPercent = 5

func (t *test) reportMetering(d *device, readings []link.UsageSample) {
	var busy usage.Mean
	var peak *inventory.Bytes
	var energy *usage.Joules
	var whyNoUtilization string
	for _, reading := range readings {
		if reading.GPU == "" {
			continue
		}
		busy.Busy, busy.Known = busy.Busy+reading.SM.Busy, busy.Known+reading.SM.Known
		if reading.Peak != nil && (peak == nil || *reading.Peak > *peak) {
			peak = reading.Peak
		}
		if reading.Energy != nil {
			energy = new(*cmp.Or(energy, new(usage.Joules)) + *reading.Energy)
		}
		whyNoUtilization = cmp.Or(reading.Missing, whyNoUtilization)
	}
	status, remedy := finding.OK, ""
	var seen []string
	switch {
	case peak == nil:
		status, seen = finding.Warning, append(seen, "no memory, since the driver gives no figure for it")
	case *peak < loadMemory:
		status, seen = finding.Failed, append(seen, fmt.Sprintf("only %s of the %s that the job took", *peak, loadMemory))
	default:
		seen = append(seen, fmt.Sprintf("a peak of %s", *peak))
	}
	switch percent := busy.Percent(); {
	case percent == nil:
		seen = append(seen, "no utilisation: "+cmp.Or(whyNoUtilization, "the driver gave none"))
		if status == finding.OK {
			status = finding.Warning
		}
	case *percent < minBusyPercent:
		status, seen = finding.Failed, append(seen, fmt.Sprintf("only %.0f%% utilisation of a busy device", *percent))
	default:
		seen = append(seen, fmt.Sprintf("%.0f%% utilisation", *percent))
	}
	if energy != nil {
		seen = slices.Insert(seen, 1, fmt.Sprintf("%.0f J", float64(*energy)))
	}
	if status == finding.Failed {
		remedy = reportBug
	}
	t.add(checkMeter, d.name, status, "the meter saw "+strings.Join(seen, ", "), remedy)
}
