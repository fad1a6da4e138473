package sqlstore

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"strconv"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/batch"
	"github.com/onceward/onceward/store/internal/postgres"
)

// sharedReads lets concurrent reads of records share a query. A batch is sent after each
// of its reads was asked for, so none sees an older record than it would alone.
type sharedReads struct {
	db      *sql.DB
	one     string
	many    string // names and keys, as arrays in text; yields the live records, with their positions
	batches *batch.Batcher[*lookup]
}

type lookup struct {
	name, key string
	found     onceward.Record
}

func newSharedReads(db *sql.DB, table string) *sharedReads {
	// Subqueries hide the size of the batch, so that one plan serves all. Large data is left out, to bound its memory.
	many := `SELECT r.name, r.key, r.version, r.unfinished, r.ttl, r.age, CASE WHEN small THEN r.data END, i, small
		FROM unnest((SELECT $1::text::bytea[]), (SELECT $2::text::bytea[])) WITH ORDINALITY AS op(name, key, i), LATERAL (
			SELECT ` + postgresColumns + `, length(data) <= ` + strconv.Itoa(largestShared) + ` AS small
			FROM "$table" r WHERE r.name = op.name AND r.key = op.key AND ` + postgres.Live + ` LIMIT 1) r`
	r := &sharedReads{db: db, one: postgresStatements(table).get, many: strings.ReplaceAll(many, "$table", table)}
	r.batches = batch.New(batch.Limits{Size: batchSize, Concurrent: batchesAtOnce}, r.share)
	return r
}

func (r *sharedReads) get(ctx context.Context, name, key string) (onceward.Record, error) {
	l := &lookup{name: name, key: key}
	err := r.batches.Do(ctx, l)
	if errors.Is(err, errGoAlone) {
		err = r.alone(ctx, l)
	}
	if err != nil {
		return onceward.Record{}, postgres.Error(err)
	}
	return l.found, nil
}

func (r *sharedReads) alone(ctx context.Context, l *lookup) (err error) {
	l.found, err = queryRecord(ctx, r.db, r.one, l.name, l.key)
	return err
}

func (r *sharedReads) share(ctx context.Context, lookups []*lookup, errs []error) {
	if len(lookups) == 1 {
		errs[0] = r.alone(ctx, lookups[0])
		return
	}
	var names, keys []byte
	for _, l := range lookups {
		names = append(hex.AppendEncode(append(names, `,"\\x`...), []byte(l.name)), '"')
		keys = append(hex.AppendEncode(append(keys, `,"\\x`...), []byte(l.key)), '"')
	}
	err := eachRow(ctx, r.db, r.many, []any{"{" + string(names[1:]) + "}", "{" + string(keys[1:]) + "}"}, func(rows *sql.Rows) error {
		var position int
		var small bool
		rec, err := scanRecord(rows, &position, &small)
		if err != nil {
			return err
		}
		lookups[position-1].found = rec
		if !small {
			errs[position-1] = errGoAlone
		}
		return nil
	})
	if err != nil {
		fill(errs, errGoAlone)
	}
}
