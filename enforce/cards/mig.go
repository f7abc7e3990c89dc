package cards

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/tessel-scheduler/tessel/enforce/quota"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/devfs"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
)

// complete adds to the driver's description what the node's settings and /dev say.
func (m *Manager) complete(described *nvml.Card) {
	majors, _ := m.Root.Majors()
	if node := m.Root.CardNode(majors, described.Minor); described.Problem == "" && !described.NoDeviceNode {
		if m.MakeNodes {
			_ = node.Provide() // The next sample of the card reports any failure.
		}
		if exists(node.Path) {
			described.DevicePath = node.Path
		}
	}
	mig := described.MIG
	if mig == nil {
		return
	}
	m.configure(&described.GPU)
	for i := range mig.Instances {
		nodes, _ := m.capsOf(described, mig.Instances[i].UUID) // A launch would say what is wrong.
		for _, node := range nodes {
			if exists(node.Path) {
				mig.Instances[i].CapPaths = append(mig.Instances[i].CapPaths, node.Path)
			}
		}
	}
}

func (m *Manager) configure(gpu *inventory.GPU) {
	dynamic, reset := m.MIG(gpu)
	// On Ampere a change of mode resets the GPU. Assume the same if the driver does not name the architecture.
	needsReset := gpu.Arch == "ampere" || gpu.Arch == ""
	gpu.MIG.Dynamic, gpu.MIG.Switchable = dynamic, dynamic && (reset || !needsReset)
}

// Reconsider takes up a change in the node's MIG settings.
func (m *Manager) Reconsider() {
	m.update(func() {
		for _, c := range m.cards {
			c.MIG = c.MIG.Clone()
			if c.MIG != nil {
				m.configure(&c.GPU)
			}
		}
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// capsOf gives an instance's two nodes. The driver does not make them, and a job could not.
func (m *Manager) capsOf(described *nvml.Card, instance inventory.UUID) ([]devfs.Node, error) {
	majors, err := m.Root.Majors()
	if err != nil {
		return nil, err
	}
	caps, err := m.Root.Caps(majors)
	if err != nil {
		return nil, err
	}
	for _, slot := range described.Slots {
		if i := slices.IndexFunc(slot.Devices, func(d nvml.SlotDevice) bool { return d.UUID == instance }); i >= 0 {
			nodes, err := caps.Of(described.Minor, slot.ID, slot.Devices[i].ID)
			for _, node := range nodes {
				if m.MakeNodes {
					err = errors.Join(err, node.Provide())
				}
			}
			return nodes, err
		}
	}
	return nil, fmt.Errorf("the driver does not list the instance %s", instance)
}

// refresh reads a card again, under its driverMutex.
func (c *card) refresh() error {
	described, err := c.manager.Driver.Describe(c.uuid)
	c.describedAt = time.Now()
	if err != nil {
		return err
	}
	before := c.currentState()
	described.Index, described.Closeness = before.Index, before.Closeness
	c.manager.complete(&described)
	c.manager.update(func() {
		c.Card = described
		c.manager.memory.note(&c.GPU)
	})
	return nil
}

// A refused change is tried again after a pause that doubles.
const (
	firstPause   = 2 * time.Second
	longestPause = 10 * time.Minute
)

// reshape runs a change of layout or mode. If the driver refuses, the card is offered as it is for a
// while, so that the controller plans around it.
func (c *card) reshape(change func() error) error {
	err := change()
	if refreshErr := c.refresh(); err == nil {
		err = refreshErr
	}
	c.manager.update(func() {
		if err != nil {
			c.manager.Log.Warn("cannot change a GPU's MIG layout", zap.String("gpu", string(c.uuid)), zap.Error(err))
			c.stuck, c.stuckUntil = "its MIG layout cannot be changed: "+err.Error(), time.Now().Add(min(firstPause<<c.stuckCount, longestPause))
			c.stuckCount = min(c.stuckCount+1, 16)
			return
		}
		c.stuckCount = 0
		if c.MIG == nil {
			return
		}
		now := layout{Boot: c.manager.Boot}
		for _, instance := range c.MIG.Instances {
			now.Instances = append(now.Instances, placement{instance.Profile, instance.Positions})
		}
		c.manager.memory.Layouts[c.uuid] = now
	})
	return err
}

// destroyInstances destroys the instances that inTheWay selects. The planner and the shim both ensure that no job is on them.
func (c *card) destroyInstances(inTheWay func(nvml.Slot) bool) error {
	for _, slot := range c.currentState().Slots {
		if inTheWay(slot) {
			if err := c.manager.Driver.DestroyInstance(c.uuid, slot.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// isHalfMade is false for a slot that a job holds, because the driver may merely have failed to list its device.
func (c *card) isHalfMade(slot nvml.Slot) bool {
	return len(slot.Devices) == 0 && !slices.ContainsFunc(c.manager.Tenants(c.uuid), func(t quota.Tenant) bool { return t.Device.Positions&slot.Positions != 0 })
}

func (c *card) makeWhole() error {
	if err := c.destroyInstances(func(nvml.Slot) bool { return true }); err != nil {
		return err
	}
	return c.manager.Driver.SetMIGMode(c.uuid, false)
}

// carve creates instances. Idle instances stay until they are in the way, so that a later job with that profile can reuse one.
func (c *card) carve(wanted ...placement) error {
	if !c.currentState().MIG.Enabled {
		if err := c.manager.Driver.SetMIGMode(c.uuid, true); err != nil {
			return err
		}
	}
	for _, next := range wanted {
		if err := c.destroyInstances(func(slot nvml.Slot) bool { return slot.Positions&next.Positions != 0 || c.isHalfMade(slot) }); err != nil {
			return err
		}
		if err := c.manager.Driver.CreateInstance(c.uuid, next.Profile, next.Positions.Start()); err != nil {
			return err
		}
	}
	return nil
}

// repairLayout mends a dynamic card, under its driverMutex: after a crash, after a reboot, and when it is new.
func (c *card) repairLayout() {
	c.manager.mutex.Lock()
	now, saved := c.view(), c.manager.memory.Layouts[c.uuid]
	c.manager.mutex.Unlock()
	if !now.MIG.CanCarve() || now.Problem != "" {
		return
	}
	halfMade := func(slot nvml.Slot) bool { return c.isHalfMade(slot) }
	unused := len(now.Slots)+len(now.Outsiders)+len(c.manager.Tenants(c.uuid)) == 0
	// A failure shows on the card, and is tried again.
	switch {
	case slices.ContainsFunc(now.Slots, halfMade):
		_ = c.reshape(func() error { return c.destroyInstances(halfMade) })
	case unused && saved.Boot != c.manager.Boot && len(saved.Instances) > 0:
		_ = c.reshape(func() error { return c.carve(saved.Instances...) })
	case unused && !now.MIG.Enabled && len(now.MIG.Profiles) == 0: // The driver lists the profiles only with MIG mode on.
		_ = c.reshape(func() error { return c.carve() })
	}
}
