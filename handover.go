package onceward

// A flow is safe to run again: it resumes, or replays. So the claim of a request or a message
// whose work runs a flow need never be in doubt. Before the flow is stored, the claim is marked
// as handed over. If it then ends with no outcome, or its lease lapses, the key is open to a
// retry with the same fingerprint, and to nothing else.

import (
	"context"
	"errors"
	"sync"
)

// A handover is what a call knows of the flows that its work runs.
type handover struct {
	mu sync.Mutex // held while the claim is marked, and owns the rest
	// flow is a digest of the first flow's name and key, or zero. It changes only while nothing renews the claim.
	flow uint64
	// awaited says that an earlier attempt ran that flow, and this one has yet to.
	awaited bool
	// unfinished has the flows whose outcome the work asked for, and did not get.
	unfinished map[uint64]struct{}
	// doubted says that the work had an effect of its own, whose outcome is unknown.
	doubted bool
}

var errOtherFlow = errors.New("an earlier attempt of this request or message ran a flow with another name or key, " +
	"so this one could do everything twice; make the flow's key from the request")

// resumables returns c and the calls around it, as far as their adapters let them hand over.
func (c *Call) resumables() (calls []*Call) {
	for ; c != nil && c.settings.resumable && c.tx == nil; c = c.outer {
		calls = append(calls, c)
	}
	return calls
}

// handOver counts the flow as unfinished, until flowEnded.
func (c *Call) handOver(ctx context.Context, flow uint64) error {
	h := &c.handover
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.ended.Load() || c.unguarded != nil {
		return nil
	}
	if h.unfinished == nil {
		h.unfinished = map[uint64]struct{}{}
	}
	h.unfinished[flow] = struct{}{}
	switch {
	case h.awaited && flow != h.flow:
		return errOtherFlow
	case h.flow != 0:
		h.awaited = false
		return nil
	}
	c.stopRenewing()
	defer c.startRenewing()
	h.flow = flow
	if err := c.renew(ctx); err != nil {
		return c.refuse(ErrUnavailable, 0, err)
	}
	return nil
}

func (c *Call) flowEnded(flow uint64) {
	c.handover.mu.Lock()
	defer c.handover.mu.Unlock()
	delete(c.handover.unfinished, flow)
}

func (c *Call) insistOnDoubt() {
	c.handover.mu.Lock()
	defer c.handover.mu.Unlock()
	c.handover.doubted = true
}

// handedOver reports whether the call is left for a retry in place of doubt, and whether however it ends.
func (c *Call) handedOver() (resumable, pending bool) {
	h := &c.handover
	h.mu.Lock()
	defer h.mu.Unlock()
	pending = h.awaited || (h.flow != 0 && len(h.unfinished) > 0)
	return pending || (h.flow != 0 && !h.doubted), pending
}

func (h *handover) awaitsFlow() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.awaited
}

// suspends reports whether a call that would end in this way is left for a retry to resume.
func (c *Call) suspends(end *envelope) bool {
	resumable, pending := c.handedOver()
	return pending || (resumable && !end.done())
}
