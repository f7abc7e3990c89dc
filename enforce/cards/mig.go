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
func (k *Manager) complete(described *nvml.Card) {
	majors, _ := k.Root.Majors()
	if node := k.Root.CardNode(majors, described.Minor); described.Problem == "" && !described.NoDeviceNode {
		if k.MakeNodes {
			_ = node.Provide() // Each look at the card says what is wrong.
		}
		if exists(node.Path) {
			described.DevicePath = node.Path
		}
	}
	mig := described.MIG
	if mig == nil {
		return
	}
	k.configure(&described.GPU)
	for i := range mig.Instances {
		nodes, _ := k.capsOf(described, mig.Instances[i].UUID) // A launch would say what is wrong.
		for _, node := range nodes {
			if exists(node.Path) {
				mig.Instances[i].CapPaths = append(mig.Instances[i].CapPaths, node.Path)
			}
		}
	}
}

func (k *Manager) configure(gpu *inventory.GPU) {
	dynamic, reset := k.MIG(gpu)
	// On Ampere a change of mode resets the GPU. So it may on a card whose kind the driver does not tell.
	needsReset := gpu.Arch == "ampere" || gpu.Arch == ""
	gpu.MIG.Dynamic, gpu.MIG.Switchable = dynamic, dynamic && (reset || !needsReset)
}

// Reconsider takes up a change in the node's MIG settings.
func (k *Manager) Reconsider() {
	k.update(func() {
		for _, c := range k.cards {
			c.MIG = c.MIG.Clone()
			if c.MIG != nil {
				k.configure(&c.GPU)
			}
		}
	})
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// capsOf gives an instance's two nodes. The driver does not make them, and a job could not.
func (k *Manager) capsOf(described *nvml.Card, instance inventory.UUID) ([]devfs.Node, error) {
	majors, err := k.Root.Majors()
	if err != nil {
		return nil, err
	}
	caps, err := k.Root.Caps(majors)
	if err != nil {
		return nil, err
	}
	for _, slot := range described.Slots {
		if i := slices.IndexFunc(slot.Devices, func(d nvml.SlotDevice) bool { return d.UUID == instance }); i >= 0 {
			nodes, err := caps.Of(described.Minor, slot.ID, slot.Devices[i].ID)
			for _, node := range nodes {
				if k.MakeNodes {
					err = errors.Join(err, node.Provide())
				}
			}
			return nodes, err
		}
	}
	return nil, fmt.Errorf("the driver does not list the instance %s", instance)
}

// refresh reads a card again, under its turn.
func (k *Manager) refresh(c *card) error {
	described, err := k.Driver.Describe(c.uuid)
	c.describedAt = time.Now()
	if err != nil {
		return err
	}
	before := k.stateOf(c)
	described.Index, described.Closeness = before.Index, before.Closeness
	k.complete(&described)
	k.update(func() {
		c.Card = described
		k.memory.note(&c.GPU)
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
func (k *Manager) reshape(c *card, change func() error) error {
	err := change()
	if refreshErr := k.refresh(c); err == nil {
		err = refreshErr
	}
	k.update(func() {
		if err != nil {
			k.Log.Warn("cannot change a GPU's MIG layout", zap.String("gpu", string(c.uuid)), zap.Error(err))
			c.stuck, c.stuckUntil = "its MIG layout cannot be changed: "+err.Error(), time.Now().Add(min(firstPause<<c.stuckCount, longestPause))
			c.stuckCount = min(c.stuckCount+1, 16)
			return
		}
		c.stuckCount = 0
		if c.MIG == nil {
			return
		}
		now := layout{Boot: k.Boot}
		for _, instance := range c.MIG.Instances {
			now.Instances = append(now.Instances, placement{instance.Profile, instance.Positions})
		}
		k.memory.Layouts[c.uuid] = now
	})
	return err
}

// clear destroys the instances that a test picks. No job is on them: the plan and the shim both see to that.
func (k *Manager) clear(c *card, inTheWay func(nvml.Slot) bool) error {
	for _, slot := range k.stateOf(c).Slots {
		if inTheWay(slot) {
			if err := k.Driver.DestroyInstance(c.uuid, slot.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// isHalfMade spares a job's slot, whose device the driver may have failed to list.
func (k *Manager) isHalfMade(c *card, slot nvml.Slot) bool {
	return len(slot.Devices) == 0 && !slices.ContainsFunc(k.Tenants(c.uuid), func(t quota.Tenant) bool { return t.Device.Positions&slot.Positions != 0 })
}

func (k *Manager) makeWhole(c *card) error {
	if err := k.clear(c, func(nvml.Slot) bool { return true }); err != nil {
		return err
	}
	return k.Driver.SetMIGMode(c.uuid, false)
}

// carve makes instances. Idle ones stay until they are in the way, so the next like job finds its own ready.
func (k *Manager) carve(c *card, wanted ...placement) error {
	if !k.stateOf(c).MIG.Enabled {
		if err := k.Driver.SetMIGMode(c.uuid, true); err != nil {
			return err
		}
	}
	for _, next := range wanted {
		if err := k.clear(c, func(slot nvml.Slot) bool { return slot.Positions&next.Positions != 0 || k.isHalfMade(c, slot) }); err != nil {
			return err
		}
		if err := k.Driver.CreateInstance(c.uuid, next.Profile, next.Positions.Start()); err != nil {
			return err
		}
	}
	return nil
}

// tidy mends a dynamic card, under its turn: after a crash, after a reboot, and when it is new.
func (k *Manager) tidy(c *card) {
	k.mutex.Lock()
	now, saved := k.view(c), k.memory.Layouts[c.uuid]
	k.mutex.Unlock()
	if !now.MIG.CanCarve() || now.Problem != "" {
		return
	}
	halfMade := func(slot nvml.Slot) bool { return k.isHalfMade(c, slot) }
	unused := len(now.Slots)+len(now.Outsiders)+len(k.Tenants(c.uuid)) == 0
	// A failure shows on the card, and is tried again.
	switch {
	case slices.ContainsFunc(now.Slots, halfMade):
		_ = k.reshape(c, func() error { return k.clear(c, halfMade) })
	case unused && saved.Boot != k.Boot && len(saved.Instances) > 0:
		_ = k.reshape(c, func() error { return k.carve(c, saved.Instances...) })
	case unused && !now.MIG.Enabled && len(now.MIG.Profiles) == 0: // Only with the mode on does the driver tell them.
		_ = k.reshape(c, func() error { return k.carve(c) })
	}
}
