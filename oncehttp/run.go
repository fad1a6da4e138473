package oncehttp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/internal/unanswered"
)

var (
	errOverdrawn = errors.New("responses that could not go to a temporary file have filled the memory")
	errReleasing = errors.New("the answer says that nothing was done")
)

// run calls the handler under the claim, ends the claim, and only then lets the
// client see the end of the response.
func (x *exchange) run(call *onceward.Call) {
	defer call.Doubt("a function given as an option panicked")
	x.budget.sizes.set(x.sizeID, 0) // the key has no result any more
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
	if x.budget.spools.Memory.Overdrawn() {
		call.Release()
		x.refuseOverloaded(errOverdrawn)
		return
	}
	rec := newRecorder(x.w, x.r, x.maxResponse, x.budget.spools)
	defer rec.body.Reset()
	rec.held = x.inTx
	rec.deadline, _ = ctx.Deadline()
	defer func() { // a function given as an option can panic while the stream runs
		if rec.stream != nil && !rec.stream.ended() {
			rec.abort()
		}
	}()
	rec.marks.Context = ctx
	r := x.request(&rec.marks)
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
		if rec.marks.mark.Load() == markedInDoubt {
			inside.Calls.InsistOnDoubt(call)
		}
		call.Doubt("the handler panicked")
		if resumable, _ := inside.Calls.HandedOver(call); resumable || x.inTx {
			markUnstored(x.r.Context(), http.StatusInternalServerError)
		} else {
			MarkInDoubt(x.r.Context()) // recovery may lie between this layer and an outer one
		}
		x.result = admit.Result{Outcome: admit.Panicked, Status: http.StatusInternalServerError}
		rec.abort()
		if p != nil {
			panic(p)
		}
	}()
	sendingOnce(x.next).ServeHTTP(rec, r)
	returned = true
	x.free()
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
	silent := rec.finish()
	status, mark := rec.status, rec.marks.mark.Load()
	if x.inTx {
		var ok bool
		if status, ok = x.statusInTx(ctx, call, rec); !ok {
			return
		}
	}
	// A handler that stops because its context ended leaves no answer, an error, or
	// a stream that only looks whole.
	interrupted := ctx.Err() != nil && (silent || status >= 400 || (rec.flushed && rec.declared < 0))

	_, flowPending := inside.Calls.HandedOver(call)
	if mark == markedInDoubt || unanswered.Noted(ctx) {
		inside.Calls.InsistOnDoubt(call)
	}

	switch {
	case flowPending && silent:
		x.doubt(ctx, call, rec, "the handler gave no answer")
		return
	case flowPending, mark == markedNotDone, x.inTx && status >= 500:
		x.releaseKey(call, rec)
	case mark == markedInDoubt && !silent && !x.inTx:
		x.leaveInDoubt(call, "the response was marked as in doubt")
	case mark == markedInDoubt:
		x.doubt(ctx, call, rec, "it was sent on, and no answer came")
		return
	case interrupted:
		x.doubt(ctx, call, rec, "the handler was interrupted")
		return
	case rec.written < rec.declared:
		x.doubt(ctx, call, rec, "the response was shorter than its Content-Length")
		return
	case !x.invitesRetry(status, rec):
		if err := x.complete(ctx, call, rec, status); err != nil {
			x.refuseNotCommitted(ctx, err)
			return
		}
		x.result.Outcome = admit.Ran
	case !x.inTx && unanswered.Noted(ctx) && onceward.Classify(call.Context(), errReleasing) == onceward.StateInDoubt:
		x.leaveInDoubt(call, "the handler sent a request whose outcome is unknown")
	default:
		x.releaseKey(call, rec)
	}
	if rec.noRoom != nil {
		x.guard.Logger().WarnContext(ctx, "oncehttp: a response was held past the memory limit", "error", rec.noRoom)
	}
	x.result.Status = rec.status
	rec.deliver()
}

// statusInTx returns the status that decides whether to commit. If there is none,
// it rolls back and answers.
func (x *exchange) statusInTx(ctx context.Context, call *onceward.Call, rec *recorder) (status int, ok bool) {
	if rec.noRoom != nil {
		call.Release()
		x.refuseOverloaded(rec.noRoom)
		return 0, false
	}
	status, err := rec.meaning()
	if err != nil {
		call.Release()
		x.refuseNotCommitted(ctx, err)
	}
	return status, err == nil
}

// invitesRetry reports whether the answer says that the request can run again.
func (x *exchange) invitesRetry(status int, rec *recorder) bool {
	switch {
	case rec.passesOnUnstored():
		return true
	case x.route.source != nil:
		return status/100 != 2
	default:
		return x.release(status, rec.header)
	}
}

func (x *exchange) releaseKey(call *onceward.Call, rec *recorder) {
	call.Release()
	x.result.Outcome = admit.Released
	markUnstored(x.r.Context(), rec.status)
}

// complete fails only in a transaction.
func (x *exchange) complete(ctx context.Context, call *onceward.Call, rec *recorder, status int) error {
	if x.inTx && status >= 400 {
		if err := call.Tx().Undo(ctx); err != nil {
			call.Release()
			return err
		}
	}
	stored := x.toStore(rec)
	if stored.spooled != nil {
		// The work is done, so this wait has no limit. The lease is renewed meanwhile.
		_ = x.beginStep(context.Background(), x.budget.storing, rec.written, copiesToStore)
		defer x.endStep()
	}
	result, err := stored.encode()
	if err != nil {
		x.guard.Logger().ErrorContext(ctx, "oncehttp: a response is not kept, as its temporary file cannot be read", "error", err)
		result, _ = (&response{status: rec.status, dropped: true}).encode() // it has no file to read
	}
	x.budget.sizes.set(x.sizeID, len(result))
	return call.Complete(result)
}

func (x *exchange) refuseNotCommitted(ctx context.Context, cause error) {
	x.guard.Logger().WarnContext(ctx, "oncehttp: the transaction failed", "error", cause)
	x.refuse(problem.NotCommitted)
}

// leaveInDoubt leaves the key in doubt, in outer layers too.
func (x *exchange) leaveInDoubt(call *onceward.Call, reason string) {
	call.Doubt(reason)
	x.result.Outcome = admit.InDoubt
	MarkInDoubt(x.r.Context())
}

// doubt ends a call that has no whole answer. The client gets a problem, or a
// broken connection if its response has begun.
func (x *exchange) doubt(ctx context.Context, call *onceward.Call, rec *recorder, reason string) {
	if x.inTx {
		call.Release()
		x.refuse(problem.NotCommitted)
		return
	}
	if resumable, _ := inside.Calls.HandedOver(call); resumable {
		x.leaveToRetry(call, rec)
		return
	}
	status := http.StatusBadGateway
	if ctx.Err() == context.DeadlineExceeded {
		status, reason = http.StatusGatewayTimeout, "the request timed out"
	}
	x.leaveInDoubt(call, reason)
	x.result.Status = status
	if rec.abort() {
		x.result.Status = rec.status
		panic(http.ErrAbortHandler)
	}
	problem.OutcomeUnknown(status, x.route.canRetry).Write(x.w)
}

// leaveToRetry ends a call that has no whole answer, and whose flow a retry will resume or replay.
func (x *exchange) leaveToRetry(call *onceward.Call, rec *recorder) {
	call.Release()
	if rec.abort() {
		x.result = admit.Result{Outcome: admit.Released, Status: rec.status}
		panic(http.ErrAbortHandler)
	}
	x.refuse(problem.InProgress)
}

func (x *exchange) toStore(rec *recorder) response {
	switch {
	case x.route.source != nil && ((!x.route.replayBody && !x.needsAnswer) || rec.overflowed()):
		return response{status: rec.status}
	case rec.overflowed():
		return response{status: rec.status, dropped: true}
	default:
		return response{status: rec.status, header: replayable(rec.changes, x.keepCookies), trailer: rec.trailer, spooled: &rec.body}
	}
}
