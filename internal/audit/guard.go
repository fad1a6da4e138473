package audit

import (
	"context"
	"time"
)

// The root package imports this one, and so fills these in.
var (
	// Of returns the trail of an *onceward.Guard. It does not touch the store.
	Of func(guard any) *Trail
	// GuardErrors has the outcome for each of the Guard's errors after which nothing was changed.
	GuardErrors map[error]Outcome
)

// Records are those of a store that have the name [Name]. The rules are those of onceward.Store.
type Records interface {
	Get(ctx context.Context, key string) (Record, error)
	Swap(ctx context.Context, old uint64, rec Record) (Record, error)
	List(ctx context.Context, prefix, cursor string) (page []Record, next string, err error)
}

// A Record is absent if its Version is zero. One that is damaged has no Data.
type Record struct {
	Key     string
	Version uint64
	Data    []byte
	TTL     time.Duration // zero is for ever
}
