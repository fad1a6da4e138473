// Ledger applies each deposit exactly once, through outages and crashes. The journal
// never loses an event, and a transaction on the event's id never applies it twice.
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"path/filepath"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

type deposit struct {
	Account string
	Cents   int
}

// apply returns the journal's function. The journal may call it again for an event
// that is done, and the Guard then replays.
func apply(g *onceward.Guard) func(context.Context, deposit) error {
	return func(ctx context.Context, d deposit) error {
		_, err := sqlstore.DoTx(ctx, g, "deposit", journal.AttemptFrom(ctx).ID, func(ctx context.Context, tx *sql.Tx) (bool, error) {
			_, err := tx.ExecContext(ctx, "INSERT INTO deposits (account, cents) VALUES (?, ?)", d.Account, d.Cents)
			return true, err
		})
		return err
	}
}

// run posts the deposits, by their ids, and returns the sum of all that were ever applied.
func run(ctx context.Context, dir string, deposits map[string]deposit) (cents int, err error) {
	store, err := sqlitestore.Open(ctx, filepath.Join(dir, "ledger.db"))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, store.Close()) }()
	if _, err := store.DB().ExecContext(ctx, "CREATE TABLE IF NOT EXISTS deposits (account TEXT, cents INTEGER)"); err != nil {
		return 0, err
	}
	g, err := onceward.New(store)
	if err != nil {
		return 0, err
	}
	j, err := journal.Open(ctx, filepath.Join(dir, "ledger-journal"), apply(g))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, j.Close(), g.Shutdown(ctx)) }()

	for id, d := range deposits {
		if _, err := j.Post(ctx, d, journal.ID(id)); err != nil {
			return 0, err
		}
	}
	if err := j.Drain(ctx); err != nil {
		return 0, err
	}
	err = store.DB().QueryRowContext(ctx, "SELECT coalesce(sum(cents), 0) FROM deposits").Scan(&cents)
	return cents, err
}

// However often this runs, the ledger holds 750.
func main() {
	cents, err := run(context.Background(), ".", map[string]deposit{"d-1": {"savings", 500}, "d-2": {"savings", 250}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cents)
}
