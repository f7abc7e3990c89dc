package store

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// usedFile has something in every table. Its last event was the sixth, and has expired.
func usedFile(t *testing.T) *ledgerRig {
	b := booksOf(t.Context(), openFile(t))
	b.stand(origin, "a", "g0", h100, controller.Idle)
	b.stand(hour(2), "a", "g0", h100, controller.Planned)
	j := b.start(hour(1), "a\xff", job.Device{Kind: job.KindShard, GPU: "g0", Share: inventory.WholeGPU / 3})
	b.read(reading(1, nil, hour(1), 0.7), reading(2, j, hour(1), 0.3))
	b.end(j, hour(30))
	batch := submissions(2, 4)
	batch.Site, batch.Changes, batch.Uses = &state.Site{LastChange: 1}, []*rank.Change{{ID: 1}}, rank.Uses{{User: "a\x00"}: {Amount: 0.1, At: origin}}
	batch.Nodes = map[inventory.NodeName]*link.Node{"a": {}}
	b.commit(batch)
	b.total(origin, hour(80))
	b.exec("DELETE FROM events WHERE sequence = 6")
	return b
}

func TestMovedInstanceIsWholeAndCarriesOn(t *testing.T) {
	url, source := newDatabase(t), usedFile(t)
	path, ctx := source.file().path, t.Context()
	compared := slices.Concat(tables[1:], []string{"job_list", "device_usage", "usage_history"})
	query := usage.Query{To: hour(80), By: []usage.Dimension{usage.ByDay, usage.ByUser}}
	want, wantReport := source.dump(compared), source.report(query)
	must(0, source.Close())
	before := must(os.ReadFile(path))

	must(0, Move(ctx, path, url))
	backup := filepath.Join(t.TempDir(), "backup.db")
	must(0, BackupURL(ctx, url, backup))
	for name, s := range map[string]*Store{"moved": lead(t, url), "backed up": closing(t, must(Open(ctx, backup)))} {
		if diff := cmp.Diff(want, s.dump(compared)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		b := booksOf(ctx, s)
		if !sameJSON(b.report(query), wantReport) || !sameJSON(b.reportFrom(uncachedSource{s}, query), wantReport) {
			t.Errorf("%s: the report differs", name)
		}
		b.stand(hour(90), "a", "g0", h100, controller.Down)
		must(0, b.submit(6))
		if got := b.text("SELECT sequence FROM events WHERE job = 6"); got != "7" || b.epoch <= source.epoch {
			t.Errorf("%s: event %s, in epoch %d after %d", name, got, b.epoch, source.epoch)
		}
	}

	_, served := Open(ctx, path)
	for _, err := range []error{served, Move(ctx, path, newDatabase(t)), Backup(ctx, path, backup+".2")} {
		if err == nil || !strings.Contains(err.Error(), "was moved to the database") {
			t.Errorf("the old file gave %v", err)
		}
	}
	if !bytes.Equal(before, must(os.ReadFile(path))) {
		t.Error("the old file was changed")
	}
}

func TestMoveThatFailsChangesNeitherSide(t *testing.T) {
	used, foreign, empty := lead(t, newDatabase(t)), newDatabase(t), newDatabase(t)
	must(0, used.Resign(t.Context()))
	must(session(t, foreign).Exec(t.Context(), "CREATE TABLE other ()"))
	source := usedFile(t)
	// PostgreSQL cannot index a value of this size, and that shows only late in the copy.
	source.exec("INSERT INTO spools VALUES (hex(randomblob(10000)), 1)")
	must(0, source.Close())
	for url, want := range map[string]string{used.url(): "is in use", foreign: "not a Tessel database", empty: "nothing was moved"} {
		if err := Move(t.Context(), source.file().path, url); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if jobs := used.text("SELECT count(*) FROM jobs") + standBy(t, empty).text("SELECT count(*) FROM jobs"); jobs != "00" {
		t.Errorf("the targets have %s jobs", jobs)
	}
	// A database that was opened but never led still counts as empty.
	again := source.reopen(t)
	again.exec("DELETE FROM spools")
	must(0, again.Close())
	if err := Move(t.Context(), source.file().path, empty); err != nil {
		t.Error(err)
	}
}
