package eventtable

// mysqlRows looks each row up by itself. Given a list, the server may scan instead, and
// wait for a row that a user's open transaction has posted.
const mysqlRows = `(SELECT $seqs AS n) AS _rows STRAIGHT_JOIN $table FORCE INDEX (PRIMARY) ON seq = n`

var mysql = dialect{
	// Each of these commits by itself, so each can be run again.
	schema: []string{
		`CREATE TABLE IF NOT EXISTS $table (
				seq        BIGINT NOT NULL AUTO_INCREMENT PRIMARY KEY,
				box        VARBINARY(255) NOT NULL,
				id         VARBINARY(1024),
				order_key  VARBINARY(1024),
				lane       VARBINARY(16),
				head       VARBINARY(16),
				state      TINYINT NOT NULL,
				due        BIGINT,
				not_before BIGINT NOT NULL,
				posted     BIGINT NOT NULL,
				owner      BIGINT NOT NULL DEFAULT 0,
				attempts   INT NOT NULL DEFAULT 0,
				strikes    INT NOT NULL DEFAULT 0,
				size       INT NOT NULL,
				reason     BLOB,
				data       LONGBLOB NOT NULL,
				UNIQUE INDEX $table_id (box, id),
				UNIQUE INDEX $table_head (head),
				INDEX $table_due (box, state, due),
				INDEX $table_lane (lane, seq),
				INDEX $table_new (box, state, lane)) ENGINE = InnoDB ROW_FORMAT = DYNAMIC`,
		`CREATE TABLE IF NOT EXISTS $table_schema (version INT PRIMARY KEY) ENGINE = InnoDB`,
		`INSERT IGNORE INTO $table_schema VALUES (1)`,
	},
	now:      `(TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6)) DIV 1000)`,
	bytes:    `X'%x'`,
	useIndex: ` FORCE INDEX ($index)`,
	limit:    `LIMIT %s`,
	among:    `%s IN (%s)`,

	update:       `UPDATE ` + mysqlRows + ` SET $set WHERE`,
	remove:       `DELETE $table FROM ` + mysqlRows + ` WHERE`,
	seqSeparator: ` AS n UNION ALL SELECT `,

	inLane: `f.lane = e.lane ORDER BY f.seq LIMIT 1`,
	// Unlike ON DUPLICATE KEY, IGNORE leaves the row that has the id free to be renewed.
	insert: func(rows []newRow, _ bool) (string, []any) {
		values, args := valuesOf(rows)
		return `INSERT IGNORE INTO $table ` + newColumns + values, args
	},
	data: `SELECT data FROM $table WHERE box = ? AND id = ?`,
}
