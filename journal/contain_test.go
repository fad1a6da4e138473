package journal_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/internal/crashfs"
)

type logbook struct {
	mu    sync.Mutex
	lines bytes.Buffer
}

func (l *logbook) option() journal.Option {
	return journal.Logger(slog.New(slog.NewTextHandler(l, nil)))
}

func (l *logbook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.Write(p)
}

func (l *logbook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lines.String()
}

func postLater(t *testing.T, j *journal.Journal[string], events ...string) {
	t.Helper()
	for _, e := range events {
		_, err := j.Post(t.Context(), e, journal.ID(e), journal.NoWait())
		must(t, err)
	}
}

func TestAttemptsThatIgnoreTheirContextAreNamed(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		log := new(logbook)
		j := open(t, "j", up().answers(func(ctx context.Context, event string) error {
			if event == "polite" {
				return hang(ctx, event)
			}
			time.Sleep(time.Hour)
			return nil
		}), journal.FS(disk), log.option())
		post(t, j, "polite")
		for i := range 16 {
			postLater(t, j, fmt.Sprint("deaf-", i))
		}
		time.Sleep(time.Minute)
		if text := log.String(); strings.Count(text, "id=deaf-") != 16 || strings.Contains(text, "polite") {
			t.Errorf("the log has:\n%s", text)
		}
	})
}

type brokenWriter struct{}

func (brokenWriter) Write([]byte) (int, error) { panic("no log") }

// exiting is a codec that ends the goroutine which decodes.
type exiting struct{ exactJSON }

func (exiting) Unmarshal([]byte, any) error { runtime.Goexit(); return nil }

func TestTheUsersCodeCannotEndTheProcess(t *testing.T) {
	for name, tc := range map[string]struct {
		answer func(context.Context, string) error
		opt    journal.Option
	}{
		"a logger":          {refuse, journal.Logger(slog.New(slog.NewTextHandler(brokenWriter{}, nil)))},
		"a failure handler": {refuse, journal.OnFailure(func(context.Context, string, error) error { panic("no handler") })},
		"a nil error":       {func(context.Context, string) error { return (*fs.PathError)(nil) }, journal.Workers(1)},
		"a codec":           {nil, journal.Encoding(exiting{})},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, disk *crashfs.FS) {
				j := open(t, "j", up(), journal.FS(disk), journal.Paused())
				post(t, j, "a", "b")
				must(t, j.Close())
				j = open(t, "j", up().answers(tc.answer), journal.FS(disk), tc.opt)
				time.Sleep(time.Minute)
				if s := j.Stats(); s.Failed != 2 {
					t.Errorf("got %+v", s)
				}
			})
		})
	}
}

func TestADamageHandlerThatPanicsCostsNoOtherEvent(t *testing.T) {
	dir := t.TempDir()
	leave(t, dir, "victim", "b")
	rewrite(t, segments(t, dir)[0], func(b []byte) []byte { return bytes.Replace(b, []byte(`"victim"`), []byte(`"wictim"`), 1) })
	drain(t, dir, journal.OnDamage(func(journal.Damage) { panic("no handler") })).wantOnce(t, "b")
}

func TestAFileSystemThatPanicsStopsOnlyTheJournal(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		j := open(t, "j", up(), journal.FS(disk))
		post(t, j, "its mark is written in the background")
		disk.Before(func(crashfs.Op) error { panic("no disk") })
		time.Sleep(time.Minute)
		_, err := j.Post(t.Context(), "refused")
		if text := fmt.Sprint(errors.Join(err, j.Ready(t.Context()))); strings.Count(text, "no disk") != 2 {
			t.Errorf("got %s", text)
		}
	})
}

func TestEachOverdueAttemptIsNamedOnceAndInTime(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		log := new(logbook)
		j := open(t, "j", up().answers(func(_ context.Context, event string) error {
			if event != "quick" {
				time.Sleep(time.Hour)
			}
			return nil
		}), journal.FS(disk), journal.Timeout(9*time.Second), log.option())
		wantNamed := func(after time.Duration, want int) {
			t.Helper()
			time.Sleep(after)
			if got := strings.Count(log.String(), "ignores its context"); got != want {
				t.Fatalf("want %d named, and the log has:\n%s", want, log)
			}
		}
		for _, event := range []string{"quick", "first", "second", "quick"} { // at 0, 2, 4 and 6 s
			postLater(t, j, event)
			wantNamed(2*time.Second, 0)
		}
		wantNamed(3*time.Second, 0)
		wantNamed(2*time.Second, 1)
		wantNamed(2*time.Second, 2)
		wantNamed(time.Minute, 2)
		postLater(t, j, "after a pause")
		wantNamed(11*time.Second, 3)
	})
}
