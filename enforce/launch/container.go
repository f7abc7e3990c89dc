package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Container is the runtime's command line, up to the program.
type Container struct {
	Node string
	// Runtime is a path, and is empty if the node has none.
	Runtime string
	Options []Text
	Image   Text
	// Remote means that the runtime fetches the image.
	Remote bool `json:",omitempty"`
	// Sources are the paths that the owner asked to have mounted.
	Sources []Text `json:",omitempty"`
}

// check runs as the owner, and names what the runtime would fail on with only a status.
func (c *Container) check() error {
	if c == nil {
		return nil
	}
	if c.Runtime == "" {
		return fmt.Errorf("node %s has no Apptainer to run the image %s; name the image when you submit the job, so that it goes to a node that has", c.Node, c.Image)
	}
	if err := unix.Access(string(c.Image), unix.R_OK); !c.Remote && errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("node %s has no image %s; name a file or folder that it has, or begin a registry's name with docker://", c.Node, c.Image)
	} else if !c.Remote && err != nil {
		return fmt.Errorf("cannot read the image %s on node %s: %w", c.Image, c.Node, err)
	}
	for _, source := range c.Sources {
		if _, err := os.Stat(string(source)); err != nil {
			return fmt.Errorf("cannot mount %s on node %s: %w", source, c.Node, errors.Unwrap(err))
		}
	}
	return nil
}

// around gives the command line that runs another in the container, or with none on the host.
func (c *Container) around(args []string) []string {
	if c == nil {
		return args
	}
	return slices.Concat([]string{c.Runtime}, toStrings(c.Options), []string{string(c.Image)}, args)
}
