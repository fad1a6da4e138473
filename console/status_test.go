package console

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func (s statusView) allClear() bool {
	return !s.InDoubt.Stale && *s.InDoubt.Count == 0
}

func TestStatusFollowsAStoreThatHangsAndReturns(t *testing.T) {
	for _, pause := range []int{1, 4, 8, 60} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			if s := r.readStatus(); !s.allClear() || s.Store.State != storeOK || s.ListsStale {
				t.Fatalf("at first: %+v", s)
			}
			time.Sleep(time.Second)
			resume, _ := r.store.hang()
			for second := 1; second <= pause; second++ {
				began := time.Now()
				s := r.readStatus()
				if time.Since(began) > statusWait || s.allClear() || s.Store.State == storeOK || *s.InDoubt.AgeSeconds < float64(second) {
					t.Fatalf("after %d s, in %v: %+v", second, time.Since(began), s)
				}
				if second > 2 && s.Store.State != storeDown {
					t.Fatalf("after %d s the store is %s", second, s.Store.State)
				}
				time.Sleep(time.Until(began.Add(time.Second)))
			}
			if _, known := r.countInDoubt(); known {
				t.Error("the gauge has a value while the store hangs")
			}
			resume()
			synctest.Wait()
			r.doubt("a")
			time.Sleep(time.Second)
			if s := r.readStatus(); s.Store.State != storeOK || s.InDoubt.Stale || *s.InDoubt.Count != 1 {
				t.Fatalf("a second after a pause of %d s: %+v", pause, s)
			}
			if n, known := r.countInDoubt(); n != 1 || !known {
				t.Errorf("the gauge is %d, %v", n, known)
			}
		})
	}
}

func TestAStoreThatTakesNoWritesIsNotOK(t *testing.T) {
	for name, write := range map[string]func(context.Context) error{
		"refused": func(context.Context) error { return errors.New("disk full") },
		"hung":    func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t)
			after := func(seconds int) (state string) {
				for range seconds {
					time.Sleep(time.Second)
					state = r.readStatus().Store.State
				}
				return state
			}
			after(1)
			r.store.set(func(ctx context.Context, op, _ string) error {
				if op == "swap" {
					return write(ctx)
				}
				return nil
			})
			if state := after(3); state != storeUnwritable {
				t.Errorf("with writes %s, the store is %s", name, state)
			}
			if _, known := r.countInDoubt(); !known {
				t.Errorf("with writes %s, the gauge has no value", name)
			}
			r.store.set(nil)
			if state := after(3); state != storeOK {
				t.Errorf("once writes are no longer %s, the store is %s", name, state)
			}
		})
	}
}

func TestACountThatFailsIsNoAllClear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		refuseLists := func(_ context.Context, op, _ string) error {
			if op == "list" {
				return errors.New("dial db.internal: refused")
			}
			return nil
		}
		r.store.set(refuseLists)
		if s := r.readStatus(); s.InDoubt.Count != nil || !s.InDoubt.Stale {
			t.Errorf("with no count yet: %+v", s)
		}
		if w := send(r, "GET", apiRoot+"/keys", ""); codeOf(w) != "store_unavailable" || strings.Contains(w.Body.String(), "db.internal") {
			t.Errorf("got %s", w.Body)
		}
		for _, g := range []gate{nil, refuseLists} {
			r.store.set(g)
			time.Sleep(time.Second)
			if s := r.readStatus(); s.allClear() != (g == nil) {
				t.Errorf("got %+v", s)
			}
		}
	})
}

func TestASlowCountRestsAndShowsItsAge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		var counts atomic.Int64
		r.store.set(func(_ context.Context, op, _ string) error {
			if op == "list" {
				counts.Add(1)
				time.Sleep(3 * time.Second)
			}
			return nil
		})
		for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(time.Second) {
			if s := r.readStatus(); s.Store.State != storeOK || (!s.InDoubt.Stale && *s.InDoubt.AgeSeconds > staleAfter.Seconds()) {
				t.Fatalf("got %+v", s)
			}
		}
		if n := counts.Load(); n < 3 || n > 6 {
			t.Errorf("counted %d times in a minute", n)
		}
	})
}

func TestAHungStoreHoldsFewRequestsAndNoneForLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		_, waiting := r.store.hang()
		var busy atomic.Int64
		var clients sync.WaitGroup
		began := time.Now()
		for range 200 {
			clients.Go(func() { send(r, "GET", apiRoot+"/status", "") })
			clients.Go(func() {
				switch w := send(r, "GET", apiRoot+"/keys", ""); {
				case w.Code != http.StatusServiceUnavailable:
					t.Errorf("got %s", w.Body)
				case codeOf(w) == "busy":
					busy.Add(1)
				}
			})
		}
		synctest.Wait()
		if n := waiting.Load(); n != maxRequests+2 {
			t.Errorf("%d operations wait for the store", n)
		}
		clients.Wait()
		if busy.Load() != 200-maxRequests || time.Since(began) > storeWait {
			t.Errorf("%d were busy, after %v", busy.Load(), time.Since(began))
		}
		r.readStatus()
		r.Close()
		if w := send(r, "GET", apiRoot+"/status", ""); waiting.Load() != 0 || codeOf(w) != "closed" {
			t.Errorf("after Close, %d wait, and the status is %s", waiting.Load(), w.Body)
		}
	})
}
