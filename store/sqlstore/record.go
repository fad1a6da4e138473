package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/onceward/onceward"
)

func (s *Store) get(ctx context.Context, q querier, name, key string) (onceward.Record, error) {
	rows, err := q.QueryContext(ctx, s.sql.get, []byte(name), []byte(key))
	if err != nil {
		return onceward.Record{}, err
	}
	defer func() { _ = rows.Close() }()
	if !rows.Next() {
		return onceward.Record{}, rows.Err()
	}
	return scanRecord(rows)
}

func (s *Store) swap(ctx context.Context, q querier, old uint64, rec onceward.Record) (onceward.Record, error) {
	query := s.sql.claim
	args := []any{[]byte(rec.Name), []byte(rec.Key), signed(rec.Version), rec.Unfinished, int64(rec.TTL), millis(rec.TTL), rec.Data}
	if old != 0 {
		query, args = s.sql.replace, append(args, signed(old))
	}
	for {
		written, err := changes(ctx, q, query, args...)
		if err != nil || written {
			return rec, err
		}
		stored, err := s.get(ctx, q, rec.Name, rec.Key)
		if err != nil || old != 0 || stored.Version != 0 {
			return stored, err
		}
		// The row that stood in the claim's way has gone since.
	}
}

func (s *Store) remove(ctx context.Context, q querier, name, key string, version uint64) (bool, error) {
	return changes(ctx, q, s.sql.remove, []byte(name), []byte(key), signed(version))
}

// changes runs a statement, and reports whether it changed a row.
func changes(ctx context.Context, q querier, query string, args ...any) (bool, error) {
	result, err := q.ExecContext(ctx, query, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

func scanRecord(rows *sql.Rows) (onceward.Record, error) {
	var rec onceward.Record
	var version, age int64
	if err := rows.Scan(&rec.Name, &rec.Key, &version, &rec.Unfinished, &rec.TTL, &age, &rec.Data); err != nil {
		return onceward.Record{}, err
	}
	rec.Version = uint64(version) //nolint:gosec // Undoes signed.
	rec.Age = time.Duration(max(age, 0)) * time.Millisecond
	return rec, nil
}

// signed fits all 64 bits of a version into a SQL integer.
func signed(version uint64) int64 { return int64(version) } //nolint:gosec // Wrapping is the point.

// millis rounds a TTL up, and gives NULL for one that never ends.
func millis(ttl time.Duration) any {
	if ttl == 0 {
		return nil
	}
	return (ttl - 1).Milliseconds() + 1
}
