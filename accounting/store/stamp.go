package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"
)

// A restored database that has taken no job yet keeps its existing stamp, which is older than this backup's.
const stampBackup = `UPDATE site SET record = json_set(record, '$.backup', json_object('at', ?, 'last_number', last))
	FROM (` + lastNumber + `) WHERE record ->> '$.backup.last_number' IS NOT last`

// StampBackup writes state.Backup into a new backup. If that fails it removes the backup, which would reuse job ids once restored.
func StampBackup(ctx context.Context, path string, now time.Time) error {
	db, err := connect(path, 1, url.Values{})
	if err == nil {
		_, err = db.ExecContext(ctx, stampBackup, now.UTC().Format(time.RFC3339Nano))
		err = errors.Join(err, db.Close())
	}
	if err != nil {
		return errors.Join(fmt.Errorf("%s: %w", path, err), os.Remove(path))
	}
	return nil
}
