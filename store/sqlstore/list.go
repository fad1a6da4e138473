package sqlstore

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/onceward/onceward"
)

// A page ends with the record that reaches either limit.
const (
	pageRecords = 256
	pageBytes   = 4 << 20
)

// A span is what is left of a listing.
type span struct {
	name, key      []byte // where it starts
	prefix, beyond []byte // the bounds of every key

	oneName, unfinished bool
}

// List implements [onceward.Store]. Records come in order of name, then key.
func (s *Store) List(ctx context.Context, q onceward.Query, cursor string) (page []onceward.Record, next string, err error) {
	name, key, err := parseCursor(cursor)
	if err != nil {
		return nil, "", err
	}
	// No key is long enough to have the prefix and reach this bound.
	beyond := q.KeyPrefix + strings.Repeat("\xff", onceward.MaxKey+1)
	rest := span{name, key, []byte(q.KeyPrefix), []byte(beyond), q.Name != "", q.Unfinished}
	if rest.oneName {
		rest.name, rest.key = []byte(q.Name), []byte(max(string(key), q.KeyPrefix))
	}
	query, args := s.sql.list(rest)
	err = s.read(ctx, func(q querier) (err error) {
		page, next, err = readPage(ctx, q, query, args)
		return err
	})
	if err != nil {
		return nil, "", fmt.Errorf("sqlstore: list: %w", err)
	}
	return page, next, nil
}

func readPage(ctx context.Context, q querier, query string, args []any) (page []onceward.Record, next string, err error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = rows.Close() }()
	size := 0
	for rows.Next() {
		rec, err := scanRecord(rows)
		if err != nil {
			return nil, "", err
		}
		page = append(page, rec)
		if size += len(rec.Data); size >= pageBytes || len(page) == pageRecords {
			return page, cursorAfter(rec), nil
		}
	}
	return page, "", rows.Err()
}

// cursorAfter encodes the least name and key that sort after rec's.
func cursorAfter(rec onceward.Record) string {
	return fmt.Sprintf("%x.%x00", rec.Name, rec.Key)
}

func parseCursor(cursor string) (name, key []byte, err error) {
	hexName, hexKey, ok := strings.Cut(cursor, ".")
	name, nameErr := hex.DecodeString(hexName)
	key, keyErr := hex.DecodeString(hexKey)
	if nameErr != nil || keyErr != nil || (!ok && cursor != "") {
		return nil, nil, fmt.Errorf("sqlstore: list: %q is not a cursor of this store", cursor)
	}
	return name, key, nil
}
