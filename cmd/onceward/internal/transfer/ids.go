package transfer

import (
	"bufio"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

// A Spelling says how a line gives its id.
type Spelling int

const (
	// Plain takes a line as it is, unless it looks like a row of a table.
	Plain Spelling = iota
	// Verbatim takes any line as it is.
	Verbatim
	// CSV takes a line's one field, without its quotes or the spaces around it.
	CSV
)

// ReadIDs yields a done record under name for each id in r, which has one a line.
// It stops after an error.
func ReadIDs(ctx context.Context, r io.Reader, name string, ttl time.Duration, spelling Spelling) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		rec, err := doneRecord(ctx, name, ttl)
		lines, number := newLines(r), 0
		// After a failed read, the last line may be a part of an id, and so another id.
		for err == nil && lines.Scan() && lines.Err() == nil {
			number++
			if rec.Key, err = parseID(lines.Text(), spelling); err != nil {
				err = fmt.Errorf("line %d: %w", number, err)
			} else if rec.Key != "" && !yield(Item{Record: rec, Line: number, anyOutcome: true}, nil) {
				return
			}
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			err = fmt.Errorf("line %d is far longer than an id, which has up to %d bytes", number+1, onceward.MaxKey)
		} else {
			err = errors.Join(err, lines.Err())
		}
		if err != nil {
			yield(Item{}, err)
		}
	}
}

// doneRecord returns what a Guard writes for a handled id. Only its key depends on the id.
func doneRecord(ctx context.Context, name string, ttl time.Duration) (onceward.Record, error) {
	const key = "id"
	store := memstore.New()
	g, err := onceward.New(store, onceward.Logger(nil))
	if err != nil {
		return onceward.Record{}, err
	}
	call, err := g.Begin(ctx, name, key)
	if err == nil {
		err = call.Complete(nil)
	}
	if err != nil {
		return onceward.Record{}, err
	}
	rec, err := store.Get(ctx, name, key)
	rec.TTL = ttl
	return rec, err
}

// parseID returns "" for an empty line.
func parseID(line string, spelling Spelling) (id string, err error) {
	id = strings.TrimRight(strings.TrimPrefix(line, "\ufeff"), "\r")
	switch {
	case strings.TrimSpace(id) == "":
		return "", nil
	case strings.ContainsAny(id, "\r\x00"):
		return "", errors.New("it holds a carriage return or a NUL: save the file as UTF-8, with LF or CRLF line ends")
	case strings.ContainsRune(id, utf8.RuneError):
		return "", fmt.Errorf("%.60q is not UTF-8, so it would match no id: save the file as UTF-8", id)
	case spelling == CSV:
		if id, err = onlyField(id); err != nil {
			return "", err
		}
	}
	switch {
	case len(id) > onceward.MaxKey:
		return "", fmt.Errorf("the id has %d bytes, over the limit of %d", len(id), onceward.MaxKey)
	case spelling == Plain && looksLikeARow(id):
		return "", fmt.Errorf("%.60q may be a row of a table, with quotes, padding or more columns: "+
			"use --csv to take its one field, or --verbatim if all of it is the id", id)
	}
	return id, nil
}

func looksLikeARow(line string) bool {
	return line != strings.TrimSpace(line) || line[0] == '"' || line[0] == '\'' || strings.ContainsAny(line, ",;|") ||
		strings.ContainsFunc(line, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf) })
}

func onlyField(line string) (string, error) {
	line = strings.TrimSpace(line)
	fields, err := csv.NewReader(strings.NewReader(line)).Read()
	if err != nil || len(fields) != 1 || (line[0] != '"' && looksLikeARow(line)) {
		return "", fmt.Errorf("%.60q is not one CSV field: export the column of ids alone", line)
	}
	return strings.TrimSpace(fields[0]), nil
}
