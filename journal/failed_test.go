package journal_test

import (
	"context"
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/journal"
	"github.com/onceward/onceward/journal/internal/crashfs"
)

func misbehave(_ context.Context, event string) error {
	switch event {
	case "permanent":
		return onceward.Permanent(errors.New("no such account"))
	case "panic":
		panic("oops")
	case "exit":
		runtime.Goexit()
	}
	return errDown
}

func TestFailedEventsAreKeptUntilRetriedOrDiscarded(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		j := open(t, "j", up().answers(misbehave), journal.FS(disk), journal.MaxAttempts(3))
		if r := post(t, j, "tired", "panic", "permanent"); r.State != journal.StateFailed {
			t.Errorf("got %+v", r)
		}
		_, err := j.Post(t.Context(), "exit", journal.ID("exit"), journal.NoWait())
		must(t, errors.Join(err, j.Drain(t.Context()), j.Close()))

		g := up()
		j = open(t, "j", g, journal.FS(disk))
		time.Sleep(time.Hour)
		reasons := map[string]string{"tired": "after 3 attempts", "panic": "oops", "permanent": "no such account", "exit": "goroutine"}
		for _, e := range entries(t, j) {
			if e.State != journal.StateFailed || !strings.Contains(e.Reason, reasons[e.ID]) {
				t.Errorf("got %+v", e)
			}
		}
		if err := j.Discard(t.Context(), "panic", "unknown"); !errors.Is(err, journal.ErrNotFailed) || j.Stats().Failed != 4 {
			t.Errorf("got %v, and %+v", err, j.Stats())
		}
		must(t, errors.Join(j.Retry(t.Context(), "tired", "exit"), j.Drain(t.Context()), j.Discard(t.Context(), "panic")))
		g.wantOnce(t, "tired", "exit")
		if left := entries(t, open(t, "j", up(), journal.FS(disk.AfterPowerCut()))); len(left) != 1 || left[0].ID != "permanent" {
			t.Errorf("left %+v", left)
		}
	})
}

func TestFailureHandlerFinishesAnEvent(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		handled := map[string]error{}
		j := open(t, "j", up().answers(misbehave), journal.FS(disk), journal.OnFailure(func(ctx context.Context, event string, cause error) error {
			handled[journal.AttemptFrom(ctx).ID] = cause
			if event == "panic" {
				return errors.New("no mail either")
			}
			return nil
		}))
		post(t, j, "permanent", "panic")
		left := entries(t, j)
		if handled["permanent"] == nil || handled["panic"] == nil || len(left) != 1 || !strings.Contains(left[0].Reason, "no mail either") {
			t.Errorf("handled %v, and left %+v", handled, left)
		}
	})
}

func TestAnEventThatNoLongerDecodesIsSetAside(t *testing.T) {
	dir := t.TempDir()
	old, err := journal.Open(t.Context(), dir, func(context.Context, any) error { return nil }, journal.Paused())
	must(t, err)
	for _, event := range []any{"a", 42, "b"} {
		_, err := old.Post(t.Context(), event)
		must(t, err)
	}
	must(t, old.Close())
	drain(t, dir).wantOnce(t, "a", "b")
	if left := entries(t, open(t, dir, up())); len(left) != 1 || string(left[0].Data) != "42" || !strings.Contains(left[0].Reason, "decode") {
		t.Errorf("left %+v", left)
	}
}

func TestAnEventThatKillsTheProcessIsParkedAlone(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		j := open(t, "j", up(), journal.FS(disk), journal.Paused())
		post(t, j, "a", "b", "killer", "c")
		must(t, j.Close())
		for start := 1; start < 10; start++ {
			var died *crashfs.FS
			j = open(t, "j", up().answers(func(_ context.Context, event string) error {
				time.Sleep(time.Second)
				if event == "killer" {
					died = disk.AfterPowerCut()
				}
				time.Sleep(time.Second)
				return nil
			}), journal.FS(disk))
			must(t, j.Drain(t.Context()))
			synctest.Wait()
			if died == nil {
				if left := entries(t, j); start != 5 || len(left) != 1 || left[0].ID != "killer" {
					t.Errorf("start %d left %+v", start, left)
				}
				return
			}
			must(t, j.Close())
			disk = died
			must(t, open(t, "j", up(), journal.FS(disk), journal.Paused()).Close()) // an operator looks in
		}
		t.Error("it was never parked")
	})
}

func TestAFailedEventStaysFailedWhenCopiedForward(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		g := up().answers(misbehave)
		j := open(t, "j", g, journal.FS(disk), journal.SegmentSize(200))
		post(t, j, "permanent")
		first, _ := disk.List("")
		g.answers(nil)
		post(t, j, strings.Fields(strings.Repeat("passing ", 50))...)
		time.Sleep(time.Second)
		if now, _ := disk.List(""); now[0] == first[0] {
			t.Fatal("the first file is still there")
		}
		drain(t, "j", journal.FS(disk.AfterPowerCut())).wantOnce(t)
	})
}

func TestOneFailedEventCostsOneRead(t *testing.T) {
	inMemory(t, func(t *testing.T, disk *crashfs.FS) {
		j := open(t, "j", up().answers(refuse), journal.FS(disk))
		for i := range 1000 {
			post(t, j, strconv.Itoa(i))
		}
		post(t, j, "twin", "twin", "twin")
		for _, ids := range [][]string{{"1", "2", "3"}, {"4", "5", "6"}} { // as they failed, and after a restart
			var reads atomic.Int32
			disk.Before(func(op crashfs.Op) error {
				if op == crashfs.Read {
					reads.Add(1)
				}
				return nil
			})
			found, err := inside.FindInJournal[journal.Entry](t.Context(), j, ids[0])
			must(t, errors.Join(err, j.Discard(t.Context(), ids[1]), j.Retry(t.Context(), ids[2])))
			if n := reads.Load(); n > 4 || len(found) != 1 || found[0].ID != ids[0] { // the retry's attempt reads too
				t.Errorf("%d reads, and got %+v", n, found)
			}
			must(t, errors.Join(j.Drain(t.Context()), j.Close()))
			j = open(t, "j", up().answers(refuse), journal.FS(disk))
		}
		must(t, j.Discard(t.Context(), "twin", "3", "twin"))
		if found, _ := inside.FindInJournal[journal.Entry](t.Context(), j, "twin"); len(found) > 0 || j.Stats().Failed != 997 {
			t.Errorf("got %+v", j.Stats())
		}
	})
}

func TestPendingEventsCanBeIndexed(t *testing.T) {
	dir := t.TempDir()
	leave(t, dir, "old", "twin")
	j := open(t, dir, up(), journal.Paused(), inside.IndexPending.(journal.Option))
	post(t, j, "new", "twin")
	for id, want := range map[string]int{"old": 1, "new": 1, "twin": 2, "other": 0} {
		if found, err := inside.FindInJournal[journal.Entry](t.Context(), j, id); err != nil || len(found) != want {
			t.Errorf("%s: got %+v, %v", id, found, err)
		}
	}
}

func TestTheOutermostMarkDecidesWhetherAnEventFails(t *testing.T) {
	for want, errs := range map[journal.State][]error{
		journal.StatePending: {onceward.NotDone(onceward.Permanent(errDown)), onceward.InDoubt(onceward.Permanent(errDown))},
		journal.StateFailed:  {onceward.Permanent(onceward.NotDone(errDown))},
	} {
		for i, err := range errs {
			j := open(t, "j", up().answers(func(context.Context, string) error { return err }), journal.FS(crashfs.New(1)))
			if r := post(t, j, "a"); r.State != want {
				t.Errorf("error %d left it %s, want %s", i, r.State, want)
			}
		}
	}
}
