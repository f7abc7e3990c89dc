package cards

import (
	"cmp"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/meter"
	"github.com/tessel-scheduler/tessel/enforce/quota"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

const (
	// Readings are handed on this often from a card with tenants, and from one without.
	busyReadingsEvery = 3 * time.Second
	idleReadingsEvery = 30 * time.Second
)

// slotOf gives the GPU instance that a tenant has to itself, or -1.
func (s *state) slotOf(tenant *quota.Tenant) int {
	for _, slot := range s.Slots {
		if tenant.Device.Kind == job.KindMIG && slot.Positions == tenant.Device.Positions && len(slot.Devices) == 1 {
			return slot.ID
		}
	}
	return -1
}

func (s *state) scopeFor(tenants []quota.Tenant) nvml.Scope {
	scope := nvml.Scope{Metered: true}
	for i := range tenants {
		if slot := s.slotOf(&tenants[i]); slot >= 0 {
			scope.Slots = append(scope.Slots, slot)
		}
		scope.PerProcess = scope.PerProcess || tenants[i].Device.Kind == job.KindShard
	}
	return scope
}

// measure feeds a sample to the card's meter, under its driverMutex.
func (c *card) measure(now *state, sample *nvml.Sample, tenants []quota.Tenant, owned map[job.AttemptID][]inventory.Process) {
	look := meter.Look{At: time.Now().Round(0), Since: time.Since(c.meteredAt), Counters: sample.Counters, Held: quota.Held(sample.Processes)}
	c.meteredAt = time.Now()
	for i := range tenants {
		tenant := meter.Tenant{Attempt: tenants[i].Attempt, Device: tenants[i].Device, Held: quota.Held(owned[tenants[i].Attempt])}
		switch slot := now.slotOf(&tenants[i]); {
		case tenant.Device.Kind == job.KindGPU:
			tenant.Activity = sample.Card
			if tenant.SM == nil {
				tenant.Missing = "this GPU does not report its utilisation"
			}
		case tenant.Device.Kind == job.KindShard && sample.ByProcess == nil:
			tenant.Missing = cmp.Or(sample.NotByProcess, "it had only just started") + "; a job with the whole GPU would have a figure"
		case tenant.Device.Kind == job.KindShard:
			tenant.Activity = sumActivity(owned[tenant.Attempt], sample.ByProcess)
		case slot < 0:
			tenant.Missing = "utilisation is only known for a whole GPU instance, and only to root"
		case sample.HasGPM:
			tenant.Activity = sample.BySlot[slot]
		default:
			tenant.Activity, tenant.Missing = c.manager.exported(meter.InstanceKey{GPU: c.uuid, GPUInstance: slot}, tenants[i].Since)
		}
		look.Tenants = append(look.Tenants, tenant)
	}
	c.meter.Add(c.uuid, &look)
	if since := time.Since(c.handedOnAt); since > idleReadingsEvery || since > busyReadingsEvery && len(tenants) > 0 {
		c.sendSamples()
	}
}

func (c *card) sendSamples() {
	c.handedOnAt = time.Now()
	if readings := c.meter.Empty(); len(readings) > 0 {
		c.manager.Measured(readings)
	}
}

// sumActivity is unknown if any process's figure is unknown. A process that the driver does not list is idle.
func sumActivity(processes []inventory.Process, byProcess map[inventory.PID]inventory.Activity) inventory.Activity {
	var sm, memory float64
	for _, process := range processes {
		if activity, active := byProcess[process.PID]; active && (activity.SM == nil || activity.Memory == nil) {
			return inventory.Activity{}
		} else if active {
			sm, memory = sm+*activity.SM, memory+*activity.Memory
		}
	}
	return inventory.Activity{SM: new(min(sm, 1)), Memory: new(min(memory, 1))}
}
