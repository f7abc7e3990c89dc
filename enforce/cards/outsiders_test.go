package cards_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

func TestOutsiderHoldsACardUntilItLeaves(t *testing.T) {
	n := newNode(t, "n=2xT4")
	leave := n.use(n.uuid(1), inventory.GiB)
	n.wantRefused(n.whole(1), fmt.Sprint("process ", ownPID()))
	n.wantProblems("", "outside any job")
	if card := n.told[1]; card.Outage != inventory.Foreign || len(card.Outsiders) != 1 || card.Outsiders[0].PID != ownPID() {
		t.Errorf("the owner was told %+v", card)
	}
	leave()
	n.prepare(n.whole(1))
}

func TestOutsiderOnAnInstanceHoldsOnlyThatOne(t *testing.T) {
	n := newNode(t, "n=1xH100,mig=dynamic")
	held := n.instance("1g.10gb", 0, 1)
	n.use(n.prepare(held).Instance, inventory.GiB)
	n.wantRefused(held, "outside any job")
	n.wantRefused(n.whole(0), "outside any job")
	n.prepare(n.instance("1g.10gb", 1, 1))
}

func TestJobsProcessIsNoOutsiderButIsHeldToItsQuota(t *testing.T) {
	n := newNode(t, "n=1xT4")
	shard := n.shard(0, 2*inventory.GiB)
	n.admit(shard)
	release := n.use(n.uuid(0), inventory.GiB)
	if listed := n.prepare(shard).Listed; !slices.Equal(listed, []inventory.PID{ownPID()}) || len(n.killed) > 0 {
		t.Errorf("a second shard finds the processes %v, and the killed jobs are %v", listed, n.killed)
	}
	release()
	n.use(n.uuid(0), 3*inventory.GiB)
	n.look()
	if n.killed[0].Code != job.ReasonGPUQuota {
		t.Errorf("over its quota, the killed jobs are %v", n.killed)
	}
}
