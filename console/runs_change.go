package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
)

// A runAct is an [act] on a run that is unfinished, and was just found to be as its sender saw it.
type runAct func(context.Context, keys.Editor, openFlow, flow.Entry) error

func (c *Console) changeRuns(ctx context.Context, r *request, o order, a runAct) (out results, err error) {
	err = c.withFlow(ctx, r.PathValue("flow"), func(f openFlow) error {
		out = c.carryOut(ctx, r, o, func(ctx context.Context, ed keys.Editor, it item) error {
			e, err := f.pinned(ctx, it)
			if err != nil {
				return unread(err)
			}
			return a(ctx, ed, f, e)
		})
		return nil
	})
	return out, err
}

func (f openFlow) pinned(ctx context.Context, it item) (flow.Entry, error) {
	key, ok := parseRef(it.Ref)
	if !ok {
		return flow.Entry{}, errBadRef
	}
	switch e, err := f.get(ctx, key); {
	case errors.Is(err, onceward.ErrInvalidKey):
		return e, errBadRef
	case err != nil:
		return e, err
	case runVersion(e) != it.Version:
		return e, changed(fmt.Sprintf("the run has moved on since it was read, and is now %s", e.State))
	case !isUnfinished(e):
		return e, refused(fmt.Sprintf("the run has ended, and is %s", e.State))
	case len(e.Input) == 0:
		return e, refused("the run cannot be read: it is damaged, or encrypted with a key that this console lacks")
	default:
		return e, nil
	}
}

func (c *Console) retryRuns(ctx context.Context, r *request) (any, error) {
	return c.steerRuns(ctx, r, audit.Retry, openFlow.Retry)
}

func (c *Console) abortRuns(ctx context.Context, r *request) (any, error) {
	return c.steerRuns(ctx, r, audit.Abort, openFlow.Abort)
}

func (c *Console) discardRuns(ctx context.Context, r *request) (any, error) {
	return c.steerRuns(ctx, r, audit.Discard, openFlow.Discard)
}

func (c *Console) steerRuns(ctx context.Context, r *request, action audit.Action, apply func(openFlow, context.Context, string) error) (any, error) {
	var o order
	if err := r.readOrder(&o); err != nil {
		return nil, err
	}
	return c.changeRuns(ctx, r, o, func(ctx context.Context, ed keys.Editor, f openFlow, e flow.Entry) error {
		if action == audit.Discard && e.State != flow.StateParked {
			return refused("the run is not parked, and may yet end by itself; abort it instead")
		}
		entry := audit.Entry{Action: action, Subject: audit.Flow(f.name, e.Key)}
		err := record(ctx, ed, entry, func() error { return apply(f, ctx, e.Key) })
		if err == nil && action != audit.Discard && e.Stuck != nil && e.Stuck.State == onceward.StateInDoubt {
			return caveat(fmt.Sprintf("%q is still in doubt, and must be resolved", stuckAt(e).Step))
		}
		return err
	})
}

func (c *Console) resolveRuns(ctx context.Context, r *request) (any, error) {
	var v verdict
	if err := r.readOrder(&v); err != nil {
		return nil, err
	}
	var result string
	if v.Result != nil {
		result = *v.Result
		if !json.Valid([]byte(result)) {
			return nil, badRequest("The result is not JSON.")
		}
	}
	return c.changeRuns(ctx, r, v.order, func(ctx context.Context, ed keys.Editor, f openFlow, e flow.Entry) error {
		if e.Stuck == nil {
			return refused("no step or undo of the run needs a verdict")
		}
		stuck := keys.Stuck(*e.Stuck)
		given, err := stuck.Verdict(*v.Happened, result)
		if err != nil {
			return audit.As(audit.Refused, err)
		}
		return record(ctx, ed, stuck.Trace(f.name, e.Key, *v.Happened), func() error { return f.Resolve(ctx, *e.Stuck, given) })
	})
}
