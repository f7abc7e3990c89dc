package launcher

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/gpuprobe"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory/cuda"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// cudaStartTimeout is several times what cuInit takes on a busy machine with eight GPUs.
	cudaStartTimeout = 25 * time.Second
	// maxProbes lets one probe be stuck in the driver for good while others go on.
	maxProbes = 2
	// quickFailure is how soon a job must fail for the machine to be suspected. It allows for a framework's slow imports.
	quickFailure = time.Minute
)

// startCUDA runs a probe in a fence that has only some devices, as a job on them would have.
func (l *Launcher) startCUDA(gpus []cards.Access) *cards.CUDAFailure {
	report, err := l.runProbe(gpus)
	switch {
	case err != nil && len(gpus) == 0:
		return &cards.CUDAFailure{Cause: err.Error(), Scope: cards.OfDriver}
	case err != nil:
		return &cards.CUDAFailure{Cause: err.Error(), Scope: cards.OfCards}
	case report.LibraryFailed:
		return &cards.CUDAFailure{Cause: report.Error, Scope: cards.OfDriver}
	case report.Code == cuda.SystemNotReady:
		return &cards.CUDAFailure{Cause: report.Error, Scope: cards.OfFabric}
	case report.Started || len(gpus) == 0: // With no device, CUDA is expected to fail once its libraries have loaded.
		return nil
	default:
		return &cards.CUDAFailure{Cause: report.Error, Scope: cards.OfCards}
	}
}

// probeEnvironment is the shim's environment, which may be needed to find the libraries, without the CUDA_ variables.
func probeEnvironment() job.Environment {
	return job.Environment(job.Texts[job.Raw](os.Environ())).Keep(func(name string) bool { return !strings.HasPrefix(name, "CUDA_") })
}

func (l *Launcher) runProbe(gpus []cards.Access) (gpuprobe.Report, error) {
	if l.probes.Add(1) > maxProbes {
		l.probes.Add(-1)
		return gpuprobe.Report{}, errors.New("earlier checks are stuck in the driver; see `dmesg`, and reboot the machine")
	}
	var output bytes.Buffer
	ended := make(chan error, 1)
	go func() {
		err := l.probeInFence(gpus, &output)
		l.probes.Add(-1)
		ended <- err
	}()
	var err error
	select {
	case err = <-ended:
	case <-time.After(cudaStartTimeout + time.Second): // It cannot even be killed.
		return gpuprobe.Report{}, errProbeHung
	}
	report, found := gpuprobe.LastReport(output.Bytes())
	switch {
	case found:
		return report, nil
	case errors.Is(err, errProbeHung):
		return report, err
	default:
		return report, fmt.Errorf("its check failed: %w %.200s; see `tessel doctor`", cmp.Or(err, errors.New("no answer")), bytes.TrimSpace(output.Bytes()))
	}
}

var errProbeHung = errors.New("cuInit does not return; see `dmesg`, and reboot the machine if the driver is stuck")

func (l *Launcher) probeInFence(gpus []cards.Access, output *bytes.Buffer) error {
	// The probe is told to die with the thread that forked it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var enclosure supervisor.Enclosure
	if l.fence.Canary != "" {
		enclosure = supervisor.Enclosure{Group: l.fence.Tree.Group("cuda-" + rand.Text()), Canary: l.fence.Canary}
	}
	defer enclosure.Group.Remove() //nolint:errcheck // The probe has been reaped, and Close prunes what is left.
	if err := l.fence.Enclose(&enclosure, cgroup.Limits{}, cgroup.Booking{}, cards.Grant{Cards: gpus, Driver: true}); err != nil {
		return err
	}
	args := (&gpuprobe.Order{Root: l.Root, Fence: new(enclosure.Fence())}).Args()
	// No MPS daemon has its pipes in that folder, so the probe wakes none.
	env := probeEnvironment().With("CUDA_VISIBLE_DEVICES="+strings.Join(uuidsOf(gpus), ","), "CUDA_MPS_PIPE_DIRECTORY="+l.Folder.path("no-mps"))
	var probe *exec.Cmd
	if err := enclosure.Group.Spawn(func(attributes *syscall.SysProcAttr) error {
		probe = process.Self(process.Role(args[0]), args[1:]...)
		attributes.Pdeathsig = syscall.SIGKILL
		probe.Env, probe.Stdout, probe.Stderr, probe.SysProcAttr, probe.WaitDelay = job.Texts[string](env), output, output, attributes, time.Second
		return probe.Start()
	}); err != nil {
		return err
	}
	timeout := time.AfterFunc(cudaStartTimeout, func() { _ = probe.Process.Kill() })
	err := probe.Wait()
	if !timeout.Stop() {
		return errProbeHung
	}
	return err
}
