package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/internal/sqlerr"
)

// This file deals with work that ends its transaction by itself: with COMMIT or
// ROLLBACK, or through a library that takes the connection for one of its own.
//
// After a commit, the claim is there and holds the key. After a rollback it is
// not, so no later write may commit: SQLite and MySQL see to that in holdBack. On
// PostgreSQL one can, and the store puts the claim back.

// An ending is what the work has done to its transaction.
type ending uint8

const (
	unseen   ending = iota // nothing, or nothing that shows
	ended                  // it is over, and later statements committed by themselves
	replaced               // it is over, and another is open
)

// rollback ends a transaction whose work has failed.
func (t *transaction) rollback(ctx context.Context) error {
	how := t.ending(ctx)
	err := t.tx.Rollback()
	if how == unseen {
		return err
	}
	return t.holdKey(ctx)
}

// abandon ends a transaction whose work has a result, and which cannot commit.
func (t *transaction) abandon(ctx context.Context, rec onceward.Record, cause error) error {
	how := t.ending(ctx)
	_ = t.tx.Rollback()
	// The result is true only if no write of the work was refused, or rolled back, after its commit.
	whole := how == ended || errors.Is(cause, sql.ErrTxDone) && !t.lent.Load()
	switch {
	case whole && t.salvage(ctx, rec):
		return fmt.Errorf("the work committed the transaction itself; its result is stored: %w", cause)
	case how != unseen:
		return t.holdKey(ctx)
	}
	return fmt.Errorf("the transaction failed or was ended during the work: %w", cause)
}

// ending undoes the work's writes to find out whether the savepoint is still there.
func (t *transaction) ending(ctx context.Context) ending {
	read := t.store.dialect.ending
	if read == nil {
		return unseen
	}
	err := t.Undo(ctx)
	if errors.Is(err, sql.ErrTxDone) && t.lent.Load() {
		return replaced // for all that can be known: the connection outlives the sql.Tx
	}
	return read(err)
}

// salvage completes a claim that the work committed, so that a retry replays.
func (t *transaction) salvage(ctx context.Context, rec onceward.Record) bool {
	if t.restore(ctx) != nil {
		return false
	}
	tx, err := t.conn.BeginTx(ctx, nil)
	if err != nil {
		return false
	}
	defer func() { _ = tx.Rollback() }()
	// A read first, since a write would wait for whoever has claimed the key since.
	stored, err := queryRecord(ctx, tx, t.store.sql.get, rec.Name, rec.Key)
	return err == nil && stored.Version == t.claim.rec.Version && t.finish(ctx, tx, rec) == nil
}

// holdKey commits the claim alone, so that no retry repeats the work's stray
// writes.
func (t *transaction) holdKey(ctx context.Context) error {
	err := t.store.dialect.retry(ctx, func() error { return t.claimAgain(ctx) })
	return sqlerr.Broken(ctx, t.store.config.logger(), t.claim.rec, err)
}

func (t *transaction) claimAgain(ctx context.Context) error {
	// Whatever the work has left open must not commit with the claim.
	if _, err := t.conn.ExecContext(ctx, "ROLLBACK"); err != nil {
		return err
	}
	tx, err := t.conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	c := newChange(t.claim.old, t.claim.rec)
	if err := t.store.decide(ctx, tx, c); err != nil {
		return err
	}
	if c.stored.Version != c.rec.Version {
		return sqlerr.ErrTaken
	}
	return tx.Commit()
}
