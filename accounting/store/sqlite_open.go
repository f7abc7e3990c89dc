package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
)

const (
	// applicationID marks the file as Tessel's: "TSSL".
	applicationID = 0x5453534c
	// maxFullCheckBytes is the size up to which every page is checked at the start. More would slow a restart.
	maxFullCheckBytes = 8 << 20
)

// Open creates a SQLite database or brings it up to date. It does not change a file that it cannot use.
func Open(ctx context.Context, path string) (*Store, error) {
	f, err := openSQLite(ctx, path)
	if err != nil {
		return nil, err
	}
	return &Store{engine: f}, nil
}

func openSQLite(ctx context.Context, path string) (*sqliteFile, error) {
	if err := refuseMoved(path); err != nil {
		return nil, err
	}
	// SQLite gives its other files the mode of this one.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	f, err := newSQLiteFile(path)
	if err != nil {
		return nil, err
	}
	if err := f.retryWithoutBallast(func() error { return f.migrate(ctx, sqliteMigrations()) }); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return f, nil
}

// migrate applies the steps that the database lacks, all or none.
func (f *sqliteFile) migrate(ctx context.Context, schema migrations) error {
	// A crash during the change to WAL leaves a journal, which only a writer can roll back.
	if _, err := os.Stat(f.path + "-journal"); err == nil {
		if err := f.writer.PingContext(ctx); err != nil {
			return err
		}
	}
	current, err := f.inspect(ctx, schema)
	if err != nil || current == schema.latest() {
		return err
	}
	return f.transact(ctx, func(tx *sql.Tx) error { return migrateFile(ctx, tx, current, schema) })
}

func migrateFile(ctx context.Context, tx *sql.Tx, current format, schema migrations) error {
	run := func(step string) error {
		_, err := tx.ExecContext(ctx, step)
		return err
	}
	if err := schema.applyAfter(current, run); err != nil {
		return err
	}
	return run(fmt.Sprintf("PRAGMA user_version = %d; PRAGMA application_id = %d", schema.latest(), applicationID))
}

// inspect refuses a file that is not Tessel's, is too old or too new, or is damaged.
func (f *sqliteFile) inspect(ctx context.Context, schema migrations) (current format, err error) {
	var application, objects, size int64
	if err := f.reader.QueryRowContext(ctx, `SELECT user_version, application_id, (SELECT count(*) FROM sqlite_schema), page_count * page_size
		FROM pragma_user_version, pragma_application_id, pragma_page_count, pragma_page_size`).Scan(&current, &application, &objects, &size); err != nil {
		return 0, err
	}
	if current < 0 || objects > 0 && application != applicationID {
		return 0, fmt.Errorf("%s is not a Tessel database; move it away, or use another --dir", f.path)
	}
	if err := schema.checkFormat(f.path, current); err != nil {
		return 0, err
	}
	if current == sqliteMigrations().latest() {
		if err := f.checkTables(ctx); err != nil {
			return 0, err
		}
	}
	if size <= maxFullCheckBytes || current < schema.latest() {
		err = f.checkPages(ctx)
	}
	return current, err
}

// checkTables reads the first row of each table, which costs the same at any size.
func (f *sqliteFile) checkTables(ctx context.Context) error {
	for _, table := range tables {
		var present, filled bool
		if err := f.reader.QueryRowContext(ctx, "SELECT EXISTS (SELECT * FROM sqlite_schema WHERE name = ?)", table).Scan(&present); err != nil {
			return err
		}
		if !present {
			return f.damaged(fmt.Errorf("the table %s is missing", table))
		}
		if err := f.reader.QueryRowContext(ctx, "SELECT EXISTS (SELECT * FROM "+table+" NOT INDEXED)").Scan(&filled); err != nil {
			return err
		}
	}
	return nil
}

func (f *sqliteFile) checkPages(ctx context.Context) error {
	var verdict string
	err := f.reader.QueryRowContext(ctx, "PRAGMA quick_check(1)").Scan(&verdict)
	if err == nil && verdict != "ok" {
		return f.damaged(errors.New(verdict[strings.LastIndexByte(verdict, '\n')+1:]))
	}
	return err
}
