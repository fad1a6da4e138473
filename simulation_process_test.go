package onceward_test

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/onceward/onceward"
)

var errSimLink = errors.New("connection reset")

// A simProcess is a Guard and its link to the store, over which messages are
// lost, delayed and doubled.
type simProcess struct {
	onceward.Store // the far end of the link

	sim   *simulation
	guard *onceward.Guard
	life  context.Context // ends when the process dies
	kill  context.CancelFunc

	mu     sync.Mutex
	resume time.Time // the end of the current pause; under mu
}

func (p *simProcess) dead() bool { return p.life.Err() != nil }

// die cuts the link for good. What was already sent can still arrive.
func (p *simProcess) die() {
	p.kill()
	_ = p.guard.Shutdown(p.life) // it fails if calls are under way, as is meant
}

func (p *simProcess) pause(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resume = time.Now().Add(d)
}

// awake blocks through a pause, and reports whether the process still lives.
func (p *simProcess) awake() bool {
	p.mu.Lock()
	left := time.Until(p.resume)
	p.mu.Unlock()
	simSleep(p.life, left)
	return !p.dead()
}

func simSleep(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
}

func (p *simProcess) Get(ctx context.Context, name, key string) (onceward.Record, error) {
	return simSend(ctx, p, func() (onceward.Record, error) { return p.Store.Get(context.Background(), name, key) })
}

func (p *simProcess) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	p.sim.note(rec.Key, func(k *simKey) { k.writers[rec.Version] = p })
	return simSend(ctx, p, func() (stored onceward.Record, err error) {
		p.sim.note(rec.Key, func(k *simKey) {
			before, _ := p.Store.Get(context.Background(), rec.Name, rec.Key)
			stored, err = p.Store.Swap(context.Background(), old, rec)
			if stored.Version != before.Version {
				if k.landed[rec.Version] {
					p.sim.t.Errorf("key %s: a replaced version came back, so a late write that expects it can land", rec.Key)
				}
				k.landed[rec.Version] = true
			}
		})
		return stored, err
	})
}

func (p *simProcess) Delete(ctx context.Context, name, key string, version uint64) (bool, error) {
	return simSend(ctx, p, func() (bool, error) { return p.Store.Delete(context.Background(), name, key, version) })
}

// simSend carries one request, which apply stands for, and its reply.
func simSend[T any](ctx context.Context, p *simProcess, apply func() (T, error)) (T, error) {
	var none T
	s := p.sim
	if !p.awake() {
		return none, errSimLink
	}
	arriveLate := func() {
		delay := s.upTo(3 * simLease)
		s.network.Go(func() {
			time.Sleep(delay)
			_, _ = apply() // nobody is left to hear the reply
		})
	}
	fail := func() (T, error) {
		if s.chance(0.5) {
			return none, errSimLink
		}
		<-ctx.Done()
		return none, ctx.Err()
	}

	if s.chance(s.faultRate) { // the request is lost
		return fail()
	}
	if s.chance(s.faultRate) { // it arrives, perhaps after its sender gave up
		arriveLate()
		return fail()
	}
	if s.chance(s.faultRate) { // it arrives twice
		arriveLate()
	}
	time.Sleep(s.upTo(simLease / 100))
	reply, err := apply()
	if s.chance(s.faultRate) || !p.awake() { // the reply is lost
		return fail()
	}
	return reply, err
}
