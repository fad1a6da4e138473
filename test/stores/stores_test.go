// Package stores_test runs the Guard over every store, in real time.
package stores_test

import (
	"path/filepath"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/sqlitestore"
)

func TestGuardOnMemory(t *testing.T) {
	t.Parallel()
	store := memstore.New()
	runGuardCases(t, func(*testing.T) onceward.Store { return store })
}

func TestGuardOnSQLite(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "onceward.db")
	runGuardCases(t, func(t *testing.T) onceward.Store {
		store, err := sqlitestore.Open(t.Context(), path)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { store.Close() })
		return store
	})
}
