// Package fence builds the cgroups and device rules that keep a job to its own GPUs, and proves that they hold.
package fence

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
)

// ErrCannotFence means that the kernel will not keep jobs to their own GPUs here.
var ErrCannotFence = errors.New("cannot fence jobs")

// Options describe a node.
type Options struct {
	Name     inventory.NodeName
	Instance string
	// Folder is the node's own.
	Folder string
	Root   devfs.Root
	// Anchor is in the unit that is to hold jobs. With 0, this process's own does.
	Anchor inventory.PID
	// Advisory says why there is to be no fence. If it is empty, Open fails unless it can prove one.
	Advisory string
	Log      *zap.Logger
}

// Builder makes the fences of one node. Once it is open, it is safe for concurrent use.
type Builder struct {
	options Options
	// Tree is nil where there are no cgroups to be had.
	Tree   *cgroup.Tree
	Helper supervisor.Helper
	// Canary is a device node that every fence denies. It is empty where the fence is advisory.
	Canary string
	// Notes say what the kernel does not enforce.
	Notes     []string
	drm       drmList
	warnOfUVM sync.Once
}

// New touches nothing until Open.
func New(options Options) *Builder { return &Builder{options: options} }

// Open proves the fence before the node takes a job. An advisory node still uses cgroups to
// limit and end its jobs, where it can.
func (b *Builder) Open() error {
	helper, fallbackCause, err := supervisor.OpenHelper()
	b.Helper = helper
	if err != nil {
		return err
	}
	if fallbackCause != nil {
		b.options.Log.Info("each launch takes a few milliseconds longer", zap.String("since", fallbackCause.Error()))
	}
	err = errors.New("cgroups need root")
	if os.Geteuid() == 0 {
		err = b.openTree()
	}
	if err == nil && b.options.Advisory == "" {
		err = b.placeCanary()
	}
	if err == nil {
		err = b.Prove()
	}
	if err != nil && b.options.Advisory == "" {
		return fmt.Errorf("%w: %w", ErrCannotFence, err)
	}
	if b.options.Advisory != "" {
		b.Notes = append(b.Notes, "the fence is advisory, since "+b.options.Advisory+": jobs are told their GPUs, but can open others")
	}
	if err != nil {
		b.Tree = nil
	} else {
		b.addLimitNotes()
	}
	return nil
}

func (b *Builder) addLimitNotes() {
	b.options.Log.Info("cgroups are ready", zap.Stringer("layout", b.Tree))
	if !b.Tree.Has(cgroup.Memory) || !b.Tree.Has(cgroup.CPU) {
		b.Notes = append(b.Notes, "the memory and cpu controllers are not handed down to the shim's cgroup, "+
			"so --mem is watched rather than capped, only whole --cpus are held to, and bookings do not protect jobs from each other")
	}
}

// openTree notes the tree on disk first, since the next shim may be started from another cgroup.
func (b *Builder) openTree() (err error) {
	if b.Tree, err = cgroup.Locate(b.options.Anchor, b.options.Instance, string(b.options.Name)); err != nil {
		return err
	}
	text, err := json.Marshal(b.Tree)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(b.options.Folder, "trees"), 0o700); err != nil {
		return err
	}
	path := filepath.Join(b.options.Folder, "trees", fmt.Sprintf("%.8x", sha256.Sum256(text)))
	if _, err := os.Lstat(path); err != nil {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return errors.Join(err, os.Remove(path))
		}
	}
	b.Tree.Delegate()
	return nil
}

// Prune removes the empty cgroups of the node with this folder, wherever its shims have run.
func Prune(folder string) {
	entries, _ := os.ReadDir(filepath.Join(folder, "trees"))
	for _, entry := range entries {
		var tree cgroup.Tree
		if text, err := os.ReadFile(filepath.Join(folder, "trees", entry.Name())); err == nil && json.Unmarshal(text, &tree) == nil {
			tree.Prune()
		}
	}
}

// fallbackCanary is for a node whose own folder is mounted nodev, as /var often is.
func (b *Builder) fallbackCanary() string {
	return b.options.Root.Path("dev", fmt.Sprintf("tessel-%s-%s", b.options.Instance, b.options.Name))
}

// placeCanary finds a place for a node that can be opened outside a fence. Only then does a denied
// open inside one prove anything.
func (b *Builder) placeCanary() error {
	majors, err := b.options.Root.Majors()
	if err != nil {
		return err
	}
	for _, path := range []string{filepath.Join(b.options.Folder, "canary"), b.fallbackCanary()} {
		canary := devfs.Node{Path: path, Number: majors.Unused()}
		if err := canary.Ensure(0o600); err != nil {
			return fmt.Errorf("device nodes cannot be made: %w", err)
		}
		err = canary.Open()
		if !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.EPERM) {
			b.Canary = path
			return nil
		}
		_ = os.Remove(path)
	}
	if errors.Is(err, unix.EACCES) {
		return fmt.Errorf("%s is on a filesystem that is mounted nodev", b.options.Folder)
	}
	return errors.New("an outer device filter, such as a container's, hides whether Tessel's own works")
}

// Prove builds an empty fence, and checks that it denies the canary.
func (b *Builder) Prove() error {
	if b.Tree == nil {
		return nil
	}
	enclosure := supervisor.Enclosure{Group: b.Tree.Group("proof-" + rand.Text()), Canary: b.Canary}
	defer enclosure.Group.Remove() //nolint:errcheck // The helper has been reaped, and Prune removes what is left.
	if err := b.Enclose(&enclosure, cgroup.Limits{}, cgroup.Booking{}, cards.Grant{}); err != nil {
		return err
	}
	return b.Helper.Prove(&enclosure)
}

// Enclose makes a job's cgroups, fenced so that it can open the given devices and no others.
func (b *Builder) Enclose(enclosure *supervisor.Enclosure, limits cgroup.Limits, booking cgroup.Booking, grant cards.Grant) error {
	if grant.Driver {
		b.loadUVM()
	}
	if enclosure.Canary == "" {
		return enclosure.Group.Create(limits, booking, nil)
	}
	fence := &cgroup.Fence{Denied: b.drm.numbers(b.roots())}
	var majors devfs.Majors
	for _, root := range b.roots() {
		var err error
		if majors, err = root.Majors(); err != nil {
			return err
		}
		fence.Closed = append(fence.Closed, majors.Guarded()...)
	}
	nodes, err := grant.Nodes(b.options.Root, majors)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		fence.Allowed = append(fence.Allowed, node.Number)
	}
	if err := (devfs.Node{Path: enclosure.Canary, Number: majors.Unused()}).Ensure(0o600); err != nil {
		return err
	}
	return enclosure.Group.Create(limits, booking, fence)
}

// roots includes the host, so that the host's real GPUs are closed to the jobs of a simulated node.
func (b *Builder) roots() []devfs.Root {
	return slices.Compact([]devfs.Root{devfs.Host, b.options.Root})
}

// loadUVM loads the module that CUDA needs. It is missing after a boot until something asks for it,
// and a fence that was built before would deny its nodes.
func (b *Builder) loadUVM() {
	if majors, err := b.options.Root.Majors(); err != nil || majors["nvidia-uvm"] != 0 || os.Geteuid() != 0 || b.options.Root.IsWSL() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if exec.CommandContext(ctx, "nvidia-modprobe", "-u", "-c", "0").Run() != nil &&
		exec.CommandContext(ctx, "modprobe", "nvidia-uvm").Run() != nil {
		b.warnOfUVM.Do(func() { b.options.Log.Warn("could not load nvidia-uvm, which CUDA needs") })
	}
}

// Close removes what the builder made outside the node's folder.
func (b *Builder) Close() {
	if b.Canary == b.fallbackCanary() {
		_ = os.Remove(b.Canary) // It is made again when needed.
	}
}
