package transfer

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/onceward/onceward"
)

// An Item is a record to import, and the line of the input that it came from.
type Item struct {
	onceward.Record
	Line int
	// anyOutcome says that it stands for a handled id, as any record that is done does.
	anyOutcome bool
}

// Read yields the records of one or more exports, and stops after an error. An
// export that is not whole gives an error after its last record.
func Read(r io.Reader) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		if err := read(r, func(item Item) bool { return yield(item, nil) }); err != nil {
			yield(Item{}, err)
		}
	}
}

func newLines(r io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	return lines
}

func read(r io.Reader, yield func(Item) bool) error {
	lines := newLines(r)
	number, records, ended := 0, 0, false
	for lines.Scan() {
		number++
		text := bytes.Trim(lines.Bytes(), " \t\r\ufeff")
		if len(text) == 0 {
			continue
		}
		l, err := parseLine(text)
		if err != nil {
			return errors.Join(lines.Err(), fmt.Errorf("line %d: %w", number, err))
		}
		ended = l.End
		if ended {
			if *l.Records != records {
				return fmt.Errorf("line %d: the export was written with %d records, and has %d", number, *l.Records, records)
			}
			records = 0
			continue
		}
		rec, err := l.record()
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
		records++
		if !yield(Item{Record: rec, Line: number}) {
			return nil
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return fmt.Errorf("line %d is longer than %d MiB, which no record is", number+1, maxLine>>20)
	case err != nil:
		return err
	case !ended:
		return fmt.Errorf("the export is cut short: it stops after %d lines, without the one that ends it", number)
	default:
		return nil
	}
}

func parseLine(text []byte) (line, error) {
	var l line
	err := json.Unmarshal(text, &l)
	_, malformed := errors.AsType[*json.SyntaxError](err)
	switch {
	case !utf8.Valid(text): // encoding/json would take it for another key
		return l, errors.New("it is not UTF-8")
	case malformed:
		return l, fmt.Errorf("it is cut short, or not from an export (for a list of ids, use --ids): %w", err)
	case l.Format > format:
		return l, fmt.Errorf("it has format %d, and this release reads up to %d", l.Format, format)
	case l.Format != format:
		return l, errors.New(`it has no "format":1, so it is not from "onceward keys export" (for a list of ids, use --ids)`)
	case err == nil && l.End && l.Records == nil:
		return l, errors.New("it ends the export, and does not count its records")
	default:
		return l, err
	}
}
