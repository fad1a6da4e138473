package sqlitestore_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/sqlitestore"
)

func TestUsersTablesWaitForTheWriteLockAndSurviveReopening(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	for _, statement := range []string{"CREATE TABLE orders (id)", "INSERT INTO orders VALUES (1)"} {
		store, err := sqlitestore.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		_, tx, err := store.SwapTx(t.Context(), 0, onceward.Record{Name: "op", Key: "k", Version: 1})
		if err != nil {
			t.Fatal(err)
		}
		time.AfterFunc(50*time.Millisecond, func() { _ = tx.Rollback() })
		if _, err := store.DB().ExecContext(t.Context(), statement); err != nil {
			t.Errorf("%s: %v", statement, err)
		}
		if err := store.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
