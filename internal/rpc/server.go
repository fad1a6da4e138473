// Package rpc is what the gRPC and Connect interceptors share: everything but the
// types of their libraries.
package rpc

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/rpcreply"
	"github.com/onceward/onceward/internal/txqueue"
)

// A Server runs each call that has a key once.
type Server struct {
	options Options
	guard   *onceward.Guard
	binding caller.Rules
	terms   []onceward.CallOption
	// Work that is done has room of its own, so that it does not queue behind new work.
	arriving, storing room
}

// NewServer checks the options.
func NewServer(g *onceward.Guard, o Options) (*Server, error) {
	if g == nil {
		return nil, errors.New("the Guard is nil")
	}
	if err := o.check(); err != nil {
		return nil, err
	}
	binding, err := caller.NewRules(o.CredentialHeaders)
	if err != nil {
		return nil, err
	}
	terms := []onceward.CallOption{
		onceward.Detach(), onceward.TTL(o.TTL), onceward.Wait(o.Wait), onceward.OnDoubt(o.Policy),
		onceward.ExpireDoubt(o.ExpireDoubt), inside.Calls.Resumable().(onceward.CallOption),
	}
	if o.InTx {
		if !g.SupportsTx() {
			return nil, errors.New("InTx needs a store with transactions: SQLite, PostgreSQL or MySQL")
		}
		if o.Timeout == 0 {
			o.Timeout = time.Minute // a handler that hangs would hold its rows and connection for ever
		}
		terms = append(terms, onceward.Isolation(o.Isolation))
	}
	return &Server{
		options: o, guard: g, binding: binding, terms: terms,
		arriving: newRoom(o.MaxMemory / 2), storing: newRoom(o.MaxMemory / 2),
	}, nil
}

// Guards reports whether a request is for Serve. Any other goes to its handler untouched.
func (s *Server) Guards(r Request) bool {
	key, err := r.key(s.options.KeyField)
	if key == "" && err == nil && !s.options.RequireKey {
		return false
	}
	return !r.hasNoEffects() && !slices.ContainsFunc(s.options.Skip, func(skipped string) bool {
		return r.Method == skipped || strings.HasPrefix(r.Method, strings.TrimSuffix(skipped, "/")+"/")
	})
}

// An exchange is one guarded call.
type exchange struct {
	*Server
	request Request
	handler func(context.Context) Answer
	sender  caller.Caller
	key     string // as it is stored
}

// Serve runs the handler, replays its answer, or refuses. The handler must hold back
// its headers and trailers, and return them. If it panics, so does Serve.
func (s *Server) Serve(ctx context.Context, r Request, handler func(context.Context) Answer) Answer {
	key, err := r.key(s.options.KeyField)
	switch {
	case err != nil:
		return keyInvalid(err).answer()
	case key == "":
		return keyMissing(r.keyPlaces(s.options.KeyField)).answer()
	}
	var scope string
	if r.Scope != nil {
		scope = r.Scope()
	}
	x := &exchange{
		Server: s, request: r, handler: handler,
		sender: r.sender(key, scope != ""), key: caller.StoredKey(key, caller.Of(scope)),
	}
	fingerprint, refused := x.fingerprint(ctx)
	if refused != nil {
		return refused.answer()
	}
	if outer := x.guardedBy(ctx, fingerprint); outer != nil {
		return x.serveWithin(ctx, outer)
	}
	call, refused := x.begin(ctx, fingerprint)
	switch {
	case refused != nil:
		return refused.answer()
	case call.Replayed():
		return x.replay(ctx, call)
	default:
		return x.run(call, fingerprint)
	}
}

func (x *exchange) fingerprint(ctx context.Context) ([]byte, *refusal) {
	message := asProto(x.request.Message)
	if message == nil {
		x.logError(ctx, "a call cannot be guarded", fmt.Errorf("%T is not a protobuf message", x.request.Message))
		return nil, &misconfigured
	}
	leave, err := x.arriving.enter(ctx, proto.Size(message)*copiesToIdentify, roomTimeout)
	if err != nil {
		return nil, &overloaded
	}
	defer leave()
	digest, ok := digestOf(x.request.Method, message, x.options.KeyField)
	if !ok {
		return nil, &tooDeep
	}
	return x.binding.Append(digest[:], x.sender, caller.LatestFormat), nil
}

// claimKey finds, in a handler's context, the fingerprint of the call that it runs for.
type claimKey struct{ call *onceward.Call }

// guardedBy returns the claim of this same request, as when the interceptor is mounted twice.
func (x *exchange) guardedBy(ctx context.Context, fingerprint []byte) *onceward.Call {
	outer := onceward.CallFrom(ctx)
	claimed, _ := ctx.Value(claimKey{outer}).([]byte)
	if !bytes.HasPrefix(claimed, fingerprint[:sha256.Size]) || outer.Name() != x.options.Name || outer.Key() != x.key {
		return nil
	}
	return outer
}

func (x *exchange) serveWithin(ctx context.Context, outer *onceward.Call) Answer {
	if x.options.InTx && (outer.Tx() == nil || !txqueue.Has(outer.Tx(), x.options.Isolation)) {
		x.logError(ctx, "a call cannot be guarded",
			errors.New("an outer interceptor without InTx, or with another Isolation, has claimed it; give that one Skip for this method"))
		return misconfigured.answer()
	}
	return x.handle(ctx)
}

// begin claims the key, or finds its outcome.
func (x *exchange) begin(ctx context.Context, fingerprint []byte) (*onceward.Call, *refusal) {
	call, err := x.beginAs(ctx, fingerprint)
	if refused, ok := errors.AsType[*onceward.RefusedError](err); ok && refused.Is(onceward.ErrMismatch) {
		switch stored := refused.Fingerprint; {
		case !bytes.HasPrefix(stored, fingerprint[:sha256.Size]):
			return nil, &keyReused
		case !x.binding.Matches(stored[sha256.Size:], x.sender):
			return nil, &callerChanged
		}
		call, err = x.beginAs(ctx, refused.Fingerprint)
	}
	if err != nil {
		return nil, new(x.explain(ctx, err))
	}
	return call, nil
}

func (x *exchange) beginAs(ctx context.Context, fingerprint []byte) (*onceward.Call, error) {
	own := []onceward.CallOption{onceward.Note(rpcreply.Note(x.request.Method)), onceward.Fingerprint(fingerprint)}
	return x.guard.Begin(ctx, x.options.Name, x.key, slices.Concat(x.terms, own)...)
}

// explain turns the Guard's refusal into the client's.
func (x *exchange) explain(ctx context.Context, err error) refusal {
	refused, ok := errors.AsType[*onceward.RefusedError](err)
	if !ok {
		return storeUnavailable // the call's context had ended
	}
	//nolint:errorlint // the reason is a bare sentinel; its cause must not match
	switch refused.Reason {
	case onceward.ErrInProgress, onceward.ErrMismatch: // the key changed hands while it was looked at
		return inProgress
	case onceward.ErrInDoubt:
		return inDoubt(x.retriesDoubt())
	case onceward.ErrDamaged:
		x.logError(ctx, "the stored record cannot be read", err)
		return unreadable
	default:
		if ctx.Err() == nil {
			x.guard.Logger().WarnContext(ctx, "rpc: call refused", "method", x.request.Method, "error", err)
		}
		return storeUnavailable
	}
}

// retriesDoubt reports whether a retry of a key in doubt can get further.
func (s *Server) retriesDoubt() bool { return s.options.Policy != onceward.Hold }

func (x *exchange) logError(ctx context.Context, what string, err error) {
	x.guard.Logger().ErrorContext(ctx, "rpc: "+what, "method", x.request.Method, "key", x.sender.Key, "error", err)
}
