package devfs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Node is a device file.
type Node struct {
	Path string
	Number
	// Optional means that CUDA works without it.
	Optional bool
	// settings is the driver's file that holds the site's choice of owner and mode, or empty.
	settings string
}

const driverSettings = "proc/driver/nvidia/params"

// CardNode is the node that lets a process use one GPU.
func (r Root) CardNode(m Majors, minor Minor) Node {
	return Node{Path: r.Path("dev", fmt.Sprint("nvidia", minor)), Number: Number{m.GPU(), minor}, settings: r.Path(driverSettings)}
}

// ControlNode is the first node that any CUDA or NVML program opens.
func (r Root) ControlNode(m Majors) Node {
	return Node{Path: r.Path("dev/nvidiactl"), Number: Number{m.GPU(), controlMinor}, settings: r.Path(driverSettings)}
}

// SharedNodes are those that every GPU job gets. None gives access to a card by itself.
func (r Root) SharedNodes(m Majors) []Node {
	nodes := []Node{
		r.ControlNode(m),
		{Path: r.Path("dev/nvidia-modeset"), Number: Number{m.GPU(), modesetMinor}, Optional: true, settings: r.Path(driverSettings)},
	}
	// NVIDIA's own tool applies no settings to these two.
	if uvm, ok := m["nvidia-uvm"]; ok {
		nodes = append(nodes, Node{Path: r.Path("dev/nvidia-uvm"), Number: Number{uvm, 0}}, Node{Path: r.Path("dev/nvidia-uvm-tools"), Number: Number{uvm, 1}})
	}
	return nodes
}

// IMEXChannel picks a user's channel for NVLink between machines, and reports false if the user may open none.
// All the nodes of a job must use the same channel, so the choice depends only on the user and on the channels
// that the site has made. A channel that the user owns comes first.
func (r Root) IMEXChannel(m Majors, uid uint32) (Node, bool) {
	major, loaded := m["nvidia-caps-imex-channels"]
	if !loaded {
		return Node{}, false
	}
	var owned, shared []Node
	paths, _ := filepath.Glob(r.Path("dev/nvidia-caps-imex-channels/channel*"))
	for _, path := range paths {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFCHR || Major(unix.Major(stat.Rdev)) != major {
			continue
		}
		channel := Node{Path: path, Number: Number{major, Minor(unix.Minor(stat.Rdev))}}
		if stat.Uid == uid {
			owned = append(owned, channel)
		} else if stat.Mode&(unix.S_IRGRP|unix.S_IROTH) != 0 {
			shared = append(shared, channel)
		}
	}
	if len(owned) > 0 {
		return owned[0], true
	}
	if len(shared) > 0 {
		return shared[uid%uint32(len(shared))], true
	}
	return Node{}, false
}

// Exists reports whether the node is there, with the right number.
func (n Node) Exists() bool {
	var stat unix.Stat_t
	return unix.Stat(n.Path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFCHR && stat.Rdev == n.device()
}

func (n Node) device() uint64 { return unix.Mkdev(uint32(n.Major), uint32(n.Minor)) }

// Provide creates a missing node as nvidia-modprobe would, with the owner and mode that the site gave
// the driver. The driver does not create its nodes, and a job cannot.
func (n Node) Provide() error {
	if n.Exists() {
		return nil
	}
	settings := map[string]uint64{"DeviceFileMode": 0o666, "ModifyDeviceFiles": 1, "DeviceFileModify": 1}
	text, _ := os.ReadFile(n.settings) // Without the file, the defaults above are the driver's too.
	for line := range strings.Lines(string(text)) {
		name, digits, _ := strings.Cut(line, ":")
		if value, err := strconv.ParseUint(strings.TrimSpace(digits), 10, 32); err == nil {
			settings[name] = value
		}
	}
	if settings["ModifyDeviceFiles"] == 1 && settings["DeviceFileModify"] == 1 {
		return n.create(fs.FileMode(settings["DeviceFileMode"]).Perm(), int(settings["DeviceFileUID"]), int(settings["DeviceFileGID"]))
	}
	if n.Optional {
		return nil
	}
	return fmt.Errorf("%s is missing, and %s leaves device nodes to the site; create it with `mknod %[1]s c %[3]d %d`", n.Path, n.settings, n.Major, n.Minor)
}

// Ensure creates a node that belongs to root, unless it exists.
func (n Node) Ensure(mode fs.FileMode) error {
	if n.Exists() {
		return nil
	}
	return n.create(mode, 0, 0)
}

// create renames the node into place, so that nobody sees it with another owner or mode.
func (n Node) create(mode fs.FileMode, uid, gid int) error {
	folder := filepath.Dir(n.Path)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	fresh := filepath.Join(folder, ".new-"+rand.Text())
	if err := unix.Mknod(fresh, unix.S_IFCHR, int(n.device())); err != nil {
		return &fs.PathError{Op: "mknod", Path: n.Path, Err: err}
	}
	err := errors.Join(os.Chown(fresh, uid, gid), os.Chmod(fresh, mode))
	if err == nil {
		err = os.Rename(fresh, n.Path)
	}
	if err != nil {
		_ = os.Remove(fresh)
	}
	return err
}

// Open tries the node and gives the kernel's answer. EPERM means that a fence refused; ENXIO, that
// the fence let it through to a driver that is not there.
func (n Node) Open() error {
	fd, err := unix.Open(n.Path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	return unix.Close(fd)
}
