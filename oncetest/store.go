package oncetest

import (
	"context"
	"database/sql"
	"errors"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/txqueue"
)

// An interceptor stands between a Guard, with its outboxes and flows, and their store.
type interceptor interface {
	// read and write call do to reach the store.
	read(ctx context.Context, do func() error) error
	write(ctx context.Context, w write, do func() error) error
	// watch is inside.Watcher's method.
	watch(ctx context.Context) context.Context
	// opened is told of each transaction, from within the write that begins it.
	opened(tx onceward.Tx)
}

// intercept returns a store that can do whatever inner can.
func intercept(inner onceward.Store, via interceptor) onceward.Store {
	s := &store{inner: inner, via: via}
	if lent := database.Of(inner); lent != nil {
		s.Lender = database.Lend(db{lent, via})
	}
	if _, ok := inner.(onceward.TxStore); ok {
		return txStore{s}
	}
	return s
}

type store struct {
	database.Lender
	inner onceward.Store
	via   interceptor
	names namer
}

func (s *store) WatchWork(ctx context.Context) context.Context { return s.via.watch(ctx) }

func (s *store) Get(ctx context.Context, name, key string) (rec onceward.Record, err error) {
	err = s.via.read(ctx, func() error {
		rec, err = s.inner.Get(ctx, name, key)
		return err
	})
	if err != nil {
		return onceward.Record{}, err
	}
	return rec, nil
}

func (s *store) List(ctx context.Context, q onceward.Query, cursor string) (page []onceward.Record, next string, err error) {
	err = s.via.read(ctx, func() error {
		page, next, err = s.inner.List(ctx, q, cursor)
		return err
	})
	if err != nil {
		return nil, "", err
	}
	return page, next, nil
}

func (s *store) Swap(ctx context.Context, old uint64, rec onceward.Record) (stored onceward.Record, err error) {
	err = s.via.write(ctx, s.names.describe(rec), func() error {
		stored, err = s.inner.Swap(ctx, old, rec)
		return err
	})
	if err != nil {
		return onceward.Record{}, err
	}
	return stored, nil
}

func (s *store) Delete(ctx context.Context, name, key string, version uint64) (deleted bool, err error) {
	w := write{name: "the deletion of " + s.names.subject(onceward.Record{Name: name, Key: key})}
	err = s.via.write(ctx, w, func() error {
		deleted, err = s.inner.Delete(ctx, name, key, version)
		return err
	})
	return deleted && err == nil, err
}

type txStore struct{ *store }

func (s txStore) SwapTx(ctx context.Context, old uint64, rec onceward.Record) (stored onceward.Record, _ onceward.Tx, err error) {
	var begun onceward.Tx
	err = s.via.write(ctx, write{name: s.names.describe(rec).name}, func() error {
		stored, begun, err = s.inner.(onceward.TxStore).SwapTx(ctx, old, rec)
		if begun != nil {
			s.via.opened(begun)
		}
		return err
	})
	switch {
	case begun == nil && err == nil:
		return stored, nil, nil
	case begun == nil:
		return onceward.Record{}, nil, err
	case err != nil:
		return onceward.Record{}, nil, errors.Join(err, begun.Rollback())
	default:
		return stored, &tx{begun, s.store, context.WithoutCancel(ctx)}, nil
	}
}

type tx struct {
	onceward.Tx
	store *store
	outer context.Context // that of the caller, for Rollback
}

func (t *tx) Commit(ctx context.Context, rec onceward.Record) error {
	w := write{name: "the commit of " + t.store.names.subject(rec)}
	return t.store.via.write(ctx, w, func() error { return t.Tx.Commit(ctx, rec) })
}

func (t *tx) Undo(ctx context.Context) error {
	return t.store.via.read(ctx, func() error { return t.Tx.Undo(ctx) })
}

// Rollback is no point, since a crash does the same.
func (t *tx) Rollback() error { return t.store.via.read(t.outer, t.Tx.Rollback) }

// StoreTx implements inside.TxWrapper.
func (t *tx) StoreTx() any { return t.Tx }

// Seat implements [txqueue.Seated].
func (t *tx) Seat() txqueue.Seat {
	if seated, ok := t.Tx.(txqueue.Seated); ok {
		return seated.Seat()
	}
	return nil
}

// Isolation implements [txqueue.Isolated].
func (t *tx) Isolation() sql.IsolationLevel {
	if isolated, ok := t.Tx.(txqueue.Isolated); ok {
		return isolated.Isolation()
	}
	return sql.LevelDefault
}

// db is the store's database, as outboxes and flows use it.
type db struct {
	database.DB
	via interceptor
}

func (d db) Read(ctx context.Context, read func(database.Querier) error) error {
	return d.via.read(ctx, func() error { return d.DB.Read(ctx, read) })
}

func (d db) Ensure(ctx context.Context, s database.Schema) error {
	return d.via.read(ctx, func() error { return d.DB.Ensure(ctx, s) })
}

func (d db) Has(ctx context.Context, name string) (found bool, err error) {
	err = d.via.read(ctx, func() error {
		found, err = d.DB.Has(ctx, name)
		return err
	})
	return found && err == nil, err
}

func (d db) Exec(ctx context.Context, s database.Statement) (changed int64, err error) {
	err = d.via.write(ctx, describeStatement(s), func() error {
		changed, err = d.DB.Exec(ctx, s)
		return err
	})
	switch {
	case errors.Is(err, errCrashed): // given an error, a closing outbox would keep trying
		return 0, nil
	case err != nil:
		return 0, err
	default:
		return changed, nil
	}
}
