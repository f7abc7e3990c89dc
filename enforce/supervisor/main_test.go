package supervisor_test

import (
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// The test binary is its own supervisor and launch helper.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 3 && process.Role(os.Args[1]) == process.Supervise:
		// A panic or a data race would otherwise go unseen.
		log := must(os.OpenFile(filepath.Join(os.Args[2], "errors"), os.O_WRONLY|os.O_APPEND, 0))
		check(unix.Dup3(int(log.Fd()), unix.Stderr, 0))
		check(supervisor.Supervise())
		syscall.Exit(0) // Under the race detector, os.Exit first sleeps for a second.
	case len(os.Args) == 2 && process.Role(os.Args[1]) == process.Launch:
		os.Exit(launch.Help())
	}
	os.Exit(m.Run())
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

const patience = time.Minute

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until", what)
		}
	}
}

// node plays the shim. Its jobs have no cgroups.
type node struct {
	*supervisor.Pool
	t       *testing.T
	started int
}

func newNode(t *testing.T) *node {
	t.Helper()
	helper, _, err := supervisor.OpenHelper()
	check(err)
	n := &node{Pool: &supervisor.Pool{Records: t.TempDir(), Helper: helper}, t: t}
	log := filepath.Join(n.Records, "errors")
	check(os.WriteFile(log, nil, 0o600))
	t.Cleanup(func() {
		n.Close()
		helper.Close()
		process.Signal(func() (all []inventory.PID) {
			for _, pid := range n.supervisors() {
				all = append(append(all, process.Family(pid, "")...), pid)
			}
			return all
		}, syscall.SIGKILL)
		if text := must(os.ReadFile(log)); len(text) > 0 {
			t.Errorf("a supervisor said: %s", text)
		}
	})
	return n
}

func (n *node) supervisors() []inventory.PID { return process.Helpers(n.Records + "/") }

// idle ends a script that has set its traps, and then waits for signals. It forks nothing that could miss one.
const idle = "; mkfifo pipe; exec 3<>pipe; echo ready; while :; do read -t 0.05 -u 3; done"

type attempt struct {
	supervisor.Record
	t      *testing.T
	folder string
	// handle is set by connect.
	handle *supervisor.Handle
}

// start runs a bash script, in a folder of its own.
func (n *node) start(script string, request job.Request, changes ...func(*supervisor.Spec)) *attempt {
	n.started++
	name := filepath.Join(n.Records, strconv.Itoa(n.started))
	a := &attempt{Record: supervisor.Record(name), t: n.t, folder: name + ".work"}
	check(os.Mkdir(a.folder, 0o700))
	spec := &supervisor.Spec{Format: supervisor.Format}
	spec.Attempt = job.AttemptID{Job: job.ID{Number: job.Number(n.started)}, Number: 1}
	spec.Owner = job.User{UID: job.UID(os.Getuid()), GID: job.GID(os.Getgid()), Name: must(user.Current()).Username}
	spec.Request, spec.Parts, spec.Program.Args = request, []job.Part{{Node: "n"}}, []job.Raw{"bash", "-c", job.Raw(script)}
	spec.Files = job.Files{Folder: job.Raw(a.folder), Stdout: "out", Stderr: "err"}
	for _, change := range changes {
		change(spec)
	}
	check(a.Create(spec))
	check(n.Start(a.Record))
	return a
}

// run starts a script that prints "ready", and connects once it has.
func (n *node) run(script string, request job.Request) *attempt {
	n.t.Helper()
	a := n.start(script, request)
	a.awaitOutput("ready")
	a.connect()
	return a
}

// connect returns once the job has started.
func (a *attempt) connect() {
	a.t.Helper()
	handle := must(a.Connect())
	a.t.Cleanup(func() { _ = handle.Close() })
	a.handle = handle
	a.awaitState("it starts", func(state supervisor.State) bool { return !state.StartedAt.IsZero() })
}

func (a *attempt) send(command supervisor.Command) { check(a.handle.Send(command)) }

func (a *attempt) awaitState(what string, holds func(supervisor.State) bool) supervisor.State {
	a.t.Helper()
	defer time.AfterFunc(patience, func() { _ = a.handle.Close() }).Stop()
	for {
		if state, err := a.handle.Next(); err != nil {
			a.t.Fatalf("gave up waiting until %s: %v", what, err)
		} else if holds(state) {
			return state
		}
	}
}

func (a *attempt) read(name string) []string {
	text, _ := os.ReadFile(filepath.Join(a.folder, name)) // It may not be there yet.
	return strings.Fields(string(text))
}

func (a *attempt) awaitOutput(word string) {
	a.t.Helper()
	await(a.t, "it prints "+word, func() bool { return slices.Contains(a.read("out"), word) })
}

// finish sends SIGHUP, on which some scripts exit with 0.
func (a *attempt) finish() { a.send(supervisor.Command{Signal: job.Signal(syscall.SIGHUP)}) }

// pids reads those that the script has written to the file of that name. None outlives the test.
func (a *attempt) pids() (pids []inventory.PID) {
	for _, word := range a.read("pids") {
		handle := must(os.FindProcess(must(strconv.Atoi(word))))
		a.t.Cleanup(func() { _ = handle.Kill() })
		pids = append(pids, inventory.PID(handle.Pid))
	}
	return pids
}

// result gives what the record holds once its supervisor has let go of it.
func (a *attempt) result() supervisor.State {
	a.t.Helper()
	await(a.t, "it ends", func() bool { return !a.Supervised() })
	state := must(a.State())
	if state.Exit == nil {
		a.t.Fatalf("its record has no exit: %+v", state)
	}
	return state
}

// noStatus is that of a job that never ran.
const noStatus = "none"

func (a *attempt) wantExit(reason job.ReasonCode, status any) supervisor.State {
	a.t.Helper()
	state, got := a.result(), noStatus
	if state.Exit.Code != nil {
		got = fmt.Sprint(*state.Exit.Code)
	}
	if state.Exit.Reason.Code != reason || got != fmt.Sprint(status) {
		a.t.Fatalf("it ended with %+v and status %s, want %s and %v; it said %q", state.Exit.Reason, got, reason, status, a.read("err"))
	}
	return state
}
