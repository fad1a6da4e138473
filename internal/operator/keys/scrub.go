package keys

import (
	"context"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/inside"
)

// Scrub clears a SQLite store's files of what was redacted or forgotten, and does nothing to any
// other store. Call it once after a batch of such changes. They stand even if it fails, and its
// error then says what may be left. Only with rebuild does it hold up the writers of a large file.
func Scrub(ctx context.Context, g *onceward.Guard, rebuild bool) error {
	if s, ok := database.Of(inside.SettingsOf(g).Store).(database.Scrubber); ok {
		return s.Scrub(ctx, rebuild)
	}
	return nil
}
