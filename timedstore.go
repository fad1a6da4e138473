package onceward

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
)

// timedStore gives each operation of a Store a deadline.
type timedStore struct {
	store      Store
	timeout    time.Duration
	neverWaits bool                  // a swap then goes without, which spares most calls an allocation and two readings of the clock
	alarm      atomic.Pointer[alarm] // the newest
}

func (s *timedStore) get(ctx context.Context, i id) (Record, error) {
	op := s.limit(ctx)
	defer op.release()
	return s.store.Get(op, i.name, i.key)
}

// swap also runs on the Guard's own goroutines, where a store's panic would end the process.
func (s *timedStore) swap(ctx context.Context, old uint64, rec Record) (_ Record, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("the store panicked: %v", p)
		}
	}()
	if s.neverWaits {
		return s.store.Swap(ctx, old, rec)
	}
	op := s.limit(ctx)
	defer op.release()
	return s.store.Swap(op, old, rec)
}

func (s *timedStore) delete(ctx context.Context, i id, version uint64) (bool, error) {
	op := s.limit(ctx)
	defer op.release()
	return s.store.Delete(op, i.name, i.key, version)
}

func (s *timedStore) list(ctx context.Context, q Query, cursor string) ([]Record, string, error) {
	op := s.limit(ctx)
	defer op.release()
	return s.store.List(op, q, cursor)
}

func (s *timedStore) limit(ctx context.Context) *lazyTimeout {
	return &lazyTimeout{parent: ctx, store: s, begun: time.Now()}
}

// An alarm is one deadline for the operations that begin at about the same time.
type alarm struct {
	context.Context
	set    time.Time
	cancel context.CancelFunc // not called: the deadline frees it
}

func (s *timedStore) sharedAlarm() *alarm {
	a := s.alarm.Load()
	if a == nil || time.Since(a.set) > s.timeout/512 {
		a = &alarm{set: time.Now()}
		a.Context, a.cancel = context.WithTimeout(context.Background(), s.timeout)
		s.alarm.Store(a)
	}
	return a
}

// lazyTimeout is context.WithTimeout, with no timer until a store asks for the
// deadline or the Done channel. An in-process store never does, and the timer
// would cost more than its whole operation.
type lazyTimeout struct {
	parent context.Context
	store  *timedStore
	begun  time.Time

	mu     sync.Mutex
	timed  context.Context // under mu
	cancel func()          // under mu
}

func (c *lazyTimeout) Deadline() (time.Time, bool) { return c.start().Deadline() }
func (c *lazyTimeout) Done() <-chan struct{}       { return c.start().Done() }

func (c *lazyTimeout) Err() error {
	if time.Since(c.begun) >= c.store.timeout { // a store may poll this, and never ask for Done
		return c.start().Err()
	}
	return c.current().Err()
}

func (c *lazyTimeout) Value(key any) any {
	if v := c.current().Value(key); v != nil {
		return v
	}
	return c.parent.Value(key) // an alarm has none of its values
}

func (c *lazyTimeout) start() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.timed != nil:
	case c.parent.Done() == nil && time.Since(c.begun) <= c.store.timeout/512:
		c.timed = c.store.sharedAlarm()
	default:
		c.timed, c.cancel = context.WithDeadline(c.parent, c.begun.Add(c.store.timeout))
	}
	return c.timed
}

func (c *lazyTimeout) current() context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timed == nil {
		return c.parent
	}
	return c.timed
}

func (c *lazyTimeout) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cancel != nil {
		c.cancel()
	}
}
