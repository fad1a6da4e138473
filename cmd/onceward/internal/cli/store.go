package cli

import (
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/storeurl"
)

// defaultStore is shared by all commands, so that they meet on one file.
const defaultStore = storeurl.Default

// withStore opens the store that --store names for as long as fn runs.
func withStore(cmd *cobra.Command, url string, create bool, log *slog.Logger, fn func(onceward.Store) error) error {
	store, err := storeurl.Open(cmd.Context(), url, create, log)
	if errors.Is(err, storeurl.ErrInvalid) {
		return usageError("--store: %w", err)
	}
	if err != nil {
		return err
	}
	return errors.Join(fn(store), store.Close())
}
