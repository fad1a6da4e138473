package eventtable

import (
	"encoding/hex"
	"strconv"
)

// postgresAlone starts a change, which has no arguments and so goes as one message and one
// transaction. It takes no part in users' serializable ones, and locks its rows in order.
const postgresAlone = `SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; `

var postgres = dialect{
	// Each index has a condition that only its own queries meet, so no statistics can mislead the planner.
	schema: []string{
		`CREATE TABLE $table (
				seq        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
				box        bytea NOT NULL,
				id         bytea,
				order_key  bytea,
				lane       bytea,
				head       bytea,
				state      integer NOT NULL,
				due        bigint,
				not_before bigint NOT NULL,
				posted     bigint NOT NULL,
				owner      bigint NOT NULL DEFAULT 0,
				attempts   integer NOT NULL DEFAULT 0,
				strikes    integer NOT NULL DEFAULT 0,
				size       integer NOT NULL,
				reason     bytea,
				data       bytea NOT NULL) WITH (vacuum_truncate = false)`,
		`CREATE UNIQUE INDEX $table_id ON $table (box, id) WHERE id IS NOT NULL`,
		`CREATE UNIQUE INDEX $table_head ON $table (head) WHERE head IS NOT NULL`,
		`CREATE INDEX $table_due ON $table (box, state, due) WHERE due IS NOT NULL`,
		`CREATE INDEX $table_lane ON $table (lane, seq) WHERE lane IS NOT NULL`,
		`CREATE INDEX $table_new ON $table (box, lane) WHERE state = 3`,
		`-- These rows leave the table 1 MiB of empty pages. For a smaller table the planner
-- would choose to scan it all, and keep that plan when a backlog arrives.
INSERT INTO $table (box, state, not_before, posted, size, data) SELECT '', 2, 0, 0, 0, repeat('x', 1500)::bytea FROM generate_series(1, 640)`,
		`DELETE FROM $table`,
		`CREATE TABLE $table_schema (version integer PRIMARY KEY)`,
		`INSERT INTO $table_schema VALUES (1)`,
	},
	now:          `floor(date_part('epoch', statement_timestamp()) * 1000)::int8`,
	bytes:        `decode('%x', 'hex')`,
	bindsQueries: true,
	// If the planner expects fewer rows than a limit that it can see, it may read and sort them all.
	limit: `LIMIT (SELECT %s::int8)`,
	among: `%s = ANY ('{%s}'::int8[])`,

	update:       postgresAlone + `UPDATE $table SET $set WHERE seq = ANY ('{$seqs}'::int8[]) AND`,
	remove:       postgresAlone + `DELETE FROM $table WHERE seq = ANY ('{$seqs}'::int8[]) AND`,
	seqSeparator: `,`,

	// Given an equality, the planner may walk the whole table in the order of seq.
	inLane: `f.lane BETWEEN e.lane AND e.lane ORDER BY f.lane, f.seq LIMIT 1`,
	insert: postgresInsert,
	data:   `SELECT data FROM $table WHERE box = $1 AND id = $2`,
}

func postgresInsert(rows []newRow, inTx bool) (string, []any) {
	const (
		insert = `INSERT INTO $table ` + newColumns
		skip   = ` ON CONFLICT (box, id) WHERE id IS NOT NULL DO NOTHING`
		brief  = ` WHERE (SELECT set_config('lock_timeout', '100ms', true)) IS NOT NULL`
		one    = `SELECT $1::bytea, $2::bytea, $3::bytea, $4::bytea, $5::int4, $now + $6::int8, $now + $7::int8, $now, $8::int4, $9::bytea,
				$10::int8, $11::int4, $12::int4`
		many = `SELECT $1::bytea, id, nullif(order_key, ''), nullif(lane, ''), CASE WHEN lane = '' THEN 0 ELSE 3 END,
				CASE WHEN lane = '' THEN $now + delay END, $now + delay, $now, length(data), data, owner, least(owner, 1), least(owner, 1)
			FROM unnest($2::text::bytea[], $3::text::bytea[], $4::text::bytea[], $5::text::bytea[], $6::text::int8[], $7::text::int8[])
				AS given(id, order_key, lane, data, delay, owner)`
	)
	switch {
	case inTx:
		return insert + one + skip, rows[0].args()
	case len(rows) == 1:
		return insert + one + brief + skip, rows[0].args()
	}
	// Arrays go as text, which every driver can send, so that one statement serves any number of rows.
	var arrays [6][]byte
	for _, r := range rows {
		for i, value := range [...][]byte{r.id, r.orderKey, r.lane, r.data} {
			arrays[i] = appendElement(arrays[i], value)
		}
		arrays[4] = strconv.AppendInt(append(arrays[4], ','), r.delay, 10)
		arrays[5] = strconv.AppendInt(append(arrays[5], ','), r.owner, 10)
	}
	args := []any{rows[0].box}
	for _, array := range arrays {
		args = append(args, "{"+string(array[1:])+"}")
	}
	return insert + many + brief + skip, args
}

// appendElement adds a comma and a value to the text of a bytea[].
func appendElement(array, value []byte) []byte {
	return append(hex.AppendEncode(append(array, `,"\\x`...), value), '"')
}
