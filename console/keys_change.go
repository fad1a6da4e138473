package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/keys"
	"github.com/onceward/onceward/internal/operator/queue"
)

// scrubWait is how long the erasure of a batch's bytes can take.
const scrubWait = 25 * time.Second

// A verdict says whether something happened. Happened is a pointer, so that leaving it out is not taken for "no".
type verdict struct {
	order
	Happened       *bool   `json:"happened"`
	Result         *string `json:"result"`
	AcceptWarnings bool    `json:"accept_warnings"`
}

func (v *verdict) check() error {
	switch {
	case v.Happened == nil:
		return badRequest("Say whether it happened, as true or false.")
	case !*v.Happened && v.Result != nil:
		return badRequest("What did not happen has no result.")
	default:
		return v.order.check()
	}
}

type keyVerdict struct {
	verdict
	Status  int         `json:"status"`
	Headers http.Header `json:"headers"`
	Body    string      `json:"body"`

	Reply      *string `json:"reply"`
	RPCCode    string  `json:"rpc_code"`
	RPCMessage string  `json:"rpc_message"`
}

var errNoAnswer = badRequest("Give one answer for retries: the status of an HTTP response, the reply or the code of an RPC, or the result of a function call.")

func countTrue(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}

func (v *keyVerdict) change() (change keys.Change, err error) {
	responds := v.Status != 0 || len(v.Headers) > 0 || v.Body != ""
	fails := v.RPCCode != "" || v.RPCMessage != ""
	returns, replies := v.Result != nil, v.Reply != nil
	switch {
	case !*v.Happened && (responds || replies || fails):
		return nil, badRequest("What did not happen has no response.")
	case !*v.Happened:
		return keys.DidNotHappen(), nil
	case countTrue(responds, returns, replies, fails) != 1:
		return nil, errNoAnswer
	case returns:
		change, err = keys.Returned([]byte(*v.Result))
	case replies:
		change, err = keys.Replied([]byte(*v.Reply))
	case v.RPCCode != "":
		change, err = keys.Failed(v.RPCCode, v.RPCMessage)
	case v.Status != 0:
		change, err = keys.Responded(v.Status, v.Headers, []byte(v.Body))
	default:
		return nil, errNoAnswer
	}
	if err != nil {
		return nil, badRequest("This cannot be stored: %v.", err)
	}
	if warnings := change.Warnings(); len(warnings) > 0 && !v.AcceptWarnings {
		return nil, warn(warnings)
	}
	return change, nil
}

func (c *Console) resolveKeys(ctx context.Context, r *request) (any, error) {
	return c.judgeKeys(ctx, r, func(c keys.Change) keys.Change { return c })
}

func (c *Console) correctKeys(ctx context.Context, r *request) (any, error) {
	return c.judgeKeys(ctx, r, keys.Correction)
}

func (c *Console) judgeKeys(ctx context.Context, r *request, as func(keys.Change) keys.Change) (any, error) {
	var v keyVerdict
	if err := r.readOrder(&v); err != nil {
		return nil, err
	}
	change, err := v.change()
	if err != nil {
		return nil, err
	}
	return c.carryOut(ctx, r, v.order, func(ctx context.Context, ed keys.Editor, it item) error {
		err := changeKey(ctx, ed, as(change), it)
		if err != nil || ed.DryRun {
			return err
		}
		name, key, _ := parseKeyRef(it.Ref)
		return c.tellQueues(ctx, name, key)
	}), nil
}

func changeKey(ctx context.Context, ed keys.Editor, change keys.Change, it item) error {
	name, key, ok := parseKeyRef(it.Ref)
	if !ok {
		return errBadRef
	}
	version, err := keys.ParseVersion(it.Version)
	if err != nil {
		return audit.As(audit.Refused, err)
	}
	return ed.ApplyAt(ctx, change, name, key, version)
}

// tellQueues lets a verdict settle the requests that wait under its key.
func (c *Console) tellQueues(ctx context.Context, name, key string) (failure error) {
	for _, q := range c.givenQueues() {
		keyed, ok := q.Queue.(queue.Keyed)
		if !ok {
			continue
		}
		if err := keyed.Resolved(ctx, name, key); err != nil {
			c.guard.Logger().WarnContext(ctx, "console: a queue could not act on a verdict", "queue", q.Name, "error", err)
			failure = caveat("the verdict is stored, but a queued request with this key may still be listed; look at the key again")
		}
	}
	return failure
}

func (c *Console) forgetKeys(ctx context.Context, r *request) (any, error) {
	return c.eraseKeys(ctx, r, keys.Forget{})
}

func (c *Console) redactKeys(ctx context.Context, r *request) (any, error) {
	return c.eraseKeys(ctx, r, keys.Redact{})
}

func (c *Console) eraseKeys(ctx context.Context, r *request, change keys.Change) (any, error) {
	var o order
	if err := r.readOrder(&o); err != nil {
		return nil, err
	}
	out := c.carryOut(ctx, r, o, func(ctx context.Context, ed keys.Editor, it item) error { return changeKey(ctx, ed, change, it) })
	if o.DryRun || !slices.ContainsFunc(out.Results, func(r result) bool { return r.Outcome == audit.Done }) {
		return out, nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scrubWait)
	defer cancel()
	if err := keys.Scrub(ctx, c.guard, false); err != nil {
		for i, r := range out.Results {
			if r.Outcome == audit.Done {
				out.Results[i].Detail = addDetail(r.Detail, err.Error())
			}
		}
	}
	return out, nil
}
