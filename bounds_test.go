package onceward_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

// A narrowStore refuses the records that are larger than its limit.
type narrowStore struct {
	onceward.Store
	limit atomic.Int64
}

func (s *narrowStore) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if int64(len(rec.Data)) > s.limit.Load() {
		return onceward.Record{}, errors.New("no room")
	}
	return s.Store.Swap(ctx, old, rec)
}

func TestResultsThatWaitForTheStoreAreBoundedInBytes(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		narrow := &narrowStore{Store: store}
		narrow.limit.Store(1 << 10) // room for claims and no more, as on a disk that is all but full
		g := newGuard(t, narrow)
		result, ran := make([]byte, 4<<20), 0
		for i := range 100 {
			if c, err := g.Begin(t.Context(), "op", strconv.Itoa(i)); err == nil {
				ran++
				_ = c.Complete(result)
			}
		}
		if err := g.Ready(t.Context()); ran != 16 || !errors.Is(err, onceward.ErrUnavailable) {
			t.Errorf("%d calls ran, and Ready gave %v; want 64 MiB of results, and a refusal", ran, err)
		}
		narrow.limit.Store(8 << 20)
		time.Sleep(time.Minute)
		if e, _ := g.Get(t.Context(), "op", "0"); len(e.Result) != len(result) || g.Ready(t.Context()) != nil {
			t.Errorf("with room again, the key is %s with the error %v", e.State, e.Err)
		}
	})
}

func TestCallsThatWereRunningCannotFillMemoryEither(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		g := newGuard(t, link)
		calls := make([]*onceward.Call, 20)
		for i := range calls {
			calls[i], _ = g.Begin(t.Context(), "op", strconv.Itoa(i))
		}
		link.down.Store(true)
		result := make([]byte, 8<<20)
		for _, c := range calls {
			_ = c.Complete(result)
		}
		link.down.Store(false)
		time.Sleep(10 * time.Second)
		var kept, notKept int
		for e := range g.List(t.Context(), onceward.Query{}) {
			if errors.Is(e.Err, onceward.ErrResultNotKept) {
				notKept++
			} else if len(e.Result) == len(result) {
				kept++
			}
		}
		if kept != 15 || notKept != 5 {
			t.Errorf("%d results were kept and %d were not, want those under 128 MiB and the rest", kept, notKept)
		}
	})
}

func TestResultThatCanNeverFitIsRecordedAsNotKept(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		narrow := &narrowStore{Store: store}
		narrow.limit.Store(64 << 10)
		g := newGuard(t, narrow, onceward.Encrypt(make([]byte, 32)))
		_ = begin(t, g).Complete(make([]byte, 1<<20))
		time.Sleep(10 * time.Second)
		wantRefusal(t, newGuard(t, store), onceward.ErrResultNotKept)
	})
}

func TestFailOpenReplaysWhileTooManyWritesAreOwed(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		narrow := &narrowStore{Store: store}
		narrow.limit.Store(1 << 10)
		g := newGuard(t, narrow, onceward.FailOpen())
		wantRun(t, g, 1)
		for i := range 8 {
			c, _ := g.Begin(t.Context(), "large", strconv.Itoa(i))
			_ = c.Complete(make([]byte, 8<<20))
		}
		wantReplay(t, g, 1)
	})
}

func TestReadyMeansThatTheStoreTakesAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGuard(t, memstore.New(memstore.MaxKeys(1)))
		if err := g.Ready(t.Context()); err != nil {
			t.Fatal(err)
		}
		for e := range g.List(t.Context(), onceward.Query{}) {
			t.Errorf("the probe is listed: %+v", e)
		}
		time.Sleep(2 * time.Second)
		wantRun(t, g, 1)
		if err := g.Ready(t.Context()); !errors.Is(err, onceward.ErrUnavailable) {
			t.Errorf("a full store gave %v", err)
		}
		_ = g.Shutdown(t.Context())
		if err := g.Ready(t.Context()); !errors.Is(err, onceward.ErrShutdown) {
			t.Errorf("after Shutdown, got %v", err)
		}
	})
}

func TestStoreTimeoutFiresForAStoreThatPolls(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		link.onNextSwap(func(ctx context.Context, _ uint64, _ onceward.Record) (onceward.Record, error) {
			for start := time.Now(); ctx.Err() == nil && time.Since(start) < time.Hour; {
				time.Sleep(time.Second)
			}
			return onceward.Record{}, errCut
		})
		start := time.Now()
		wantRefusal(t, newGuard(t, link), onceward.ErrUnavailable)
		if took := time.Since(start); took > 6*time.Second {
			t.Errorf("the store was waited for %v", took)
		}
	})
}

func TestStoreThatPanicsInARenewalDoesNotEndTheProcess(t *testing.T) {
	bubble(t, func(t *testing.T, store onceward.Store) {
		link := &faultyLink{Store: store}
		g := newGuard(t, link)
		begin(t, g)
		link.onNextSwap(func(context.Context, uint64, onceward.Record) (onceward.Record, error) { panic("a bug") })
		time.Sleep(time.Minute)
		wantState(t, newGuard(t, store), onceward.StateRunning)
	})
}
