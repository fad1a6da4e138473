package storeurl

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFileIsCreatedOnlyOnRequest(t *testing.T) {
	path := filepath.Join(t.TempDir(), "keys.db")
	if _, err := Open(t.Context(), "sqlite:"+path, false, nil); err == nil || !strings.Contains(err.Error(), "no store at") {
		t.Errorf("opening a missing file gave %v", err)
	}
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the file was created: %v", err)
	}
	for _, create := range []bool{true, false} {
		store, err := Open(t.Context(), "sqlite:"+path, create, nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := store.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestUnusableURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{
		"", "memory:", "memory:secret", "sqlite:", "sqlite://ann:secret@db",
		"nosuch://ann:secret@db", "ann:secret@tcp(db)/keys", "password=secret host=a://b",
	} {
		if _, err := Open(t.Context(), url, false, nil); !errors.Is(err, ErrInvalid) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gave %v", url, err)
		}
	}
}
