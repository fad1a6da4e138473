package sqlstore

import (
	"context"
	"fmt"
)

const schemaVersion = 1

// ensureSchema creates the tables or checks their version. It writes nothing if
// they exist. The loser of a race to create them is busy, and tries again.
func (s *Store) ensureSchema(ctx context.Context) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()

	var exists bool
	if err := tx.QueryRowContext(ctx, s.sql.hasSchema).Scan(&exists); err != nil {
		return err
	}
	if !exists {
		for _, statement := range s.sql.create {
			if _, err := tx.ExecContext(ctx, statement); err != nil {
				return fmt.Errorf("create: %w", err)
			}
		}
	}
	var version int
	if err := tx.QueryRowContext(ctx, s.sql.version).Scan(&version); err != nil {
		return fmt.Errorf("read the schema version: %w", err)
	}
	switch {
	case version > schemaVersion:
		return fmt.Errorf("schema version %d is newer than this program's %d; upgrade Onceward", version, schemaVersion)
	case version < schemaVersion:
		return fmt.Errorf("schema version %d is unknown", version)
	}
	return tx.Commit()
}
