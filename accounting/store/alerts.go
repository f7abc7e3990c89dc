package store

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/tessel-scheduler/tessel/scheduler/alert"
)

func alertStatements(messages []alert.Message) (statements []statement, err error) {
	for i := range messages {
		record, encodeErr := json.Marshal(&messages[i])
		statements = append(statements, statement{"INSERT INTO alerts VALUES (?, ?, ?)", []any{string(messages[i].To), int64(messages[i].ID), string(record)}})
		err = errors.Join(err, encodeErr)
	}
	return statements, err
}

// AlertRecipients gives those who have messages waiting.
func (s *Store) AlertRecipients(ctx context.Context) (recipients []alert.Recipient, err error) {
	err = s.each(ctx, func(rows scanner) error {
		recipients = append(recipients, "")
		return rows.Scan(&recipients[len(recipients)-1])
	}, "SELECT DISTINCT recipient FROM alerts ORDER BY recipient")
	return recipients, err
}

// Alerts gives a recipient's oldest messages.
func (s *Store) Alerts(ctx context.Context, to alert.Recipient, limit int) ([]alert.Message, error) {
	return records[alert.Message](ctx, s, "SELECT record FROM alerts WHERE recipient = ? ORDER BY id LIMIT ?", string(to), limit)
}

// DropAlerts drops a recipient's messages from one to another.
func (s *Store) DropAlerts(ctx context.Context, to alert.Recipient, first, last alert.ID) error {
	defer s.pendingSums.invalidate()()
	return s.write(context.WithoutCancel(ctx), transaction{epoch: s.ownEpoch(), statements: []statement{
		{"DELETE FROM alerts WHERE recipient = ? AND id BETWEEN ? AND ?", []any{string(to), int64(first), int64(last)}},
	}})
}
