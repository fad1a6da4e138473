package journal_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/internal/crashfs"
)

func rewrite(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, errors.Join(err, os.WriteFile(path, change(data), 0o600)))
}

func noDamage(t *testing.T) journal.ReadOption {
	return journal.OnDamage(func(d journal.Damage) { t.Errorf("damage: %+v", d) })
}

func TestLeftoversOfACrashAreDroppedQuietly(t *testing.T) {
	dir := t.TempDir()
	leave(t, dir, "a", "torn off")
	rewrite(t, segments(t, dir)[0], func(b []byte) []byte { return append(b[:bytes.LastIndex(b, []byte("off"))], make([]byte, 5000)...) })
	for _, name := range []string{"00000000000000ff-0000000000000001.log", "notes.log", ".DS_Store"} {
		must(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	leave(t, dir, "b", "c")
	drain(t, dir, noDamage(t)).wantOnce(t, "a", "b", "c")
	if left := segments(t, dir); len(left) != 1 || filepath.Base(left[0]) != "notes.log" {
		t.Errorf("left %v", left)
	}
}

func TestAFlippedBitCostsOneEventAndIsReported(t *testing.T) {
	for _, whileOpen := range []bool{false, true} {
		dir := t.TempDir()
		leave(t, dir, "a", "victim", "b")
		file := segments(t, dir)[0]
		flip := sync.OnceFunc(func() {
			rewrite(t, file, func(b []byte) []byte { return bytes.Replace(b, []byte(`"victim"`), []byte(`"wictim"`), 1) })
		})
		if !whileOpen {
			flip()
		}
		var damage []journal.Damage
		g := up().answers(func(context.Context, string) error { flip(); return nil })
		j := open(t, dir, g, journal.Workers(1), journal.OnDamage(func(d journal.Damage) { damage = append(damage, d) }))
		must(t, errors.Join(j.Drain(t.Context()), j.Close()))
		g.wantOnce(t, "a", "b")
		if len(damage) != 1 || damage[0].File != filepath.Base(file) {
			t.Fatalf("reported %+v", damage)
		}
		if kept, err := os.ReadFile(filepath.Join(dir, damage[0].Copy)); !bytes.Contains(kept, []byte("wictim")) {
			t.Errorf("kept %q, %v", kept, err)
		}
	}
}

func TestAFullDiskRefusesPostsAndStillDrains(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		j := open(t, "j", down(), journal.FS(disk))
		post(t, j, "a")
		disk.SetCapacity(disk.Used() + 20)
		for range 3 {
			if _, err := j.Post(t.Context(), "refused"); !errors.Is(err, crashfs.ErrNoSpace) {
				t.Errorf("got %v", err)
			}
		}
		disk.SetCapacity(0)
		post(t, j, "b")

		full := disk.AfterPowerCut()
		full.SetCapacity(full.Used())
		g := up()
		j = open(t, "j", g, journal.FS(full), noDamage(t))
		must(t, j.Drain(t.Context()))
		time.Sleep(time.Minute)
		post(t, j, "c") // draining made room
		g.wantOnce(t, "a", "b", "c")
	})
}

func TestAFailedSyncIsNeverAcknowledged(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		j := open(t, "j", down(), journal.FS(disk))
		post(t, j, "a")
		failures := 0
		disk.Before(func(op crashfs.Op) error {
			if op == crashfs.Sync && failures == 0 {
				failures++
				return errInjected
			}
			return nil
		})
		if _, err := j.Post(t.Context(), "refused"); !errors.Is(err, errInjected) {
			t.Errorf("got %v", err)
		}
		post(t, j, "b")
		if files, _ := disk.List(""); len(files) != 2 {
			t.Errorf("the file was used again: %v", files)
		}
		drain(t, "j", journal.FS(disk.AfterKill())).wantOnce(t, "a", "b")
	})
}

func TestALoweredLimitRefusesOnlyNewPosts(t *testing.T) {
	dir, large := t.TempDir(), strings.Repeat("x", 500)
	leave(t, dir, large)
	limits := []journal.Option{journal.MaxBacklog(100), journal.MaxEvent(50)}
	j := open(t, dir, down(), limits...)
	if _, err := j.Post(t.Context(), "a"); !errors.Is(err, journal.ErrFull) {
		t.Errorf("got %v", err)
	}
	if _, err := j.Post(t.Context(), large); !errors.Is(err, journal.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	must(t, j.Close())
	g := up()
	j = open(t, dir, g, limits...)
	must(t, j.Drain(t.Context()))
	post(t, j, "a")
	g.wantOnce(t, large, "a")
}

var finished = flag.Int("finished", 50_000, "how many events finish behind a stuck one")

func TestAStuckEventPinsNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		const segment = 16 << 10
		j := open(t, "j", up().answers(func(_ context.Context, event string) error {
			if event == "stuck" {
				return errDown
			}
			return nil
		}), journal.FS(disk), journal.SegmentSize(segment))
		post(t, j, "stuck")
		for i := range *finished {
			post(t, j, strconv.Itoa(i))
			time.Sleep(time.Millisecond)
			if i%100 == 0 && disk.Used() > 4*segment {
				t.Fatalf("%d bytes after %d events", disk.Used(), i)
			}
		}
		time.Sleep(3 * time.Hour) // the last file goes by its age
		if disk.Used() > segment/2 {
			t.Errorf("%d bytes at rest", disk.Used())
		}
		drain(t, "j", journal.FS(disk.AfterPowerCut())).wantOnce(t, "stuck")
	})
}

func TestInspectSeesEveryPendingEventBesideAWriter(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir, up().answers(func(_ context.Context, event string) error {
		if event == "stuck" {
			return errDown
		}
		return nil
	}), journal.SegmentSize(2<<10))
	post(t, j, "stuck")
	ctx, stop := context.WithTimeout(t.Context(), time.Second)
	defer stop()
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for ctx.Err() == nil {
			_, _ = j.Post(ctx, "passing")
		}
	})
	for ctx.Err() == nil {
		s, err := journal.Inspect(t.Context(), dir, noDamage(t))
		must(t, err)
		seen := false
		for e, err := range s.List(t.Context()) {
			must(t, err)
			seen = seen || e.ID == "stuck"
		}
		must(t, s.Close())
		if !seen {
			t.Fatal("the stuck event was missed")
		}
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	taken := t.TempDir()
	open(t, taken, up())
	for want, tc := range map[string]struct {
		dir string
		opt journal.Option
	}{
		"name is empty":   {"", journal.Paused()},
		"another writer":  {taken, journal.Paused()},
		"not a directory": {filepath.Join(taken, "lock", "sub"), journal.Paused()},
		"workers":         {t.TempDir(), journal.Workers(0)},
		"failure handler": {t.TempDir(), journal.OnFailure(func(context.Context, int, error) error { return nil })},
	} {
		if _, err := journal.Open(t.Context(), tc.dir, up().process, tc.opt); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// After a kill, a copy that was never synced reads as well as any other.
func TestAnUnsyncedCopyDoesNotFreeItsOriginal(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		g := down()
		j := open(t, "j", g, journal.FS(disk), journal.SegmentSize(200), journal.Backoff(time.Hour, time.Hour))
		post(t, j, "stuck")
		g.answers(nil)
		post(t, j, strings.Fields(strings.Repeat("passing ", 20))...)
		var kills []*crashfs.FS
		disk.Before(func(op crashfs.Op) error {
			if op == crashfs.Sync {
				kills = append(kills, disk.AfterKill())
			}
			return nil
		})
		time.Sleep(time.Second)
		must(t, j.Close())
		for _, next := range kills {
			open(t, "j", down(), journal.FS(next), journal.Paused())
			time.Sleep(time.Second)
			for range 20 {
				if drain(t, "j", journal.FS(next.AfterPowerCut())).got["stuck"] != 1 {
					t.Fatal("the stuck event is lost")
				}
			}
		}
	})
}
