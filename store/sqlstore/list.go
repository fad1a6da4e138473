package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/onceward/onceward"
)

// A page ends with the record, or the searched name, that reaches one of these limits.
const (
	pageRecords = 256
	pageBytes   = 4 << 20
	pageNames   = 64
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
	if q.WholeKey {
		beyond = q.KeyPrefix + "\x00"
	}
	rest := span{name: name, key: key, prefix: []byte(q.KeyPrefix), beyond: []byte(beyond), unfinished: q.Unfinished}
	read := s.readSpan
	switch {
	case q.Name != "":
		rest = rest.of([]byte(q.Name), key)
	case q.KeyPrefix != "":
		read = s.readEachName
	}
	var p listPage
	err = s.read(ctx, func(q querier) error {
		p = listPage{}
		return read(ctx, q, rest, &p)
	})
	if err != nil {
		return nil, "", fmt.Errorf("sqlstore: list: %w", err)
	}
	return p.records, p.next, nil
}

// of narrows s to one name, from a key on.
func (s span) of(name, key []byte) span {
	s.name, s.key, s.oneName = name, []byte(max(string(key), string(s.prefix))), true
	return s
}

type listPage struct {
	records []onceward.Record
	size    int    // of their data
	next    string // set once the page is full
}

// readSpan adds records to p until it is full.
func (s *Store) readSpan(ctx context.Context, q querier, rest span, p *listPage) error {
	query, args := s.sql.list(rest)
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		rec, err := scanRecord(rows)
		if err != nil {
			return err
		}
		p.records, p.size = append(p.records, rec), p.size+len(rec.Data)
		if p.size >= pageBytes || len(p.records) == pageRecords {
			p.next = cursorAfter(rec)
			return nil
		}
	}
	return rows.Err()
}

// readEachName looks for a prefix under one name after another. The index is in
// order of name, so a single query would pass over every key.
func (s *Store) readEachName(ctx context.Context, q querier, rest span, p *listPage) error {
	for range pageNames {
		var name []byte
		err := eachRow(ctx, q, s.sql.firstName, []any{rest.name}, func(rows *sql.Rows) error { return rows.Scan(&name) })
		if err != nil || name == nil {
			return err
		}
		if !bytes.Equal(name, rest.name) {
			rest.key = nil
		}
		err = s.readSpan(ctx, q, rest.of(name, rest.key), p)
		if err != nil || p.next != "" {
			return err
		}
		rest.name, rest.key = slices.Concat(name, []byte{0}), nil
	}
	p.next = fmt.Sprintf("%x.", rest.name)
	return nil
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
