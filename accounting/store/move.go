package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Move copies a whole instance into an empty PostgreSQL database, all or none. No controller may be using the file. The
// file is not changed, but a marker is written beside it so that Open refuses it.
func Move(ctx context.Context, sqlitePath, url string) error {
	p, err := newPostgresDatabase(ctx, url)
	if err != nil {
		return err
	}
	defer p.close()
	f, err := openForMove(ctx, sqlitePath)
	if err != nil {
		return err
	}
	defer f.close()
	file, err := f.reader.BeginTx(ctx, nil)
	if err != nil {
		return f.explain(err)
	}
	defer file.Rollback() //nolint:errcheck // It only reads.
	server, err := p.beginCopy(ctx, pgx.TxOptions{})
	if err != nil {
		return err
	}
	defer server.Rollback(ctx) //nolint:errcheck // After a commit there is nothing to undo.
	if err := p.reserveEmpty(ctx, server); err != nil {
		return err
	}
	if err := copyToServer(ctx, file, server); err != nil {
		return fmt.Errorf("nothing was moved to %s: %w", p.name, err)
	}
	// The marker is written before the commit, so that a crash cannot leave two copies that can both be served.
	if err := writeMovedMarker(sqlitePath, p.name); err != nil {
		return err
	}
	err = server.Commit(ctx)
	if _, known := rolledBack(err); known {
		return errors.Join(p.explain(err), os.Remove(movedMarkerPath(sqlitePath)))
	} else if err != nil {
		return fmt.Errorf("%w; the move may have happened or not: if that database has no tables, delete %s and try again", p.explain(err), movedMarkerPath(sqlitePath))
	}
	return nil
}

func openForMove(ctx context.Context, path string) (*sqliteFile, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	if err := refuseMoved(path); err != nil {
		return nil, err
	}
	f, err := newSQLiteFile(path)
	if err != nil {
		return nil, err
	}
	current, err := f.inspect(ctx, sqliteMigrations())
	if err == nil && current < sqliteMigrations().latest() {
		err = fmt.Errorf("%s has the older format %d; start and stop the controller once, which brings it up to date", path, current)
	}
	if err == nil {
		err = f.checkPages(ctx)
	}
	if err != nil {
		return nil, errors.Join(f.explain(err), f.close())
	}
	return f, nil
}

// reserveEmpty makes the tables, and keeps controllers out until the transaction ends.
func (p *postgresDatabase) reserveEmpty(ctx context.Context, tx pgx.Tx) error {
	if err := p.migrateWithin(ctx, tx, postgresMigrations()); err != nil {
		return err
	}
	result, err := tx.Exec(ctx, "SELECT FROM lease, controller WHERE holder = '' AND epoch = 0 FOR UPDATE OF lease")
	if err == nil && result.RowsAffected() == 0 {
		return fmt.Errorf("%s is in use: a controller has run on it, or an instance was moved there; name an empty one", p.name)
	}
	return p.explain(err)
}

func copyToServer(ctx context.Context, file *sql.Tx, server pgx.Tx) error {
	if err := copyTables(ctx, file, server, (*tableCopy).toServer); err != nil {
		return err
	}
	// The last event may have expired, and its number is still not to be used again.
	var last int64
	if err := file.QueryRowContext(ctx, "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'events'").Scan(&last); err != nil {
		return err
	}
	_, err := server.Exec(ctx, fmt.Sprintf("ALTER TABLE events ALTER sequence RESTART WITH %d; UPDATE controller SET epoch = epoch + 1", last+1))
	return err
}

func (t *tableCopy) toServer(ctx context.Context) error {
	if _, err := t.server.Exec(ctx, "DELETE FROM "+t.name); err != nil {
		return err
	}
	shape, err := t.server.Prepare(ctx, "", t.selectAll())
	if err != nil {
		return err
	}
	rows, err := t.file.QueryContext(ctx, t.selectAll())
	if err != nil {
		return err
	}
	defer rows.Close()
	values, into := make([]any, len(t.columns)), make([]any, len(t.columns))
	for i := range values {
		into[i] = &values[i]
	}
	if _, err := t.server.CopyFrom(ctx, pgx.Identifier{t.name}, t.columns, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		err := rows.Scan(into...)
		for i, value := range values {
			values[i] = forServer(value, shape.Fields[i].DataTypeOID)
		}
		return values, err
	})); err != nil {
		return err
	}
	_, err = t.server.Exec(ctx, "ANALYZE "+t.name)
	return err
}

func forServer(value any, columnType uint32) any {
	switch text, isText := value.(string); {
	case isText:
		return escape(text)
	case columnType == pgtype.BoolOID:
		return value != int64(0)
	case columnType == pgtype.ByteaOID:
		data, _ := value.([]byte)
		return notNull(data)
	default:
		return value
	}
}

func movedMarkerPath(path string) string { return path + ".moved" }

func writeMovedMarker(path, to string) error {
	marker, err := os.OpenFile(movedMarkerPath(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_SYNC, 0o644)
	if err != nil {
		return err
	}
	_, err = marker.WriteString(to)
	if err = errors.Join(err, marker.Close(), syncFolderOf(path)); err != nil {
		_ = os.Remove(movedMarkerPath(path))
	}
	return err
}

func syncFolderOf(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func refuseMoved(path string) error {
	to, err := os.ReadFile(movedMarkerPath(path))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return fmt.Errorf("%s was moved to %s; name that as url under [store] in the configuration, or delete %s to go back and lose all that has happened since",
		path, to, movedMarkerPath(path))
}

// ClosedUncleanly reports whether the last process to write the SQLite file at path ended without closing it.
func ClosedUncleanly(path string) bool {
	journal, err := os.Stat(path + "-wal")
	return err == nil && journal.Size() > 0
}

// Holds reports whether there is a SQLite file at path that has not been moved.
func Holds(path string) bool {
	_, err := os.Stat(path)
	_, noteErr := os.Stat(movedMarkerPath(path))
	return err == nil && noteErr != nil
}
