package cards_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tessel-scheduler/tessel/enforce/cards"
	"github.com/tessel-scheduler/tessel/scheduler/job"
)

// failCUDAOn fails each check that can see a card.
func (n *node) failCUDAOn(index int) {
	n.cuda = func(devices []cards.Access) *cards.CUDAFailure {
		if slices.ContainsFunc(devices, func(device cards.Access) bool { return device.UUID == n.uuid(index) }) {
			return &cards.CUDAFailure{Cause: "a bad card", Scope: cards.OfCards}
		}
		return nil
	}
}

func (n *node) mendCUDA() {
	n.locked(func() { n.cuda = nil })
	n.AwaitCUDACheck(nil)
}

func TestCUDAFailureOfOneCardSparesTheOthers(t *testing.T) {
	n := newNode(t, "n=3xT4")
	n.failCUDAOn(1)
	n.start()
	n.wantProblems("", "CUDA cannot start: a bad card", "")
	n.wantRefused(n.whole(1), "a bad card")
	if reason := n.Unusable([]job.Device{n.whole(0)}); reason.Code != "" {
		t.Errorf("a failure on a sound card is put down to %+v", reason)
	}
	n.mendCUDA()
	n.wantProblems("", "", "")
}

func TestCUDAFailureOfTheDriverHoldsEveryCard(t *testing.T) {
	n := newNode(t, "n=2xT4")
	n.admit(n.whole(0)) // So this one is not tried.
	n.cuda = func([]cards.Access) *cards.CUDAFailure {
		return &cards.CUDAFailure{Cause: "a bad driver", Scope: cards.OfDriver}
	}
	n.start()
	n.wantProblems("CUDA cannot start: a bad driver", "CUDA cannot start: a bad driver")
	n.mendCUDA()
	n.wantProblems("", "")
}

func TestCUDAIsTriedOnAJobsCardOnlyOnceTheJobHasFailed(t *testing.T) {
	n := newNode(t, "n=2xT4")
	n.admit(n.whole(1))
	n.failCUDAOn(1)
	n.start()
	n.wantProblems("", "")
	if reason := n.Unusable([]job.Device{n.whole(1)}); reason.Code != job.ReasonGPUFault || !strings.Contains(reason.Text, "GPU 1 was unusable") {
		t.Errorf("its failure is put down to %+v", reason)
	}
	n.wantProblems("", "a bad card")
}
