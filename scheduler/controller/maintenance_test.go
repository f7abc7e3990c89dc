package controller

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

type warmings struct {
	Ledger
	at chan time.Time
}

func (w warmings) Warm(_ context.Context, now time.Time) error {
	w.at <- now
	return nil
}

func TestLedgerIsWarmedSoonAfterTheStartWithoutTakingATurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, start := warmings{at: make(chan time.Time)}, time.Now()
		// With no channel for turns, taking one would block for good.
		go (&Controller{core: &Core{recorder: &recorder{Options: Options{Ledger: ledger}}}}).runMaintenance(t.Context())
		got := []time.Duration{(<-ledger.at).Sub(start), (<-ledger.at).Sub(start)}
		if want := []time.Duration{5 * time.Second, 65 * time.Second}; !slices.Equal(got, want) {
			t.Errorf("warmed after %v, want %v", got, want)
		}
	})
}
