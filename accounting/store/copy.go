package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// tableCopy is one table on its way between the engines, in either direction.
type tableCopy struct {
	name    string
	columns []string
	file    *sql.Tx
	server  pgx.Tx
}

// copyTables replaces each table of one side with that of the other, and checks that no row was lost.
func copyTables(ctx context.Context, file *sql.Tx, server pgx.Tx, replace func(*tableCopy, context.Context) error) error {
	for _, name := range tables {
		var columns string
		if err := file.QueryRowContext(ctx, "SELECT group_concat(name, ' ' ORDER BY cid) FROM pragma_table_info(?)", name).Scan(&columns); err != nil {
			return err
		}
		table := &tableCopy{name, strings.Fields(columns), file, server}
		err := replace(table, ctx)
		if err == nil {
			err = table.compareCounts(ctx)
		}
		if err != nil {
			return fmt.Errorf("copy the table %s: %w", name, err)
		}
	}
	return nil
}

func (t *tableCopy) selectAll() string {
	query := `SELECT "` + strings.Join(t.columns, `", "`) + `" FROM ` + t.name
	if t.name == "standings" { // Store.First reads this table's first row, so the copy must keep the order.
		query += " ORDER BY rowid"
	}
	return query
}

func (t *tableCopy) compareCounts(ctx context.Context) error {
	var inFile, onServer int64
	query := "SELECT count(*) FROM " + t.name
	if err := t.file.QueryRowContext(ctx, query).Scan(&inFile); err != nil {
		return err
	}
	if err := t.server.QueryRow(ctx, query).Scan(&onServer); err != nil {
		return err
	}
	if inFile != onServer {
		return fmt.Errorf("it has %d rows in SQLite and %d in PostgreSQL", inFile, onServer)
	}
	return nil
}

// beginCopy begins a transaction with the settings that a copy needs: it may idle while SQLite works, and it scans whole tables.
func (p *postgresDatabase) beginCopy(ctx context.Context, options pgx.TxOptions) (pgx.Tx, error) {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	tx, err := p.writer.BeginTx(ctx, options)
	if err != nil {
		return nil, p.explain(err)
	}
	if _, err := tx.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = '10min'; SET LOCAL enable_seqscan = on"); err != nil {
		_ = tx.Rollback(ctx)
		return nil, p.explain(err)
	}
	return tx, nil
}
