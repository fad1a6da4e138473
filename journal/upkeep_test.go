package journal_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/internal/crashfs"
)

func refuse(context.Context, string) error { return onceward.Permanent(errDown) }

func TestTheLostEndOfAnOlderFileIsReported(t *testing.T) {
	for how, harm := range map[string]func(kept, end []byte) []byte{
		"overwritten": func(kept, end []byte) []byte { return append(kept, bytes.Repeat([]byte{7}, len(end))...) },
		"cut short":   func(kept, _ []byte) []byte { return kept },
	} {
		for _, size := range []int64{150, 1 << 20} { // the next file is of the same run, or the next
			dir := t.TempDir()
			j := open(t, dir, up(), journal.Paused(), journal.SegmentSize(size))
			post(t, j, "a", "victim"+strings.Repeat(".", 100), "b")
			must(t, j.Close())
			leave(t, dir, "c")
			rewrite(t, segments(t, dir)[0], func(b []byte) []byte {
				at := bytes.Index(b, []byte("victim"))
				return harm(b[:at], b[at:])
			})
			reports := 0
			got := drain(t, dir, journal.OnDamage(func(journal.Damage) { reports++ })).got
			if reports != 1 || got["a"] != 1 || got["c"] != 1 {
				t.Errorf("%s, in files of %d bytes: %d reports, and the target got %v", how, size, reports, got)
			}
		}
	}
}

func TestFailingWritesDoNotUndoADiscard(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		j := open(t, "j", up(), journal.FS(disk), journal.Paused())
		post(t, j, "discarded", "kept"+strings.Repeat(".", 5000))
		must(t, j.Close())
		j = open(t, "j", up().answers(refuse), journal.FS(disk), journal.SegmentSize(1000), journal.SegmentAge(time.Second))
		must(t, errors.Join(j.Drain(t.Context()), j.Discard(t.Context(), "discarded")))
		time.Sleep(time.Minute)
		post(t, j, "its mark cannot be written")
		disk.Before(func(op crashfs.Op) error {
			if op == crashfs.Sync {
				return errInjected
			}
			return nil
		})
		time.Sleep(time.Minute)
		disk.Before(nil)
		must(t, j.Close())
		drain(t, "j", journal.FS(disk)).wantOnce(t)
	})
}

func TestAnAttemptThatHangsDoesNotHideTheTargetsReturn(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		g := up().answers(func(context.Context, string) error { time.Sleep(time.Hour); return errDown })
		j := open(t, "j", g, journal.FS(disk), journal.Timeout(time.Second))
		_, err := j.Post(t.Context(), "deaf", journal.NoWait())
		must(t, err)
		synctest.Wait()
		g.answers(hang)
		post(t, j, "a", "b", "c")
		g.answers(nil)
		time.Sleep(10 * time.Second)
		g.wantOnce(t, "a", "b", "c")
	})
}

func TestCloseDuringTheFailureHandlerLeavesTheEventPending(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		j := open(t, "j", up().answers(refuse), journal.FS(disk), journal.OnFailure(func(ctx context.Context, e string, _ error) error {
			return hang(ctx, e)
		}))
		go post(t, j, "a")
		synctest.Wait()
		must(t, j.Close())
		for _, err := range j.List(t.Context()) {
			if !errors.Is(err, journal.ErrClosed) {
				t.Errorf("List gave %v", err)
			}
		}
		drain(t, "j", journal.FS(disk)).wantOnce(t, "a")
	})
}

func TestShortRunsDoNotPileUpFiles(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		j := open(t, "j", up(), journal.FS(disk), journal.Paused())
		post(t, j, "a")
		for range 300 {
			must(t, j.Close())
			j = open(t, "j", up(), journal.FS(disk), journal.Paused())
			if files, _ := disk.List(""); len(files) > 40 {
				t.Fatalf("%d files", len(files))
			}
		}
		must(t, j.Close())
		drain(t, "j", journal.FS(disk), noDamage(t)).wantOnce(t, "a")
	})
}

func TestMemoryLetsGoOfFinishedEvents(t *testing.T) {
	heap := func() int64 {
		var m runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		const events = 30_000
		j := open(t, "j", up(), journal.FS(disk))
		for range events {
			post(t, j, "a")
		}
		open := heap()
		held, _ := disk.Open("", func() string { names, _ := disk.List(""); return names[0] }()) // keeps the file's bytes
		must(t, j.Close())
		if each := (open - heap()) / events; each > 16 {
			t.Errorf("%d bytes for each finished event", each)
		}
		runtime.KeepAlive(held)
	})
}

func TestTheFolderStaysOursAfterAChdirOrADeletedLockFile(t *testing.T) {
	home := t.TempDir()
	t.Chdir(home)
	j := open(t, "events", up(), journal.Paused())
	t.Chdir(t.TempDir())
	post(t, j, "a")

	dir := filepath.Join(home, "events")
	must(t, os.Remove(filepath.Join(dir, "lock")))
	if _, err := journal.Open(t.Context(), dir, up().process); !errors.Is(err, journal.ErrLocked) {
		t.Errorf("got %v", err)
	}
	must(t, j.Close())
	drain(t, dir).wantOnce(t, "a")
}
