// Package onceward makes an action happen once: never twice and never lost.
// Where a fault makes it impossible to know whether the action happened, it says
// so and lets you decide.
//
// A [Guard] tracks each call by a name (the operation) and a key (which call of
// it), in a [Store]:
//
//	absent ──claim──▶ running ──a result, or Permanent(err)──▶ done ──TTL──▶ absent
//	                    │  └────a plain error, or NotDone(err)──▶ absent
//	                    └──lease lapsed, panic, timeout, InDoubt(err)──▶ in doubt
//
// Start with [Do] or [Wrap]. [Guard.Begin] is the two-step form that other adapters, such as
// the HTTP middleware in package oncehttp, are built on.
package onceward

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/internal/tracing"
)

const (
	defaultLease        = 30 * time.Second
	minLease            = 10 * time.Millisecond
	defaultStoreTimeout = 5 * time.Second
)

// A Guard runs each call at most once. It is safe for concurrent use, and any
// number of Guards, in any number of processes, can share a store.
type Guard struct {
	store     timedStore
	lease     time.Duration
	failOpen  bool
	logger    *slog.Logger // nil follows slog.Default
	observers []func(context.Context, Event)
	hooks     []hook
	tracer    tracing.Tracer // for outboxes and flows, or nil
	logCalls  bool
	defaults  settings
	keys      seal.Ring // nil without Encrypt
	badKeys   error
	hasher    Hasher

	plainNetworkErrors bool

	cohort  atomic.Pointer[cohort] // the newest
	waiters waiters
	reads   firstReads
	late    lateWriter

	mu      sync.Mutex
	active  map[uint64]struct{} // the calls under way, by owner, and the late writer's goroutine; under mu
	closing bool                // under mu
	idle    chan struct{}       // closed once closing is set and active is empty
}

// New returns a Guard that keeps its records in store.
func New(store Store, opts ...Option) (*Guard, error) {
	if store == nil {
		return nil, errors.New("onceward: the store is nil")
	}
	g := &Guard{
		store:  timedStore{store: store, timeout: defaultStoreTimeout, neverWaits: inside.NeverWaits(store)},
		lease:  defaultLease,
		active: map[uint64]struct{}{},
		idle:   make(chan struct{}),
	}
	g.late.init(g)
	for _, opt := range opts {
		opt.applyGuard(g)
	}
	if g.badKeys != nil {
		return nil, fmt.Errorf("onceward: %w", g.badKeys)
	}
	if g.lease < minLease {
		return nil, fmt.Errorf("onceward: the lease is %v, and must be at least %v", g.lease, minLease)
	}
	if g.store.timeout <= 0 {
		return nil, fmt.Errorf("onceward: the store timeout is %v, and must be above zero", g.store.timeout)
	}
	return g, nil
}

// Logger returns the Guard's logger, for adapters to share.
func (g *Guard) Logger() *slog.Logger {
	if g.logger == nil {
		return slog.Default()
	}
	return g.logger
}

// Shutdown refuses new calls with [ErrShutdown], and waits until the running
// ones have ended and are recorded. Calls that their work makes, with its
// context, are still let in. The store stays open.
//
// If ctx ends first, Shutdown stops recording in the background and returns the
// context's error. Keys that were left unrecorded turn to doubt.
func (g *Guard) Shutdown(ctx context.Context) error {
	g.mu.Lock()
	if !g.closing && len(g.active) == 0 {
		close(g.idle)
	}
	g.closing = true
	quiet := len(g.active) == 0
	g.mu.Unlock()
	if quiet {
		return nil
	}

	select {
	case <-g.idle:
		return nil
	case <-ctx.Done():
		unrecorded := g.late.abandon()
		return fmt.Errorf("onceward: shutdown cut short, with %d ended calls unrecorded: %w", unrecorded, ctx.Err())
	}
}

// enter admits a call, or with nested set a part of one that was admitted.
func (g *Guard) enter(owner uint64, nested bool) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closing && (!nested || len(g.active) == 0) {
		return false
	}
	g.active[owner] = struct{}{}
	return true
}

func (g *Guard) isClosing() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.closing
}

func (g *Guard) isActive(owner uint64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, ok := g.active[owner]
	return ok
}

func (g *Guard) leave(owner uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.active, owner)
	if g.closing && len(g.active) == 0 {
		close(g.idle)
	}
}
