package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// querier is a pool or a transaction.
type querier interface {
	QueryRow(ctx context.Context, query string, values ...any) pgx.Row
}

// OpenURL opens a PostgreSQL database, and creates or migrates its schema. It does not change a database that it cannot
// use. No error shows the password.
func OpenURL(ctx context.Context, url string) (*Store, error) {
	p, err := newPostgresDatabase(ctx, url)
	if err != nil {
		return nil, err
	}
	if err := p.migrate(ctx, postgresMigrations()); err != nil {
		return nil, errors.Join(err, p.close())
	}
	return &Store{engine: p}, nil
}

// migrate applies the steps that the database lacks, all or none.
func (p *postgresDatabase) migrate(ctx context.Context, schema migrations) error {
	if current, err := p.inspect(ctx, p.writer, schema); err != nil || current == schema.latest() {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	tx, err := p.writer.Begin(ctx)
	if err != nil {
		return p.explain(err)
	}
	defer tx.Rollback(ctx) //nolint:errcheck // After a commit there is nothing to undo.
	if err := p.migrateWithin(ctx, tx, schema); err != nil {
		return err
	}
	return p.explain(tx.Commit(ctx))
}

// migrateWithin holds an advisory lock, so that controllers that start together migrate one at a time.
func (p *postgresDatabase) migrateWithin(ctx context.Context, tx pgx.Tx, schema migrations) error {
	run := func(step string) error {
		_, err := tx.Exec(ctx, step)
		return p.explain(err)
	}
	if err := run(fmt.Sprintf("SELECT pg_advisory_xact_lock(%d)", applicationID)); err != nil {
		return err
	}
	current, err := p.inspect(ctx, tx, schema)
	if err != nil || current == schema.latest() {
		return err
	}
	if current > 0 { // An older controller that still leads must not write to the new schema.
		if err := run("UPDATE controller SET epoch = epoch + 1"); err != nil {
			return err
		}
	}
	if err := schema.applyAfter(current, run); err != nil {
		return err
	}
	return run(fmt.Sprintf("UPDATE tessel_format SET version = %d", schema.latest()))
}

// inspect refuses a database that is not Tessel's, is too new or is damaged. An empty one has format 0.
func (p *postgresDatabase) inspect(ctx context.Context, q querier, schema migrations) (format, error) {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	var encoding string
	var empty, ours bool
	if err := q.QueryRow(ctx, `SELECT current_setting('server_encoding'), count(*) = 0, count(*) FILTER (WHERE tablename = 'tessel_format') > 0
		FROM pg_tables WHERE schemaname = current_schema()`).Scan(&encoding, &empty, &ours); err != nil {
		return 0, p.explain(err)
	}
	switch {
	case encoding != "UTF8":
		return 0, fmt.Errorf("%s has the encoding %s; make one with `createdb --encoding UTF8 --template template0`", p.name, encoding)
	case empty:
		return 0, nil
	case !ours:
		return 0, fmt.Errorf("%s is not a Tessel database; name an empty one", p.name)
	}
	current, err := p.format(ctx, q)
	if err == nil {
		err = schema.checkFormat(p.name, current)
	}
	if err == nil && current == schema.latest() {
		err = p.checkTables(ctx, q)
	}
	return current, err
}

func (p *postgresDatabase) format(ctx context.Context, q querier) (current format, err error) {
	if err := q.QueryRow(ctx, "SELECT coalesce(max(version), 0) FROM tessel_format").Scan(&current); err != nil {
		return 0, p.explain(err)
	}
	if current < 1 {
		return 0, p.damaged(errors.New("the table tessel_format has lost its one row"))
	}
	return current, nil
}

// checkTables reads the first row of each table, which costs the same at any size.
func (p *postgresDatabase) checkTables(ctx context.Context, q querier) error {
	query := "SELECT (SELECT count(*) FROM controller) = 1 AND (SELECT count(*) FROM lease) = 1 AND (SELECT count(*) FROM site) = 1, 0"
	for _, table := range tables {
		query += " + (EXISTS (SELECT FROM " + table + "))::integer"
	}
	var single bool
	if err := q.QueryRow(ctx, query).Scan(&single, nil); err != nil {
		return p.explain(err)
	}
	if !single {
		return p.damaged(errors.New("the tables controller, lease and site must have one row each"))
	}
	return nil
}
