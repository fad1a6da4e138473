// Package postgres has the SQL that sqlstore and pgxstore share: that of a user's
// transaction, and the terms that all statements must agree on.
//
// A user's transaction holds an advisory lock on its key, to its end. Every other
// write tries for a share of that lock, and so passes over a held key at once.
package postgres

import (
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/txqueue"
	"github.com/onceward/onceward/store/internal/sqlerr"
	"github.com/onceward/onceward/store/internal/sqlrow"
)

const (
	// Now is in Unix milliseconds, as on SQLite.
	Now = `floor(date_part('epoch', statement_timestamp()) * 1000)::int8`
	// Live is true of a row r that has not expired.
	Live = `(r.expires IS NULL OR r.expires >= ` + Now + `)`
	// PerTable follows a [Lock], so that tables of one name in two schemas have different ones.
	PerTable = ` # '"$table"'::regclass::oid::int8`
	// HangUp is a statement with which a session ends itself.
	HangUp = `SELECT pg_terminate_backend(pg_backend_pid())`
)

// How long a statement waits for a row that another statement, or someone else's
// transaction, has locked.
const (
	Brief   = "50ms"
	Patient = "500ms"
)

// Lock numbers a key. Two keys that share a number only wait for each other.
func Lock(rec onceward.Record) int64 {
	sum := sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(rec.Name), rec.Name, rec.Key))
	return sqlrow.Signed(binary.BigEndian.Uint64(sum[:]))
}

// Tx has the first and the last statement of a user's transaction. No statement after
// either depends on its answer, so each can share a round trip with its neighbours.
//
// All are inserts. Unlike an update, those take no predicate lock, which under
// SERIALIZABLE would set transactions on neighbouring keys against each other.
type Tx struct{ claimNew, claim, finish string }

// NewTx returns the statements for a table.
func NewTx(table string) Tx {
	const (
		insert = `INSERT INTO "$table" AS r (name, key, version, unfinished, ttl, written, expires, data) `
		update = ` ON CONFLICT (name, key) DO UPDATE SET version = $3, unfinished = $4, ttl = $5, written = ` + Now + `,
			expires = ` + Now + ` + nullif($6::int8, 0), data = $7 `
	)
	named := strings.NewReplacer("$table", table).Replace
	return Tx{
		// The server sets each part of a statement up anew for each run, so this one has few.
		claimNew: named(`WITH held AS MATERIALIZED (
				SELECT current_setting('lock_timeout') AS timeout WHERE pg_try_advisory_xact_lock($4::int8` + PerTable + `)
			) ` + insert + `SELECT $1::bytea, $2::bytea, $3::int8, true, 0, ` + Now + `, NULL, '' FROM held
			WHERE set_config('lock_timeout', '` + Patient + `', true) IS NOT NULL ON CONFLICT (name, key) DO NOTHING
			RETURNING set_config('lock_timeout', (SELECT timeout FROM held), true)`),
		// The count makes the write come before the user's lock timeout is put back.
		claim: named(`WITH held AS MATERIALIZED (
				SELECT pg_try_advisory_xact_lock($9::int8` + PerTable + `) AS free, current_setting('lock_timeout') AS timeout
			), claimed AS (` + insert + `
				SELECT $1::bytea, $2::bytea, $3::int8, $4::bool, $5::int8, ` + Now + `, ` + Now + ` + nullif($6::int8, 0), $7::bytea
				FROM held WHERE CASE
					WHEN NOT free OR set_config('lock_timeout', '` + Patient + `', true) IS NULL THEN false
					WHEN $8::int8 = 0 THEN true
					ELSE EXISTS (SELECT FROM "$table" r WHERE name = $1 AND key = $2 FOR UPDATE) END` +
			update + `WHERE $8 = CASE WHEN ` + Live + ` THEN r.version ELSE 0 END RETURNING 1)
			SELECT free, n = 1, set_config('lock_timeout', timeout, true) FROM held, (SELECT count(*) AS n FROM claimed) c`),
		// Without the claim it divides by zero, so that a COMMIT sent along with it does not run.
		finish: named(insert + `VALUES ($1, $2, 0, false, 0, 0, NULL, '') ON CONFLICT (name, key) DO UPDATE
			SET version = CASE WHEN r.version = $8 THEN $3::int8 ELSE 0 END,
				unfinished = $4, ttl = $5, written = ` + Now + `, expires = ` + Now + ` + nullif($6::int8, 0), data = $7
			RETURNING 1 / version`),
	}
}

// A Row is the answer to a claim, from database/sql or from pgx.
type Row interface{ Scan(dest ...any) error }

// A Claim is the first statement of a transaction.
type Claim struct {
	SQL    string
	Args   []any
	unread bool
}

// Claim takes the key of rec, which comes from [sqlrow.Claim], and writes rec if the live
// version is old. If the caller has not read the key, it writes only where there is no row.
func (t Tx) Claim(old uint64, rec onceward.Record, unread bool) Claim {
	if unread {
		return Claim{t.claimNew, []any{[]byte(rec.Name), []byte(rec.Key), sqlrow.Signed(rec.Version), Lock(rec)}, true}
	}
	return Claim{t.claim, append(sqlrow.Values(rec), sqlrow.Signed(old), Lock(rec)), false}
}

// Outcome reports whether the claim was written, or lost to another version.
// After an error, the transaction must be rolled back.
func (c Claim) Outcome(row Row) (written bool, err error) {
	if c.unread {
		err = row.Scan(new(string))
		if errors.Is(err, sql.ErrNoRows) {
			return false, txqueue.ErrMissed
		}
		return err == nil, Error(err)
	}
	var free bool
	err = row.Scan(&free, &written, new(string))
	switch {
	case err != nil:
		return false, Error(err)
	case !free:
		return false, sqlerr.ErrHeld
	}
	return written, nil
}

// Finish writes rec over a claim, and fails if that is gone. See [FinishError].
func (t Tx) Finish(claim uint64, rec onceward.Record) (query string, args []any) {
	return t.finish, append(sqlrow.Values(rec), sqlrow.Signed(claim))
}
