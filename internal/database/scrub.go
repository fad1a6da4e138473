package database

import "context"

// A Scrubber is a [DB] that can clear its files of the bytes that were deleted or replaced.
type Scrubber interface {
	// Scrub rewrites the files, while other writers wait. Unless rebuild is set, it refuses where
	// that would take long, or could harm an application's own tables.
	Scrub(ctx context.Context, rebuild bool) error
}
