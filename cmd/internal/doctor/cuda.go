package doctor

import (
	"bytes"
	"cmp"
	"os"
	"time"

	"github.com/tessel-scheduler/tessel/cmd/internal/daemon"
	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/gpuprobe"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory/cuda"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// cuda makes no context, so it takes nothing from the jobs that run.
func (c *checker) cuda(node daemon.Node) {
	const timeout = 30 * time.Second
	args := (&gpuprobe.Order{Root: node.Root(c.in), AskForAll: true}).Args()
	probe := process.Self(process.Role(args[0]), args[1:]...)
	probe.Env = append(os.Environ(), "CUDA_MPS_PIPE_DIRECTORY=/nonexistent") // So that it wakes no MPS server.
	var output bytes.Buffer
	probe.Stdout = &output
	ended := make(chan struct{})
	if err := probe.Start(); err != nil {
		c.add(checkCUDA, string(node.Name), finding.Failed, err.Error(), "see whether this machine can start processes")
		return
	}
	go func() {
		_ = probe.Wait() // Its report says how it went.
		close(ended)
	}()
	var report gpuprobe.Report
	select {
	case <-ended:
		report, _ = gpuprobe.LastReport(output.Bytes())
	case <-time.After(timeout):
		_ = probe.Process.Kill()
	}
	switch {
	case report.Started:
		c.add(checkCUDA, string(node.Name), finding.OK, "CUDA starts in a fresh process", "")
	case report.Code == cuda.NoDevice:
		c.add(checkCUDA, string(node.Name), finding.Skipped, "CUDA's library loads, but this process may use no GPU or MIG instance", "`tessel selftest` tries the GPUs as a job would")
	default:
		c.add(checkCUDA, string(node.Name), finding.Failed, "CUDA cannot start: "+cmp.Or(report.Error, "cuInit crashes or does not return; see `dmesg`"),
			"mend that; GPU jobs wait until then, and start by themselves")
	}
}

func (c *checker) exporter(node daemon.Node, url string) {
	subject := string(node.Name)
	switch page, err := cards.FetchExporter(url); {
	case err != nil:
		c.add(checkExporter, subject, finding.Warning, "dcgm-exporter gives no figures: "+err.Error(), "start it, or correct dcgm_exporter for the node")
	case len(page.Instances) == 0:
		c.add(checkExporter, subject, finding.Warning, "dcgm-exporter answers, but has no DCGM_FI_PROF_GR_ENGINE_ACTIVE for any MIG instance",
			"enable that counter, and restart the exporter after instances change")
	default:
		c.add(checkExporter, subject, finding.OK, "dcgm-exporter has figures for "+job.Count(len(page.Instances), "MIG instance"), "")
	}
}
