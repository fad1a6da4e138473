package consumer

import (
	"context"
	"reflect"
	"slices"

	"github.com/onceward/onceward"
)

// maxRefused is how many refused callers a claim remembers.
const maxRefused = 64

// A Claim is one caller's hold on an id, from [Repository.Claim]. The first of
// Confirm and Release counts, so Release can be deferred. A nil Claim holds nothing.
type Claim struct {
	repository *Repository
	call       *onceward.Call
	adder      any   // the context of the Add that made it, or nil if the caller has the Claim
	refused    []any // under repository.mu: the contexts of the latest callers that it kept out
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

// take hands over the claim that Add made on id. It returns nil if there is none,
// or if ctx shows that the caller is one whose Add was refused.
func (r *Repository) take(ctx context.Context, id string) *onceward.Call {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.claims[id]
	if c == nil || c.adder == nil || slices.Contains(c.refused, any(ctx)) {
		return nil
	}
	delete(r.claims, id)
	return c.call
}

func (r *Repository) noteRefusal(ctx context.Context, id string) {
	if !reflect.ValueOf(ctx).Comparable() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.claims[id]; c != nil && c.adder != ctx {
		c.refused = append(c.refused[max(0, len(c.refused)+1-maxRefused):], ctx)
	}
}
