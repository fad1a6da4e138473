package oncehttp

import (
	"context"
	"net/http"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/problem"
)

// run calls the handler under the claim, ends the claim, and only then lets the
// client see the end of the response.
func (x *exchange) run(call *onceward.Call) {
	defer call.Doubt("a function given as an option panicked")
	ctx := call.Context()
	if deadline, ok := x.deadline(); ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	if ctx.Err() != nil { // an outer deadline passed during the claim
		call.Release()
		x.refuse(problem.StoreUnavailable)
		return
	}
	rec := newRecorder(x.w, x.r, x.maxResponse)
	rec.held = x.inTx
	r := x.request(context.WithValue(ctx, markKey{}, &rec.mark))
	narrowEncodings(r)

	returned := false
	defer func() {
		if r.MultipartForm != nil && r.MultipartForm != x.r.MultipartForm {
			_ = r.MultipartForm.RemoveAll() // the server removes only its own request's files
		}
		if returned {
			return
		}
		p := recover()                 // nil under runtime.Goexit
		if p == http.ErrAbortHandler { //nolint:errorlint // net/http compares it this way too
			x.doubt(ctx, call, rec, "the response was cut off")
			return
		}
		call.Doubt("the handler panicked")
		x.outcome, x.status = "panicked", http.StatusInternalServerError
		rec.abort()
		if p != nil {
			panic(p)
		}
	}()
	x.next.ServeHTTP(rec, r)
	returned = true
	x.finish(ctx, call, rec)
}

// deadline keeps one that outer middleware set, which detaching the work drops.
func (x *exchange) deadline() (deadline time.Time, ok bool) {
	deadline, ok = x.r.Context().Deadline()
	if x.timeout > 0 {
		if own := time.Now().Add(x.timeout); !ok || own.Before(deadline) {
			return own, true
		}
	}
	return deadline, ok
}

func (x *exchange) finish(ctx context.Context, call *onceward.Call, rec *recorder) {
	silent := rec.seal()
	status, mark := rec.status, rec.mark.Load()
	// A handler that stops because its context ended leaves no answer, an error, or
	// a stream that only looks whole.
	interrupted := ctx.Err() != nil && (silent || status >= 400 || (rec.flushed && rec.declared < 0))

	switch {
	case mark == markedNotDone, x.inTx && status >= 500:
		call.Release()
		x.outcome = string(onceward.KindReleased)
	case mark == markedInDoubt && !silent && !x.inTx:
		call.Doubt("the response was marked as in doubt")
		x.outcome = string(onceward.KindInDoubt)
	case mark == markedInDoubt:
		x.doubt(ctx, call, rec, "it was sent on, and no answer came")
		return
	case interrupted:
		x.doubt(ctx, call, rec, "the handler was interrupted")
		return
	case rec.written < rec.declared:
		x.doubt(ctx, call, rec, "the response was shorter than its Content-Length")
		return
	case x.route.source != nil && status/100 != 2, x.route.source == nil && x.release(status, rec.header):
		call.Release()
		x.outcome = string(onceward.KindReleased)
	default:
		if err := x.complete(ctx, call, rec); err != nil {
			x.guard.Logger().WarnContext(ctx, "oncehttp: the transaction failed", "error", err)
			x.refuse(problem.NotCommitted)
			return
		}
		x.outcome = string(onceward.KindRan)
	}
	x.status = status
	rec.deliver()
}

// complete fails only in a transaction.
func (x *exchange) complete(ctx context.Context, call *onceward.Call, rec *recorder) error {
	if x.inTx && rec.status >= 400 {
		if err := call.Tx().Undo(ctx); err != nil {
			call.Release()
			return err
		}
	}
	return call.Complete(x.toStore(rec).encode())
}

// doubt ends a call that has no whole answer. The client gets a problem, or a
// broken connection if its response has begun.
func (x *exchange) doubt(ctx context.Context, call *onceward.Call, rec *recorder, reason string) {
	if x.inTx {
		call.Release()
		x.refuse(problem.NotCommitted)
		return
	}
	status := http.StatusBadGateway
	if ctx.Err() == context.DeadlineExceeded {
		status, reason = http.StatusGatewayTimeout, "the request timed out"
	}
	call.Doubt(reason)
	x.outcome, x.status = string(onceward.KindInDoubt), status
	if rec.abort() {
		x.status = rec.status
		panic(http.ErrAbortHandler)
	}
	problem.OutcomeUnknown(status, x.route.canRetry).Write(x.w)
}

func (x *exchange) toStore(rec *recorder) *response {
	switch {
	case x.route.source != nil && (!x.route.replayBody || rec.overflowed()):
		return &response{status: rec.status}
	case rec.overflowed():
		return &response{status: rec.status, dropped: true}
	default:
		return &response{status: rec.status, header: replayable(rec.changes, x.keepCookies), trailer: rec.trailer, body: rec.body}
	}
}
