package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/onceward/onceward/journal"
)

func TestACrashThatLosesTheDoneMarkAppliesNothingTwice(t *testing.T) {
	dir, accepted := t.TempDir(), t.TempDir()
	j, err := journal.Open(t.Context(), accepted, apply(nil), journal.Paused())
	if err != nil {
		t.Fatal(err)
	}
	_, err = j.Post(t.Context(), deposit{"savings", 500})
	if err := errors.Join(err, j.Close()); err != nil {
		t.Fatal(err)
	}
	for range 2 { // each run finds the journal as it was before the event was applied
		folder := filepath.Join(dir, "ledger-journal")
		if err := errors.Join(os.RemoveAll(folder), os.CopyFS(folder, os.DirFS(accepted))); err != nil {
			t.Fatal(err)
		}
		if cents, err := run(t.Context(), dir, map[string]deposit{"d-2": {"savings", 250}}); cents != 750 || err != nil {
			t.Errorf("the ledger holds %d, %v", cents, err)
		}
	}
}
