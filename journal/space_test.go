package journal_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/internal/crashfs"
)

func TestABacklogThatFillsItsTargetsDiskStillDrains(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes 50 MiB")
	}
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		disk.SetCapacity(32 << 20)
		g := down()
		j := open(t, "j", g, journal.FS(crashfs.Gauged{FS: disk}), journal.Workers(1))
		var err error
		for n := 0; err == nil; n++ {
			_, err = j.Post(t.Context(), fmt.Sprint(n, strings.Repeat(".", 16000)), journal.NoWait())
		}
		if ready := j.Ready(t.Context()); !errors.Is(err, journal.ErrFull) || !errors.Is(ready, journal.ErrFull) {
			t.Errorf("Post gave %v, and Ready %v", err, ready)
		}
		time.Sleep(time.Minute) // the first events are tried, and so go last

		// In all, the target needs twice the room that is left.
		database, err := disk.Create("", "database")
		must(t, err)
		var starved atomic.Bool
		g.answers(func(context.Context, string) error {
			time.Sleep(10 * time.Millisecond)
			if _, err := database.Write(make([]byte, 12000)); err != nil {
				starved.Store(true)
				return err
			}
			return nil
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		must(t, j.Drain(ctx))
		if starved.Load() {
			t.Error("the target met a full disk")
		}
		_, err = database.Write(make([]byte, 31<<20-disk.Used()))
		must(t, errors.Join(err, j.Ready(t.Context())))
		post(t, j, "a small backlog fits in the reserve")
	})
}

func TestReadinessFollowsTheDiskWithNoPosts(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		j := open(t, "j", up(), journal.FS(disk))
		disk.SetCapacity(1)
		if _, err := j.Post(t.Context(), "a"); err == nil || !errors.Is(j.Ready(t.Context()), crashfs.ErrNoSpace) {
			t.Errorf("Post gave %v, and Ready %v", err, j.Ready(t.Context()))
		}
		disk.SetCapacity(0)
		must(t, j.Ready(t.Context()))
		post(t, j, "b")
		drain(t, "j", journal.FS(disk.AfterPowerCut()), noDamage(t))
	})
}

func TestAnEventOverTheWholeBacklogIsTooLarge(t *testing.T) {
	if err := offer(t, strings.Repeat(".", 100), journal.MaxBacklog(100)); !errors.Is(err, journal.ErrTooLarge) || !errors.Is(err, journal.ErrFull) {
		t.Errorf("got %v", err)
	}
}
