package supervisor

import (
	"bufio"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/inventory"
)

// spared runs a script until it has printed a line and has all the named processes, and gives the names of those whose
// SIGTERM would be put off.
func spared(t *testing.T, script, processes string) string {
	t.Helper()
	command := exec.Command("bash", "-c", script)
	command.Dir, command.SysProcAttr = t.TempDir(), &syscall.SysProcAttr{Setpgid: true}
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	shell := inventory.PID(command.Process.Pid)
	members := func() []inventory.PID { return append(process.Family(shell, ""), shell) }
	t.Cleanup(func() {
		process.Signal(members, syscall.SIGKILL)
		_ = command.Wait() // It was killed.
	})
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	for deadline := time.Now().Add(time.Minute); namesOf(members()) != processes; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("the script has the processes %q, not %q", namesOf(members()), processes)
		}
	}
	wrappers := findWrappers(members())
	return namesOf(slices.DeleteFunc(members(), func(pid inventory.PID) bool { return wrappers[pid] == nil }))
}

func namesOf(pids []inventory.PID) string {
	var names []string
	for _, pid := range pids {
		_, name := process.Identity(pid)
		names = append(names, name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestOnlyProcessesThatServeASaverAreSpared(t *testing.T) {
	const saver = `sh -c 'trap : TERM; echo up; sleep 1000 & wait'`
	for name, test := range map[string]struct{ script, processes, spared string }{
		"no saver":          {"echo up; sleep 1000 | cat; :", "bash cat sleep", ""},
		"shell above":       {saver + "; :", "bash sh sleep", "bash"},
		"readers after":     {saver + " | tee log | cat; :", "bash cat sh sleep tee", "bash cat tee"},
		"writer before":     {"yes | " + saver + "; :", "bash sh sleep yes", "bash"},
		"timeout":           {"timeout 1000 " + saver + "; :", "bash sh sleep timeout", "bash timeout"},
		"named pipe":        {"mkfifo pipe; cat pipe & " + saver + " >pipe; :", "bash cat sh sleep", "bash cat"},
		"unrelated sibling": {"tail -f /dev/null & " + saver + "; :", "bash sh sleep tail", "bash"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := spared(t, test.script, test.processes); got != test.spared {
				t.Errorf("spared %q, want %q", got, test.spared)
			}
		})
	}
}
