package controller

import (
	"context"
	"errors"
	"time"

	"github.com/tessel-scheduler/tessel/inventory"
	"github.com/tessel-scheduler/tessel/scheduler/alert"
	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/forecast"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/link"
	"github.com/tessel-scheduler/tessel/scheduler/policy"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
	"github.com/tessel-scheduler/tessel/scheduler/usage"
)

// ErrDeposed is in the error of a write by a controller that no longer leads, or that cannot know whether
// the write was stored. It must forget what it holds in memory, and load the state again if it leads again.
var ErrDeposed = errors.New("this controller no longer leads")

// Store keeps the cluster's state. Reads may run beside each other and beside one write.
type Store interface {
	// TakeOver begins a new epoch, and loads what is live.
	TakeOver(ctx context.Context, now time.Time) (*Saved, error)
	// Commit makes all of a batch durable, or none of it.
	Commit(ctx context.Context, batch *Batch) error

	// Job gives nil for an id that no job has.
	Job(ctx context.Context, id job.ID) (*job.Job, error)
	// JobWithKey gives the zero ID if the user has submitted nothing with that key.
	JobWithKey(ctx context.Context, owner job.UID, key job.Key) (job.ID, error)
	// Members gives those from one to another of an array that have a record, in order.
	Members(ctx context.Context, first, last job.ID) ([]*job.Job, error)
	// MemberEnds gives how each of an array's members that has a record and has ended did.
	MemberEnds(ctx context.Context, array job.Number) ([]MemberEnd, error)
	// EndedJobs gives a page of them, without the members of arrays, in the order of their ids.
	EndedJobs(ctx context.Context, among Shortlist, after job.ID, limit int) ([]*job.Job, error)
	// EndedIn passes on pages of the jobs and members that have ended, and that waited or ran in a period. With an owner, it
	// keeps to that user's. One that was requeued can come more than once.
	EndedIn(ctx context.Context, period job.Period, owner *job.UID, send func([]*job.Job) error) error
	// MemberWithAlias gives the zero ID if no member has that alias.
	MemberWithAlias(ctx context.Context, alias job.Number) (job.ID, error)
	// Totals is Usage with no histories.
	Totals(ctx context.Context, id job.ID) ([]usage.Record, error)
	// TotalsOfEach is Totals for the members from one to another, or for one job, by their positions.
	TotalsOfEach(ctx context.Context, first, last job.ID) (map[job.Index][]usage.Record, error)
	Steps(ctx context.Context, id job.ID) ([]job.Step, error)
	// JobsWithSteps spares a list a query for each job that has none.
	JobsWithSteps(ctx context.Context, first, last job.Number) (map[job.Number]bool, error)
	// EndedBefore gives the id that has only count such jobs after it.
	EndedBefore(ctx context.Context, count int) (job.ID, error)
	// Usage gives what was measured of each of a job's attempts.
	Usage(ctx context.Context, id job.ID) ([]usage.Record, error)
	// Blob reports false for a piece of a program that is no longer kept.
	Blob(ctx context.Context, owner job.UID, hash job.Hash) ([]byte, bool, error)
	// BlobBytes is what a user's programs take.
	BlobBytes(ctx context.Context, owner job.UID) (inventory.Bytes, error)
	// DropUnusedBlobs drops the programs of a user's jobs that have ended.
	DropUnusedBlobs(ctx context.Context, owner job.UID) error

	// Change gives one by its id, or with 0 a user's latest that is not undone and undoes none; or nil.
	Change(ctx context.Context, id rank.ChangeID, by job.UID) (*rank.Change, error)
	// Changes gives the latest, oldest first and without their shifts.
	Changes(ctx context.Context, limit int) ([]rank.Change, error)

	// Events gives a page of the log, for one job unless that is zero.
	Events(ctx context.Context, filter job.EventFilter, after job.Sequence, limit int) ([]job.Notice, error)
	RecentHolds(ctx context.Context, since time.Time, limit int) ([]link.Hold, error)
	// SequenceBefore gives the place in the log that has only count such events after it.
	SequenceBefore(ctx context.Context, filter job.EventFilter, count int) (job.Sequence, error)
	alert.Outbox
	// Expire drops events, and programs that no job has used, from before a time.
	Expire(ctx context.Context, before time.Time) error
}

// Ledger answers for usage, from what the Store was given.
type Ledger interface {
	Report(ctx context.Context, query *usage.Query, prices usage.PriceHistory, now time.Time) (*usage.Report, error)
	Licenses(ctx context.Context, licenses []policy.License, from, to time.Time) (map[job.LicenseName]policy.LicenseHistory, error)
	// Warm sums the past days that have no sums. It may run beside Report.
	Warm(ctx context.Context, now time.Time) error
}

// MemberEnd is how a member of an array ended.
type MemberEnd struct {
	ID    job.ID
	State job.State
	Code  job.ReasonCode
}

// Saved is what a controller needs to carry on from the one before.
type Saved struct {
	Epoch      link.Epoch
	LastNumber job.Number
	// Jobs are those that have not ended, in the order of their ids.
	Jobs  []*job.Job
	Nodes []link.Node
	Site  state.Site
	Uses  rank.Uses
	Runs  []forecast.Record
	Spent []budget.Spent
}

// Batch is some events with the rows derived from them.
type Batch struct {
	Epoch  link.Epoch
	Events []*job.Event
	// Jobs has each job that the events touched, as they left it.
	Jobs      []*job.Job
	Programs  []StoredProgram
	GPUStates []GPUStateChange
	// Readings may repeat those of an earlier batch.
	Readings []link.UsageSamples
	// Nodes maps each node that changed to its record, or to nil if it was removed.
	Nodes map[inventory.NodeName]*link.Node
	// Site is set if it changed. A change that undoes another marks that one too.
	Site    *state.Site
	Changes []*rank.Change
	// Uses has the zero Use for a payer who is forgotten.
	Uses rank.Uses
	// Runs may have several records of one kind, of which the last counts.
	Runs []forecast.Record
	// Spent is added to what is stored.
	Spent  []budget.Spent
	Alerts []alert.Message
}

// StoredProgram is a program with the user whose allowance it counts against.
type StoredProgram struct {
	Owner job.UID
	Blobs job.Blobs
	At    time.Time
}
