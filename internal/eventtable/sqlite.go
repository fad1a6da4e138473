package eventtable

var sqlite = dialect{
	schema: []string{
		`CREATE TABLE $table (
				seq        INTEGER PRIMARY KEY AUTOINCREMENT,
				box        BLOB NOT NULL,
				id         BLOB,
				order_key  BLOB,
				lane       BLOB,
				head       BLOB,
				state      INTEGER NOT NULL,
				due        INTEGER,
				not_before INTEGER NOT NULL,
				posted     INTEGER NOT NULL,
				owner      INTEGER NOT NULL DEFAULT 0,
				attempts   INTEGER NOT NULL DEFAULT 0,
				strikes    INTEGER NOT NULL DEFAULT 0,
				size       INTEGER NOT NULL,
				reason     BLOB,
				data       BLOB NOT NULL)`,
		`CREATE UNIQUE INDEX $table_id ON $table (box, id) WHERE id IS NOT NULL`,
		`CREATE UNIQUE INDEX $table_head ON $table (head) WHERE head IS NOT NULL`,
		`CREATE INDEX $table_due ON $table (box, state, due) WHERE due IS NOT NULL`,
		`CREATE INDEX $table_lane ON $table (lane) WHERE lane IS NOT NULL`,
		`CREATE INDEX $table_new ON $table (box, lane) WHERE state = 3`,
		`CREATE TABLE $table_schema (version INTEGER NOT NULL)`,
		`INSERT INTO $table_schema VALUES (1)`,
	},
	now:      `CAST(round(unixepoch('subsec') * 1000) AS INTEGER)`,
	bytes:    `X'%x'`,
	useIndex: ` INDEXED BY $index`,
	limit:    `LIMIT %s`,
	among:    `%s IN (%s)`,

	update:       `UPDATE $table SET $set WHERE seq IN ($seqs) AND`,
	remove:       `DELETE FROM $table WHERE seq IN ($seqs) AND`,
	seqSeparator: `,`,

	inLane: `f.lane = e.lane ORDER BY f.seq LIMIT 1`,
	insert: func(rows []newRow, _ bool) (string, []any) {
		values, args := valuesOf(rows)
		return `INSERT INTO $table ` + newColumns + values + ` ON CONFLICT (box, id) WHERE id IS NOT NULL DO NOTHING`, args
	},
	data: `SELECT data FROM $table WHERE box = ? AND id = ?`,
}
