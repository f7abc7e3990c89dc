package store

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tessel-scheduler/tessel/scheduler/forecast"
)

const upsertRunTimes = "INSERT INTO run_times VALUES (?, ?) ON CONFLICT (kind) DO UPDATE SET record = excluded.record"

// runTimeStatements writes the last record of each kind.
func runTimeStatements(records []forecast.Record) (statements []statement, err error) {
	written := map[string]bool{}
	for _, record := range slices.Backward(records) {
		kind, kindErr := json.Marshal(record.Kind)
		hash := sha256.Sum256(kind)
		key := hex.EncodeToString(hash[:16])
		if written[key] {
			continue
		}
		written[key] = true
		text, recordErr := json.Marshal(record)
		err = errors.Join(err, kindErr, recordErr)
		if len(record.Runs) == 0 {
			statements = append(statements, statement{"DELETE FROM run_times WHERE kind = ?", []any{key}})
		} else {
			statements = append(statements, statement{upsertRunTimes, []any{key, string(text)}})
		}
	}
	return statements, err
}
