package cards_test

import (
	"testing"

	"github.com/tessel-scheduler/tessel/inventory/nvml"
)

func TestCardsAreFoundInPCIOrder(t *testing.T) {
	n := newNode(t, "n=3xT4,driver=570")
	n.wantProblems("", "", "")
	for i, card := range n.Cards() {
		if card.UUID != n.uuid(i) || card.Index != i || card.Minor != n.machine.Cards[i].Minor || card.Model != "T4" {
			t.Errorf("card %d is %+v", i, card)
		}
	}
	if machine := n.Machine(); !machine.Driver.Before(571) || machine.Driver.Before(570) || machine.Problem != "" || len(machine.Notes) > 0 {
		t.Errorf("the machine is %+v", machine)
	}
}

// loseFirstCard gives a node that has come back from a reboot without the first of its two cards.
func loseFirstCard(t *testing.T) *node {
	t.Helper()
	n := newNode(t, "n=2xT4")
	check(n.machine.BreakCard(0, "missing"))
	check(n.machine.Reboot())
	check(n.reopen())
	n.wantProblems("", "it is missing")
	return n
}

func TestMissingCardIsListedLastUntilItIsCleared(t *testing.T) {
	n := loseFirstCard(t)
	if card := n.Cards()[1]; card.UUID != n.uuid(0) || card.Index != 1 || card.Model != "T4" || !card.Unreachable {
		t.Errorf("the missing card is %+v", card)
	}
	n.wantRefused(n.whole(0), "it is missing")
	n.Clear(n.uuid(0))
	n.wantProblems("")
	check(n.reopen())
	n.wantProblems("")
	n.wantRefused(n.whole(0), "there is no GPU")
}

func TestMissingCardThatReturnsIsInService(t *testing.T) {
	n := loseFirstCard(t)
	check(n.machine.BreakMachine("clear"))
	check(n.machine.Reboot())
	check(n.reopen())
	n.wantProblems("", "")
}

func TestMismatchedDriverShowsOnEveryCard(t *testing.T) {
	n := newNode(t, "n=2xT4")
	check(n.machine.BreakMachine("driver-mismatch"))
	check(n.reopen())
	n.wantProblems(nvml.ErrMismatch.Error(), nvml.ErrMismatch.Error())
}
