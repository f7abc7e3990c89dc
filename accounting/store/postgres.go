package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
)

// A server that is frozen or cut off gives no error, so every call has a limit.
const (
	// briefTimeout is for what reads or writes one row.
	briefTimeout = 5 * time.Second
	// defaultTimeout is for a read that has no deadline, and for a commit, which gets statementTimeout more for each statement.
	defaultTimeout   = 10 * time.Second
	statementTimeout = time.Millisecond
	// queueTimeout is for what reads every live job, and historyTimeout for what grows with the past.
	queueTimeout   = 30 * time.Second
	historyTimeout = 5 * time.Minute
)

// sqlState is the code of an error of the server.
type sqlState string

const (
	stateDeposed       sqlState = "TS001" // from require_lead
	stateDiskFull      sqlState = "53100"
	stateNoTable       sqlState = "42P01"
	stateNoColumn      sqlState = "42703"
	stateNoFile        sqlState = "58P01"
	stateDataCorrupted sqlState = "XX001"
	stateBadIndex      sqlState = "XX002"
	stateReadOnly      sqlState = "25006"
)

// holderID tells one Store from every other, also after a restart.
type holderID string

// postgresDatabase is the engine that several controllers can share.
type postgresDatabase struct {
	// name says which database it is, without the password.
	name   string
	holder holderID
	// The pools are separate so that a report cannot delay a write, and neither can delay a renewal of the lease.
	reader, writer, lease *pgxpool.Pool
	// inDoubt means that the outcome of a write is unknown. No further write is sent until a new claim has fenced that write off.
	inDoubt      atomic.Bool
	translations sync.Map
}

func (p *postgresDatabase) close() error {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		var pools sync.WaitGroup
		for _, pool := range []*pgxpool.Pool{p.reader, p.writer, p.lease} {
			pools.Go(pool.Close)
		}
		pools.Wait()
	}()
	select {
	case <-closed:
	case <-time.After(time.Second): // If the server does not answer, the pools finish closing in the background.
	}
	return nil
}

func (p *postgresDatabase) damaged(cause error) error {
	return fmt.Errorf("%s is damaged (%w); restore a backup into a new database, and name that in [store] url", p.name, cause)
}

// explain adds the cause and the remedy to the faults that an operator can mend.
func (p *postgresDatabase) explain(err error) error {
	fault, answered := errors.AsType[*pgconn.PgError](err)
	_, unreached := errors.AsType[*pgconn.ConnectError](err)
	switch {
	case err == nil:
		return nil
	case unreached:
		return fmt.Errorf("cannot connect to %s (%w); check that the server runs, and the URL", p.name, oneLineError{err})
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s does not answer (%w); check that the server runs and can be reached", p.name, err)
	case answered && sqlState(fault.Code) == stateDiskFull:
		return fmt.Errorf("the disk that holds %s is full; free some space and try again", p.name)
	case answered && slices.Contains([]sqlState{stateNoTable, stateNoColumn, stateNoFile, stateDataCorrupted, stateBadIndex}, sqlState(fault.Code)):
		return p.damaged(err)
	default:
		return fmt.Errorf("%s: %w", p.name, err)
	}
}

// rolledBack reports whether the server has said that a transaction failed. After any other error, the outcome is unknown.
func rolledBack(err error) (sqlState, bool) {
	if fault, ok := errors.AsType[*pgconn.PgError](err); ok && fault.SeverityUnlocalized == "ERROR" {
		return sqlState(fault.Code), true
	}
	return "", false
}

func (p *postgresDatabase) each(ctx context.Context, scan func(scanner) error, query string, values ...any) error {
	if _, limited := ctx.Deadline(); !limited {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, defaultTimeout)
		defer cancel()
	}
	query, values = p.translate(statement{query, values})
	rows, err := p.reader.Query(ctx, query, values...)
	if err != nil {
		return p.explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(unescapingScanner{rows}); err != nil {
			return err
		}
	}
	return p.explain(rows.Err())
}

func (p *postgresDatabase) errInDoubt() error {
	return fmt.Errorf("%w: it cannot know whether %s stored an earlier write", controller.ErrDeposed, p.name)
}

// write takes one round trip: a batch is a transaction of its own, which the first error ends.
func (p *postgresDatabase) write(ctx context.Context, t transaction) error {
	if p.inDoubt.Load() {
		return p.errInDoubt()
	}
	batch := &pgx.Batch{}
	batch.Queue("SELECT require_lead($1, $2)", string(p.holder), int64(t.epoch))
	for _, next := range t.statements {
		query, values := p.translate(next)
		batch.Queue(query, values...)
	}
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(t.timeout, defaultTimeout+time.Duration(len(t.statements))*statementTimeout))
	defer cancel()
	err := p.writer.SendBatch(ctx, batch).Close()
	switch state, known := rolledBack(err); {
	case err == nil:
		return nil
	case state == stateDeposed:
		return fmt.Errorf("%w: another controller has taken over %s", controller.ErrDeposed, p.name)
	case state == stateReadOnly: // The server has become a replica. New connections look for the primary.
		p.writer.Reset()
	case known:
		return p.explain(err)
	}
	p.inDoubt.Store(true)
	return fmt.Errorf("%w: %w", controller.ErrDeposed, p.explain(err))
}
