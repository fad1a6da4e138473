package deferral

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/onceward/onceward"
	operator "github.com/onceward/onceward/internal/operator/queue"
)

// A Set is all the queues of a proxy: its one journal, or else an outbox for each name
// that has deferred since the start. Its methods do what a [Deferrer]'s do, over all of them.
type Set struct {
	guard  *onceward.Guard
	config Config
	open   atomic.Pointer[[]*Deferrer] // replaced under mu

	mu      sync.Mutex // owns stopped
	stopped bool
}

// NewSet returns a Set with no queue yet. Each gets c, with a Name of its own.
func NewSet(g *onceward.Guard, c Config) *Set {
	s := &Set{guard: g, config: c}
	s.open.Store(new([]*Deferrer))
	return s
}

func (s *Set) all() []*Deferrer { return *s.open.Load() }

// Empty reports whether no queue is open.
func (s *Set) Empty() bool { return len(s.all()) == 0 }

// Prepare opens the queues that routes need, or after an error, none. It closes no
// queue, since one that takes no more requests may still hold some.
func (s *Set) Prepare(ctx context.Context, routes []*Route) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped {
		return errors.New("the proxy is stopping")
	}
	before := s.all()
	all := slices.Clone(before)
	for _, route := range routes {
		if deferrerOf(all, route) != nil || (s.config.shared() && len(route.queues()) == 0) {
			continue
		}
		c := s.config
		c.Name = route.Name
		d, err := Open(ctx, s.guard, c, routes...)
		if err != nil {
			return errors.Join(err, shutDown(ctx, all[len(before):]))
		}
		all = append(all, d)
	}
	for _, d := range before {
		d.serve(routes)
	}
	s.open.Store(&all)
	return nil
}

// deferrerOf returns nil if the route has no queue.
func deferrerOf(all []*Deferrer, route *Route) *Deferrer {
	for _, d := range all {
		if d.takes(route) {
			return d
		}
	}
	return nil
}

// Serve shows a request to its name's queue even if its route defers nothing, since its key may be waiting there.
func (s *Set) Serve(w http.ResponseWriter, r *http.Request, route *Route) {
	if d := deferrerOf(s.all(), route); d != nil {
		d.Serve(w, r, route)
		return
	}
	route.Proxy.ServeThrough(w, r, nil)
}

// Stats adds up the counts.
func (s *Set) Stats(ctx context.Context) (sum Stats, err error) {
	for _, d := range s.all() {
		one, oneErr := d.Stats(ctx)
		err = errors.Join(err, oneErr)
		sum.Pending += one.Pending
		sum.Failed += one.Failed
		sum.Bytes += one.Bytes
		sum.Accepted += one.Accepted
		sum.TurnedAway += one.TurnedAway
		sum.OldestPending = max(sum.OldestPending, one.OldestPending)
	}
	return sum, err
}

// Ready returns nil if each queue is.
func (s *Set) Ready(ctx context.Context) error {
	return s.each(func(d *Deferrer) error { return d.Ready(ctx) })
}

// Pending lists one queue after another.
func (s *Set) Pending(ctx context.Context, keyPrefix string, limit int) (calls []Waiting, err error) {
	err = s.each(func(d *Deferrer) error {
		more, err := d.Pending(ctx, keyPrefix, limit-len(calls))
		calls = append(calls, more...)
		return err
	})
	return calls, err
}

// Failures returns the oldest of all, so that one queue's flood hides no older failure in another.
func (s *Set) Failures(ctx context.Context, keyPrefix string, limit int) (failures []Failure, err error) {
	err = s.each(func(d *Deferrer) error {
		more, err := d.Failures(ctx, keyPrefix, limit)
		failures = append(failures, more...)
		return err
	})
	slices.SortStableFunc(failures, func(a, b Failure) int { return a.Accepted.Compare(b.Accepted) })
	return failures[:min(len(failures), limit)], err
}

// Failure looks in each queue.
func (s *Set) Failure(ctx context.Context, id string) (Failure, error) {
	d, err := s.holder(ctx, id)
	if err != nil {
		return Failure{}, err
	}
	return d.Failure(ctx, id)
}

// Queues returns those that are open now.
func (s *Set) Queues() (all []operator.Named) {
	for _, d := range s.all() {
		all = append(all, d.Queues()...)
	}
	return all
}

// Retry changes nothing unless each id is that of a failed request.
func (s *Set) Retry(ctx context.Context, ids ...string) error {
	return s.settle(ctx, ids, (*Deferrer).Retry)
}

// Discard changes nothing unless each id is that of a failed request.
func (s *Set) Discard(ctx context.Context, ids ...string) error {
	return s.settle(ctx, ids, (*Deferrer).Discard)
}

func (s *Set) settle(ctx context.Context, ids []string, change func(*Deferrer, context.Context, ...string) error) error {
	held := map[*Deferrer][]string{}
	for _, id := range ids {
		d, err := s.holder(ctx, id)
		if err != nil {
			return err
		}
		held[d] = append(held[d], id)
	}
	var errs []error
	for d, ids := range held {
		errs = append(errs, change(d, ctx, ids...))
	}
	return errors.Join(errs...)
}

// holder finds a failed request's queue. An id has a digest of its name, so no two queues share one.
func (s *Set) holder(ctx context.Context, id string) (*Deferrer, error) {
	for _, d := range s.all() {
		if _, err := d.queue.get(ctx, id); !errors.Is(err, ErrNotFailed) {
			return d, err
		}
	}
	return nil, fmt.Errorf("%w: %q", ErrNotFailed, id)
}

// Resolved tells each queue.
func (s *Set) Resolved(ctx context.Context, name, key string) error {
	return s.each(func(d *Deferrer) error { return d.Resolved(ctx, name, key) })
}

func (s *Set) each(fn func(*Deferrer) error) (err error) {
	for _, d := range s.all() {
		err = errors.Join(err, fn(d))
	}
	return err
}

// StopDelivering also keeps further queues from being opened.
func (s *Set) StopDelivering() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	for _, d := range s.all() {
		d.StopDelivering()
	}
}

// Shutdown closes every queue.
func (s *Set) Shutdown(ctx context.Context) error {
	s.StopDelivering()
	return shutDown(ctx, s.all())
}

func shutDown(ctx context.Context, all []*Deferrer) (err error) {
	for _, d := range all {
		err = errors.Join(err, d.Shutdown(ctx))
	}
	return err
}
