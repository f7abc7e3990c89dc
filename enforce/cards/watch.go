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

func (k *Manager) watch(ctx context.Context, c *card, looked func()) {
	defer looked()
	var lookedAt time.Time
	for ticks := time.Tick(quotaEvery); k.find(c.uuid) == c; {
		now := k.stateOf(c)
		if !now.missing && (time.Since(lookedAt) > healthEvery-quotaEvery/2 || slices.ContainsFunc(k.Tenants(c.uuid), now.isWatched)) {
			lookedAt = time.Now()
			k.round(c)
		}
		looked()
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}

// isWatched holds where no hardware keeps a tenant within its memory.
func (s *state) isWatched(tenant quota.Tenant) bool {
	return tenant.Device.Kind == job.KindShard || s.Unified || s.MIG != nil && slices.ContainsFunc(s.MIG.Instances, func(i inventory.Instance) bool {
		return i.SharesMemory && i.Positions == tenant.Device.Positions
	})
}

func (k *Manager) round(c *card) {
	c.turn.Lock()
	defer c.turn.Unlock()
	if _, err := k.look(c, false); err != nil {
		return
	}
	if !k.stateOf(c).described { // It answers again, so its links can be read too.
		k.discover()
	}
	// The mode cannot change under a job, and a slow walk of the layout would hold up the watch on shards.
	mig := k.stateOf(c).MIG
	if mig != nil && (mig.Enabled || len(k.Tenants(c.uuid)) == 0) && time.Since(c.describedAt) > layoutEvery && k.refresh(c) == nil {
		k.tidy(c)
	}
}

// look samples a card, under its turn, and acts on what it sees. An edge is a job's start or end.
func (k *Manager) look(c *card, edge bool) ([]inventory.Process, error) {
	claimErr := k.Claim(c.uuid)
	before := k.stateOf(c)
	// The looks that only watch a quota are too close together to be worth metering.
	var scope nvml.Scope
	// Only a full look can show that a lost card is back, since it may answer the calls of a short one.
	if present := k.Tenants(c.uuid); edge || before.trouble != "" || time.Since(c.meteredAt) > healthEvery-quotaEvery/2 {
		scope = before.scopeFor(present)
	}
	sample, err := k.Driver.Sample(c.uuid, scope)
	// An answer that came too late is dropped with its errors, which the kernel's log still has.
	if sample.Registered || len(sample.Errors) > 0 || err != nil || before.trouble != "" {
		k.readKernelLog()
	}
	tenants := k.Tenants(c.uuid)
	owned, others := c.ledger.Sort(sample.Processes, tenants, process.Birth)
	outsiders := identify(others, &before)
	now := before.observed
	now.lost, now.trouble, now.taken = errors.Is(err, nvml.ErrLost), textOf(err), textOf(claimErr)
	if err != nil {
		k.noteTemperature(c, nil)
	} else {
		now.asksReboot = sample.Recovery == nvml.RecoveryReboot
	}
	if scope.Metered && err == nil {
		k.measure(c, &before, &sample, tenants, owned)
		k.noteTemperature(c, sample.Condition.Temperature)
		now.unfit, now.exclusiveMode = cmp.Or(sample.Condition.Problem, k.deviceNodeProblem(&before)), sample.Condition.ExclusiveMode
		hasDesktop := slices.ContainsFunc(outsiders, func(o outsider) bool { return o.Desktop })
		now.drivesDisplay = *cmp.Or(sample.Condition.DrivesDisplay, &hasDesktop)
	}
	needsRecovery := sample.Recovery == nvml.RecoveryDrainAndReset || sample.Recovery == nvml.RecoveryReset
	// Nearly every look finds a well card still well, and an update would cost more than the look.
	if now != before.observed || len(outsiders)+len(sample.Errors) > 0 || sample.Registered || needsRecovery || !k.isQuiet(c) {
		k.update(func() {
			c.observed, c.outsiders = now, outsiders
			for _, reported := range sample.Errors {
				k.recordOnce(c, reported, fromEvent)
			}
			if sample.Registered { // No event will come for what was logged before.
				clear(c.unmatched)
			}
			k.followRecovery(c, sample.Recovery)
			if c.stuck != "" && time.Now().After(c.stuckUntil) {
				c.stuck = ""
			}
		})
	}
	fault, fatal := k.faultOf(c.uuid)
	for _, tenant := range tenants {
		if fatal {
			tenant.Kill(fault)
		} else if held := quota.Held(owned[tenant.Attempt]); held != nil && before.isWatched(tenant) {
			tenant.Enforce(*held)
		}
	}
	return sample.Processes, err
}

// isQuiet holds while there is nothing on record that a good look would undo.
func (k *Manager) isQuiet(c *card) bool {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	_, faulty := k.memory.Faults[c.uuid]
	return !faulty && !k.memory.unsaved && len(c.outsiders) == 0 && c.trouble == "" && c.stuck == ""
}

func (k *Manager) noteTemperature(c *card, temperature *inventory.Celsius) {
	k.mutex.Lock()
	changed := !reflect.DeepEqual(c.temperature, temperature)
	c.temperature = temperature
	k.mutex.Unlock()
	if changed {
		k.TemperaturesChanged()
	}
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Listed looks at a card now, and gives its processes. It gives none for a card that is gone or
// broken, which takes no job whatever is left on it.
func (k *Manager) Listed(gpu inventory.UUID) (pids []inventory.PID, err error) {
	c := k.find(gpu)
	if c == nil || k.stateOf(c).missing {
		return nil, nil
	}
	c.turn.Lock()
	defer c.turn.Unlock()
	processes, err := k.look(c, true)
	k.handOn(c)
	if _, fatal := k.faultOf(gpu); fatal {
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
