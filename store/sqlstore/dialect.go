package sqlstore

import (
	"context"

	"github.com/onceward/onceward/internal/batch"
)

// A Dialect is a kind of database: [SQLite].
type Dialect struct {
	statements func(table string) statements
	batches    batch.Limits
	// busy reports whether a statement failed, with no effect, for want of a lock.
	busy func(error) bool
	// retry calls try again for as long as it is busy.
	retry func(ctx context.Context, try func() error) error
}

// statements is a dialect's SQL for one table. Queries for records select the
// columns that scanRecord reads.
type statements struct {
	hasSchema, version string
	create             []string

	get     string // name, key
	claim   string // name, key, version, unfinished, TTL in ns, TTL in ms or NULL, data
	replace string // as claim, then the old version
	remove  string // name, key, version

	// list takes the first name and key, the bounds of a key, and a limit.
	list func(oneName, unfinished bool) string

	sweep  string // deletes a few expired rows
	shrink string // frees a few unused pages, and yields a row for each
	settle string // gives freed pages back to the file system
}
