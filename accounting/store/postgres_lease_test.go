package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/tessel-scheduler/tessel/accounting/report"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
	"github.com/tessel-scheduler/tessel/testsuite/postgres"
)

func (b *ledgerRig) submit(first job.Number) error {
	batch := submissions(first, 1)
	batch.Epoch = b.epoch
	return b.Commit(b.ctx, &batch)
}

func (b *ledgerRig) wantDeposed(t *testing.T) {
	t.Helper()
	_, takeOver := b.TakeOver(b.ctx, origin)
	_, kept := b.Cached(b.ctx, report.Period{To: 1}, false, func() (*report.Packed, error) { return &report.Packed{}, nil })
	for name, err := range map[string]error{
		"Commit": b.submit(99), "Expire": b.Expire(b.ctx, hour(1)), "DropUnusedBlobs": b.DropUnusedBlobs(b.ctx, 1000),
		"Kept": kept, "TakeOver": takeOver, "Renew": b.Renew(b.ctx, longLease),
	} {
		if !errors.Is(err, controller.ErrDeposed) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestLeaseIsHeldUntilItRunsOutOrIsGivenUp(t *testing.T) {
	url, ctx := newDatabase(t), t.Context()
	first, second := booksOf(ctx, lead(t, url)), standBy(t, url)
	first.commit(controller.Batch{Site: &state.Site{LastChange: 7}})
	must(0, second.Resign(ctx))
	if must(second.Claim(ctx, longLease)) || must(second.Site(ctx)).LastChange != 7 {
		t.Fatal("the standby took a lease that is held, or cannot read the site")
	}
	(&ledgerRig{Store: second, ctx: ctx, epoch: first.epoch}).wantDeposed(t)
	must(0, first.submit(1))

	must(0, first.Renew(ctx, noLease))
	if !must(second.Claim(ctx, longLease)) {
		t.Fatal("a lease that has run out was not taken")
	}
	first.wantDeposed(t)
	next := booksOf(ctx, second)
	if got := next.text("SELECT number FROM jobs"); got != "1" || next.epoch <= first.epoch {
		t.Errorf("epoch %d after %d, with jobs %s", next.epoch, first.epoch, got)
	}

	must(0, next.Resign(ctx))
	next.wantDeposed(t)
	if !must(first.Claim(ctx, longLease)) || !errors.Is(first.submit(2), controller.ErrDeposed) {
		t.Error("a free lease was not taken, or the former epoch came back with it")
	}
}

func TestOfControllersThatStartTogetherOneLeads(t *testing.T) {
	url := newDatabase(t)
	var starts sync.WaitGroup
	var winners atomic.Int32
	for range 5 {
		starts.Go(func() {
			if must(standBy(t, url).Claim(t.Context(), longLease)) {
				winners.Add(1)
			}
		})
	}
	starts.Wait()
	if winners.Load() != 1 {
		t.Errorf("%d won", winners.Load())
	}
}

func session(t *testing.T, url string) *pgx.Conn {
	conn := must(pgx.Connect(t.Context(), url))
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// stall begins a commit that waits halfway, until release is called.
func (b *ledgerRig) stall(t *testing.T) (result <-chan error, release func()) {
	blocker, done := session(t, b.url()), make(chan error, 1)
	must(blocker.Exec(b.ctx, "BEGIN; LOCK TABLE blobs"))
	go func() { done <- b.submit(1) }()
	await(t, "the commit waits", func() bool {
		return b.text("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") == "1"
	})
	return done, func() { must(blocker.Exec(context.Background(), "ROLLBACK")) }
}

func TestLeaseIsRenewedDuringACommit(t *testing.T) {
	b := booksOf(t.Context(), lead(t, newDatabase(t)))
	must(0, b.submit(2)) // Its statements are then prepared, so it is the transaction that waits.
	result, release := b.stall(t)
	renewed := b.Renew(b.ctx, longLease)
	release()
	if renewed != nil || <-result != nil {
		t.Errorf("Renew gave %v, or the commit failed", renewed)
	}
}

func TestLeaderFrozenWithinAWriteBlocksNoClaim(t *testing.T) {
	url := newDatabase(t)
	old, standby := booksOf(t.Context(), lead(t, url)), standBy(t, url)
	must(0, old.Renew(old.ctx, noLease))
	// It has sent some of a batch, and no timeout of the server runs in that state.
	frozen := session(t, url).PgConn().StartPipeline(old.ctx)
	frozen.SendQueryParams(fmt.Sprintf("SELECT require_lead('%s', %d)", old.server().holder, old.epoch), nil, nil, nil, nil)
	frozen.SendQueryParams(`UPDATE site SET record = '{"last_change": 1}'`, nil, nil, nil, nil)
	must(0, frozen.Flush())
	await(t, "the write has begun", func() bool { return old.text("SELECT count(*) FROM site WHERE xmax != 0") == "1" })

	if !must(standby.Claim(old.ctx, longLease)) {
		t.Fatal("the claim failed")
	}
	booksOf(old.ctx, standby).commit(controller.Batch{Site: &state.Site{LastChange: 2}})
	if err := errors.Join(frozen.Sync(), frozen.Close()); err == nil || must(standby.Site(old.ctx)).LastChange != 2 {
		t.Errorf("on waking it got %v", err)
	}
}

func TestWriteWithNoKnownOutcomeIsFencedOffByTheNextClaim(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	b := booksOf(ctx, lead(t, newDatabase(t)))
	must(0, b.submit(2))
	result, release := b.stall(t)
	cancel()
	if err := <-result; !errors.Is(err, controller.ErrDeposed) {
		t.Fatal(err)
	}
	b.ctx = t.Context()
	b.wantDeposed(t)
	won := must(b.Claim(b.ctx, longLease))
	release()
	b = booksOf(b.ctx, b.Store)
	must(0, b.submit(3))
	if got := b.text("SELECT number FROM jobs ORDER BY number"); !won || got != "2, 3" {
		t.Errorf("won %v, with jobs %s", won, got)
	}
}

func TestSumsBegunUnderOneLeaderAreNotKeptUnderTheNext(t *testing.T) {
	url := newDatabase(t)
	b := booksOf(t.Context(), lead(t, url))
	b.stand(origin, "a", "g0", h100, controller.Idle)
	j := b.start(origin, "ann", whole("g0"))
	interrupted := hookedSource{b.Store, func(report.Period) {
		must(0, b.Resign(b.ctx))
		other := booksOf(b.ctx, lead(t, url))
		other.read(reading(1, j, hour(5), 0.5))
		must(0, other.Resign(b.ctx))
		must(b.Claim(b.ctx, longLease))
		must(b.TakeOver(b.ctx, origin))
	}}
	b.reportFrom(interrupted, usage.Query{To: hour(24), By: []usage.Dimension{usage.ByDay}})
	if got := b.total(origin, hour(24)); !near(got.Busy, 30) {
		t.Errorf("%+v", got)
	}
}

func TestCommitsSurviveACrashOfTheServer(t *testing.T) {
	t.Parallel()
	server := postgres.New(t)
	b := booksOf(t.Context(), lead(t, server.NewDatabase(t)+"&synchronous_commit=off"))
	for number := range job.Number(20) {
		must(0, b.submit(number+1))
	}
	server.Stop()
	if err := b.submit(21); !errors.Is(err, controller.ErrDeposed) {
		t.Errorf("with the server away, a commit gave %v", err)
	}
	if _, err := OpenURL(b.ctx, b.url()); err == nil || !strings.Contains(err.Error(), "cannot connect") {
		t.Errorf("with the server away, OpenURL gave %v", err)
	}
	server.Start(t)
	await(t, "it leads again", func() bool {
		won, _ := b.Claim(b.ctx, longLease)
		return won
	})
	if saved := must(b.TakeOver(b.ctx, origin)); len(saved.Jobs) != 20 {
		t.Errorf("%d jobs are left", len(saved.Jobs))
	}
}

func TestNoCallHangsOnAFrozenServer(t *testing.T) {
	t.Parallel()
	server, ctx := postgres.New(t), t.Context()
	url := server.NewDatabase(t)
	b, standby := booksOf(ctx, lead(t, url)), standBy(t, url)
	server.Freeze(t)
	var calls sync.WaitGroup
	for name, call := range map[string]func() error{
		"Commit":  func() error { return b.submit(1) },
		"Renew":   func() error { return b.Renew(ctx, longLease) },
		"Job":     func() error { _, err := b.Job(ctx, job.ID{Number: 1}); return err },
		"Claim":   func() error { _, err := standby.Claim(ctx, longLease); return err },
		"OpenURL": func() error { _, err := OpenURL(ctx, url); return err },
	} {
		calls.Go(func() {
			if err := call(); err == nil || errors.Is(err, controller.ErrDeposed) != (name == "Commit") {
				t.Errorf("%s gave %v", name, err)
			}
		})
	}
	calls.Wait()
	server.Thaw()
	if !must(b.Claim(ctx, longLease)) || booksOf(ctx, b.Store).submit(2) != nil {
		t.Error("it cannot lead again")
	}
}
