package journal_test

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/onceward/onceward/journal"
)

var errDown = errors.New("the target is down")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A target takes events, and answers as it was last told to.
type target struct {
	mu       sync.Mutex
	answer   func(ctx context.Context, event string) error
	attempts int
	got      map[string]int
}

func up() *target { return &target{got: map[string]int{}} }

func down() *target {
	return up().answers(func(context.Context, string) error { return errDown })
}

func (g *target) answers(answer func(context.Context, string) error) *target {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.answer = answer
	return g
}

func (g *target) process(ctx context.Context, event string) error {
	g.mu.Lock()
	g.attempts++
	answer := g.answer
	g.mu.Unlock()
	if answer != nil {
		if err := answer(ctx, event); err != nil {
			return err
		}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.got[event]++
	return nil
}

func (g *target) tried() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.attempts
}

func (g *target) wantOnce(t *testing.T, events ...string) {
	t.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()
	want := map[string]int{}
	for _, e := range events {
		want[e] = 1
	}
	if !maps.Equal(g.got, want) {
		t.Errorf("the target got %v, want %v", g.got, want)
	}
}

func open(t *testing.T, dir string, g *target, opts ...journal.Option) *journal.Journal[string] {
	t.Helper()
	j, err := journal.Open(t.Context(), dir, g.process, append([]journal.Option{journal.Logger(nil)}, opts...)...)
	must(t, err)
	t.Cleanup(func() { j.Close() })
	return j
}

// post gives each event itself as its id, and returns the last receipt.
func post(t *testing.T, j *journal.Journal[string], events ...string) (r journal.Receipt) {
	t.Helper()
	for _, e := range events {
		var err error
		r, err = j.Post(t.Context(), e, journal.ID(e[:min(len(e), 20)]))
		must(t, err)
	}
	return r
}

// leave closes a journal with these events pending.
func leave(t *testing.T, dir string, events ...string) {
	t.Helper()
	j := open(t, dir, up(), journal.Paused())
	post(t, j, events...)
	must(t, j.Close())
}

// drain delivers a journal's events to a new target.
func drain(t *testing.T, dir string, opts ...journal.Option) *target {
	t.Helper()
	g := up()
	j := open(t, dir, g, opts...)
	must(t, errors.Join(j.Drain(t.Context()), j.Close()))
	return g
}

func entries[E any](t *testing.T, j *journal.Journal[E]) (all []journal.Entry) {
	t.Helper()
	for e, err := range j.List(t.Context()) {
		must(t, err)
		all = append(all, e)
	}
	return all
}

func segments(t *testing.T, dir string) []string {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*.log"))
	must(t, err)
	slices.Sort(files)
	return files
}
