package store

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/tessel-scheduler/tessel/inventory"
)

// Some disk space is reserved for when the disk fills up. Space freed at that point would go to whatever is filling the
// disk, so the reserve is allocated in advance to the write-ahead log, past the end of that file. A new job is accepted
// only if the whole reserve is there. Results may use part of the reserve, and the rest is for cancels.
const (
	logReserve    = 1536 * inventory.KiB
	cancelReserve = inventory.MiB
	// reserveStep keeps most writes from having to allocate.
	reserveStep = 256 * inventory.KiB
	// The ballast is a file that is given up as a last resort: at a start, when there is no log yet, and on a file
	// system that cannot allocate ahead.
	ballastBytes = 512 << 10
)

// reserveLog tops up the log's reserve, and gives how much it has.
func (f *sqliteFile) reserveLog() inventory.Bytes {
	const blockBytes = 512
	var status unix.Stat_t
	path := f.path + "-wal"
	if unix.Stat(path, &status) != nil {
		return logReserve
	}
	room := inventory.Bytes(status.Blocks*blockBytes - status.Size)
	if room >= logReserve {
		return room
	}
	// SQLite keeps no lock on the log, so this descriptor releases none when it is closed.
	log, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return logReserve
	}
	defer log.Close()
	if isNoSpace(unix.Fallocate(int(log.Fd()), unix.FALLOC_FL_KEEP_SIZE, status.Size, int64(logReserve+reserveStep))) {
		return room
	}
	return logReserve
}

func isNoSpace(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func (f *sqliteFile) ballastPath() string { return f.path + ".ballast" }

func (f *sqliteFile) errFull() error {
	return fmt.Errorf("the disk that holds %s is full; free some space and try again", f.path)
}

func isFull(err error) bool {
	fault, ok := errors.AsType[*sqlite.Error](err)
	return ok && (fault.Code()&0xff == sqlite3.SQLITE_FULL || fault.Code() == sqlite3.SQLITE_IOERR_SHMSIZE)
}

func (f *sqliteFile) ensureBallast() error {
	if info, err := os.Stat(f.ballastPath()); err == nil && info.Size() == ballastBytes {
		return nil
	}
	err := os.WriteFile(f.ballastPath(), make([]byte, ballastBytes), 0o600)
	if err != nil {
		_ = os.Remove(f.ballastPath()) // A partly written ballast would take the last free space.
	}
	if isNoSpace(err) {
		return f.errFull()
	}
	return err
}

// retryWithoutBallast tries a write again without the ballast, if the disk is full.
func (f *sqliteFile) retryWithoutBallast(write func() error) error {
	err := write()
	if isFull(err) && os.Remove(f.ballastPath()) == nil {
		err = write()
	}
	return f.explain(err)
}
