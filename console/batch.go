package console

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
)

const (
	maxItems  = 100
	maxReason = 1000
	// batchWorkers is how many of a batch's records are changed at once, so that they share commits.
	batchWorkers = 8
	// batchWait is the time after which a batch starts on no more records.
	batchWait = 20 * time.Second
)

// An item names a record as its sender saw it.
type item struct {
	Ref     string `json:"ref"`
	Version string `json:"version"`
}

// An order is what the body of every change has.
type order struct {
	Items  []item `json:"items"`
	Reason string `json:"reason"`
	DryRun bool   `json:"dry_run"`
}

func (o *order) check() error {
	if len(o.Items) == 0 || len(o.Items) > maxItems {
		return badRequest("Send 1 to %d items.", maxItems)
	}
	if len(o.Reason) > maxReason {
		return badRequest("The reason is over the limit of %d bytes.", maxReason)
	}
	seen := map[item]bool{}
	for i, it := range o.Items {
		if it.Ref == "" || it.Version == "" || seen[it] {
			return badRequest("Item %d lacks its ref or its version, or repeats another.", i+1)
		}
		seen[it] = true
	}
	return nil
}

// readOrder decodes a body, which is an order or embeds one.
func (r *request) readOrder(body interface{ check() error }) error {
	if err := r.decode(body); err != nil {
		return err
	}
	return body.check()
}

// An act changes one item's record, on behalf of an editor. [audit.OutcomeOf] judges its error, unless that is a caveat.
type act func(context.Context, keys.Editor, item) error

// A caveat goes with a change that was made.
type caveat string

func (c caveat) Error() string { return string(c) }

// record makes a change that has passed its checks, and leaves it in the audit trail.
func record(ctx context.Context, ed keys.Editor, e audit.Entry, change func() error) error {
	if ed.DryRun {
		return nil
	}
	e.Actor, e.Via, e.Address, e.Reason = ed.By.Actor, ed.By.Via, ed.By.Address, ed.By.Reason
	return ed.Trail.Do(ctx, e, change)
}

// unread marks the error of a read that came before any change, unless it has its outcome already.
func unread(err error) error {
	if audit.OutcomeOf(err) != audit.Unknown {
		return err
	}
	return audit.As(audit.Refused, fmt.Errorf("%w: %w", onceward.ErrUnavailable, err))
}

func changed(detail string) error { return audit.As(audit.Changed, errors.New(detail)) }
func refused(detail string) error { return audit.As(audit.Refused, errors.New(detail)) }

var errBadRef = refused("its ref is not one of this list")

type result struct {
	Ref     string        `json:"ref"`
	Outcome audit.Outcome `json:"outcome"`
	Detail  string        `json:"detail,omitempty"`
}

type results struct {
	Results []result `json:"results"`
}

// A batch carries out one order. It starts on no more records once the store has failed
// or ctx has ended, so an outage leaves at most batchWorkers of them unknown.
type batch struct {
	editor      keys.Editor
	act         act
	storeFailed atomic.Bool
}

func (c *Console) carryOut(ctx context.Context, r *request, o order, a act) results {
	b := &batch{act: a, editor: keys.Editor{Guard: c.guard, Trail: c.trail, By: r.signature(o.Reason), DryRun: o.DryRun}}
	out := make([]result, len(o.Items))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(len(out), batchWorkers) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(out); i = int(next.Add(1)) - 1 {
				out[i].Ref = o.Items[i].Ref
				out[i].Outcome, out[i].Detail = b.do(ctx, o.Items[i])
			}
		})
	}
	workers.Wait()
	if !o.DryRun {
		c.monitor.outdate()
	}
	return results{out}
}

const uncertain = "the store did not confirm the change, which may or may not have been made; look at the record again"

func (b *batch) do(ctx context.Context, it item) (outcome audit.Outcome, detail string) {
	defer func() { // net/http would not catch one on this goroutine
		if p := recover(); p != nil {
			b.fail(ctx, fmt.Errorf("panic: %v", p))
			outcome, detail = audit.Unknown, uncertain
		}
	}()
	if ctx.Err() != nil || b.storeFailed.Load() {
		return audit.Refused, "it was not tried, because the store was failing or slow; send it again"
	}
	// A change that has begun is finished, even if its sender has gone.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeWait)
	defer cancel()
	editor, missed := b.watchedEditor(ctx)
	err := b.act(ctx, editor, it)
	outcome, detail = b.judge(ctx, err)
	if *missed && outcome == audit.Done {
		detail = addDetail(detail, "the change was made, but is not in the audit trail, since the store would take no entry")
	}
	return outcome, detail
}

// watchedEditor returns an editor for one item, which sets missed if its change leaves no entry.
// The log then has what the entry would have had.
func (b *batch) watchedEditor(ctx context.Context) (editor keys.Editor, missed *bool) {
	editor, missed = b.editor, new(bool)
	trail := *editor.Trail
	trail.Missed = func(e audit.Entry, err error) {
		*missed = true
		trail.LogMissed(ctx, e, err)
	}
	editor.Trail = &trail
	return editor, missed
}

func addDetail(detail, more string) string {
	if detail == "" {
		return more
	}
	return detail + "; " + more
}

func (b *batch) judge(ctx context.Context, err error) (outcome audit.Outcome, detail string) {
	_, isCaveat := errors.AsType[caveat](err)
	outcome = audit.OutcomeOf(err)
	switch {
	case err == nil:
		return outcome, ""
	case isCaveat:
		return audit.Done, err.Error()
	case outcome == audit.Unknown:
		b.fail(ctx, err)
		return outcome, uncertain
	case errors.Is(err, audit.ErrNotRecorded):
		b.fail(ctx, err)
		return outcome, audit.ErrNotRecorded.Error()
	case errors.Is(err, onceward.ErrUnavailable):
		b.fail(ctx, err)
		return outcome, "the store could not be read, so nothing was changed; send it again"
	default:
		return outcome, err.Error()
	}
}

func (b *batch) fail(ctx context.Context, err error) {
	if !b.storeFailed.Swap(true) {
		b.editor.Guard.Logger().WarnContext(ctx, "console: a change failed", "error", err)
	}
}

// signature takes the address from the connection. A header such as X-Forwarded-For is the sender's to forge.
func (r *request) signature(reason string) audit.Entry {
	e := audit.Entry{Actor: r.user.Name, Reason: reason, Via: audit.API, Address: r.RemoteAddr}
	if host, _, err := net.SplitHostPort(e.Address); err == nil {
		e.Address = host
	}
	if r.Header.Get("Onceward-Via") == string(audit.Console) {
		e.Via = audit.Console
	}
	return e
}
