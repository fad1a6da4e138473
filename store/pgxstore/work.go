package pgxstore

import (
	"context"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// workTx is the transaction, or a savepoint in it, as the work gets it.
type workTx struct {
	pgx.Tx
	session *session
	nested  bool
}

func (t *transaction) work() pgx.Tx { return &workTx{Tx: t.session.tx, session: t.session} }

func use[T any](s *session, statement func() (T, error)) (result T, err error) {
	if err := s.enter(); err != nil {
		return result, err
	}
	defer s.leave()
	return statement()
}

func (w *workTx) Begin(ctx context.Context) (pgx.Tx, error) {
	nested, err := use(w.session, func() (pgx.Tx, error) { return w.Tx.Begin(ctx) })
	if err != nil {
		return nil, err
	}
	return &workTx{Tx: nested, session: w.session, nested: true}, nil
}

func (w *workTx) Commit(ctx context.Context) error { return w.end(ctx, w.Tx.Commit) }

func (w *workTx) Rollback(ctx context.Context) error {
	err := w.end(ctx, w.Tx.Rollback)
	if errors.Is(err, errBusy) { // the writes that the work means to undo are still there
		_ = w.session.doom()
	}
	return err
}

func (w *workTx) end(ctx context.Context, how func(context.Context) error) error {
	if !w.nested {
		return w.session.doom()
	}
	// With a context that has ended, pgx would report a failure and leave the savepoint's writes to commit.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rollbackWait)
	defer cancel()
	_, err := use(w.session, func() (any, error) { return nil, how(ctx) })
	return err
}

func (w *workTx) Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error) {
	return use(w.session, func() (pgconn.CommandTag, error) { return w.Tx.Exec(ctx, sql, args...) })
}

func (w *workTx) Prepare(ctx context.Context, name, sql string) (*pgconn.StatementDescription, error) {
	return use(w.session, func() (*pgconn.StatementDescription, error) { return w.Tx.Prepare(ctx, name, sql) })
}

func (w *workTx) CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, source pgx.CopyFromSource) (int64, error) {
	return use(w.session, func() (int64, error) { return w.Tx.CopyFrom(ctx, table, columns, source) })
}

func (w *workTx) LargeObjects() pgx.LargeObjects {
	w.session.escaped.Store(true)
	return w.Tx.LargeObjects()
}

func (w *workTx) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := w.session.enter(); err != nil {
		return failed(err).Query()
	}
	rows, err := w.Tx.Query(ctx, sql, args...)
	if err != nil {
		w.session.leave()
		return rows, err
	}
	return &workRows{rows, sync.OnceFunc(w.session.leave)}, nil
}

func (w *workTx) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if err := w.session.enter(); err != nil {
		return failed(err).QueryRow()
	}
	return workRow{w.Tx.QueryRow(ctx, sql, args...), sync.OnceFunc(w.session.leave)}
}

func (w *workTx) SendBatch(ctx context.Context, b *pgx.Batch) pgx.BatchResults {
	if err := w.session.enter(); err != nil {
		return pgx.FailedBatchResults(b, err)
	}
	return workBatch{w.Tx.SendBatch(ctx, b), sync.OnceFunc(w.session.leave)}
}

// failed is a source of rows that report err.
func failed(err error) pgx.BatchResults { return pgx.FailedBatchResults(new(pgx.Batch), err) }

// workRows, workRow and workBatch keep the session until they are read or closed.
type workRows struct {
	pgx.Rows
	leave func()
}

func (r *workRows) Next() bool {
	more := r.Rows.Next()
	if !more {
		r.leave()
	}
	return more
}

func (r *workRows) Close() {
	defer r.leave()
	r.Rows.Close()
}

type workRow struct {
	row   pgx.Row
	leave func()
}

func (r workRow) Scan(dest ...any) error {
	defer r.leave()
	return r.row.Scan(dest...)
}

type workBatch struct {
	pgx.BatchResults
	leave func()
}

func (b workBatch) Close() error {
	defer b.leave()
	return b.BatchResults.Close()
}
