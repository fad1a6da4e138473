// Package oncehttp makes a retried HTTP request run once. It follows the IETF
// draft "The Idempotency-Key HTTP Header Field", and works with Stripe-style
// clients.
package oncehttp

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/prefix"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/internal/txqueue"
	"github.com/onceward/onceward/oncehttp/internal/spool"
)

// Middleware runs each POST or PATCH that has an Idempotency-Key once, and
// replays its response to retries. Other requests pass through untouched. Mount
// it after authentication and inside panic recovery.
//
// A guarded handler is detached from its client, so a disconnect does not cancel
// its context. It can flush, and cannot hijack the connection.
func Middleware(g *onceward.Guard, opts ...Option) (func(http.Handler) http.Handler, error) {
	if g == nil {
		return nil, errors.New("oncehttp: the Guard is nil")
	}
	c, err := newConfig(opts)
	if err != nil {
		return nil, fmt.Errorf("oncehttp: %w", err)
	}
	if c.inTx && !g.SupportsTx() {
		return nil, errors.New("oncehttp: InTx needs a store with transactions: SQLite, PostgreSQL or MySQL")
	}
	if c.inTx && c.timeout == 0 {
		c.timeout = time.Minute // a handler that hangs would hold its rows and connection for ever
	}
	keyed := newRoute(c.name, c.terms)
	var hooks []*route
	for _, h := range c.webhooks {
		r := newRoute(h.name(c.name), h.terms)
		r.prefix, r.source = prefix.Clean(h.prefix), &h.source
		hooks = append(hooks, r)
	}
	slices.SortFunc(hooks, func(a, b *route) int { return len(b.prefix) - len(a.prefix) })
	for i, skipped := range c.skip {
		c.skip[i] = prefix.Clean(skipped)
	}
	shared := c.ownBudget()
	return func(next http.Handler) http.Handler {
		return &handler{config: &c, guard: g, budget: shared, next: next, keyed: keyed, hooks: hooks}
	}, nil
}

// A route is a set of keys: the middleware's own, or one webhook's.
type route struct {
	name     string
	options  []onceward.CallOption
	canRetry bool // whether a retry of a key in doubt can get further
	reruns   bool // whether it can with no verdict

	// Set for a webhook.
	prefix string
	source *Source
	webhookTerms
}

func newRoute(name string, t terms) *route {
	return &route{name: name, canRetry: t.policy != onceward.Hold, reruns: t.policy == onceward.Rerun, webhookTerms: t.webhookTerms, options: []onceward.CallOption{
		onceward.Detach(), onceward.TTL(t.ttl), onceward.Wait(t.wait),
		onceward.OnDoubt(t.policy), onceward.ExpireDoubt(t.expireDoubt), inside.Calls.Resumable().(onceward.CallOption),
	}}
}

type handler struct {
	*config
	guard  *onceward.Guard
	budget *budget
	next   http.Handler
	keyed  *route
	hooks  []*route // longest prefix first
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.ServeThrough(w, r, nil) }

// ServeThrough implements [admit.Handler]. The gate may be nil.
func (h *handler) ServeThrough(w http.ResponseWriter, r *http.Request, gate admit.Gate) {
	route := h.route(r)
	courier, _ := gate.(admit.Courier)
	kept := courier != nil && route != nil && route.source != nil
	if gate != nil && route != h.keyed && !kept && !gate.Bypass() {
		return
	}
	if route == nil {
		h.next.ServeHTTP(w, r)
		return
	}
	x := &exchange{handler: h, route: route, w: w, r: r}
	x.upload.Space = h.budget.spools
	defer x.free()
	if h.requestLog != nil {
		admit.ShareKey(r.Context(), &x.clientKey)
		defer x.log(time.Now())
	}
	switch {
	case kept:
		defer func() { gate.Ended(x.result) }()
		x.serveKept(courier)
	case route.source != nil:
		x.serveWebhook(gate)
	default:
		x.serveKeyed(gate)
	}
}

// route returns nil for a request that passes through.
func (h *handler) route(r *http.Request) *route {
	if hook := h.signedRoute(r); hook != nil {
		return hook
	}
	if !slices.Contains(h.methods, r.Method) {
		return nil
	}
	if len(h.skip)+len(h.hooks) > 0 {
		p := prefix.Clean(r.URL.Path)
		if slices.ContainsFunc(h.skip, func(skipped string) bool { return prefix.Covers(skipped, p) }) {
			return nil
		}
		if i := slices.IndexFunc(h.hooks, func(hook *route) bool { return prefix.Covers(hook.prefix, p) }); i >= 0 {
			return h.hooks[i]
		}
	}
	if !h.requireKey && !h.mayHaveKey(r) {
		return nil
	}
	return h.keyed
}

// An exchange is one guarded request.
type exchange struct {
	*handler
	route    *route
	w        http.ResponseWriter
	r        *http.Request
	upload   spool.Spool // the request's body
	body     []byte      // the same in one piece, from loadBody to unloadBody
	restored restoredBody
	step     step
	sizeID   uint64           // of its key, in the budget's sizes
	caller   string           // the digest of its scope, if it has one
	mismatch *problem.Problem // how the request differs from the one that has its key

	needsAnswer bool   // the sender reads the body of the answer
	bodyDigest  string // set if the sender gives one id to different bodies

	clientKey string
	result    admit.Result
}

// free gives back what the request's body and its last step took of the budget.
func (x *exchange) free() {
	x.unloadBody()
	x.upload.Reset()
}

func (x *exchange) serve(key string, digests []byte, more ...onceward.CallOption) {
	ctx := x.r.Context()
	if outer := onceward.CallFrom(ctx); x.isGuardedBy(outer, key) {
		if x.inTx && (outer.Tx() == nil || !txqueue.Has(outer.Tx(), x.isolation)) {
			x.guard.Logger().ErrorContext(ctx, "oncehttp: an outer middleware without InTx, or with another Isolation, has claimed this request; give it Skip for this path",
				"path", x.r.URL.Path)
			MarkNotDone(ctx)
			x.refuse(problem.Misconfigured)
			return
		}
		x.result.Outcome = admit.Nested // the middleware is mounted twice, and the outer one guards
		x.next.ServeHTTP(x.w, x.request(ctx))
		return
	}
	opts := append(append(make([]onceward.CallOption, 0, 8), x.route.options...), more...)
	if x.inTx {
		opts = append(opts, onceward.Isolation(x.isolation))
	}
	opts = append(opts, onceward.Note(x.note()))
	if x.records {
		opts = append(opts, onceward.Memo(x.memo()))
	}
	x.unloadBody() // the claim can wait for a running copy
	x.sizeID = x.budget.sizes.id(x.route.name, key)
	if err := x.beginArrivalStep(x.budget.sizes.get(x.sizeID), copiesToReplay); err != nil {
		x.refuseOverloaded(err)
		return
	}
	call, err := x.begin(key, digests, opts)
	switch {
	case err != nil:
		x.refuse(x.explain(err))
	case call.Replayed():
		x.replay(call)
	default:
		x.run(call)
	}
}

// explain turns the Guard's refusal into the client's.
func (x *exchange) explain(err error) problem.Problem {
	refusal, ok := errors.AsType[*onceward.RefusedError](err)
	if !ok {
		return problem.StoreUnavailable // the request's context had ended
	}
	//nolint:errorlint // the reason is a bare sentinel; its cause must not match
	switch refusal.Reason {
	case onceward.ErrMismatch:
		return *cmp.Or(x.mismatch, &problem.InProgress) // with none, the key changed hands while it was looked at
	case onceward.ErrInProgress:
		return problem.InProgress
	case onceward.ErrInDoubt:
		return problem.OutcomeUnknown(http.StatusInternalServerError, x.route.canRetry)
	case onceward.ErrDamaged:
		return x.unreadable(err)
	default:
		if x.r.Context().Err() == nil {
			x.guard.Logger().WarnContext(x.r.Context(), "oncehttp: request refused", "error", err)
		}
		return problem.StoreUnavailable
	}
}

func (x *exchange) unreadable(err error) problem.Problem {
	x.guard.Logger().ErrorContext(x.r.Context(), "oncehttp: the stored record cannot be read",
		"name", x.route.name, "key", x.clientKey, "error", err)
	p := problem.OutcomeUnknown(http.StatusInternalServerError, false)
	p.Detail = "The record of this key cannot be read, and the request may have run. A new key could run it twice: " +
		"tell the operator, whose log has the cause."
	return p
}

func (x *exchange) refuse(p problem.Problem) {
	x.unloadBody() // the write can wait for the client
	x.result = admit.Refusal(p)
	switch {
	case p.Name() == problem.OutcomeUnknown(p.Status, false).Name():
		MarkInDoubt(x.r.Context())
	case p.Retryable:
		markUnstored(x.r.Context(), p.Status)
	}
	p.Write(x.w)
}

func (x *exchange) log(start time.Time) {
	if x.result.Outcome == admit.Withheld {
		return
	}
	x.requestLog.LogAttrs(x.r.Context(), slog.LevelInfo, "request",
		slog.String("method", x.r.Method), slog.String("path", x.r.URL.EscapedPath()),
		slog.String("key", x.clientKey), slog.Int("status", x.result.Status),
		slog.String("outcome", x.result.String()), slog.Duration("duration", time.Since(start)))
}
