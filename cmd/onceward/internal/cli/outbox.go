package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/outbox"
)

// outboxOptions are the flags that the outbox commands share.
type outboxOptions struct {
	store string
	json  bool
}

func newOutboxCommand() *cobra.Command {
	o := &outboxOptions{}
	cmd := &cobra.Command{
		Use:   "outbox",
		Short: "Inspect the outboxes in a SQL store, and retry or discard failed events",
		Long: `Inspect the outboxes in a SQL store, and retry or discard their failed events.
These commands are safe to use while your services run, and deliver nothing.

Only --store, --json, --dry-run, --actor, --audit-retention and the encryption
keys are read from the environment, so that a forgotten variable cannot change
which events are shown or touched.`,
		Example: `  onceward outbox list --state failed
  onceward outbox retry orders order-42
  onceward outbox discard orders --all --dry-run`,
	}
	cmd.PersistentFlags().StringVar(&o.store, "store", defaultStore, "`URL` of the store: sqlite:PATH, postgres:// or mysql://")
	cmd.PersistentFlags().BoolVar(&o.json, "json", false, "print a JSON array, for scripts")
	addKeyFileFlag(cmd.PersistentFlags())
	for _, sub := range []*cobra.Command{newOutboxListCommand(o), newOutboxRetryCommand(o), newOutboxDiscardCommand(o)} {
		sub.ValidArgsFunction = cobra.NoFileCompletions
		cmd.AddCommand(sub)
	}
	return cmd
}

// outboxes are those of a store that have events. No other is opened, since opening
// one would create the tables in a database that has none.
type outboxes struct {
	guard *onceward.Guard
	names []string
}

// run calls fn with the outboxes of the store.
func (o *outboxOptions) run(cmd *cobra.Command, fn func(outboxes) error) error {
	secrets, err := encryptionKeys(cmd)
	if err != nil {
		return err
	}
	return withStore(cmd, o.store, false, slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil)), func(store onceward.Store) error {
		g, err := onceward.New(store, append(encryption(secrets), onceward.Logger(nil), onceward.StoreTimeout(keysStoreTimeout))...)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), keysStoreTimeout)
		defer cancel()
		names, err := outbox.Names(ctx, g)
		if errors.Is(err, outbox.ErrNoSQL) {
			return usageError("--store: an outbox is in SQLite, PostgreSQL or MySQL, and this store is none of them")
		}
		if err != nil {
			return err
		}
		return fn(outboxes{g, names})
	})
}

// named returns the outbox that an argument means, if that has events.
func (b outboxes) named(given string) (name string, found bool) {
	for _, name := range meaningsOf(given) {
		if slices.Contains(b.names, name) {
			return name, true
		}
	}
	return "", false
}

// describeAbsent is for a name that named did not find. An empty outbox leaves no
// trace, so it cannot be told from a mistyped name.
func (b outboxes) describeAbsent(given string) string {
	if len(b.names) == 0 {
		return "no outbox in this store has events"
	}
	var others []string
	for _, name := range b.names {
		others = append(others, keys.Printable(name))
	}
	return fmt.Sprintf("the outbox %s has no events (those that have: %s)", keys.Printable(given), strings.Join(others, ", "))
}

// with opens an outbox for as long as fn runs.
func (b outboxes) with(ctx context.Context, name string, fn func(*outbox.Outbox[[]byte]) error) error {
	box, err := outbox.Open[[]byte](ctx, b.guard, name, nil, outbox.Paused())
	if err != nil {
		return err
	}
	return errors.Join(fn(box), box.Close())
}

// meaningsOf returns what an argument can name: itself, and then the text that list prints as it.
func meaningsOf(given string) []string {
	if text, err := strconv.Unquote(given); err == nil && keys.Printable(text) == given {
		return []string{given, text}
	}
	return []string{given}
}
