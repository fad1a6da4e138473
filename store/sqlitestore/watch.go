package sqlitestore

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

const watchEvery = 500 * time.Millisecond

// watch logs the loss of a file, also while no call is made. It is not what
// refuses the writes: each commit checks for itself.
func (s *Store) watch(ctx context.Context, c config) {
	for lost := false; backoff.Sleep(ctx, watchEvery); {
		err, log := s.files.Check(), cmp.Or(c.log, slog.Default())
		switch {
		case err != nil && !lost:
			// The newest records may be only in a log that has no name, and would go with this process.
			_, _ = s.last.ExecContext(context.WithoutCancel(ctx), "PRAGMA wal_checkpoint(PASSIVE)")
			log.ErrorContext(ctx, "sqlitestore: the store has lost a file, and refuses every write; "+
				"move the file back, or restart, after which the keys that it held may run again", "error", err)
		case err == nil && lost:
			log.InfoContext(ctx, "sqlitestore: the store's files are back")
		}
		lost = err != nil
	}
}
