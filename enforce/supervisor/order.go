package supervisor

import (
	"cmp"
	"fmt"
	"os"
	"os/user"
	"slices"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/scheduler/console"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// These make the launch helper's orders. They ask NSS, which may be slow.

// Fence gives what a process needs to join the enclosure's cgroups.
func (e *Enclosure) Fence() launch.Fence {
	processes, threads := e.Group.Lists()
	return launch.Fence{Processes: processes, Threads: threads, Canary: e.Canary}
}

func (e *Enclosure) proof() *launch.Order { return &launch.Order{Fence: e.Fence()} }

func (s *Spec) asOwner() *launch.Order {
	order := s.proof()
	identity, err := process.IdentityOf(s.Owner)
	if err != nil {
		order.Refusal = err.Error()
	}
	order.Process = &launch.Process{Identity: identity, Umask: os.FileMode(s.Program.Umask), OOMAdjustment: int(s.OOMAdjustment)}
	for _, limit := range s.Program.Limits {
		order.Process.Limits = append(order.Process.Limits, launch.Limit{Resource: int(limit.Resource), Soft: limit.Soft})
	}
	for _, core := range slices.Concat(s.Limits.Cores, s.UnpinnedCores) {
		order.Process.Cores = append(order.Process.Cores, int(core))
	}
	return order
}

// preflight is all that the launch would do on this node, short of running the program.
func (s *Spec) preflight() *launch.Order {
	order := s.asOwner()
	if s.Runs() && !s.Request.Interactive {
		order.Place = &launch.Place{Node: string(s.Part().Node), Folder: launch.Text(s.Files.Folder), Output: &launch.Output{
			Stdout: launch.Text(s.Files.Stdout), Stderr: launch.Text(s.Files.Stderr),
			AppendStdout: s.Files.Append || s.Rerun && !s.EmptyStdout, AppendStderr: s.Files.Append || s.Rerun && !s.EmptyStderr,
			Preface: s.Files.Preface, Stdin: launch.Text(s.Files.Stdin),
		}}
		order.Container = s.containerOrder(s.Files.Container, s.Files.Folder)
	}
	return order
}

func (s *Spec) jobOrder(at runFacts) *launch.Order {
	order := s.preflight()
	if s.Request.Interactive {
		order.Place, order.Container = s.folderOrHome(s.Files.Folder), s.containerOrder(s.Files.Container, s.Files.Folder)
	}
	order.Program = &launch.Program{Script: s.Script, Args: launch.Texts(s.Program.Args), Env: launch.Texts(forRuntime(s.environment(at, &console.Task{}), order.Container))}
	return order
}

func (s *Spec) taskOrder(at runFacts, task *console.Task) *launch.Order {
	order := s.asOwner()
	if task.Connect != nil {
		order.Connect = int(cmp.Or(*task.Connect, at.Own))
		return order
	}
	folder, container := cmp.Or(task.Folder, s.Files.Folder), task.Container
	if container.Image == "" {
		// The task's folder is one inside the job's container, which may not be the host's.
		container = s.Files.Container
		if container.Image != "" && task.Folder != "" && task.Folder != s.Files.Folder {
			container.Folder, folder = task.Folder, s.Files.Folder
		}
	}
	order.Place, order.Container = s.folderOrHome(folder), s.containerOrder(container, folder)
	order.Program = &launch.Program{
		Args: launch.Texts(task.Args), Env: launch.Texts(forRuntime(s.environment(at, task), order.Container)), Task: true, SearchFolder: task.SearchFolder, PMI: task.PMI,
	}
	if own := pick(order.Process.Cores, task.CPUs); len(s.Limits.Cores) > 0 && len(own) > 0 && len(own) == len(task.CPUs) {
		order.Process.Cores = own
	}
	return order
}

// folderOrHome is for a process that someone is watching, since machines may share no disk.
func (s *Spec) folderOrHome(folder job.Raw) *launch.Place {
	homes := []string{job.Environment(s.Program.Env).Get("HOME")}
	if account, err := user.LookupId(fmt.Sprint(s.Owner.UID)); err == nil {
		homes = append(homes, account.HomeDir)
	}
	return &launch.Place{Node: string(s.Part().Node), Folder: launch.Text(folder), Homes: launch.Texts(homes)}
}
