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

// Prepare samples a card again, and gives it the MIG mode and the instance that a device needs. Before it returns an
// error, it has reported the card's problem through Changed.
func (m *Manager) Prepare(device job.Device) (Access, error) {
	c := m.find(device.GPU)
	if c == nil {
		return Access{}, fmt.Errorf("there is no GPU %s", device.GPU)
	}
	c.driverMutex.Lock()
	defer c.driverMutex.Unlock()
	processes, _ := c.sample(true) // An error becomes the card's Problem.
	access, err := c.prepare(device)
	if err != nil {
		return Access{}, fmt.Errorf("GPU %d: %w", device.Index, err)
	}
	access.Listed, access.SharesMemory = pidsOf(processes), new(c.currentState()).isWatched(quota.Tenant{Device: device})
	return access, nil
}

func (c *card) prepare(device job.Device) (Access, error) {
	now := c.currentView()
	if problem := cmp.Or(now.Problem, c.manager.Machine().Problem); problem != "" {
		return Access{}, errors.New(problem)
	}
	if now.ExclusiveMode && device.Kind == job.KindShard {
		return Access{}, errors.New("its compute mode is exclusive, so it takes no shards")
	}
	if now.MIG != nil { // Someone else may have changed it since the last round.
		if err := c.refresh(); err != nil {
			c.manager.update(func() { c.trouble = err.Error() })
			return Access{}, err
		}
	}
	if err := c.arrange(device); err != nil {
		return Access{}, err
	}
	access := Access{Card: c.currentView(), Draws: device.Kind != job.KindMIG || strings.HasSuffix(string(device.Profile), "+gfx")}
	if device.Kind != job.KindMIG {
		return access, nil
	}
	instance := instanceFor(access.MIG, device)
	if instance == nil {
		return Access{}, c.reshape(func() error { return fmt.Errorf("the driver does not list the %s that it made", device.Profile) })
	}
	if err := c.manager.openInstance(&access, instance.UUID); err != nil {
		c.manager.update(func() { c.trouble = err.Error() })
		return Access{}, err
	}
	return access, nil
}

// openInstance narrows access to one instance of a card.
func (m *Manager) openInstance(access *Access, instance inventory.UUID) (err error) {
	access.Instance = instance
	access.Caps, err = m.capsOf(&access.Card, instance)
	if !m.MakeNodes { // With no fence, the job finds its own way to the instance.
		return nil
	}
	return err
}

// deviceNodeProblem makes the nodes that a job on the card needs, and says why it cannot.
func (m *Manager) deviceNodeProblem(c *state) string {
	if !m.MakeNodes || !c.described {
		return ""
	}
	if c.NoDeviceNode {
		return "it has no device node, so no fence can keep jobs off it; `tessel up --advisory` goes without the fence"
	}
	majors, err := m.Root.Majors()
	for _, node := range append(m.Root.SharedNodes(majors), m.Root.CardNode(majors, c.Minor)) {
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

func (c *card) arrange(device job.Device) error {
	mig, whole := c.currentView().MIG, device.Kind != job.KindMIG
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
		return c.reshape(func() error { return c.makeWhole() })
	case whole:
		return errors.New("it is in MIG mode")
	case instanceFor(mig, device) != nil:
		return nil
	case mig.CanCarve():
		return c.reshape(func() error { return c.carve(placement{device.Profile, device.Positions}) })
	default:
		return fmt.Errorf("it no longer has that %s instance", device.Profile)
	}
}
