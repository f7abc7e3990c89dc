package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/link"
)

// sqliteFile is the engine for one machine.
type sqliteFile struct {
	path string
	// writer has one connection, so writes queue here and never meet SQLite's busy errors.
	// It connects at the first write. Until then nothing changes the file, not even a checkpoint.
	writer, reader *connections
}

// connections prepare each statement once.
type connections struct {
	*sql.DB
	mutex      sync.Mutex
	statements map[string]*sql.Stmt
}

func (c *connections) prepared(ctx context.Context, query string) (*sql.Stmt, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.statements[query] == nil {
		statement, err := c.PrepareContext(ctx, query)
		if err != nil {
			return nil, err
		}
		c.statements[query] = statement
	}
	return c.statements[query], nil
}

func connect(path string, count int, options url.Values) (*connections, error) {
	options["_pragma"] = append([]string{"busy_timeout(10000)"}, options["_pragma"]...)
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, OmitHost: true, RawQuery: options.Encode()}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(count)
	db.SetMaxIdleConns(count)
	return &connections{DB: db, statements: map[string]*sql.Stmt{}}, nil
}

func newSQLiteFile(path string) (f *sqliteFile, err error) {
	f = &sqliteFile{path: path}
	if f.writer, err = connect(path, 1, url.Values{"_pragma": {"synchronous(FULL)", "journal_mode(WAL)"}, "_txlock": {"immediate"}}); err != nil {
		return nil, err
	}
	if f.reader, err = connect(path, 4, url.Values{"mode": {"ro"}}); err != nil {
		return nil, errors.Join(err, f.writer.Close())
	}
	return f, nil
}

func (f *sqliteFile) close() error { return errors.Join(f.reader.Close(), f.writer.Close()) }

// A file has no standby: whoever holds the instance's lock leads.
func (*sqliteFile) claim(context.Context, time.Duration) (bool, error) { return true, nil }
func (*sqliteFile) renew(context.Context, time.Duration) error         { return nil }
func (*sqliteFile) resign(context.Context) error                       { return nil }

func (f *sqliteFile) damaged(cause error) error {
	return fmt.Errorf("%s is damaged (%w); restore a backup, or move it away to start empty", f.path, cause)
}

// explain adds the cause and the remedy to the faults that an operator can mend.
func (f *sqliteFile) explain(err error) error {
	fault, ok := errors.AsType[*sqlite.Error](err)
	if !ok {
		return err
	}
	switch code := fault.Code(); {
	case isFull(err):
		return f.errFull()
	case code&0xff == sqlite3.SQLITE_CORRUPT || code&0xff == sqlite3.SQLITE_NOTADB:
		return f.damaged(err)
	default:
		return fmt.Errorf("%s: %w", f.path, err)
	}
}

func (f *sqliteFile) each(ctx context.Context, scan func(scanner) error, query string, values ...any) error {
	statement, err := f.reader.prepared(ctx, query)
	if err != nil {
		return f.explain(err)
	}
	rows, err := statement.QueryContext(ctx, values...)
	if err != nil {
		return f.explain(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return f.explain(rows.Err())
}

func (f *sqliteFile) write(ctx context.Context, t transaction) error {
	room := f.reserveLog()
	switch {
	case t.purpose == urgent:
		return f.retryWithoutBallast(func() error { return f.apply(ctx, t) })
	case room < cancelReserve, t.purpose != essential && room < logReserve:
		return f.errFull()
	case t.purpose == newWork:
		if err := f.ensureBallast(); err != nil {
			return err
		}
	}
	return f.explain(f.apply(ctx, t))
}

func (f *sqliteFile) apply(ctx context.Context, t transaction) (err error) {
	const readEpoch = "SELECT epoch FROM controller"
	// Prepared first, since the transaction takes the only connection.
	statements := map[string]*sql.Stmt{}
	for _, next := range append(t.statements, statement{query: readEpoch}) {
		if statements[next.query] != nil {
			continue
		}
		if statements[next.query], err = f.writer.prepared(ctx, next.query); err != nil {
			return err
		}
	}
	return f.transact(ctx, func(tx *sql.Tx) error {
		for query, statement := range statements {
			statements[query] = tx.StmtContext(ctx, statement)
		}
		var epoch link.Epoch
		if err := statements[readEpoch].QueryRowContext(ctx).Scan(&epoch); err != nil {
			return err
		}
		if epoch != t.epoch {
			return fmt.Errorf("%w: another controller has taken over the database", controller.ErrDeposed)
		}
		for _, next := range t.statements {
			if _, err := statements[next.query].ExecContext(ctx, next.values...); err != nil {
				return err
			}
		}
		return nil
	})
}

// transact runs work in one transaction, which is on disk when it returns.
func (f *sqliteFile) transact(ctx context.Context, work func(*sql.Tx) error) error {
	tx, err := f.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // After a commit there is nothing to undo.
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}
