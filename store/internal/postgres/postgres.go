// Package postgres has the SQL that sqlstore and pgxstore share: that of a user's
// transaction, and the terms that all statements must agree on.
//
// A user's transaction holds an advisory lock on its key, to its end. Every other
// write tries for a share of that lock, and so passes over a held key at once.
package postgres

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/onceward/onceward"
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
// Both are upserts. Unlike an update, those take no predicate lock, which under
// SERIALIZABLE would set transactions on neighbouring keys against each other.
type Tx struct{ claim, finish string }

// NewTx returns the statements for a table.
func NewTx(table string) Tx {
	const (
		insert = `INSERT INTO "$table" AS r (name, key, version, unfinished, ttl, written, expires, data) `
		update = ` ON CONFLICT (name, key) DO UPDATE SET version = $3, unfinished = $4, ttl = $5, written = ` + Now + `,
			expires = ` + Now + ` + nullif($6::int8, 0), data = $7 `
	)
	named := strings.NewReplacer("$table", table).Replace
	return Tx{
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
		finish: named(`WITH finished AS (` + insert + `VALUES ($1, $2, 0, false, 0, 0, NULL, '')` + update + `WHERE r.version = $8 RETURNING version)
			SELECT 1 / count(*) FROM finished WHERE version <> 0`),
	}
}

// Claim takes rec's key, and writes rec if the live version is old. Its one row says
// whether the key was free and whether rec was written, and has a third value to ignore.
func (t Tx) Claim(old uint64, rec onceward.Record) (query string, args []any) {
	return t.claim, append(sqlrow.Values(rec), sqlrow.Signed(old), Lock(rec))
}

// Finish writes rec over a claim, and fails if that is gone. See [FinishError].
func (t Tx) Finish(claim uint64, rec onceward.Record) (query string, args []any) {
	return t.finish, append(sqlrow.Values(rec), sqlrow.Signed(claim))
}
