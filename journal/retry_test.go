package journal_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/internal/crashfs"
)

// inMemory runs a test on fake time and a fake disk.
func inMemory(t *testing.T, test func(t *testing.T, disk *crashfs.FS)) {
	synctest.Test(t, func(t *testing.T) { test(t, crashfs.New(1)) })
}

func TestDelayStaysCapped(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		var times []time.Time
		j := open(t, "j", up().answers(func(ctx context.Context, _ string) error {
			times = append(times, time.Now())
			if a := journal.AttemptFrom(ctx); a.ID != "a" || a.Number != len(times) {
				t.Errorf("attempt %d is %+v", len(times), a)
			}
			if len(times) <= 100 {
				return errDown
			}
			return nil
		}), journal.FS(disk))
		if r := post(t, j, "a"); r.State != journal.StatePending || !errors.Is(r.Err, errDown) {
			t.Errorf("got %+v", r)
		}
		must(t, j.Drain(t.Context()))
		for i := 1; i < len(times); i++ {
			if d := times[i].Sub(times[i-1]); d > 30*time.Second || (i == 1 && d > time.Second) || (i > 10 && d < 15*time.Second) {
				t.Errorf("retry %d came after %v", i, d)
			}
		}
	})
}

func TestAnOutageGetsATrickleAndItsEndFullSpeed(t *testing.T) {
	if testing.Short() {
		t.Skip("takes long")
	}
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		const backlog, workers = 100_000, 8
		g := down()
		j := open(t, "j", g, journal.FS(disk), journal.Workers(workers))
		for i := range backlog {
			post(t, j, strconv.Itoa(i))
		}
		time.Sleep(10 * time.Minute)
		if n := g.tried() - backlog; n < 600 || n > 1300 {
			t.Errorf("%d retries in 600 s", n)
		}
		if s := j.Stats(); s.Pending != backlog || s.OldestPending != 10*time.Minute {
			t.Errorf("got %+v", s)
		}

		var running atomic.Int32
		g.answers(func(context.Context, string) error {
			defer running.Add(-1)
			if running.Add(1) > workers {
				t.Error("too many attempts at once")
			}
			time.Sleep(time.Millisecond)
			return nil
		})
		back := time.Now()
		must(t, j.Drain(t.Context()))
		if d := time.Since(back); d > backlog/workers*time.Millisecond+2*time.Second {
			t.Errorf("drained in %v", d)
		}
	})
}

func hang(ctx context.Context, _ string) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestPostersStopWaitingForATargetThatTimesOut(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		g := up().answers(hang)
		j := open(t, "j", g, journal.FS(disk), journal.Timeout(time.Second))
		post(t, j, "a", "b", "c")
		began := time.Now()
		if r := post(t, j, "d"); r.State != journal.StatePending || time.Since(began) > 0 {
			t.Errorf("got %+v after %v", r, time.Since(began))
		}
		g.answers(nil)
		must(t, j.Drain(t.Context()))
		if r := post(t, j, "e"); r.State != journal.StateDone {
			t.Errorf("got %+v", r)
		}
		g.wantOnce(t, "a", "b", "c", "d", "e")
	})
}

func TestADurableEventOutlivesItsPostersContext(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		g := up()
		j := open(t, "j", g, journal.FS(disk))
		ctx, cancel := context.WithCancel(t.Context())
		disk.Before(func(crashfs.Op) error { cancel(); return nil })
		if r, err := j.Post(ctx, "a"); err != nil || r.State != journal.StatePending || r.ID == "" {
			t.Errorf("got %+v, %v", r, err)
		}
		if _, err := j.Post(ctx, "b"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		must(t, j.Drain(t.Context()))
		g.wantOnce(t, "a")
	})
}

func TestCloseLeavesEventsPending(t *testing.T) {
	for _, g := range []*target{down(), up().answers(hang)} {
		inMemory(t, func(t *testing.T, disk *crashfs.FS) {
			j := open(t, "j", g, journal.FS(disk), journal.MaxAttempts(2))
			go post(t, j, "by its poster")
			_, err := j.Post(t.Context(), "in the background", journal.NoWait())
			must(t, err)
			synctest.Wait()
			began := time.Now()
			must(t, j.Close())
			if _, err := j.Post(t.Context(), "late"); !errors.Is(err, journal.ErrClosed) || time.Since(began) > 0 {
				t.Errorf("got %v after %v", err, time.Since(began))
			}
			drain(t, "j", journal.FS(disk)).wantOnce(t, "by its poster", "in the background")
			drain(t, "j", journal.FS(disk)).wantOnce(t)
		})
	}
}

func TestRetriesSeeWhatWasPosted(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		var seen []string
		j, err := journal.Open(t.Context(), "j", func(_ context.Context, event []byte) error {
			seen = append(seen, string(event))
			clear(event)
			if len(seen) == 1 {
				return errDown
			}
			return nil
		}, journal.FS(disk))
		must(t, err)
		defer j.Close()
		event := []byte("\xffraw")
		_, err = j.Post(t.Context(), event)
		must(t, err)
		if string(event) != "\xffraw" || string(entries(t, j)[0].Data) != "\xffraw" {
			t.Errorf("the caller has %q, and the journal %+v", event, entries(t, j))
		}
		clear(event)
		must(t, j.Drain(t.Context()))
		if len(seen) != 2 || seen[0] != "\xffraw" || seen[1] != seen[0] {
			t.Errorf("got %q", seen)
		}
	})
}

func TestTheTargetsReturnDoesNotCutARestShort(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		g := up().answers(func(context.Context, string) error { return backoff.NotBefore(time.Hour, errDown) })
		j := open(t, "j", g, journal.FS(disk))
		for i := range 10 {
			post(t, j, strconv.Itoa(i))
		}
		g.answers(nil)
		post(t, j, "back")
		time.Sleep(59 * time.Minute)
		g.wantOnce(t, "back")
		time.Sleep(2 * time.Minute)
		if s := j.Stats(); s.Pending != 0 {
			t.Errorf("got %+v", s)
		}
	})
}
