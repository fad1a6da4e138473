package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/onceward/onceward"
)

// Writes run side by side, so that the store shares commits among them. These
// bound their number and their data.
const (
	maxWrites   = 256
	maxInFlight = 32 << 20
)

// Imported counts what became of the records of an import.
type Imported struct {
	Written int `json:"imported"`
	// Identical records were in the store already.
	Identical int `json:"identical"`
	// Conflicting records met another under their key, which was left as it was.
	Conflicting int `json:"conflicting"`
}

// Import writes each item whose key is free, and calls conflict, from one
// goroutine at a time, for each whose key has other data. It stops at the first
// error. If that came from items, all before it have been handled.
func Import(ctx context.Context, store onceward.Store, items iter.Seq2[Item, error], conflict func(Item)) (Imported, error) {
	var (
		mu       sync.Mutex
		count    Imported // under mu
		inputErr error
	)
	room := semaphore.NewWeighted(maxInFlight)
	writes, writeCtx := errgroup.WithContext(ctx)
	for item, err := range items {
		weight := int64(max(len(item.Data), maxInFlight/maxWrites))
		inputErr = err
		if err != nil || room.Acquire(writeCtx, weight) != nil {
			break
		}
		writes.Go(func() error {
			defer room.Release(weight)
			stored, written, err := insert(writeCtx, store, item.Record)
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err != nil:
				return fmt.Errorf("writing line %d: %w", item.Line, err)
			case written:
				count.Written++
			case item.matches(stored):
				count.Identical++
			default:
				count.Conflicting++
				conflict(item)
			}
			return nil
		})
	}
	err := writes.Wait()
	if err == nil && !errors.Is(inputErr, context.Cause(ctx)) {
		err = context.Cause(ctx)
	}
	return count, errors.Join(inputErr, err)
}

func (i Item) matches(stored onceward.Record) bool {
	state, _ := stateOf(stored)
	return bytes.Equal(stored.Data, i.Data) || (i.anyOutcome && state == onceward.StateDone)
}

// insert writes rec unless its key is in use, and returns what is now stored.
func insert(ctx context.Context, store onceward.Store, rec onceward.Record) (stored onceward.Record, written bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	rec.Version = max(rand.Uint64(), 1)
	for {
		if stored, err = store.Swap(ctx, stored.Version, rec); err != nil || stored.Version == rec.Version {
			return stored, err == nil, err
		}
		// The marker of a released key gives way, and may expire meanwhile.
		if stored.Version != 0 {
			if state, _ := stateOf(stored); state != onceward.StateAbsent {
				return stored, false, nil
			}
		}
	}
}
