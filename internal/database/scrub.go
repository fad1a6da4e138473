package database

import (
	"context"
	"errors"
)

// A Scrubber is a [DB] that can clear its files of the bytes that were deleted or replaced.
type Scrubber interface {
	// Scrub holds up other writers while it works. Unless rebuild is set, it does only the quick
	// part on a large file, and returns [ErrNotRebuilt].
	Scrub(ctx context.Context, rebuild bool) error
}

// ErrNotRebuilt means that a file was too large to be rewritten unasked.
var ErrNotRebuilt = errors.New("the SQLite file is too large to rewrite without holding up its writers, so its unused space may still hold copies; " +
	`"onceward keys redact --rebuild" rewrites it`)
