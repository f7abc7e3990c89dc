package daemon

import (
	"encoding/json"
	"os"

	gonvml "github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/tessel-scheduler/tessel/enforce/gpuprobe"
	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/launcher"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory/cuda"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/inventory/sim"
)

// RunHelper plays the role that the arguments name, and reports false if they name none.
func RunHelper(args []string) (bool, error) {
	if len(args) == 0 {
		return false, nil
	}
	var run func() error
	switch role := process.Role(args[0]); {
	case role == process.Supervise && len(args) == 2:
		run = supervisor.Supervise
	case role == process.Launch:
		os.Exit(launch.Help())
	case role == process.ServeTasks && len(args) == 2:
		run = func() error { return supervisor.ServeTasks(supervisor.Record(args[1])) }
	case role == process.Login && len(args) == 5:
		os.Exit(actOnLogin(launch.LoginAction(args[1]), args[2], args[3], args[4]))
	case role == process.WorkingCopy:
		run = func() error { return launcher.TendWorkingCopy(os.Stdin) }
	case role == process.ReadOutput:
		run = func() error { return launcher.CopyOutput(os.Stdin, os.Stdout) }
	case role == process.NVML && len(args) == 2:
		run = func() error { return serveNVML(devfs.Root(args[1])) }
	case role == process.CUDA && len(args) == 2:
		run = func() error { return probeGPUs(args[1]) }
	case role == process.SimulatedSMI && len(args) >= 2:
		run = func() error { return simulateSMI(devfs.Root(args[1]), args[2:]) }
	case role == process.Anchor && len(args) == 2:
		run = func() error { return anchorJobs(args[1]) }
	case role == process.Backup && len(args) == 2:
		run = func() error { return printBackup(args[1]) }
	case role == process.MoveStore && len(args) == 2:
		run = func() error { return moveStoreTo(args[1]) }
	default:
		return false, nil
	}
	// Otherwise ps would show "exe".
	_ = os.WriteFile("/proc/self/comm", []byte("tessel"), 0)
	return true, run()
}

// librariesOf gives the installed driver's, or a simulated machine's.
func librariesOf(root devfs.Root) (gonvml.Interface, cuda.Driver, error) {
	if root == devfs.Host {
		return nvml.Library(), cuda.Library(), nil
	}
	machine, err := sim.Open(root)
	if err != nil {
		return nil, nil, err
	}
	return machine.Library(), machine.CUDA(), nil
}

func serveNVML(root devfs.Root) error {
	library, _, err := librariesOf(root)
	if err != nil {
		return err
	}
	answers, err := nvml.TakeStdout()
	if err != nil {
		return err
	}
	return nvml.Serve(library, root, os.Stdin, answers)
}

func probeGPUs(orderText string) error {
	var order gpuprobe.Order
	if err := json.Unmarshal([]byte(orderText), &order); err != nil {
		return err
	}
	management, driver, err := librariesOf(order.Root)
	if err != nil {
		return err
	}
	return gpuprobe.Run(&order, management, driver, os.Stdout)
}

func simulateSMI(root devfs.Root, args []string) error {
	machine, err := sim.Open(root)
	if err != nil {
		return err
	}
	return machine.SMI(args, os.Stdout)
}
