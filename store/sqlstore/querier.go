package sqlstore

import (
	"context"
	"database/sql"
	"errors"
)

// A querier runs statements: a *sql.DB, a *sql.Tx, or either one prepared.
type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// prepared is a querier that does not parse its frequent statements again.
type prepared struct {
	plain querier
	stmts map[string]*sql.Stmt // by their text; read-only
}

func prepare(ctx context.Context, db *sql.DB, queries ...string) (prepared, error) {
	p := prepared{db, make(map[string]*sql.Stmt, len(queries))}
	for _, query := range queries {
		stmt, err := db.PrepareContext(ctx, query)
		if err != nil {
			return prepared{}, errors.Join(err, p.close())
		}
		p.stmts[query] = stmt
	}
	return p, nil
}

// in returns the same statements inside tx, which closes them when it ends.
func (p prepared) in(ctx context.Context, tx *sql.Tx) prepared {
	bound := prepared{tx, make(map[string]*sql.Stmt, len(p.stmts))}
	for query, stmt := range p.stmts {
		bound.stmts[query] = tx.StmtContext(ctx, stmt)
	}
	return bound
}

func (p prepared) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	if stmt, ok := p.stmts[query]; ok {
		return stmt.ExecContext(ctx, args...)
	}
	return p.plain.ExecContext(ctx, query, args...)
}

func (p prepared) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if stmt, ok := p.stmts[query]; ok {
		return stmt.QueryContext(ctx, args...)
	}
	return p.plain.QueryContext(ctx, query, args...)
}

func (p prepared) close() error {
	var err error
	for _, stmt := range p.stmts {
		err = errors.Join(err, stmt.Close())
	}
	return err
}

// changes runs a statement, and reports whether it changed a row.
func changes(ctx context.Context, q querier, query string, args ...any) (bool, error) {
	n, err := rowsChanged(ctx, q, query, args...)
	return n > 0, err
}

func rowsChanged(ctx context.Context, q querier, query string, args ...any) (int64, error) {
	result, err := q.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// eachRow runs a query to its end, which is where a failed autocommit shows.
func eachRow(ctx context.Context, q querier, query string, args []any, scan func(*sql.Rows) error) error {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// yieldsRows runs a query to its end, and reports whether it had a row.
func yieldsRows(ctx context.Context, q querier, query string) (found bool, err error) {
	err = eachRow(ctx, q, query, nil, func(*sql.Rows) error {
		found = true
		return nil
	})
	return found, err
}
