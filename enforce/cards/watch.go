package cards

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/tessel-scheduler/tessel/enforce/process"
	"github.com/tessel-scheduler/tessel/enforce/quota"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func (c *card) watch(ctx context.Context, looked func()) {
	defer looked()
	var lookedAt time.Time
	for ticks := time.Tick(quotaEvery); c.manager.find(c.uuid) == c; {
		now := c.currentState()
		if !now.missing && (time.Since(lookedAt) > healthEvery-quotaEvery/2 || slices.ContainsFunc(c.manager.Tenants(c.uuid), now.isWatched)) {
			lookedAt = time.Now()
			c.check()
		}
		looked()
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// isWatched reports whether the shim must watch a tenant's GPU memory, because no hardware limits it.
func (s *state) isWatched(tenant quota.Tenant) bool {
	return tenant.Device.Kind == job.KindShard || s.Unified || s.MIG != nil && slices.ContainsFunc(s.MIG.Instances, func(i inventory.Instance) bool {
		return i.SharesMemory && i.Positions == tenant.Device.Positions
	})
}

func (c *card) check() {
	c.driverMutex.Lock()
	defer c.driverMutex.Unlock()
	if _, err := c.sample(false); err != nil {
		return
	}
	if !c.currentState().described { // It answers again, so its links can be read too.
		c.manager.discover()
	}
	// The mode cannot change under a job, and a slow walk of the layout would hold up the watch on shards.
	mig := c.currentState().MIG
	if mig != nil && (mig.Enabled || len(c.manager.Tenants(c.uuid)) == 0) && time.Since(c.describedAt) > layoutEvery && c.refresh() == nil {
		c.repairLayout()
	}
}

// sample reads a card under its driverMutex, and acts on the result. edge is true at a job's start or end.
func (c *card) sample(edge bool) ([]inventory.Process, error) {
	claimErr := c.manager.Claim(c.uuid)
	before := c.currentState()
	// The samples that only check a quota are too frequent to be worth metering.
	var scope nvml.Scope
	// Only a full sample shows that a lost card is back, since a lost card may still answer the calls of a short sample.
	if present := c.manager.Tenants(c.uuid); edge || before.trouble != "" || time.Since(c.meteredAt) > healthEvery-quotaEvery/2 {
		scope = before.scopeFor(present)
	}
	sample, err := c.manager.Driver.Sample(c.uuid, scope)
	// An answer that came too late is dropped with its errors, which the kernel's log still has.
	if sample.Registered || len(sample.Errors) > 0 || err != nil || before.trouble != "" {
		c.manager.readKernelLog()
	}
	tenants := c.manager.Tenants(c.uuid)
	owned, others := c.ledger.Sort(sample.Processes, tenants, process.Birth)
	outsiders := identify(others, &before)
	now := before.observed
	now.lost, now.trouble, now.taken = errors.Is(err, nvml.ErrLost), textOf(err), textOf(claimErr)
	if err != nil {
		c.noteTemperature(nil)
	} else {
		now.asksReboot = sample.Recovery == nvml.RecoveryReboot
	}
	if scope.Metered && err == nil {
		c.measure(&before, &sample, tenants, owned)
		c.noteTemperature(sample.Condition.Temperature)
		now.unfit, now.exclusiveMode = cmp.Or(sample.Condition.Problem, c.manager.deviceNodeProblem(&before)), sample.Condition.ExclusiveMode
		hasDesktop := slices.ContainsFunc(outsiders, func(o outsider) bool { return o.Desktop })
		now.drivesDisplay = *cmp.Or(sample.Condition.DrivesDisplay, &hasDesktop)
	}
	needsRecovery := sample.Recovery == nvml.RecoveryDrainAndReset || sample.Recovery == nvml.RecoveryReset
	// Nearly every sample finds a healthy card unchanged, and an update would cost more than the sample.
	if now != before.observed || len(outsiders)+len(sample.Errors) > 0 || sample.Registered || needsRecovery || !c.isQuiet() {
		c.manager.update(func() {
			c.observed, c.outsiders = now, outsiders
			for _, reported := range sample.Errors {
				c.recordOnce(reported, fromEvent)
			}
			if sample.Registered { // No event will come for what was logged before.
				clear(c.unmatched)
			}
			c.followRecovery(sample.Recovery)
			if c.stuck != "" && time.Now().After(c.stuckUntil) {
				c.stuck = ""
			}
		})
	}
	fault, fatal := c.manager.faultOf(c.uuid)
	for _, tenant := range tenants {
		if fatal {
			tenant.Kill(fault)
		} else if held := quota.Held(owned[tenant.Attempt]); held != nil && before.isWatched(tenant) {
			if *held > tenant.Device.Memory && !scope.Metered && !edge {
				_, _ = c.sample(true) // The job's record then has the peak that ended it. A failure is noted on the card.
			}
			tenant.Enforce(*held)
		}
	}
	return sample.Processes, err
}

// isQuiet reports whether the card has no recorded problem that a healthy sample would clear.
func (c *card) isQuiet() bool {
	c.manager.mutex.Lock()
	defer c.manager.mutex.Unlock()
	_, faulty := c.manager.memory.Faults[c.uuid]
	return !faulty && !c.manager.memory.unsaved && len(c.outsiders) == 0 && c.trouble == "" && c.stuck == ""
}

func (c *card) noteTemperature(temperature *inventory.Celsius) {
	c.manager.mutex.Lock()
	changed := !reflect.DeepEqual(c.temperature, temperature)
	c.temperature = temperature
	c.manager.mutex.Unlock()
	if changed {
		c.manager.TemperaturesChanged()
	}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Listed samples a card now, and gives its processes. It gives none for a card that is missing or broken, because such
// a card takes no job anyway.
func (m *Manager) Listed(gpu inventory.UUID) (pids []inventory.PID, err error) {
	c := m.find(gpu)
	if c == nil || c.currentState().missing {
		return nil, nil
	}
	c.driverMutex.Lock()
	defer c.driverMutex.Unlock()
	processes, err := c.sample(true)
	c.sendSamples()
	if _, fatal := m.faultOf(gpu); fatal {
		return nil, nil
	}
	return pidsOf(processes), err
}

func pidsOf(processes []inventory.Process) (pids []inventory.PID) {
	for _, process := range processes {
		pids = append(pids, process.PID)
	}
	return pids
}
