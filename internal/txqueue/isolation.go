package txqueue

import (
	"database/sql"
	"fmt"
)

// Isolated is a transaction that has honoured [Caller.Isolation].
type Isolated interface{ Isolation() sql.IsolationLevel }

// Has reports whether tx was begun at a level. Any transaction has the default.
func Has(tx any, level sql.IsolationLevel) bool {
	isolated, ok := tx.(Isolated)
	return level == sql.LevelDefault || ok && isolated.Isolation() == level
}

// CheckIsolation refuses a level that does not mean the same on every database.
func CheckIsolation(level sql.IsolationLevel) error {
	if level == sql.LevelDefault || level == sql.LevelReadCommitted || level == sql.LevelRepeatableRead || level == sql.LevelSerializable {
		return nil
	}
	return fmt.Errorf("the isolation level is %v, and must be Default, Read Committed, Repeatable Read or Serializable", level)
}
