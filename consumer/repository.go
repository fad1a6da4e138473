package consumer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/onceward/onceward"
)

// ErrClosed means that [Repository.Close] has been called.
var ErrClosed = errors.New("consumer: the repository is closed")

// A Repository has the operations of Apache Camel's IdempotentRepository, for
// work that does not fit in one function. It shares its ids with every Repository
// and [Consumer] of that name on the same store, and is safe for concurrent use.
//
// Goroutines that share one should use [Repository.Claim]. Confirm and Remove name
// only an id, so they act for any caller, even one whose Add was refused.
type Repository struct {
	*config

	mu     sync.Mutex
	claims map[string]*Claim // under mu; nil once closed
}

// NewRepository returns the Repository of the ids under name.
func NewRepository(g *onceward.Guard, name string, opts ...Setting) (*Repository, error) {
	config, err := newConfig(g, name, 0, opts)
	if err != nil {
		return nil, err
	}
	config.claim = append(config.claim, onceward.Detach())
	return &Repository{config: config, claims: map[string]*Claim{}}, nil
}

// Add reports whether the id was absent, atomically across processes. For one that
// is held and not confirmed, the error is [onceward.ErrInProgress].
//
// An added id is held until Confirm, Remove or Close, and is free again a lease
// after its process dies. Under Eager(false), Add is final.
func (r *Repository) Add(ctx context.Context, id string) (bool, error) {
	claim, err := r.add(ctx, id, true)
	return claim != nil, err
}

// Claim is Add with a handle, which alone can confirm or release the id. If Add
// would be false, the Claim is nil.
func (r *Repository) Claim(ctx context.Context, id string) (*Claim, error) {
	if !r.eager {
		return nil, errors.New("consumer: Eager(false) makes no claims: use Add")
	}
	return r.add(ctx, id, false)
}

func (r *Repository) add(ctx context.Context, id string, byID bool) (*Claim, error) {
	if err := r.open(); err != nil {
		return nil, err
	}
	if err := r.checkID(id); err != nil {
		return nil, err
	}
	call, err := r.begin(ctx, id, nil)
	if err != nil || call.Replayed() {
		return nil, err
	}
	claim := &Claim{repository: r, call: call, byID: byID}
	if !r.eager {
		if confirmed, err := r.confirm(ctx, call); !confirmed {
			return nil, err
		}
		return claim, nil
	}
	r.mu.Lock()
	closed, lost := r.claims == nil, r.claims[id]
	if !closed {
		r.claims[id] = claim
	}
	r.mu.Unlock()
	if lost != nil { // it lapsed, and another process took the id and let it go
		lost.call.Release()
	}
	if closed {
		call.Release()
		return nil, ErrClosed
	}
	return claim, nil
}

// Contains reports whether the id is confirmed or held.
func (r *Repository) Contains(ctx context.Context, id string) (bool, error) {
	e, err := r.get(ctx, id)
	if err != nil {
		return false, err
	}
	free := e.State == onceward.StateAbsent || (e.State == onceward.StateInDoubt && r.policy == onceward.Rerun)
	return !free, nil
}

// Confirm makes final an id that Add gave this Repository, and reports whether it did.
// If the store is down just then, recording goes on in the background. Under
// Eager(false), it reports whether the id was added.
func (r *Repository) Confirm(ctx context.Context, id string) (bool, error) {
	if call := r.take(id); call != nil {
		return r.confirm(ctx, call)
	}
	if r.eager {
		return false, r.open()
	}
	e, err := r.get(ctx, id)
	return e.State == onceward.StateDone, err
}

func (r *Repository) confirm(ctx context.Context, call *onceward.Call) (bool, error) {
	lapsed := call.Context().Err() != nil
	if err := call.Complete(nil); err != nil || !lapsed {
		return err == nil, err
	}
	e, err := r.guard.Get(ctx, r.name, call.Key()) // another process may have taken it over
	return e.State == onceward.StateDone && e.Attempt == call.Attempt(), err
}

// Remove frees an id that is confirmed, or that Add gave this Repository, and
// reports whether it did. Another's claim stays.
func (r *Repository) Remove(ctx context.Context, id string) (bool, error) {
	if call := r.take(id); call != nil {
		call.Release()
		return true, nil
	}
	e, err := r.get(ctx, id)
	if err != nil || e.State != onceward.StateDone {
		return false, err
	}
	return r.forget(ctx, e)
}

func (r *Repository) forget(ctx context.Context, e onceward.Entry) (bool, error) {
	err := r.guard.Forget(ctx, e)
	if errors.Is(err, onceward.ErrChanged) {
		return false, nil
	}
	return err == nil, err
}

// Clear frees every id of this name, except those that others hold just now.
func (r *Repository) Clear(ctx context.Context) error {
	if err := r.open(); err != nil {
		return err
	}
	r.mu.Lock()
	own := slices.Collect(maps.Values(r.claims))
	clear(r.claims)
	r.mu.Unlock()
	for _, claim := range own {
		claim.call.Release()
	}
	for e, err := range r.guard.List(ctx, onceward.Query{Name: r.name}) {
		if err == nil && e.State != onceward.StateRunning {
			_, err = r.forget(ctx, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Close gives up the ids that are held and not confirmed, as a crash would, but
// at once. Call it before [onceward.Guard.Shutdown], which waits for them.
func (r *Repository) Close(ctx context.Context) error {
	r.mu.Lock()
	own := r.claims
	r.claims = nil
	r.mu.Unlock()
	for _, claim := range own {
		claim.call.Doubt("its repository was closed before it was confirmed")
	}
	return nil
}

func (r *Repository) open() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.claims == nil {
		return ErrClosed
	}
	return nil
}

func (r *Repository) get(ctx context.Context, id string) (onceward.Entry, error) {
	if err := r.open(); err != nil {
		return onceward.Entry{}, err
	}
	return r.guard.Get(ctx, r.name, id)
}
