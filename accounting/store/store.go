// Package store keeps the controller's state in SQLite or PostgreSQL.
//
// Each statement is written once, in SQL that both understand, with SQLite's placeholders. PostgreSQL's
// schema defines the few functions of SQLite that they use. All else that differs is behind engine.
package store

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// Store is an open database. It implements controller.Store.
type Store struct {
	engine
	// epoch is the one that TakeOver last began.
	epoch       atomic.Int64
	pendingSums pendingSums
	keys        keyWatermarks
}

// engine gives errors that name the database, and the remedy if there is one.
type engine interface {
	// each calls scan for every row of a query. JSON is scanned into sql.RawBytes.
	each(ctx context.Context, scan func(scanner) error, query string, values ...any) error
	// write is durable when it returns. It changes nothing unless the transaction's epoch is the database's.
	write(ctx context.Context, t transaction) error
	damaged(cause error) error

	claim(ctx context.Context, length time.Duration) (won bool, err error)
	renew(ctx context.Context, length time.Duration) error
	resign(ctx context.Context) error
	close() error
}

type scanner interface{ Scan(into ...any) error }

// statement is SQL with its values. A query must get the same types each time, because its translation is cached.
type statement struct {
	query  string
	values []any
}

type transaction struct {
	epoch      link.Epoch
	statements []statement
	purpose    purpose
	// timeout overrides the default, for a transaction whose duration depends on the size of the database.
	timeout time.Duration
}

// purpose decides what becomes of a write when the disk is nearly full.
type purpose int

const (
	maintenance purpose = iota
	essential
	newWork
	urgent
)

// tables are all that hold an instance's state. A trigger fills blob_bytes, so a copy replaces it after blobs.
var tables = []string{
	"controller", "site", "jobs", "events", "nodes", "blobs", "blob_bytes",
	"holds", "standings", "totals", "history", "spools", "sums", "uses", "changes", "run_times", "aliases", "job_ends", "steps", "ended_jobs", "host_holds", "cpu_history", "spending", "alerts",
}

func (s *Store) ownEpoch() link.Epoch { return link.Epoch(s.epoch.Load()) }

// Claim takes the lease if it is free, has run out by the database's clock, or is this Store's already.
// No write of an earlier leader can succeed after that. TakeOver comes next.
func (s *Store) Claim(ctx context.Context, length time.Duration) (won bool, err error) {
	return s.claim(ctx, length)
}

// Renew makes the lease last that long from now, and waits for no write or report. Its error wraps
// controller.ErrDeposed if the lead is lost, and not if the server merely did not answer.
func (s *Store) Renew(ctx context.Context, length time.Duration) error { return s.renew(ctx, length) }

// Resign frees the lease, if it is this Store's.
func (s *Store) Resign(ctx context.Context) error { return s.resign(ctx) }

// Close ends all use of the database.
func (s *Store) Close() error { return s.close() }
