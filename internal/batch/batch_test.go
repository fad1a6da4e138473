package batch_test

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"testing/synctest"

	"github.com/onceward/onceward/internal/batch"
)

var errNegative = errors.New("negative")

// A rig holds each batch until the test lets one go.
type rig struct {
	*batch.Batcher[int]
	began   chan []int
	release chan struct{}
}

func newRig(limits batch.Limits) *rig {
	r := &rig{began: make(chan []int, 16), release: make(chan struct{})}
	r.Batcher = batch.New(limits, func(ctx context.Context, ops []int, errs []error) {
		r.began <- ops
		select {
		case <-r.release:
		case <-ctx.Done():
		}
		for i, op := range ops {
			errs[i] = ctx.Err()
			if op < 0 {
				errs[i] = errNegative
			}
		}
	})
	return r
}

func (r *rig) start(ctx context.Context, op int) <-chan error {
	result := make(chan error, 1)
	go func() { result <- r.Do(ctx, op) }()
	synctest.Wait()
	return result
}

func (r *rig) finishOne() {
	r.release <- struct{}{}
	synctest.Wait()
}

func (r *rig) wantBegun(t *testing.T, want ...[]int) {
	t.Helper()
	var got [][]int
	for len(r.began) > 0 {
		got = append(got, <-r.began)
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("batches begun: %v, want %v", got, want)
	}
}

func wantErr(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

func TestQueuedCallersShareBoundedBatchesAndGetTheirOwnErrors(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(batch.Limits{Size: 2, Concurrent: 2})
		results := map[int]<-chan error{}
		for _, op := range []int{1, 2, 3, -4, 5} {
			results[op] = r.start(t.Context(), op)
		}
		r.wantBegun(t, []int{1}, []int{2})
		r.finishOne()
		r.wantBegun(t, []int{3, -4})
		if len(results[3]) > 0 {
			t.Fatal("answered before its batch ended")
		}
		r.finishOne()
		r.wantBegun(t, []int{5})
		close(r.release)
		wantErr(t, <-results[3], nil)
		wantErr(t, <-results[-4], errNegative)
	})
}

func TestLeavingTheQueueMeansNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(batch.Limits{Size: 8})
		r.start(t.Context(), 1)
		ctx, cancel := context.WithCancel(t.Context())
		left := r.start(ctx, 2)
		r.start(t.Context(), 3)
		cancel()
		err := <-left
		wantErr(t, err, batch.ErrNotSent)
		wantErr(t, err, context.Canceled)
		close(r.release)
		r.Close()
		r.wantBegun(t, []int{1}, []int{3})
	})
}

func TestLeavingARunningBatchIsUnknownAndFailsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(batch.Limits{Size: 8})
		r.start(t.Context(), 1)
		ctx, cancel := context.WithCancel(t.Context())
		left, stayed := r.start(ctx, 2), r.start(t.Context(), 3)
		r.finishOne()
		cancel()
		if err := <-left; !errors.Is(err, context.Canceled) || errors.Is(err, batch.ErrNotSent) {
			t.Fatalf("got %v, want a bare cancellation", err)
		}
		close(r.release)
		wantErr(t, <-stayed, nil)
	})
}

func TestABatchEndsWhenAllItsCallersHaveLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(batch.Limits{Size: 8})
		r.start(t.Context(), 1)
		ctx, cancel := context.WithCancel(t.Context())
		r.start(ctx, 2)
		r.start(ctx, 3)
		r.finishOne()
		cancel()
		r.Close() // deadlocks if the batch goes on
		wantErr(t, r.Do(t.Context(), 4), batch.ErrClosed)
		r.wantBegun(t, []int{1}, []int{2, 3})
	})
}
