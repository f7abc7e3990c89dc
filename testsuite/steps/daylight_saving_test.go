package steps

import (
	"math"
	"testing"
	"time"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

func TestGPUThatIsHeldAllOfTheLongestDayIsFullFor25Hours(t *testing.T) {
	midnight := time.Date(2026, 10, 25, 0, 0, 0, 0, must(time.LoadLocation("Europe/Berlin")))
	f := newFarm(t, "", 1)
	f.now = midnight.Add(-time.Hour)
	f.turn()
	id := f.submit(user, gpus(1))
	f.now = midnight.Add(26 * time.Hour)
	f.finish(0, 0)
	f.expect(job.Succeeded, id)
	query := &usage.Query{From: midnight, To: midnight.AddDate(0, 0, 1), Zone: "Europe/Berlin", By: []usage.Dimension{usage.ByDay}}
	rows := must((&report.Ledger{Source: f.store.Store}).Report(t.Context(), query, nil, f.now)).Rows
	if len(rows) != 1 || rows[0].Keys[0] != "2026-10-25" || math.Abs(rows[0].Allocated().Hours()-25) > 1e-6 || rows[0].Capacity() != rows[0].Allocated() {
		t.Errorf("%+v", rows)
	}
}
