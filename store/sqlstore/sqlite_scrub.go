package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/sqlitebusy"
)

const (
	// maxUnaskedRebuild keeps the pause of other writers well short of a store's timeout.
	maxUnaskedRebuild = 64 << 20
	// logPatience is how long readers and writers get to leave the log.
	logPatience = 10 * time.Second
	logPoll     = 5 * time.Millisecond
)

var _ database.Scrubber = lentDB{}

// Scrub implements [database.Scrubber]. Only SQLite's files are within a client's reach.
func (d lentDB) Scrub(ctx context.Context, rebuild bool) error {
	e, ok := d.store.engine.(*sqliteEngine)
	if !ok {
		return nil
	}
	err := e.scrub(ctx, d.Table(), rebuild)
	if err != nil {
		return fmt.Errorf(`SQLite's files may still hold the old bytes, until "onceward keys redact --rebuild" succeeds: %w`, err)
	}
	return nil
}

// rebuildRisks yields the file's size, and whether a table that is not the store's has rowids
// that VACUUM is free to change: those that no INTEGER PRIMARY KEY holds.
const rebuildRisks = `SELECT page_count * page_size, EXISTS (
		SELECT 1 FROM pragma_table_list t
		WHERE t.schema = 'main' AND t.type = 'table' AND NOT t.wr AND t.name NOT GLOB 'sqlite_*' AND t.name NOT GLOB ?1 || '*'
		AND (NOT EXISTS (SELECT 1 FROM pragma_table_info(t.name) WHERE pk)
			OR EXISTS (SELECT 1 FROM pragma_index_list(t.name) WHERE origin = 'pk')))
	FROM pragma_page_count, pragma_page_size`

// scrub rewrites the file. SQLite's secure_delete would not do: it misses what was freed while
// it was off, and the copies that a row leaves behind as it moves from page to page.
func (e *sqliteEngine) scrub(ctx context.Context, table string, rebuild bool) error {
	var size int64
	var looseRowids bool
	err := sqlitebusy.Retry(ctx, func() error { return e.db.QueryRowContext(ctx, rebuildRisks, table).Scan(&size, &looseRowids) })
	switch {
	case err != nil:
		return err
	case rebuild:
	case size > maxUnaskedRebuild:
		return fmt.Errorf("the file is over %d MiB, and its writers would wait while it is rewritten", maxUnaskedRebuild>>20)
	case looseRowids:
		return errors.New("to rewrite the file could change the rowids of your own tables that have no INTEGER PRIMARY KEY")
	}
	if err := e.vacuum(ctx, size); err != nil {
		return err
	}
	return e.emptyLog(ctx)
}

func (e *sqliteEngine) vacuum(ctx context.Context, size int64) error {
	if err := e.writer.acquire(ctx); err != nil {
		return err
	}
	defer e.writer.release()
	if err := e.vet(ctx, demand{size, spareForNewKeys}); err != nil {
		return err
	}
	return sqlitebusy.Retry(ctx, func() error {
		_, err := e.db.ExecContext(ctx, "VACUUM")
		return err
	})
}

// emptyLog copies the log into the file and cuts it to nothing, which takes a moment in which no
// transaction uses it.
func (e *sqliteEngine) emptyLog(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < logPatience; backoff.Sleep(ctx, logPoll) {
		var busy, logged, copied int64
		err := e.db.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &logged, &copied)
		if busy == 0 && !sqlitebusy.Is(err) {
			return err
		}
	}
	return errors.New("an open transaction keeps the write-ahead log in use")
}
