package cards

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tessel-scheduler/tessel/enforce/quota"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// Access is a device that is ready for its job.
type Access struct {
	nvml.Card
	// Instance and Caps are set for an instance.
	Instance inventory.UUID
	Caps     []devfs.Node
	// Draws means that the job gets the card's DRM nodes.
	Draws bool
	// SharesMemory means that no hardware keeps the job to its part of the memory.
	SharesMemory bool
	// Listed are the processes that were on the card before the job.
	Listed []inventory.PID
}

// Prepare looks at a card afresh, and gives it the mode and the instance that a device needs. By the
// time that it fails, the owner has been told what stands in the way.
func (k *Manager) Prepare(device job.Device) (Access, error) {
	c := k.find(device.GPU)
	if c == nil {
		return Access{}, fmt.Errorf("there is no GPU %s", device.GPU)
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	processes, _ := k.look(c, true) // An error becomes the card's Problem.
	access, err := k.prepare(c, device)
	if err != nil {
		return Access{}, fmt.Errorf("GPU %d: %w", device.Index, err)
	}
	access.Listed, access.SharesMemory = pidsOf(processes), new(k.stateOf(c)).isWatched(quota.Tenant{Device: device})
	return access, nil
}

func (k *Manager) viewOf(c *card) nvml.Card {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	return k.view(c)
}

func (k *Manager) prepare(c *card, device job.Device) (Access, error) {
	now := k.viewOf(c)
	if problem := cmp.Or(now.Problem, k.Machine().Problem); problem != "" {
		return Access{}, errors.New(problem)
	}
	if now.ExclusiveMode && device.Kind == job.KindShard {
		return Access{}, errors.New("its compute mode is exclusive, so it takes no shards")
	}
	if now.MIG != nil { // Someone else may have changed it since the last round.
		if err := k.refresh(c); err != nil {
			k.update(func() { c.trouble = err.Error() })
			return Access{}, err
		}
	}
	if err := k.arrange(c, device); err != nil {
		return Access{}, err
	}
	access := Access{Card: k.viewOf(c), Draws: device.Kind != job.KindMIG || strings.HasSuffix(string(device.Profile), "+gfx")}
	if device.Kind != job.KindMIG {
		return access, nil
	}
	instance := instanceFor(access.MIG, device)
	if instance == nil {
		return Access{}, k.reshape(c, func() error { return fmt.Errorf("the driver does not list the %s that it made", device.Profile) })
	}
	if err := k.openInstance(&access, instance.UUID); err != nil {
		k.update(func() { c.trouble = err.Error() })
		return Access{}, err
	}
	return access, nil
}

// openInstance narrows access to one instance of a card.
func (k *Manager) openInstance(access *Access, instance inventory.UUID) (err error) {
	access.Instance = instance
	access.Caps, err = k.capsOf(&access.Card, instance)
	if !k.MakeNodes { // With no fence, the job finds its own way to the instance.
		return nil
	}
	return err
}

// deviceNodeProblem makes the nodes that a job on the card needs, and says why it cannot.
func (k *Manager) deviceNodeProblem(c *state) string {
	if !k.MakeNodes || !c.described {
		return ""
	}
	if c.NoDeviceNode {
		return "it has no device node, so no fence can keep jobs off it; `tessel up --advisory` goes without the fence"
	}
	majors, err := k.Root.Majors()
	for _, node := range append(k.Root.SharedNodes(majors), k.Root.CardNode(majors, c.Minor)) {
		if err == nil {
			err = node.Provide()
		}
	}
	return textOf(err)
}

func instanceFor(mig *inventory.MIG, device job.Device) *inventory.Instance {
	if mig == nil {
		return nil
	}
	i := slices.IndexFunc(mig.Instances, func(i inventory.Instance) bool { return i.Profile == device.Profile && i.Positions == device.Positions })
	if i < 0 {
		return nil
	}
	return &mig.Instances[i]
}

func (k *Manager) arrange(c *card, device job.Device) error {
	mig, whole := k.viewOf(c).MIG, device.Kind != job.KindMIG
	if whole && (mig == nil || !mig.Enabled) {
		return nil
	}
	if mig == nil {
		return errors.New("it has no MIG")
	}
	for _, instance := range mig.Instances {
		if instance.Problem != "" && (whole || instance.Positions&device.Positions != 0) {
			return errors.New(instance.Problem)
		}
	}
	switch {
	case whole && mig.CanBeWhole():
		return k.reshape(c, func() error { return k.makeWhole(c) })
	case whole:
		return errors.New("it is in MIG mode")
	case instanceFor(mig, device) != nil:
		return nil
	case mig.CanCarve():
		return k.reshape(c, func() error { return k.carve(c, placement{device.Profile, device.Positions}) })
	default:
		return fmt.Errorf("it no longer has that %s instance", device.Profile)
	}
}
