package consumer

import (
	"context"

	"github.com/onceward/onceward"
)

// A Claim is one caller's hold on an id, from [Repository.Claim]. The first of
// Confirm and Release counts, so Release can be deferred. A nil Claim holds nothing.
type Claim struct {
	repository *Repository
	call       *onceward.Call
	byID       bool // Add made it, so the Repository's Confirm and Remove may end it
}

// Confirm makes the id final, and reports whether it did. If the store is down just
// then, recording goes on in the background.
func (c *Claim) Confirm(ctx context.Context) (bool, error) {
	switch {
	case c == nil:
		return false, nil
	case !c.take():
		return false, c.repository.open()
	}
	return c.repository.confirm(ctx, c.call)
}

// Release frees the id, unless it is confirmed.
func (c *Claim) Release() {
	if c != nil && c.take() {
		c.call.Release()
	}
}

// take reports whether the claim was still held, and hands it over to be ended.
func (c *Claim) take() bool {
	r := c.repository
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.claims[c.call.Key()] != c {
		return false
	}
	delete(r.claims, c.call.Key())
	return true
}

// take hands over the claim that Add made on id, or nil if there is none.
func (r *Repository) take(id string) *onceward.Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.claims[id]
	if c == nil || !c.byID {
		return nil
	}
	delete(r.claims, id)
	return c.call
}
