package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/tessel-scheduler/tessel/scheduler/budget"
	"github.com/tessel-scheduler/tessel/scheduler/controller"
	"github.com/tessel-scheduler/tessel/scheduler/controller/state"
	"github.com/tessel-scheduler/tessel/scheduler/job"
	"github.com/tessel-scheduler/tessel/scheduler/rank"
)

const (
	upsertUse    = `INSERT INTO uses VALUES (?, ?, ?, ?) ON CONFLICT ("user", account) DO UPDATE SET amount = excluded.amount, at = excluded.at`
	addSpending  = `INSERT INTO spending VALUES (?, ?, ?, ?, ?) ON CONFLICT ("user", account, month, model) DO UPDATE SET seconds = spending.seconds + excluded.seconds`
	upsertChange = "INSERT INTO changes VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET at = excluded.at, uid = excluded.uid, record = excluded.record"
)

// siteStatements gives a batch's writes for the policy's overrides, fair share and changes to the queue's order.
func siteStatements(batch *controller.Batch) (statements []statement, err error) {
	add := func(query string, values ...any) { statements = append(statements, statement{query, values}) }
	if batch.Site != nil {
		record, encodeErr := json.Marshal(batch.Site)
		err = encodeErr
		add("UPDATE site SET record = ?", string(record))
	}
	for payer, use := range batch.Uses {
		if use == (rank.Use{}) {
			add(`DELETE FROM uses WHERE "user" = ? AND account = ?`, payer.User, payer.Account)
		} else {
			add(upsertUse, payer.User, payer.Account, float64(use.Amount), use.At.UnixMilli())
		}
	}
	for _, spent := range batch.Spent {
		add(addSpending, spent.User, spent.Account, int64(spent.Month), string(spent.Model), float64(spent.Seconds))
	}
	for _, change := range batch.Changes {
		record, encodeErr := json.Marshal(change)
		err = errors.Join(err, encodeErr)
		add(upsertChange, int64(change.ID), change.At.UnixMilli(), int64(change.By.UID), string(record))
		if change.Undoes != 0 {
			add("UPDATE changes SET record = json_set(record, '$.undone_by', ?) WHERE id = ?", int64(change.ID), int64(change.Undoes))
		}
	}
	return statements, err
}

// Site is a plain read, which a controller that does not lead may make too.
func (s *Store) Site(ctx context.Context) (state.Site, error) {
	ctx, cancel := context.WithTimeout(ctx, briefTimeout)
	defer cancel()
	sites, err := records[state.Site](ctx, s, "SELECT record FROM site")
	if err != nil {
		return state.Site{}, err
	}
	if len(sites) != 1 {
		return state.Site{}, s.damaged(errors.New("the table site has lost its one row"))
	}
	return sites[0], nil
}

func (s *Store) uses(ctx context.Context) (rank.Uses, error) {
	uses := rank.Uses{}
	return uses, s.each(ctx, func(rows scanner) error {
		var payer rank.Payer
		var use rank.Use
		var at int64
		err := rows.Scan(&payer.User, &payer.Account, &use.Amount, &at)
		use.At = time.UnixMilli(at)
		uses[payer] = use
		return err
	}, `SELECT "user", account, amount, at FROM uses`)
}

func (s *Store) spending(ctx context.Context) (all []budget.Spent, err error) {
	err = s.each(ctx, func(rows scanner) error {
		var spent budget.Spent
		err := rows.Scan(&spent.User, &spent.Account, &spent.Month, &spent.Model, &spent.Seconds)
		all = append(all, spent)
		return err
	}, `SELECT "user", account, month, model, seconds FROM spending ORDER BY "user", account, month, model`)
	return all, err
}

// Change finds a change by its id, or gives nil. With id 0 it finds the user's latest change that is neither undone nor an undo.
func (s *Store) Change(ctx context.Context, id rank.ChangeID, by job.UID) (*rank.Change, error) {
	query, value := "SELECT record FROM changes WHERE id = ?", int64(id)
	if id == 0 {
		query, value = "SELECT record FROM changes WHERE uid = ? AND json_extract(record, '$.undone_by') IS NULL AND json_extract(record, '$.undoes') IS NULL ORDER BY id DESC LIMIT 1", int64(by)
	}
	changes, err := records[*rank.Change](ctx, s, query, value)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	return changes[0], nil
}

// Changes gives the latest changes, oldest first and without their shifts.
func (s *Store) Changes(ctx context.Context, limit int) ([]rank.Change, error) {
	return records[rank.Change](ctx, s, "SELECT json_remove(record, '$.shifts') FROM (SELECT * FROM changes ORDER BY id DESC LIMIT ?) AS latest ORDER BY id", limit)
}
