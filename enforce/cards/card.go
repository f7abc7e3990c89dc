package cards

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/meter"
	"github.com/tessel-scheduler/tessel/enforce/quota"
	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/inventory/nvml"
)

// card is one GPU.
type card struct {
	manager *Manager
	uuid    inventory.UUID
	// driverMutex is held to ask the driver about the card, and guards all but state.
	driverMutex                        sync.Mutex
	ledger                             quota.Ledger
	meter                              meter.Meter
	describedAt, meteredAt, handedOnAt time.Time
	// state is under the manager's mutex.
	state
}

type state struct {
	nvml.Card
	// described is false until the driver has described the card. Until then, its details come from the saved file.
	described, missing bool
	observed
	temperature *inventory.Celsius
	// cudaProblem is set if CUDA starts on the machine, but not on this card.
	cudaProblem string
	// unmatched is, for each XID, how many more the kernel's log has given than NVML's events.
	unmatched  map[inventory.XID]int
	outsiders  []outsider
	stuck      string
	stuckUntil time.Time
	stuckCount int
}

// observed is what the last sample of a card found.
type observed struct {
	// trouble is why the driver does not answer for the card. taken says which other Tessel node has claimed it.
	trouble, taken string
	// unfit is why no job should start on it, though it answers.
	unfit                                          string
	lost, exclusiveMode, drivesDisplay, asksReboot bool
}

func (c *card) currentState() state {
	c.manager.mutex.Lock()
	defer c.manager.mutex.Unlock()
	return c.state
}

func (c *card) view() nvml.Card {
	view := c.Card
	view.MIG, view.Problem = c.MIG.Clone(), cmp.Or(c.ownProblem(), c.manager.cuda.failure.text(), c.cudaProblem)
	view.ExclusiveMode, view.Unreachable, view.Errors = c.exclusiveMode, c.missing || c.trouble != "", c.manager.memory.Errors[c.uuid]
	if view.MIG != nil {
		view.MIG.Stuck = c.stuck
	}
	for _, o := range c.outsiders {
		view.Outsiders = append(view.Outsiders, o.Outsider)
		if o.Desktop {
			continue
		}
		problem := fmt.Sprintf("process %d (%s, %s) uses it outside any job", o.PID, o.User, o.Command)
		if i := instanceIndex(view.MIG, o.instance); i >= 0 {
			view.MIG.Instances[i].Problem = cmp.Or(view.MIG.Instances[i].Problem, problem)
		} else if view.Problem == "" {
			view.Problem, view.Outage = problem, inventory.Foreign
		}
	}
	return view
}

// ownProblem is what is wrong with a card, leaving aside CUDA and outsiders. It is called under the mutex.
func (c *card) ownProblem() string {
	switch {
	case c.missing && c.manager.driverError != nil:
		return fmt.Sprintf("it is missing: %v; `tessel doctor` has the remedy, and `tessel resume` forgets the card", c.manager.driverError)
	case c.missing:
		return "it is missing: the driver no longer lists it; if it was taken out, `tessel resume NODE:INDEX` forgets it"
	}
	return cmp.Or(c.manager.memory.Faults[c.uuid].Text, c.trouble, c.taken, c.unfit)
}

func instanceIndex(mig *inventory.MIG, uuid inventory.UUID) int {
	if mig == nil {
		return -1
	}
	return slices.IndexFunc(mig.Instances, func(instance inventory.Instance) bool { return instance.UUID == uuid })
}

func (c *card) currentView() nvml.Card {
	c.manager.mutex.Lock()
	defer c.manager.mutex.Unlock()
	return c.view()
}
