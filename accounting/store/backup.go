package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/jackc/pgx/v5"
)

// Backup writes a whole copy of a SQLite database to a new file, while a controller may be using it.
func Backup(ctx context.Context, path, to string) error {
	if _, err := os.Stat(path); err != nil {
		return err
	}
	if err := refuseMoved(path); err != nil {
		return err
	}
	db, err := connect(path, 1, url.Values{})
	if err != nil {
		return err
	}
	defer db.Close()
	return createAndFill(to, func() error {
		_, err := db.ExecContext(ctx, "VACUUM INTO ?", to)
		return err
	})
}

// BackupURL writes the same kind of file from PostgreSQL, as the database stood at one moment.
func BackupURL(ctx context.Context, url, to string) error {
	p, err := newPostgresDatabase(ctx, url)
	if err != nil {
		return err
	}
	defer p.close()
	server, err := p.beginCopy(ctx, pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly})
	if err != nil {
		return err
	}
	defer server.Rollback(ctx) //nolint:errcheck // It only reads.
	if current, err := p.inspect(ctx, server, postgresMigrations()); err != nil {
		return err
	} else if current < postgresMigrations().latest() {
		return fmt.Errorf("%s is empty or has an older format; start the controller first", p.name)
	}
	return createAndFill(to, func() error { return copyToFile(ctx, server, to) })
}

// createAndFill leaves a complete file or none. A backup holds every job's environment, so it is private from the start.
func createAndFill(path string, fill func() error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(), file.Sync(), file.Close()); err != nil {
		_ = os.Remove(path)
	}
	return err
}

// copyToFile takes one transaction, so that a crash leaves nothing that passes for a backup.
func copyToFile(ctx context.Context, server pgx.Tx, path string) error {
	db, err := connect(path, 1, url.Values{})
	if err != nil {
		return err
	}
	defer db.Close()
	f := &sqliteFile{path: path, writer: db}
	return f.explain(f.transact(ctx, func(file *sql.Tx) error {
		if err := migrateFile(ctx, file, 0, sqliteMigrations()); err != nil {
			return err
		}
		if err := copyTables(ctx, file, server, (*tableCopy).toFile); err != nil {
			return err
		}
		var last int64
		if err := server.QueryRow(ctx, "SELECT last_value - (NOT is_called)::integer FROM events_sequence_seq").Scan(&last); err != nil {
			return err
		}
		_, err := file.ExecContext(ctx, "DELETE FROM sqlite_sequence; INSERT INTO sqlite_sequence VALUES ('events', ?)", last)
		return err
	}))
}

func (t *tableCopy) toFile(ctx context.Context) error {
	if _, err := t.file.ExecContext(ctx, "DELETE FROM "+t.name); err != nil {
		return err
	}
	insert, err := t.file.PrepareContext(ctx, "INSERT INTO "+t.name+" VALUES (?"+strings.Repeat(", ?", len(t.columns)-1)+")")
	if err != nil {
		return err
	}
	defer insert.Close()
	rows, err := t.server.Query(ctx, t.selectAll())
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		values, err := rows.Values()
		if err != nil {
			return err
		}
		for i, value := range values {
			if text, ok := value.(string); ok {
				values[i] = unescape(text)
			}
		}
		if _, err := insert.ExecContext(ctx, values...); err != nil {
			return err
		}
	}
	return rows.Err()
}
