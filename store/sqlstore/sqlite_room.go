package sqlstore

import (
	"context"
	"fmt"
	"strings"

	"github.com/onceward/onceward/store/internal/sqlerr"
)

// A disk with no byte left can keep SQLite full for good: to delete takes room in
// the log, and to empty the log takes room in the file. So the store's writes stop
// short of that, and new keys stop first, so that running calls can still end.
const (
	spareForNewKeys = 1 << 20
	spareForSweep   = 256 << 10

	sqlitePage  = 4096           // the default, which package sqlitestore keeps
	rowOverhead = 4 * sqlitePage // a page of the table, and one of each index
)

// A demand is what writes ask of the disk. The zero demand is never refused.
type demand struct {
	bytes int64 // that they add
	spare int64 // that must be free after them
}

func (c *change) demand() demand {
	size := int64(len(c.rec.Data)) + rowOverhead
	switch {
	case c.rec.Version == 0:
		return demand{}
	case c.old == 0:
		return demand{size, spareForNewKeys}
	default:
		return demand{size, spareForSweep}
	}
}

func (d demand) plus(other demand) demand {
	return demand{d.bytes + other.bytes, max(d.spare, other.spare)}
}

// within reports whether d leaves room to copy all that is logged into the file.
// Its own bytes are stored twice: in the log, and then in the file.
func (d demand) within(free, logged int64) bool { return free >= logged+2*d.bytes+d.spare }

// ample reports whether there is room for d, whatever the log holds.
func (e *sqliteEngine) ample(d demand) bool {
	free, log, known := e.files.Space()
	return !known || d.within(free, log)
}

// makeRoom returns an error if the disk cannot meet d. It is called under writer,
// and outside a transaction.
func (e *sqliteEngine) makeRoom(ctx context.Context, d demand) error {
	if e.ample(d) {
		return nil
	}
	pages, err := e.checkpoint(ctx)
	free, logged, known := e.files.Space()
	if err == nil && pages >= 0 {
		logged = pages * sqlitePage
	}
	if !known || d == (demand{}) || d.within(free, logged) {
		return nil
	}
	return sqlerr.Unapplied(fmt.Errorf("the disk is full: the %d KiB that are left are needed to end calls and remove expired keys", free>>10))
}

// checkpoint copies the log into the file, so that the next write can start the log
// again. It returns the pages that readers held back, or -1 if it could not begin.
func (e *sqliteEngine) checkpoint(ctx context.Context) (pages int64, err error) {
	if err := e.checkpointer.acquire(ctx); err != nil {
		return -1, err
	}
	defer e.checkpointer.release()
	var busy, logged, copied int64
	err = e.db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(PASSIVE)").Scan(&busy, &logged, &copied)
	if busy != 0 {
		return -1, err
	}
	return logged - copied, err
}

// isFull reports whether err is SQLITE_FULL, after which nothing was committed.
func isFull(err error) bool {
	return err != nil && strings.Contains(err.Error(), "database or disk is full")
}
