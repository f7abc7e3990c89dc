package nvml_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/inventory/sim"
)

func TestEventGoesToTheCardThatItNames(t *testing.T) {
	machine := build(t, "n=2xT4")
	adapter := must(nvml.Open(machine.Library(), machine.Root))
	errorsOf := func(index int) []nvml.CardError {
		return must(adapter.Sample(machine.Cards[index].UUID, nvml.Scope{})).Errors
	}
	errorsOf(0)
	errorsOf(1)
	if err := machine.BreakCard(1, "xid=62"); err != nil {
		t.Fatal(err)
	}
	if waitedOn, named := errorsOf(0), errorsOf(1); len(waitedOn) != 0 || len(named) != 1 || named[0].XID != 62 {
		t.Errorf("card 0 has %v, and card 1 has %v", waitedOn, named)
	}
}

func TestLostCardIsLostThoughItListsProcesses(t *testing.T) {
	machine := build(t, "n=1xT4")
	adapter, gpu := must(nvml.Open(machine.Library(), machine.Root)), machine.Cards[0].UUID
	defer must(machine.Use(must(machine.Visible("", false)), sim.Load{}))()
	must(adapter.Sample(gpu, nvml.Scope{}))
	if err := machine.BreakCard(0, "lost"); err != nil {
		t.Fatal(err)
	}
	if sample, err := adapter.Sample(gpu, nvml.Scope{}); !errors.Is(err, nvml.ErrLost) || len(sample.Processes) > 0 {
		t.Errorf("got %+v, %v", sample, err)
	}
}

func TestSlowCardIsNamedAmongTheFailuresAndCollectedLater(t *testing.T) {
	machine := build(t, "n=1xRTX4090,wsl")
	adapter := must(nvml.Open(machine.Library(), machine.Root))
	if err := machine.BreakCard(0, "hang"); err != nil {
		t.Fatal(err)
	}
	if found := must(adapter.Discover(time.Millisecond, nil)); len(found.Failures) != 1 || !strings.Contains(found.Failures[0], "does not answer") {
		t.Errorf("%+v", found)
	}
	if err := machine.BreakCard(0, "clear"); err != nil {
		t.Fatal(err)
	}
	// No discovery has the patience for it, so it is found only if a late answer is kept.
	for deadline := time.Now().Add(time.Minute); len(must(adapter.Discover(0, nil)).Cards) == 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the card is never found")
		}
	}
}

func TestOldDriverGivesNoUtilisationByProcessInAPIDNamespace(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root")
	}
	for spec, known := range map[string]bool{"n=1xT4,driver=565": false, "n=1xT4,driver=570": true} {
		machine := build(t, spec)
		driver := nvml.NewChild(func() *exec.Cmd {
			command := exec.Command(must(os.Executable()))
			command.Env, command.SysProcAttr = []string{"NVML_CHILD_ROOT=" + string(machine.Root)}, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID}
			return command
		}, time.Minute)
		sample := must(driver.Sample(machine.Cards[0].UUID, nvml.Scope{Metered: true, PerProcess: true}))
		if (sample.ByProcess != nil) != known || strings.Contains(sample.NotByProcess, "pid namespace") == known {
			t.Errorf("%s: %+v", spec, sample.Readout)
		}
		if err := driver.Close(); err != nil {
			t.Error(err)
		}
	}
}
