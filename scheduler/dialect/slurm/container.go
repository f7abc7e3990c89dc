package slurm

import (
	"strings"

	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/script"
)

// ContainerOptions are those of the Pyxis plugin, which Slurm's sites use for containers.
func ContainerOptions(c *job.Container) script.Options {
	o := script.Options{}
	o.Add("container-image", script.Parsed(&c.Image, func(image string) (job.Raw, error) {
		// Pyxis writes REGISTRY#IMAGE, and takes a name that is no path for one on Docker Hub.
		isPath := strings.HasPrefix(image, "/") || strings.HasPrefix(image, ".") || strings.HasPrefix(image, "~")
		if !isPath && strings.ContainsAny(image, "#:") && (!strings.Contains(image, "://") || strings.HasPrefix(image, "docker://")) {
			image = "docker://" + strings.Replace(strings.TrimPrefix(image, "docker://"), "#", "/", 1)
		}
		return job.Raw(image), nil
	}))
	o.Add("container-mounts", script.Valued(c.AddMounts))
	o.Add("container-workdir", script.Into(&c.Folder))
	o.Add("container-mount-home", script.Switch(func() { c.NoHome = false }))
	o.Add("no-container-mount-home", script.Switch(func() { c.NoHome = true }))
	o.Add("container-writable", script.Switch(func() { c.Writable = true }))
	o.Add("container-readonly", script.Switch(func() { c.Writable = false }))
	// These ask for what Apptainer does anyway.
	o.Add("no-container-remap-root no-container-entrypoint", script.Switch(func() {}))
	o.Add("container-env", script.Valued(func(string) error { return nil }))
	o.Add("container-name container-save", script.Valued(script.Unsupported("each step has a new container; build an image with all that it needs")))
	o.Add("container-remap-root", script.Option{Set: script.Unsupported("a container runs as its user; leave it out")})
	o.Add("container-entrypoint", script.Option{Set: script.Unsupported("put the entry point before the command")})
	return o
}
