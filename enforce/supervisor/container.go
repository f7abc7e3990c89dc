package supervisor

import (
	"cmp"
	"encoding/csv"
	"path/filepath"
	"strings"

	"github.com/tessel-scheduler/tessel/enforce/launch"
	"github.com/tessel-scheduler/tessel/scheduler/dialect"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// containerOrder gives nil for a program that runs on the host. Relative paths start from the folder.
func (s *Spec) containerOrder(container job.Container, folder job.Raw) *launch.Container {
	if container.Image == "" {
		return nil
	}
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(string(folder), path)
	}
	order := &launch.Container{Node: string(s.Part().Node), Runtime: s.Runtime, Image: launch.Text(container.Image), Remote: container.IsRemote()}
	if !order.Remote {
		order.Image = launch.Text(absolute(string(container.Image)))
	}
	// With --no-eval, no shell reads the values of variables.
	options := []string{"--quiet", "exec", "--no-eval", "--pwd", string(cmp.Or(container.Folder, folder))}
	for option, wanted := range map[string]bool{"--nv": len(s.Part().Devices) > 0, "--no-home": container.NoHome, "--writable-tmpfs": container.Writable} {
		if wanted {
			options = append(options, option)
		}
	}
	for _, path := range append([]string{string(folder), s.Scratch}, s.Shared...) {
		if path != "" && path != "/" {
			options = append(options, "--mount", mountOption(job.Mount{Source: path, Target: path}))
		}
	}
	mounts, _ := job.ParseMounts(container.Mounts) // They have been checked.
	for _, mount := range mounts {
		mount.Source, mount.Target = absolute(mount.Source), absolute(mount.Target)
		options, order.Sources = append(options, "--mount", mountOption(mount)), append(order.Sources, launch.Text(mount.Source))
	}
	order.Options = launch.Texts(options)
	return order
}

// mountOption is a line of CSV, so any path can stand in it.
func mountOption(mount job.Mount) string {
	fields := []string{"type=bind", "source=" + mount.Source, "destination=" + mount.Target}
	if mount.ReadOnly {
		fields = append(fields, "ro")
	}
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields}) // A string takes any write.
	return strings.TrimSuffix(line.String(), "\n")
}

// forRuntime keeps a job's commands on its PATH, which the image otherwise replaces. It drops what the runtime
// sets inside a container, since a task's variables may come from one.
func forRuntime(env job.Environment, container *launch.Container) job.Environment {
	if container == nil {
		return env
	}
	if env.Get("APPTAINER_CONTAINER") != "" {
		env = env.Keep(func(name string) bool {
			return !strings.HasPrefix(name, "APPTAINER_") && !strings.HasPrefix(name, "SINGULARITY_")
		})
	}
	if folders := dialect.CommandFolders(env); len(folders) > 0 {
		env = env.With("APPTAINERENV_PREPEND_PATH=" + strings.Join(folders, ":"))
	}
	return env
}
