package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/journal"
)

const eventSize = 256

// BenchmarkJournal takes events from post to done, beside Pebble used as a queue:
// a synced Set, then an unsynced Delete.
func BenchmarkJournal(b *testing.B) {
	for _, goroutines := range []int{1, 64} {
		b.Run(fmt.Sprintf("goroutines=%d", goroutines), func(b *testing.B) {
			versus.Run(b, goroutines, journalSide(b), pebbleSide(b))
		})
	}
}

func journalSide(b *testing.B) versus.Side {
	j, err := journal.Open(b.Context(), b.TempDir(), func(context.Context, []byte) error { return nil })
	check(b, err)
	b.Cleanup(func() { check(b, j.Close()) })
	event := make([]byte, eventSize)
	return func(ctx context.Context, _ uint64) error {
		_, err := j.Post(ctx, event)
		return err
	}
}

func pebbleSide(b *testing.B) versus.Side {
	db, err := pebble.Open(b.TempDir(), &pebble.Options{Logger: quietPebble{pebble.DefaultLogger}})
	check(b, err)
	b.Cleanup(func() { check(b, db.Close()) })
	event := make([]byte, eventSize)
	pass := func(n uint64, sync *pebble.WriteOptions) error {
		key := binary.BigEndian.AppendUint64(nil, n)
		if err := db.Set(key, event, sync); err != nil {
			return err
		}
		return db.Delete(key, pebble.NoSync)
	}
	// Pebble syncs faster once it has old log files to write over.
	for n := range uint64(200_000) {
		check(b, pass(n, pebble.NoSync))
	}
	return func(_ context.Context, n uint64) error { return pass(1<<32+n, pebble.Sync) }
}

type quietPebble struct{ pebble.Logger }

func (quietPebble) Infof(string, ...any) {}
