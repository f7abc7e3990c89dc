package launcher

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/enforce/cgroup"
	"github.com/tessel-scheduler/tessel/enforce/supervisor"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// ErrCannotFence means that the kernel will not keep jobs to their own GPUs here.
var ErrCannotFence = errors.New("cannot fence jobs")

// openFence proves the fence before the node takes a job. An advisory node still uses cgroups to
// limit and end its jobs, where it can.
func (l *Launcher) openFence() error {
	helper, slower, err := supervisor.OpenHelper()
	l.helper = helper
	if err != nil {
		return err
	} else if slower != nil {
		l.Log.Info("each launch takes a few milliseconds longer", zap.String("since", slower.Error()))
	}
	err = errors.New("cgroups need root")
	if os.Geteuid() == 0 {
		err = l.openTree()
	}
	if err == nil && l.Advisory == "" {
		err = l.placeCanary()
	}
	if err == nil {
		err = l.proveFence()
	}
	if err != nil && l.Advisory == "" {
		return fmt.Errorf("%w: %w", ErrCannotFence, err)
	}
	if l.Advisory != "" {
		l.fenceNotes = append(l.fenceNotes, "the fence is advisory, since "+l.Advisory+": jobs are told their GPUs, but can open others")
	}
	if err != nil {
		l.tree = nil
	} else {
		l.noteLimits()
	}
	return nil
}

func (l *Launcher) noteLimits() {
	l.Log.Info("cgroups are ready", zap.Stringer("layout", l.tree))
	if !l.tree.Has(cgroup.Memory) || !l.tree.Has(cgroup.CPU) {
		l.fenceNotes = append(l.fenceNotes, "the memory and cpu controllers are not handed down to the shim's cgroup, "+
			"so --mem is watched rather than capped, only whole --cpus are held to, and bookings do not protect jobs from each other")
	}
}

// openTree notes the tree on disk first, since the next shim may be started from another cgroup.
func (l *Launcher) openTree() (err error) {
	if l.tree, err = cgroup.Locate(l.Anchor, l.Instance, string(l.Name)); err != nil {
		return err
	}
	text, err := json.Marshal(l.tree)
	if err != nil {
		return err
	}
	if path := l.Folder.path("trees", fmt.Sprintf("%.8x", sha256.Sum256(text))); !exists(path) {
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return errors.Join(err, os.Remove(path))
		}
	}
	l.tree.Delegate()
	return nil
}

// pruneTrees removes the node's empty cgroups, wherever its shims have run.
func (f Folder) pruneTrees() {
	entries, _ := os.ReadDir(f.path("trees"))
	for _, entry := range entries {
		var tree cgroup.Tree
		if text, err := os.ReadFile(f.path("trees", entry.Name())); err == nil && json.Unmarshal(text, &tree) == nil {
			tree.Prune()
		}
	}
}

// spareCanary is for a node whose own folder is mounted nodev, as /var often is.
func (l *Launcher) spareCanary() string {
	return l.Root.Path("dev", fmt.Sprintf("tessel-%s-%s", l.Instance, l.Name))
}

// placeCanary finds a place for a node that can be opened outside a fence. Only then does a denied
// open inside one prove anything.
func (l *Launcher) placeCanary() error {
	majors, err := l.Root.Majors()
	if err != nil {
		return err
	}
	for _, path := range []string{l.Folder.path("canary"), l.spareCanary()} {
		canary := devfs.Node{Path: path, Number: majors.Unused()}
		if err := canary.Ensure(0o600); err != nil {
			return fmt.Errorf("device nodes cannot be made: %w", err)
		}
		err = canary.Open()
		if !errors.Is(err, unix.EACCES) && !errors.Is(err, unix.EPERM) {
			l.canaryPath = path
			return nil
		}
		_ = os.Remove(path)
	}
	if errors.Is(err, unix.EACCES) {
		return fmt.Errorf("%s is on a filesystem that is mounted nodev", l.Folder)
	}
	return errors.New("an outer device filter, such as a container's, hides whether Tessel's own works")
}

func (l *Launcher) proveFence() error {
	if l.tree == nil {
		return nil
	}
	enclosure := supervisor.Enclosure{Group: l.tree.Group("proof-" + rand.Text()), Canary: l.canaryPath}
	defer enclosure.Group.Remove() //nolint:errcheck // The helper has been reaped, and Close prunes what is left.
	if err := l.enclose(&enclosure, cgroup.Limits{}, cgroup.Booking{}, deviceGrant{}); err != nil {
		return err
	}
	return l.helper.Prove(&enclosure)
}

// deviceGrant is what a fence leaves open of NVIDIA's devices.
type deviceGrant struct {
	cards []cards.Access
	// driver opens the nodes that all CUDA programs share.
	driver bool
	// owner is set for a job, which may get an IMEX channel.
	owner *job.UID
}

// enclose makes a job's cgroups, fenced so that it can open the given devices and no others.
func (l *Launcher) enclose(enclosure *supervisor.Enclosure, limits cgroup.Limits, booking cgroup.Booking, grant deviceGrant) error {
	if grant.driver {
		l.loadUVM()
	}
	if enclosure.Canary == "" {
		return enclosure.Group.Create(limits, booking, nil)
	}
	fence := &cgroup.Fence{Denied: l.drm.numbers(l.roots())}
	var majors devfs.Majors
	for _, root := range l.roots() {
		var err error
		if majors, err = root.Majors(); err != nil {
			return err
		}
		fence.Closed = append(fence.Closed, majors.Guarded()...)
	}
	nodes, err := l.nodesOf(grant, majors)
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

// nodesOf also makes those of the driver's nodes that are missing.
func (l *Launcher) nodesOf(grant deviceGrant, majors devfs.Majors) (nodes []devfs.Node, err error) {
	if grant.driver {
		nodes = l.Root.SharedNodes(majors)
	}
	for _, card := range grant.cards {
		nodes = append(nodes, l.Root.CardNode(majors, card.Minor))
	}
	for _, node := range nodes {
		if err := node.Provide(); err != nil {
			return nil, err
		}
	}
	// The rest exist already, or are udev's or the site's to make.
	for _, card := range grant.cards {
		nodes = append(nodes, card.Caps...)
		if card.Draws {
			nodes = append(nodes, l.Root.DRMNodes(card.PCI)...)
		}
	}
	if grant.owner != nil && len(grant.cards) > 0 && grant.cards[0].Instance == "" {
		if channel, exists := l.Root.IMEXChannel(majors, uint32(*grant.owner)); exists {
			nodes = append(nodes, channel)
		}
	}
	return nodes, nil
}

// roots has the host too, whose own GPUs are closed to the jobs of a simulated node.
func (l *Launcher) roots() []devfs.Root { return slices.Compact([]devfs.Root{devfs.Host, l.Root}) }
