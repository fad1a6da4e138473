package outbox_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/sqlitestore"
)

// The rules of delivery are tested on every database, in test/outbox.

func guardOnSQLite(t *testing.T) *onceward.Guard {
	t.Helper()
	store, err := sqlitestore.Open(t.Context(), filepath.Join(t.TempDir(), "app.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = store.Close() })
	g, err := onceward.New(store, onceward.Logger(nil))
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func accept(context.Context, any) error { return nil }

func TestAStoreWithNoSQLIsRefused(t *testing.T) {
	g, err := onceward.New(memstore.New())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := outbox.Open(t.Context(), g, "events", accept); !errors.Is(err, outbox.ErrNoSQL) {
		t.Errorf("Open returned %v", err)
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	g := guardOnSQLite(t)
	for cause, opt := range map[string]outbox.Option{
		"workers":         outbox.Workers(0),
		"backoff":         outbox.Backoff(time.Second, time.Millisecond),
		"timeout":         outbox.Timeout(0),
		"event limit":     outbox.MaxEvent(1 << 30),
		"failure handler": outbox.OnFailure(func(context.Context, int, error) error { return nil }),
	} {
		if _, err := outbox.Open(t.Context(), g, "events", accept, opt); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("with a wrong %s: %v", cause, err)
		}
	}
	if _, err := outbox.Open[any](t.Context(), g, "events", nil); err == nil || !strings.Contains(err.Error(), "nil") {
		t.Errorf("with no function: %v", err)
	}
	if _, err := outbox.Open(t.Context(), g, "", accept); !errors.Is(err, onceward.ErrInvalidKey) {
		t.Errorf("with no name: %v", err)
	}
}

func TestGetTellsAnAbsentEventFromAPendingOne(t *testing.T) {
	box, err := outbox.Open[any](t.Context(), guardOnSQLite(t), "events", nil, outbox.Paused())
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	if _, err := box.Post(t.Context(), "e", outbox.ID("posted")); err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]outbox.State{"posted": outbox.StatePending, "other": outbox.StateAbsent} {
		if e, err := box.Get(t.Context(), id); err != nil || e.ID != id || e.State != want {
			t.Errorf("Get(%q) = %+v, %v", id, e, err)
		}
	}
}

func TestABadPostStoresNothing(t *testing.T) {
	box, err := outbox.Open[any](t.Context(), guardOnSQLite(t), "events", nil, outbox.Paused(), outbox.MaxEvent(100))
	if err != nil {
		t.Fatal(err)
	}
	defer box.Close()
	long := strings.Repeat("k", onceward.MaxKey+1)
	for name, c := range map[string]struct {
		event any
		opt   outbox.PostOption
		want  error
	}{
		"a large event":    {long, outbox.After(0), outbox.ErrTooLarge},
		"a rounded number": {int64(1<<62 + 1), outbox.After(0), outbox.ErrLossy},
		"invalid UTF-8":    {"\xff", outbox.After(0), outbox.ErrLossy},
		"an empty id":      {"e", outbox.ID(""), onceward.ErrInvalidKey},
		"a long id":        {"e", outbox.ID(long), onceward.ErrInvalidKey},
		"an empty key":     {"e", outbox.InOrder(""), onceward.ErrInvalidKey},
		"a long key":       {"e", outbox.InOrder(long), onceward.ErrInvalidKey},
	} {
		if _, err := box.Post(t.Context(), c.event, c.opt); !errors.Is(err, c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if stats, err := box.Stats(t.Context()); stats != (outbox.Stats{}) || err != nil {
		t.Errorf("Stats = %+v, %v", stats, err)
	}
}
