package cards

import (
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/meter"
)

func TestExportersFiguresCountOnlyFromItsSecondRefresh(t *testing.T) {
	began := time.Unix(1e9, 0)
	var last *scrape
	// The job begins at 0. The exporter refreshes at 5, with a mean from -25, and again at 35.
	for _, step := range []struct {
		second int
		digest uint32
		fresh  bool
	}{{0, 1, false}, {4, 1, false}, {6, 2, false}, {34, 2, false}, {36, 3, true}, {38, 3, true}} {
		last = last.followedBy(scrape{ExporterPage: meter.ExporterPage{Digest: step.digest}, at: began.Add(time.Duration(step.second) * time.Second)})
		if fresh := !last.coversFrom.Before(began); fresh != step.fresh {
			t.Errorf("at %d s, fresh is %v", step.second, fresh)
		}
	}
	unchanged := (&scrape{at: began}).followedBy(scrape{at: began.Add(2 * exporterRefresh)})
	if unchanged.coversFrom.Before(began) {
		t.Error("figures that never change are never taken")
	}
}
