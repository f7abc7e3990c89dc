package cards_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/inventory"
)

// wantLayout takes the first card's instances, each as PROFILE@START.
func (n *node) wantLayout(want string) {
	n.t.Helper()
	var got []string
	for _, instance := range n.Cards()[0].MIG.Instances {
		got = append(got, fmt.Sprint(instance.Profile, "@", instance.Positions.Start()))
	}
	if strings.Join(got, " ") != want {
		n.t.Fatalf("the instances are %q, want %q", got, want)
	}
}

func TestPrepareAWholeGPUAndAShard(t *testing.T) {
	n := newNode(t, "n=2xT4")
	if got := n.prepare(n.whole(1)); got.UUID != n.uuid(1) || !got.Draws || got.SharesMemory || got.Instance != "" {
		t.Errorf("a whole GPU: %+v", got)
	}
	if got := n.prepare(n.shard(0, inventory.GiB)); got.UUID != n.uuid(0) || !got.Draws || !got.SharesMemory || got.Instance != "" {
		t.Errorf("a shard: %+v", got)
	}
	n.wantRefused(n.instance("1g.10gb", 0, 1), "it has no MIG")
}

func TestCardInExclusiveModeTakesNoShards(t *testing.T) {
	n := newNode(t, "n=1xT4")
	check(n.machine.BreakCard(0, "exclusive"))
	n.wantRefused(n.shard(0, inventory.GiB), "takes no shards")
	n.prepare(n.whole(0))
}

func TestDynamicCardIsCutAsJobsNeed(t *testing.T) {
	n := newNode(t, "n=1xH100,mig=dynamic")
	small := n.instance("1g.10gb", 1, 1)
	got := n.prepare(small)
	n.wantLayout("1g.10gb@1")
	if got.Instance != n.Cards()[0].MIG.Instances[0].UUID || len(got.Caps) != 2 || got.Draws || got.SharesMemory {
		t.Errorf("an instance: %+v", got)
	}
	n.prepare(n.instance("3g.40gb", 4, 4))
	n.wantLayout("1g.10gb@1 3g.40gb@4")
	n.prepare(n.instance("2g.20gb", 0, 2))
	n.wantLayout("2g.20gb@0 3g.40gb@4")
	if n.prepare(n.whole(0)).MIG.Enabled {
		t.Error("a whole GPU was left in MIG mode")
	}
	n.prepare(small)
	n.wantLayout("1g.10gb@1")
}

func TestLayoutThatTheSiteMadeIsNeverChanged(t *testing.T) {
	n := newNode(t, "n=1xH100,mig=7g.80gb")
	n.wantRefused(n.whole(0), "it is in MIG mode")
	n.wantRefused(n.instance("1g.10gb", 0, 1), "no longer has that 1g.10gb")
	n.prepare(n.instance("7g.80gb", 0, 8))
}

func TestCardIsOfferedAsItIsAfterARefusedChange(t *testing.T) {
	n := newNode(t, "n=1xH100,mig=dynamic")
	small, large := n.instance("1g.10gb", 0, 1), n.instance("2g.20gb", 0, 2)
	n.prepare(small)
	check(n.machine.BreakCard(0, "busy"))
	n.wantRefused(large, "NVML Destroy")
	if card := n.told[0]; card.MIG.CanCarve() || !strings.Contains(card.MIG.Stuck, "cannot be changed") || card.Problem != "" {
		t.Errorf("the owner was told of the problem %q, and %+v", card.Problem, card.MIG)
	}
	n.prepare(small)
	check(n.machine.BreakCard(0, "clear"))
	n.Clear(n.uuid(0))
	n.prepare(large)
	n.wantLayout("2g.20gb@0")
}

func TestDynamicLayoutIsRestoredAfterAReboot(t *testing.T) {
	n := newNode(t, "n=1xH100,mig=dynamic")
	n.prepare(n.instance("3g.40gb", 4, 4))
	check(n.machine.Reboot())
	check(n.reopen())
	n.wantLayout("")
	n.start()
	n.wantLayout("3g.40gb@4")
}
