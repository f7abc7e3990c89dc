package job

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// Container is what a job or a step is run in. Its paths are private, and are only ever opened as the job's owner.
type Container struct {
	// Image is a file, a folder, or a URI such as docker://NAME. It is empty for a program that runs on the host.
	Image Raw `json:"image,omitempty"`
	// Mounts has SOURCE[:TARGET[:ro]] for each, with commas between them.
	Mounts Raw `json:"mounts,omitempty"`
	// Folder is where the program starts, if not in the job's folder.
	Folder Raw  `json:"folder,omitempty"`
	NoHome bool `json:"no_home,omitempty"`
	// Writable lets the program change the image's files, in memory.
	Writable bool `json:"writable,omitempty"`
}

// Mount shows a file or folder of the host's inside a container.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// ParseMounts reads a list as in Container.Mounts.
func ParseMounts[T ~string](list T) (mounts []Mount, err error) {
	for item := range strings.FieldsFuncSeq(string(list), func(r rune) bool { return r == ',' }) {
		parts := strings.Split(item, ":")
		mount := Mount{Source: parts[0], Target: parts[min(1, len(parts)-1)], ReadOnly: len(parts) == 3 && parts[2] == "ro"}
		switch {
		case mount.Source == "" || len(parts) > 3 || len(parts) == 3 && parts[2] != "ro" && parts[2] != "rw":
			return nil, fmt.Errorf("%.80q is not a mount; write it as SOURCE, SOURCE:TARGET or SOURCE:TARGET:ro", item)
		case len(parts) > 1 && !filepath.IsAbs(mount.Target):
			return nil, fmt.Errorf("%.80q is not a mount, since its target must begin with /; for a read-only one, write SOURCE:TARGET:ro", item)
		}
		mounts = append(mounts, mount)
	}
	return mounts, nil
}

// AddMounts takes more of them.
func (c *Container) AddMounts(list string) error {
	c.Mounts = Raw(strings.TrimPrefix(string(c.Mounts)+","+list, ","))
	_, err := ParseMounts(list)
	return err
}

// IsRemote reports whether the runtime fetches the image.
func (c *Container) IsRemote() bool { return strings.Contains(string(c.Image), "://") }

// Check refuses what no runtime could be told.
func (c *Container) Check() error {
	const mostMountBytes = 64 << 10
	switch {
	case c.Image == "" && (c.Mounts != "" || c.Folder != ""):
		return errors.New("mounts and a container's folder need an image; name one, or leave them out")
	case len(c.Image)+len(c.Folder) > 2*maxPathBytes || len(c.Mounts) > mostMountBytes || strings.ContainsRune(string(c.Image+c.Mounts+c.Folder), 0):
		return errors.New("the container's paths are too long, or hold a NUL")
	}
	_, err := ParseMounts(c.Mounts)
	return err
}
