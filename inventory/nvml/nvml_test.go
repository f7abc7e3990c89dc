package nvml_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/inventory/sim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func build(t *testing.T, spec string) *sim.Machine {
	t.Helper()
	return must(sim.Build(devfs.Root(t.TempDir()), must(sim.ParseSpec(spec)), 0))
}

func discover(machine *sim.Machine) []nvml.Card {
	return must(must(nvml.Open(machine.Library(), machine.Root)).Discover(time.Minute, nil)).Cards
}

func TestEverySimulatedModelIsFoundUnderItsName(t *testing.T) {
	for _, model := range strings.Fields("K80 T4 P100 V100 A30 A100-40 A100-80 H100 H200 B200 L40S RTX4090 GB200 GB10") {
		machine := build(t, "n=4x"+model)
		cards := discover(machine)
		for i, card := range cards {
			if string(card.Model) != model || card.Arch == "" || card.Memory < 11*inventory.GiB || card.Problem != "" ||
				card.Index != i || card.Minor != machine.Cards[i].Minor || int(card.Minor) == i || len(machine.Root.DRMNodes(card.PCI)) != 2 {
				t.Errorf("%s: %+v", model, card)
			}
		}
		if want, known := map[string]inventory.Bytes{"T4": 15 * inventory.GiB, "GB10": 240 * inventory.GiB}[model]; len(cards) != 4 || known && cards[0].Memory != want {
			t.Errorf("%s: %d cards of %s", model, len(cards), cards[0].Memory)
		}
	}
}

func TestCloseness(t *testing.T) {
	for spec, want := range map[string][]inventory.Closeness{
		"n=6xT4": {0, 50, 20, 20, 10, 10}, "n=6xV100": {0, 250, 220, 220, 10, 10}, "n=6xH100": {0, 1850, 1820, 1820, 1810, 1810},
	} {
		if got := discover(build(t, spec))[0].Closeness; !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", spec, got, want)
		}
	}
}

// faultyDriver is a driver whose second card hangs, and whose first lists a process in two ways.
type faultyDriver struct {
	gonvml.Interface
	hangAtDiscovery bool
}

type faultyDevice struct {
	gonvml.Device
	hangs bool
}

func (a faultyDriver) DeviceGetHandleByIndex(index int) (gonvml.Device, gonvml.Return) {
	if index == 1 && a.hangAtDiscovery {
		time.Sleep(time.Hour)
	}
	device, code := a.Interface.DeviceGetHandleByIndex(index)
	return faultyDevice{device, index == 1}, code
}

func (d faultyDevice) GetComputeRunningProcesses() ([]gonvml.ProcessInfo, gonvml.Return) {
	if d.hangs {
		time.Sleep(time.Hour)
	}
	return []gonvml.ProcessInfo{{Pid: 7, UsedGpuMemory: 100}, {Pid: 0}, {Pid: math.MaxUint32}, {Pid: 8, UsedGpuMemory: math.MaxUint64}}, gonvml.SUCCESS
}

func (faultyDevice) GetGraphicsRunningProcesses() ([]gonvml.ProcessInfo, gonvml.Return) {
	return []gonvml.ProcessInfo{{Pid: 7, UsedGpuMemory: 100}}, gonvml.SUCCESS
}

// The test binary is its own NVML child.
func TestMain(m *testing.M) {
	if root := devfs.Root(os.Getenv("NVML_CHILD_ROOT")); root != "" {
		library := faultyDriver{must(sim.Open(root)).Library(), os.Getenv("NVML_CHILD_HANGS") != ""}
		_ = nvml.Serve(library, root, os.Stdin, os.Stdout)
		return
	}
	os.Exit(m.Run())
}

// hungAfter is sat through once for a card that hangs. The sound cards must answer within it, even on a busy machine.
const hungAfter = 10 * time.Second

func child(t *testing.T, machine *sim.Machine, env ...string) (*nvml.Child, *[]*exec.Cmd) {
	t.Helper()
	var started []*exec.Cmd
	child := nvml.NewChild(func() *exec.Cmd {
		command := exec.Command(must(os.Executable()))
		command.Env, started = append(env, "NVML_CHILD_ROOT="+string(machine.Root)), append(started, command)
		return command
	}, hungAfter)
	t.Cleanup(func() { _ = child.Close() })
	return child, &started
}

func TestHungCardIsListedAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	machine := build(t, "n=3xT4")
	driver, _ := child(t, machine, "NVML_CHILD_HANGS=1")
	cards := must(driver.Discover()).Cards
	if len(cards) != 3 || cards[0].Problem+cards[2].Problem != "" || !strings.Contains(cards[1].Problem, "does not answer") || cards[1].UUID != machine.Cards[1].UUID {
		t.Errorf("%+v", cards)
	}
}

func TestHungCallPilesUpNothing(t *testing.T) {
	t.Parallel()
	driver, started := child(t, build(t, "n=2xT4"))
	cards := must(driver.Discover()).Cards
	for range 3 {
		if _, err := driver.Sample(cards[1].UUID, nvml.Scope{}); !errors.Is(err, nvml.ErrHung) {
			t.Fatal(err)
		}
	}
	users := must(driver.Sample(cards[0].UUID, nvml.Scope{})).Processes
	if len(users) != 2 || users[0].PID != 7 || *users[0].Memory != 100 || users[1].Memory != nil || len(*started) != 1 {
		t.Errorf("%d processes were started, and list %+v", len(*started), users)
	}
}

func TestProfilesAreNamedAsNVIDIANamesThem(t *testing.T) {
	for model, want := range map[string]string{
		"A30":        "1g.6gb 1g.6gb+me 2g.12gb 2g.12gb+me 4g.24gb",
		"A100-40":    "1g.5gb 1g.5gb+me 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb",
		"A100-80":    "1g.10gb 1g.10gb+me 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb",
		"H100":       "1g.10gb 1g.10gb+me 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb",
		"H200":       "1g.18gb 1g.18gb+me 1g.35gb 2g.35gb 3g.71gb 4g.71gb 7g.141gb",
		"RTXPRO6000": "1g.24gb 2g.48gb 4g.96gb",
		"B200":       "1g.23gb 1g.23gb+me 1g.45gb 2g.45gb 3g.90gb 4g.90gb 7g.180gb",
	} {
		var names []string
		for _, profile := range discover(build(t, "n=1x"+model+",mig=dynamic"))[0].MIG.Profiles {
			names = append(names, string(profile.Name))
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s: %s", model, got)
		}
	}
}

func TestModeChangeOnAHeldCardIsNotLeftPending(t *testing.T) {
	machine := build(t, "n=1xA30")
	adapter, gpu := must(nvml.Open(machine.Library(), machine.Root)), machine.Cards[0].UUID
	must(adapter.Sample(gpu, nvml.Scope{}))
	err := adapter.SetMIGMode(gpu, true)
	device, _ := machine.Library().DeviceGetHandleByIndex(0)
	if current, pending, _ := device.GetMigMode(); err == nil || !strings.Contains(err.Error(), "in use") || current+pending != 0 {
		t.Errorf("got %v; the mode is %d, and %d is pending", err, current, pending)
	}
	runtime.KeepAlive(adapter)
}

func TestComputeInstancesThatShareMemoryAreListedApart(t *testing.T) {
	machine := build(t, "n=1xA100-40,mig=dynamic")
	device, _ := machine.Library().DeviceGetHandleByIndex(0)
	info, _ := device.GetGpuInstanceProfileInfo(gonvml.GPU_INSTANCE_PROFILE_3_SLICE)
	instance, _ := device.CreateGpuInstanceWithPlacement(&info, &gonvml.GpuInstancePlacement{Start: 4, Size: 4})
	for enum := range 2 {
		part, _ := instance.GetComputeInstanceProfileInfo(enum, 0)
		_, _ = instance.CreateComputeInstance(&part)
	}
	var got []string
	for _, i := range discover(machine)[0].MIG.Instances {
		got = append(got, fmt.Sprint(i.Profile, " ", i.Memory, " ", i.SharesMemory, " ", i.Positions.Start()))
	}
	if want := []string{"1c.3g.20gb 6.5G true 4", "2c.3g.20gb 13G true 5"}; !slices.Equal(got, want) {
		t.Error(got)
	}
}

func TestInstanceGetsAllOfItsSMs(t *testing.T) {
	machine := build(t, "n=1xH100,mig=dynamic")
	adapter, gpu := must(nvml.Open(machine.Library(), machine.Root)), machine.Cards[0].UUID
	if err := adapter.CreateInstance(gpu, "1g.20gb", 0); err != nil {
		t.Fatal(err)
	}
	device, _ := machine.Library().DeviceGetHandleByIndex(0)
	instance, _ := device.GetMigDeviceHandleByIndex(0)
	if attributes, _ := instance.GetAttributes(); attributes.MultiprocessorCount != 26 {
		t.Errorf("it has %d SMs", attributes.MultiprocessorCount)
	}
	if err := adapter.DestroyInstance(gpu, discover(machine)[0].Slots[0].ID); err != nil {
		t.Error(err)
	}
}

// builtAs is a driver whose cards report some architecture.
type builtAs struct {
	gonvml.Interface
	arch gonvml.DeviceArchitecture
}

type deviceBuiltAs struct {
	gonvml.Device
	arch gonvml.DeviceArchitecture
}

func (b builtAs) DeviceGetHandleByIndex(index int) (gonvml.Device, gonvml.Return) {
	device, code := b.Interface.DeviceGetHandleByIndex(index)
	return deviceBuiltAs{device, b.arch}, code
}

func (d deviceBuiltAs) GetArchitecture() (gonvml.DeviceArchitecture, gonvml.Return) {
	return d.arch, gonvml.SUCCESS
}

func TestArchitecturesHaveTheHeadersNumbers(t *testing.T) {
	machine := build(t, "n=1xT4")
	for number, want := range map[gonvml.DeviceArchitecture]inventory.Arch{7: "ampere", 9: "hopper", 13: "rubin", math.MaxUint32: ""} {
		adapter := must(nvml.Open(builtAs{machine.Library(), number}, machine.Root))
		if got := must(adapter.Discover(time.Minute, nil)).Cards[0].Arch; got != want {
			t.Errorf("%d: got %q", number, got)
		}
	}
}
