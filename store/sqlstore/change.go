package sqlstore

import (
	"fmt"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/internal/sqlerr"
)

// writeError tells the Guard whether a failed write may have landed.
func writeError(op string, err error) error {
	if sqlerr.IsUnapplied(err) {
		err = onceward.NotDone(err)
	}
	return fmt.Errorf("sqlstore: %s: %w", op, err)
}

type id struct{ name, key string }

// A change is one compare-and-swap. If rec has version 0, it is a deletion.
type change struct {
	old uint64
	rec onceward.Record

	outcome outcome
	stored  onceward.Record // the record afterwards, once written or lost

	unread bool // for the claim of a user's transaction on PostgreSQL; see txqueue.Caller
}

type outcome uint8

const (
	undecided outcome = iota // nothing was written; try again
	written
	lost // to another version
	held // by an open transaction
)

func newChange(old uint64, rec onceward.Record) *change {
	// The write may outlive its caller, so it needs its own copy.
	rec.Data = append([]byte{}, rec.Data...)
	rec.TTL, rec.Age = max(rec.TTL, 0), 0
	return &change{old: old, rec: rec}
}

func (c *change) id() id { return id{c.rec.Name, c.rec.Key} }

func idsOf(changes []*change) []id {
	ids := make([]id, len(changes))
	for i, c := range changes {
		ids[i] = c.id()
	}
	return ids
}

func (c *change) win() {
	c.outcome, c.stored = written, c.rec
	if c.rec.Version == 0 {
		c.stored = onceward.Record{}
	}
}

// miss takes note of the record that was live while c went unwritten. If that is
// the version that c expects, what stood in its way has gone since.
func (c *change) miss(live onceward.Record) {
	c.outcome, c.stored = lost, live
	if live.Version == c.old {
		c.outcome = undecided
	}
}

// err is nil if c is written or lost.
func (c *change) err() error {
	switch c.outcome {
	case written, lost:
		return nil
	case held:
		return sqlerr.Unapplied(sqlerr.ErrHeld)
	default:
		return sqlerr.Unapplied(sqlerr.ErrConflict)
	}
}
