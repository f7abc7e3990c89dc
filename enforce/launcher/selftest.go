package launcher

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/gpuprobe"
	"github.com/tessel-scheduler/tessel/enforce/selftest"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/finding"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// The self-test's jobs are launched, fenced, watched and metered like any other. But the node makes them up
// itself and the controller never hears of them, so they can use a drained GPU, and nobody is billed.

// selfTestJob is far above any id that a controller issues.
const selfTestJob job.Number = 1 << 62

const selfTestProblem = "the self-test is using it for a few seconds"

func isSelfTest(id job.AttemptID) bool { return id.Job.Number == selfTestJob }

func (f Folder) selfTestOutput(id job.AttemptID) string { return f.script(id) + ".out" }

// SelfTest tries the node's free GPUs, and passes on each finding as it is made.
func (l *Launcher) SelfTest(ctx context.Context, report func(finding.Finding)) error {
	if !l.selfTesting.TryLock() {
		return fmt.Errorf("a self-test is already running on node %s; wait for it to end", l.Name)
	}
	defer l.selfTesting.Unlock()
	program, err := os.Executable()
	if err != nil {
		return err
	}
	l.gpuManager.AwaitCUDACheck(nil)
	subject := selftest.Subject{Root: l.Root, SMI: l.SMI, Start: selfTestRunner{l, program, l.selfTestOwner(program)}.start}
	l.updateNode(func() {
		subject.Node = l.record()
		subject.Cards = slices.DeleteFunc(l.gpuManager.Cards(), func(card nvml.Card) bool { return subject.Node.Hardware.Find(card.UUID) < 0 })
		for _, gpu := range subject.Node.Hardware.GPUs {
			if subject.Node.Problem == "" && gpu.Problem == "" && !l.isHeld(gpu.UUID) {
				l.underTest[gpu.UUID] = true
				subject.Free = append(subject.Free, gpu.UUID)
			}
		}
	})
	defer l.updateNode(func() { clear(l.underTest) })
	if l.fence.Tree != nil {
		subject.Cgroups = l.fence.Tree.Mode()
	}
	selftest.Run(ctx, &subject, report)
	return ctx.Err()
}

// isHeld is called under the mutex.
func (l *Launcher) isHeld(gpu inventory.UUID) bool {
	for _, a := range l.attempts {
		if !a.gone && slices.ContainsFunc(a.devices, func(device job.Device) bool { return device.GPU == gpu }) {
			return true
		}
	}
	return false
}

// clashesWithSelfTest detects a job that the controller placed on a GPU under test before it heard of the self-test.
func (l *Launcher) clashesWithSelfTest(a *attempt) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return !isSelfTest(a.id) && slices.ContainsFunc(a.devices, func(device job.Device) bool { return l.underTest[device.GPU] })
}

// selfTestOwner picks the user "nobody", to be as unprivileged as real jobs. It picks the shim's own user if "nobody"
// could not run the program or open the GPUs.
func (l *Launcher) selfTestOwner(program string) job.User {
	const nobody = 65534
	majors, _ := l.Root.Majors()
	owner := job.User{UID: job.UID(os.Geteuid()), GID: job.GID(os.Getegid())}
	if owner.UID == 0 && openToAll(program, 0o005) && openToAll(string(l.Folder), 0o001) && openToAll(l.Root.ControlNode(majors).Path, 0o006) {
		owner = job.User{UID: nobody, GID: nobody}
	}
	owner.Name = strconv.Itoa(int(owner.UID))
	if account, err := user.LookupId(owner.Name); err == nil {
		owner.Name = account.Username
	}
	return owner
}

// openToAll reports whether any user may reach a path, and has some rights to it.
func openToAll(path string, rights os.FileMode) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&rights == rights && (path == "/" || openToAll(filepath.Dir(path), 0o001))
}

type selfTestRunner struct {
	*Launcher
	program string
	owner   job.User
}

// selfTestLimit ends a job whose GPU hangs.
const selfTestLimit = 2 * time.Minute

func (r selfTestRunner) start(order gpuprobe.Order, devices ...job.Device) selftest.Job {
	id := job.AttemptID{Job: job.ID{Number: selfTestJob}, Number: job.AttemptNumber(rand.Int32())}
	output := r.Folder.selfTestOutput(id)
	order.Root = r.Root
	start := &link.Start{
		Attempt: id, Owner: r.owner, Request: job.Request{Name: "selftest", Nodes: 1, Time: selfTestLimit},
		Files:   job.Files{Folder: "/", Stdout: job.Raw(output), Stderr: job.Raw(output)},
		Program: job.Program{Command: job.Command{Args: job.Texts[job.Raw](append([]string{r.program}, order.Args()...)), Umask: 0o077}},
		Parts:   []job.Part{{Node: r.Name, CPUs: inventory.OneCPU, Devices: devices}},
	}
	// The rest of the shim's environment is not for another user to read.
	start.Program.Env = probeEnvironment().Keep(func(name string) bool { return name == "LD_LIBRARY_PATH" || name == "PATH" })
	a := r.add(start)
	test := &launch{node: r.Launcher, attempt: a, start: start}
	if err := r.createOutput(output); err != nil {
		test.state.Exit = exitNow(job.ReasonLaunchFailed, err.Error())
		go test.cleanUp([]stage{{release: deleteRecord}})
	} else {
		go test.run()
	}
	return selfTestAttempt{r.Launcher, a}
}

// createOutput uses a folder that only the shim can write, so the file is safe for it to read.
func (r selfTestRunner) createOutput(path string) error {
	if err := os.WriteFile(path, nil, 0o600); err != nil || os.Geteuid() != 0 {
		return err
	}
	return os.Chown(path, int(r.owner.UID), int(r.owner.GID))
}

type selfTestAttempt struct {
	launcher *Launcher
	*attempt
}

func (a selfTestAttempt) Ended() <-chan struct{} { return a.endReported }

func (a selfTestAttempt) Outcome() selftest.Outcome {
	const maxOutputBytes = 64 << 10
	a.launcher.mutex.Lock()
	outcome := a.outcome
	a.launcher.mutex.Unlock()
	if file, err := os.Open(a.launcher.Folder.selfTestOutput(a.id)); err == nil {
		defer file.Close()
		outcome.Output, _ = io.ReadAll(io.LimitReader(file, maxOutputBytes))
	}
	return outcome
}

func (a selfTestAttempt) Close() {
	a.abandon()
	<-a.endReported
}

// abandon ends an attempt whose result is of no further use, and lets its record go.
func (a *attempt) abandon() {
	a.commands.Put(supervisor.Command{Stop: &job.Reason{Code: job.ReasonCancelled, Text: "the self-test is over"}, AtOnce: true})
	a.forget()
}
