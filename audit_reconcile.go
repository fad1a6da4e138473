package onceward

import (
	"context"
	"errors"
	"strings"

	"github.com/onceward/onceward/internal/audit"
)

// verdictEntry tells the audit trail of a reconcile function's verdict.
func verdictEntry(doubted Entry, v Verdict, when string) audit.Entry {
	subject := audit.Key(doubted.Name, doubted.Key)
	if _, path, found := strings.Cut(doubted.Note, " /"); found && !doubted.JSON { // the note of an HTTP request
		subject.Path = "/" + path
	}
	return audit.Entry{
		Actor: string(audit.Reconcile), Via: audit.Reconcile, Action: audit.Resolve, Subject: subject,
		Verdict: audit.VerdictOf(v.happened), Reason: "asked " + when + "; in doubt because: " + doubted.Reason,
	}
}

// traceVerdict has apply act on a verdict, once that is in the audit trail. Otherwise it ends
// the claim, and the key stays in doubt.
func (c *Call) traceVerdict(doubted Entry, v Verdict, apply func() error) error {
	g, entry := c.guard, verdictEntry(doubted, v, "on a retry")
	if c.tx != nil { // it may hold the only write lock, or the last connection
		c.verdictInTx = &entry
		return apply()
	}
	// apply may end the call, and Shutdown must also wait for the entry's outcome.
	token := newVersion()
	if g.enter(token, true) {
		defer g.leave(token)
	}
	var applyErr error
	ctx := context.WithoutCancel(c.Context())
	err := g.trail().Do(ctx, entry, func() error {
		applyErr = apply()
		if applyErr != nil || !v.happened {
			return applyErr
		}
		return c.confirmStored(ctx)
	})
	if !errors.Is(err, audit.ErrNotRecorded) {
		return applyErr
	}
	refusal := c.refuse(ErrUnavailable, 0, err)
	_ = c.end(c.undo(), KindRefused, refusal)
	return refusal
}

// confirmStored is needed because a call also ends without an error when its outcome waits
// for the store, or when another has taken its key.
func (c *Call) confirmStored(ctx context.Context) error {
	if c.unrecorded {
		return errors.New("the store failed, and the verdict was left to be written later")
	}
	rec, err := c.guard.store.get(ctx, c.id)
	if err != nil {
		return storeFault(err)
	}
	if env, _, _ := inspect(rec); !env.done() || env.attempt != c.attempt || env.flags&flagResolved != 0 {
		return errors.New("the key does not hold the verdict: it has passed to another, or expired")
	}
	return nil
}

// traceCommit records the verdict, if any, on which c's transaction acted.
func (c *Call) traceCommit(ctx context.Context, commitErr error) {
	if c.verdictInTx == nil {
		return
	}
	err := c.guard.trail().Do(ctx, *c.verdictInTx, func() error { return commitErr })
	if errors.Is(err, audit.ErrNotRecorded) {
		c.guard.Logger().WarnContext(ctx, "onceward: a reconcile function's verdict under InTx is missing from the audit trail",
			"name", c.name, "key", c.key, "verdict", c.verdictInTx.Verdict)
	}
}
