package sqlerr

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/onceward/onceward"
)

// ErrTaken says that a claim could not be put back.
var ErrTaken = errors.New("another call has taken it")

// Broken returns the error for work that has ended its transaction, given that of
// putting its claim back. It logs it too, since the caller may see only the work's own.
func Broken(ctx context.Context, log *slog.Logger, claim onceward.Record, notHeld error) error {
	const what = "the work ended its transaction itself, so some of its writes may have committed"
	err := errors.New(what + "; the key is held until you check them and forget it")
	if notHeld != nil {
		err = fmt.Errorf("%s; the key could not be held, and they may be repeated: %w", what, notHeld)
	}
	log.ErrorContext(ctx, "onceward: broken transaction", "name", claim.Name, "key", claim.Key, "error", err)
	return err
}
