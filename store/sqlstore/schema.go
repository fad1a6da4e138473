package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/onceward/onceward/internal/database"
	"github.com/onceward/onceward/internal/eventtable"
)

const schemaVersion = 1

// Schema returns the SQL with which [New] creates its tables, for a migration.
// Once they exist, the store needs no right to create or alter anything.
func Schema(dialect Dialect, opts ...Option) (string, error) {
	c, err := configure(dialect, opts)
	if err != nil {
		return "", err
	}
	return script(dialect.statements(c.table).create), nil
}

// OutboxSchema is [Schema] for the tables that package outbox adds to the store.
func OutboxSchema(dialect Dialect, opts ...Option) (string, error) {
	c, err := configure(dialect, opts)
	if err != nil {
		return "", err
	}
	return script(eventtable.Schema(dialect.kind, c.table).Create), nil
}

func script(statements []string) string {
	return strings.ReplaceAll(strings.Join(statements, ";\n")+";\n", "\t\t\t\t", "    ")
}

// ensureSchema creates the tables or checks their version. It writes nothing if
// they exist. The loser of a race to create them waits, or fails and is retried.
func (s *Store) ensureSchema(ctx context.Context, schema database.Schema) error {
	tx, err := s.db.BeginTx(ctx, s.dialect.setup)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	if s.sql.lockSchema != "" {
		if _, err := tx.ExecContext(ctx, s.sql.lockSchema); err != nil {
			return err
		}
	}
	version, err := s.storedVersion(ctx, tx, schema.Name)
	switch {
	case err != nil:
		return fmt.Errorf("read the schema version: %w", err)
	case !version.Valid:
		for _, statement := range schema.Create {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("create: %w", err)
			}
		}
	case version.V > schema.Version:
		return fmt.Errorf("schema version %d is newer than this program's %d; upgrade Onceward", version.V, schema.Version)
	case version.V < schema.Version:
		return fmt.Errorf("schema version %d is unknown", version.V)
	}
	return tx.Commit()
}

// storedVersion is NULL until the last statement of the schema has run.
func (s *Store) storedVersion(ctx context.Context, q querier, name string) (version sql.Null[int], err error) {
	var tables int
	err = eachRow(ctx, q, s.dialect.statements(name).hasSchema, nil, func(rows *sql.Rows) error { return rows.Scan(&tables) })
	if err != nil || tables == 0 {
		return version, err
	}
	err = eachRow(ctx, q, "SELECT max(version) FROM "+name+"_schema", nil, func(rows *sql.Rows) error { return rows.Scan(&version) })
	return version, err
}

// adviseOnIndex leaves the change to the table's owner: building an index takes a
// right, and a time, that a starting program may not have.
func (s *Store) adviseOnIndex(ctx context.Context) {
	if s.sql.hasNarrowIndex == "" {
		return
	}
	if narrow, _ := yieldsRows(ctx, s.db, s.sql.hasNarrowIndex); narrow { // the store works either way
		s.config.logger().WarnContext(ctx, "onceward: listing thousands of keys in doubt is slow until this table has a wider index",
			"table", s.config.table, "sql", s.sql.widenIndex)
	}
}

// adviseOnSyncing changes nothing: the setting is the application's, and governs its
// own commits too.
func (s *Store) adviseOnSyncing(ctx context.Context) {
	if s.sql.unsynced == "" {
		return
	}
	if unsynced, _ := yieldsRows(ctx, s.db, s.sql.unsynced); unsynced { // the store works either way
		s.config.logger().WarnContext(ctx, "onceward: a power cut can lose recent records, and their actions can run again; set synchronous to FULL",
			"table", s.config.table)
	}
}
