// Package outbox_test runs package outbox against real databases.
package outbox_test

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"log/slog"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/test/connect"
)

// patience bounds each wait.
const patience = time.Minute

// A scene is one test's tables.
type scene struct {
	*testing.T
	database connect.Database
}

// A replica is one process's view of them.
type replica struct {
	*onceward.Guard
	db *sql.DB
}

func (s scene) replica(opts ...onceward.Option) replica {
	s.Helper()
	store, db := s.database.Open(s)
	g, err := onceward.New(store, append([]onceward.Option{onceward.Logger(nil)}, opts...)...)
	s.must(err)
	return replica{g, db}
}

func (s scene) open(r replica, process func(context.Context, string) error, opts ...outbox.Option) *outbox.Outbox[string] {
	s.Helper()
	return openAs(s, r, process, opts...)
}

func openAs[E any](s scene, r replica, process func(context.Context, E) error, opts ...outbox.Option) *outbox.Outbox[E] {
	s.Helper()
	opts = append([]outbox.Option{outbox.Backoff(2*time.Millisecond, 20*time.Millisecond)}, opts...)
	box, err := outbox.Open(s.Context(), r.Guard, "events", process, opts...)
	s.must(err)
	s.Cleanup(func() { s.must(box.Close()) })
	return box
}

func (s scene) post(box *outbox.Outbox[string], event string, opts ...outbox.PostOption) string {
	s.Helper()
	id, err := box.Post(s.Context(), event, opts...)
	s.must(err)
	return id
}

func (s scene) begin(r replica) *sql.Tx {
	s.Helper()
	tx, err := r.db.BeginTx(s.Context(), nil)
	s.must(err)
	s.Cleanup(func() { _ = tx.Rollback() })
	return tx
}

func (s scene) postTx(box *outbox.Outbox[string], tx *sql.Tx, event string, opts ...outbox.PostOption) {
	s.Helper()
	_, err := box.PostTx(s.Context(), tx, event, opts...)
	s.must(err)
}

func (s scene) drain(box interface{ Drain(context.Context) error }) {
	s.Helper()
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	defer cancel()
	s.must(box.Drain(ctx))
}

func (s scene) list(box *outbox.Outbox[string], states ...outbox.State) (entries []outbox.Entry) {
	s.Helper()
	for e, err := range box.List(s.Context(), states...) {
		s.must(err)
		entries = append(entries, e)
	}
	return entries
}

func (s scene) find(box *outbox.Outbox[string], id string) outbox.Entry {
	s.Helper()
	e, err := box.Get(s.Context(), id)
	s.must(err)
	return e
}

// sql runs a statement in which $outbox stands for the outbox's table.
func (s scene) sql(r replica, statement string) {
	s.Helper()
	_, err := r.db.ExecContext(s.Context(), strings.ReplaceAll(statement, "$outbox", s.database.Table+"_outbox"))
	s.must(err)
}

func (s scene) rows(r replica) (n int) {
	s.Helper()
	s.must(r.db.QueryRowContext(s.Context(), "SELECT count(*) FROM "+s.database.Table+"_outbox").Scan(&n))
	return n
}

func (s scene) eventually(what string, done func() bool) {
	s.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("still waiting until %s", what)
		}
	}
}

func (s scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// A target keeps the events that reach it.
type target struct {
	mu     sync.Mutex
	events []string // under mu
}

func (t *target) take(_ context.Context, event string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events = append(t.events, event)
	return nil
}

func (t *target) got() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.events)
}

func (s scene) want(t *target, events ...string) {
	s.Helper()
	if got := t.got(); !slices.Equal(got, events) {
		s.Fatalf("the target got %.40q, want %.40q", got, events)
	}
}

func (s scene) wantInAnyOrder(t *target, events ...string) {
	s.Helper()
	if got := slices.Sorted(slices.Values(t.got())); !slices.Equal(got, slices.Sorted(slices.Values(events))) {
		s.Fatalf("the target got %.40q, want %.40q", got, events)
	}
}

func numbered(prefix string, n int) (events []string) {
	for i := range n {
		events = append(events, fmt.Sprint(prefix, i))
	}
	return events
}

// play runs each check on tables of its own.
func play(t *testing.T, d connect.Database, checks ...func(scene)) {
	for _, check := range checks {
		name := runtime.FuncForPC(reflect.ValueOf(check).Pointer()).Name()
		t.Run(strings.TrimPrefix(filepath.Ext(name), "."), func(t *testing.T) {
			t.Parallel()
			check(scene{t, d.Fresh(t)})
		})
	}
}

// A logBook keeps the messages of a logger.
type logBook struct{ target }

func (l *logBook) Write(line []byte) (int, error) {
	return len(line), l.take(context.Background(), string(line))
}

func (l *logBook) option() onceward.Option {
	return onceward.Logger(slog.New(slog.NewTextHandler(l, nil)))
}

func (l *logBook) has(text string) bool { return strings.Contains(strings.Join(l.got(), ""), text) }

func newKey() []byte {
	key := make([]byte, 32)
	_, _ = rand.Read(key)
	return key
}
