package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/onceward/onceward"
)

// queryRecord returns the record that a query finds, or the zero Record.
func queryRecord(ctx context.Context, q querier, query, name, key string) (rec onceward.Record, err error) {
	err = eachRow(ctx, q, query, []any{[]byte(name), []byte(key)}, func(rows *sql.Rows) (err error) {
		rec, err = scanRecord(rows)
		return err
	})
	return rec, err
}

// scanRecord reads a record's columns, and any that follow into more.
func scanRecord(rows *sql.Rows, more ...any) (onceward.Record, error) {
	var rec onceward.Record
	var version, age int64
	if err := rows.Scan(append([]any{&rec.Name, &rec.Key, &version, &rec.Unfinished, &rec.TTL, &age, &rec.Data}, more...)...); err != nil {
		return onceward.Record{}, err
	}
	if version == 0 {
		return onceward.Record{}, nil
	}
	rec.Version = uint64(version) //nolint:gosec // Undoes sqlrow.Signed.
	rec.Age = time.Duration(max(age, 0)) * time.Millisecond
	return rec, nil
}
