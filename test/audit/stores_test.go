// Package audit_test runs the audit trail over each kind of store.
package audit_test

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/test/connect"
)

func TestTrailOnMemory(t *testing.T) {
	t.Parallel()
	runCases(t, memstore.New())
}

func TestTrailOnSQLite(t *testing.T) {
	t.Parallel()
	runCases(t, connect.SQLite(t, filepath.Join(t.TempDir(), "onceward.db")))
}

func TestTrailOnPostgreSQL(t *testing.T) {
	t.Parallel()
	runCases(t, connect.PostgreSQL(t, testserver.Postgres(t).DSN))
}

func TestTrailOnRedis(t *testing.T) {
	t.Parallel()
	runCases(t, connect.Redis(t, testserver.Redis(t).URL))
}

// A scene is an empty store, and a Guard on it.
type scene struct {
	*testing.T
	store onceward.Store
	guard *onceward.Guard
	trail *audit.Trail
}

func runCases(t *testing.T, store onceward.Store) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			s := scene{T: t, store: store}
			for _, rec := range s.records(onceward.Query{}) {
				_, err := store.Delete(t.Context(), rec.Name, rec.Key, rec.Version)
				s.check(err)
			}
			run(s.on(store))
		})
	}
}

// on returns the scene of another process, which reaches the store through link.
func (s scene) on(link onceward.Store, opts ...onceward.Option) scene {
	g, err := onceward.New(link, append(opts, onceward.Logger(nil))...)
	s.check(err)
	s.guard, s.trail = g, audit.Of(g)
	return s
}

func (s scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scene) records(q onceward.Query) (all []onceward.Record) {
	for cursor, more := "", true; more; more = cursor != "" {
		page, next, err := s.store.List(s.Context(), q, cursor)
		s.check(err)
		all, cursor = append(all, page...), next
	}
	return all
}

func entry(key, reason string) audit.Entry {
	return audit.Entry{Actor: "ann", Via: audit.CLI, Action: audit.Resolve, Subject: audit.Key("charge", key), Reason: reason}
}

func (s scene) write(entries ...audit.Entry) {
	s.Helper()
	s.check(errors.Join(s.trail.DoAll(s.Context(), entries, func() []error { return nil })...))
}

// list calls between after each page.
func (s scene) list(f audit.Filter, limit int, between func()) (all []audit.Entry) {
	s.Helper()
	for cursor, more := "", true; more; more = cursor != "" {
		page, next, err := s.trail.Page(s.Context(), f, cursor, limit)
		s.check(err)
		if len(page) > limit {
			s.Fatalf("a page has %d entries, over its limit of %d", len(page), limit)
		}
		all, cursor = append(all, page...), next
		between()
	}
	return all
}

func (s scene) all() []audit.Entry { return s.list(audit.Filter{}, 1000, func() {}) }

func (s scene) history(key string) []audit.Entry {
	s.Helper()
	entries, err := s.trail.History(s.Context(), audit.Key("charge", key))
	s.check(err)
	return entries
}

func (s scene) wantReasons(entries []audit.Entry, want ...string) {
	s.Helper()
	var got []string
	for _, e := range entries {
		got = append(got, e.Reason)
	}
	if !slices.Equal(got, want) {
		s.Errorf("the reasons are %q, want %q", got, want)
	}
}

func (s scene) doubt(key string) onceward.Entry {
	s.Helper()
	call, err := s.guard.Begin(s.Context(), "charge", key)
	s.check(err)
	call.Doubt("no answer")
	return s.get(key)
}

func (s scene) get(key string) onceward.Entry {
	s.Helper()
	e, err := s.guard.Get(s.Context(), "charge", key)
	s.check(err)
	return e
}

var errCut = errors.New("the link was cut")

// A badLink fails one write, the nth, which reaches the store if applied is set.
type badLink struct {
	onceward.Store
	nth     int64
	applied bool
	writes  atomic.Int64
}

func (l *badLink) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if l.writes.Add(1) != l.nth {
		return l.Store.Swap(ctx, old, rec)
	}
	if l.applied {
		_, _ = l.Store.Swap(ctx, old, rec)
	}
	return onceward.Record{}, errCut
}
