package rpc

import (
	"context"
	"errors"
	"slices"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/rpcreply"
	"github.com/onceward/onceward/internal/unanswered"
)

// run calls the handler under the claim, and ends the claim before the client sees anything.
func (x *exchange) run(call *onceward.Call, fingerprint []byte) Answer {
	ctx := context.WithValue(call.Context(), claimKey{call}, fingerprint)
	defer func() {
		if unanswered.Noted(ctx) {
			inside.Calls.InsistOnDoubt(call)
		}
		call.Doubt("the handler panicked")
	}()
	if x.options.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, x.options.Timeout)
		defer cancel()
	}
	a := x.handle(ctx)
	hidden := slices.Contains(a.Trailer[outcomeTrailer], outcomeUnknown)
	a.Trailer = withoutMarks(a.Trailer)
	return x.finish(ctx, call, a, hidden)
}

// handle calls the handler, and never lets its error pass for a success.
func (x *exchange) handle(ctx context.Context) Answer {
	a := x.handler(ctx)
	a.Own = true
	if a.Err != nil && a.Status.Code == rpcreply.OK {
		a.Status, a.Own = Status{Code: rpcreply.Unknown, Text: a.Err.Error()}, false
	}
	return a
}

// finish ends the claim. hidden says that the answer is that of an inner interceptor,
// or of another server, and stands in for an outcome that is not known.
func (x *exchange) finish(ctx context.Context, call *onceward.Call, a Answer, hidden bool) Answer {
	code := a.Status.Code
	_, flowPending := inside.Calls.HandedOver(call)
	pendingError := errors.Is(a.Err, inside.ErrPending)
	if unanswered.Noted(ctx) || (errors.Is(a.Err, onceward.ErrInDoubt) && !pendingError) {
		inside.Calls.InsistOnDoubt(call)
	}
	switch {
	case flowPending && pendingError:
		call.Release()
		return inProgress.answer()
	case flowPending:
		return x.release(call, a)
	case code == rpcreply.OK:
		return x.complete(ctx, call, a)
	case isNotDone(a.Err):
		return x.release(call, a)
	case ctx.Err() != nil:
		return x.interrupted(ctx, call)
	case code == rpcreply.DeadlineExceeded, code == rpcreply.Canceled, hidesEffect(ctx, a.Err):
		return x.doubt(call, a, "the handler could not tell its outcome")
	case hidden && saysNotDone(a.Status) && !unanswered.Noted(ctx):
		call.Release() // the inner key guards the retry
		return a.marked(outcomeUnknown, true)
	case hidden:
		return x.doubt(call, a, "the handler passed on an unknown outcome")
	case x.options.InTx && !blamesCaller(a.Status):
		return x.release(call, a)
	case !saysNotDone(a.Status):
		return x.complete(ctx, call, a)
	case !x.options.InTx && onceward.Classify(ctx, a.Err) == onceward.StateInDoubt:
		return x.doubt(call, a, "the handler sent a request whose outcome is unknown")
	default:
		return x.release(call, a)
	}
}

// saysNotDone reports whether a handler's status invites a retry.
func saysNotDone(s Status) bool {
	switch s.Code {
	case rpcreply.Unauthenticated, rpcreply.PermissionDenied, rpcreply.Aborted, rpcreply.Unimplemented:
		return true
	case rpcreply.Unavailable, rpcreply.ResourceExhausted:
		return slices.ContainsFunc(s.Details, func(detail rpcreply.Message) bool { return detail.Type == retryInfoType })
	default:
		return false
	}
}

// blamesCaller reports whether a status is one that HTTP would store as a 4xx.
func blamesCaller(s Status) bool {
	switch s.Code {
	case rpcreply.InvalidArgument, rpcreply.NotFound, rpcreply.AlreadyExists, rpcreply.FailedPrecondition, rpcreply.OutOfRange:
		return true
	default:
		return false
	}
}

// isNotDone tells [onceward.NotDone] from a plain error: only the mark still means
// "no effect" under a context that has ended.
func isNotDone(err error) bool {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	return onceward.Classify(ended, err) == onceward.StateAbsent
}

// hidesEffect judges the error alone. Under ctx, any error would count once the
// handler had met an unknown outcome, even one that it has dealt with.
func hidesEffect(ctx context.Context, err error) bool {
	return onceward.Classify(ctx, err) == onceward.StateInDoubt && onceward.Classify(context.Background(), err) == onceward.StateInDoubt
}

func (x *exchange) release(call *onceward.Call, a Answer) Answer {
	ranFlow, _ := inside.Calls.HandedOver(call)
	call.Release()
	if ranFlow || call.Attempt() > 1 { // a key that was taken over returns to doubt
		return a.marked(outcomeUnknown, true)
	}
	return a.marked(outcomeNotDone, true)
}

// doubt passes the handler's error on. A transaction or a flow leaves the key open to a retry.
func (x *exchange) doubt(call *onceward.Call, a Answer, reason string) Answer {
	if resumable, _ := inside.Calls.HandedOver(call); resumable || x.options.InTx {
		call.Release()
		return a.marked(outcomeUnknown, true)
	}
	call.Doubt(reason)
	return a.marked(outcomeUnknown, x.retriesDoubt())
}

// interrupted ends a call whose handler failed after its context had ended.
func (x *exchange) interrupted(ctx context.Context, call *onceward.Call) Answer {
	resumable, _ := inside.Calls.HandedOver(call)
	switch {
	case x.options.InTx:
		call.Release()
		return notCommitted.answer()
	case resumable:
		call.Release()
		return inProgress.answer()
	}
	refused, reason := inDoubt(x.retriesDoubt()), "the handler was interrupted"
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		reason = "the call timed out"
		if !refused.Retryable {
			refused.code = rpcreply.DeadlineExceeded
		}
	}
	call.Doubt(reason)
	return refused.answer()
}

func (x *exchange) complete(ctx context.Context, call *onceward.Call, a Answer) Answer {
	if x.options.InTx && a.Status.Code != rpcreply.OK {
		if err := call.Tx().Undo(ctx); err != nil {
			call.Release()
			return x.failedTx(ctx, err)
		}
	}
	if err := x.store(ctx, call, a); err != nil {
		return x.failedTx(ctx, err)
	}
	return a.marked(outcomeStored, false)
}

func (x *exchange) failedTx(ctx context.Context, cause error) Answer {
	x.guard.Logger().WarnContext(ctx, "rpc: the transaction failed", "method", x.request.Method, "error", cause)
	return notCommitted.answer()
}
