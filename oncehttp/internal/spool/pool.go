package spool

import (
	"context"
	"sync/atomic"
)

// A Pool counts bytes against a limit.
type Pool struct {
	size  int64
	used  atomic.Int64
	turn  chan struct{} // held by the first of those who wait
	freed chan struct{} // wakes it
}

// NewPool returns a pool of size bytes.
func NewPool(size int64) *Pool {
	return &Pool{size: size, turn: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
}

// Size returns the pool's limit.
func (p *Pool) Size() int64 { return p.size }

// Overdrawn reports whether [Spool.Keep] has taken the pool past its limit.
func (p *Pool) Overdrawn() bool { return p.used.Load() > p.size }

// TryTake takes n bytes if they are free.
func (p *Pool) TryTake(n int64) bool {
	for {
		used := p.used.Load()
		if n > p.size-used {
			return false
		}
		if p.used.CompareAndSwap(used, used+n) {
			return true
		}
	}
}

// Take waits for n bytes, which must be at most Size, in order of arrival.
func (p *Pool) Take(ctx context.Context, n int64) error {
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	for !p.TryTake(n) {
		select {
		case <-p.freed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Give returns n bytes that were taken.
func (p *Pool) Give(n int64) {
	if n == 0 {
		return
	}
	p.used.Add(-n)
	select {
	case p.freed <- struct{}{}:
	default:
	}
}
