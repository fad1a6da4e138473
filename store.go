package onceward

import (
	"context"
	"time"
)

// A Store keeps a Guard's records. It holds bytes and no policy: all that it
// has to get right is an atomic compare-and-swap and its own clock. Package
// storetest checks an implementation against these rules.
//
// A record is live until it is replaced, deleted or past its TTL. A record that
// is not live is absent to every method, whether or not its space has been
// reclaimed. A store never drops a live record to make room, unless its user
// asked for that.
//
// Methods are called concurrently, and return soon after their context ends.
// An error from a write means that it may or may not have been applied, now or
// later. A store that is certain it was not and never will be (it is full, or
// nothing was sent) can say so by wrapping the error in [NotDone].
type Store interface {
	// Get returns the live record, or the zero Record if there is none.
	Get(ctx context.Context, name, key string) (Record, error)

	// Swap writes rec only if the live version is old, where 0 stands for
	// absent. Either way it returns the record now stored, which is the zero
	// Record if there is none. The write took effect if that has rec's version,
	// so sending a Swap twice is harmless. If old is 0 the result is never the
	// zero Record.
	Swap(ctx context.Context, old uint64, rec Record) (Record, error)

	// Delete removes the record only if its live version is the given one, and
	// reports whether it did.
	Delete(ctx context.Context, name, key string, version uint64) (bool, error)

	// List returns one page of the live records that match q, and the cursor of
	// the next page. The empty cursor starts a listing and ends it. The store
	// picks the order and the size of a page, which may be empty. A record that
	// matches throughout a listing appears in it at least once.
	List(ctx context.Context, q Query, cursor string) (page []Record, next string, err error)
}

// A Record is what a Store keeps for one call.
type Record struct {
	// Name and Key identify the record. They are arbitrary bytes, not empty, no
	// longer than [MaxName] and [MaxKey], and compared byte for byte.
	Name, Key string

	// Version is chosen at random for each write, uses all 64 bits, and is 0
	// only in the zero Record.
	Version uint64

	// Data is opaque to the store, and at most a few KiB over [MaxResult]. A
	// store neither keeps the slice that it is given nor shares one that it
	// holds, though a successful Swap may hand back the caller's own.
	Data []byte

	// Unfinished marks the records that [Query.Unfinished] selects.
	Unfinished bool

	// TTL is how long the record lives from its write; zero is for ever. A store
	// may round it up to a millisecond.
	TTL time.Duration

	// Age is the time since the write, by the store's clock. The store sets it
	// on the records that it returns, and ignores it on those it is given.
	Age time.Duration
}

// A Query selects records. The zero Query selects all.
type Query struct {
	// Name, if set, selects the records with exactly this name.
	Name string
	// KeyPrefix, if set, selects the records whose key starts with these bytes.
	KeyPrefix string
	// Unfinished selects only the calls that are running or in doubt.
	Unfinished bool
	// WholeKey says that only keys equal to KeyPrefix are wanted. It lets a store
	// read less; one that ignores it is still correct.
	WholeKey bool
}

// Limits, in bytes.
const (
	// MaxName is the longest name of an operation.
	MaxName = 255
	// MaxKey is the longest key.
	MaxKey = 1024
	// MaxResult is the largest encoded result that is kept for replay.
	MaxResult = 15 << 20
)
