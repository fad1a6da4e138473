package consumer_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/store/memstore"
)

func repository(t *testing.T, g *onceward.Guard, opts ...consumer.Setting) *consumer.Repository {
	t.Helper()
	r, err := consumer.NewRepository(g, "orders", opts...)
	must(t, err)
	t.Cleanup(func() { r.Close(t.Context()) })
	return r
}

func is(t *testing.T, want bool) func(bool, error) {
	return func(got bool, err error) {
		t.Helper()
		if got != want || err != nil {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	}
}

func TestAClaimIsItsOwnersAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, store := t.Context(), memstore.New()
		owner, other := repository(t, guard(t, store)), repository(t, guard(t, store))
		is(t, true)(owner.Add(ctx, "1"))
		time.Sleep(time.Hour)
		if added, err := other.Add(ctx, "1"); added || !errors.Is(err, onceward.ErrInProgress) {
			t.Errorf("got %v, %v", added, err)
		}
		is(t, false)(other.Remove(ctx, "1"))
		is(t, false)(other.Confirm(ctx, "1"))
		must(t, other.Clear(ctx))
		is(t, true)(other.Contains(ctx, "1"))

		is(t, true)(owner.Remove(ctx, "1"))
		is(t, true)(other.Add(ctx, "1"))
		is(t, true)(other.Confirm(ctx, "1"))
		is(t, false)(other.Confirm(ctx, "1"))
		is(t, false)(owner.Add(ctx, "1"))
		is(t, true)(owner.Remove(ctx, "1"))
		is(t, false)(owner.Remove(ctx, "1"))
		is(t, false)(other.Contains(ctx, "1"))
	})
}

func TestOneOfManyAddsWins(t *testing.T) {
	for _, eager := range []bool{true, false} {
		store := memstore.New()
		var wins atomic.Int32
		var adders sync.WaitGroup
		for range 50 {
			r := repository(t, guard(t, store), consumer.Eager(eager))
			adders.Go(func() {
				if added, _ := r.Add(t.Context(), "1"); added {
					wins.Add(1)
				}
			})
		}
		adders.Wait()
		if wins.Load() != 1 {
			t.Errorf("%d adds won", wins.Load())
		}
	}
}

func TestAnUnconfirmedIDIsFreeAfterACrashUnlessAddIsFinal(t *testing.T) {
	for _, eager := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			ctx, doomed := t.Context(), &link{Store: memstore.New()}
			first, second := repository(t, guard(t, doomed), consumer.Eager(eager)), repository(t, guard(t, doomed.Store))
			is(t, true)(first.Add(ctx, "1"))
			doomed.cut.Store(true)
			time.Sleep(time.Minute)
			is(t, !eager)(second.Contains(ctx, "1"))
			is(t, eager)(second.Add(ctx, "1"))
			is(t, eager)(second.Confirm(ctx, "1"))
			doomed.cut.Store(false)
			is(t, !eager)(first.Confirm(ctx, "1"))
		})
	}
}

func TestClearTouchesOneName(t *testing.T) {
	ctx, g := t.Context(), guard(t, memstore.New())
	ours := repository(t, g)
	theirs, err := consumer.NewRepository(g, "orders:old", consumer.Eager(false))
	must(t, err)
	is(t, true)(theirs.Add(ctx, "1"))
	is(t, true)(ours.Add(ctx, "1"))
	is(t, true)(ours.Confirm(ctx, "1"))
	is(t, true)(ours.Add(ctx, "2"))
	must(t, ours.Clear(ctx))
	is(t, false)(ours.Contains(ctx, "1"))
	is(t, false)(ours.Contains(ctx, "2"))
	is(t, true)(theirs.Contains(ctx, "1"))
}

func TestCloseFreesWhatIsHeld(t *testing.T) {
	ctx, store := t.Context(), memstore.New()
	g := guard(t, store)
	first := repository(t, g)
	is(t, true)(first.Add(ctx, "1"))
	must(t, errors.Join(first.Close(ctx), g.Shutdown(ctx)))
	if _, err := first.Confirm(ctx, "1"); !errors.Is(err, consumer.ErrClosed) {
		t.Errorf("got %v", err)
	}
	is(t, true)(repository(t, guard(t, store)).Add(ctx, "1"))
}

func TestAnOwnerEndsItsClaimWithAnyContext(t *testing.T) {
	ctx, ids := t.Context(), repository(t, guard(t, memstore.New()))
	request, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, end := range []func(context.Context, string) (bool, error){ids.Remove, ids.Confirm} {
		is(t, true)(ids.Add(request, "1"))
		if added, err := ids.Add(ctx, "1"); added || !errors.Is(err, onceward.ErrInProgress) {
			t.Errorf("got %v, %v", added, err)
		}
		is(t, true)(end(ctx, "1"))
	}
	is(t, false)(ids.Add(ctx, "1"))
}

func TestOnlyItsHandleEndsAClaim(t *testing.T) {
	ctx, ids := t.Context(), repository(t, guard(t, memstore.New()))
	first, err := ids.Claim(ctx, "1")
	must(t, err)
	refused, err := ids.Claim(ctx, "1")
	if refused != nil || !errors.Is(err, onceward.ErrInProgress) {
		t.Errorf("got %v, %v", refused, err)
	}
	refused.Release()
	is(t, false)(refused.Confirm(ctx))
	is(t, false)(ids.Remove(ctx, "1"))
	is(t, false)(ids.Confirm(ctx, "1"))

	first.Release()
	second, err := ids.Claim(ctx, "1")
	must(t, err)
	first.Release()
	is(t, false)(first.Confirm(ctx))
	is(t, true)(second.Confirm(ctx))
	second.Release()
	is(t, false)(ids.Add(ctx, "1"))
}
