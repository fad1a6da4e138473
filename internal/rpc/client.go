package rpc

import (
	"context"
	"slices"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/rpcreply"
	"github.com/onceward/onceward/internal/unanswered"
)

type givenKey struct{}

// WithKey sets the key of a call that has none of its own.
func WithKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, givenKey{}, key)
}

// KeyFor returns the key to add as [KeyHeader], or "" if the request has one or needs
// none. guarded is false for a method that has no effects. With a refusal, nothing may be sent.
func KeyFor(ctx context.Context, r Request, keyField string) (add string, guarded bool, refused *Status) {
	if r.hasNoEffects() {
		return "", false, nil
	}
	own, err := r.key(keyField)
	if err == nil && own == "" {
		given, ok := ctx.Value(givenKey{}).(string)
		if !ok {
			return caller.NewKey(), true, nil
		}
		add = given
		_, err = caller.ParseKey(given)
	}
	if err != nil {
		return "", true, new(keyInvalid(err).answer().Status)
	}
	return add, true, nil
}

// SentUnknown is the Sent of a client that cannot count its attempts.
const SentUnknown = -1

// A Failure is what a client knows of a call that failed.
type Failure struct {
	// Status and Trailer are those of the last attempt.
	Status  Status
	Trailer Metadata
	// Sent is how many attempts may have reached a server.
	Sent int
}

// Mark returns err marked as in doubt if the call may have run without its result
// coming back, and tells the call whose work ctx belongs to.
//
// Any other error is made [Plain]. [onceward.NotDone] would speak for all of that
// work, and not for this call alone.
func Mark(ctx context.Context, err error, f Failure) error {
	switch {
	case err == nil:
		return nil
	case !f.mayHaveRun():
		return Plain(err)
	}
	unanswered.Note(ctx)
	return onceward.InDoubt(err)
}

// Plain has [onceward.Classify] take err for an ordinary failure, even if it looks
// like a lost reply, as any Unavailable does. Marks on err still count.
func Plain(err error) error { return plainError{err} }

type plainError struct{ error }

func (e plainError) Unwrap() error { return e.error }

// SafeToRetry is the sign that package unanswered looks for.
func (plainError) SafeToRetry() bool { return true }

func (f Failure) mayHaveRun() bool {
	says := func(outcome string) bool { return slices.Contains(f.Trailer[outcomeTrailer], outcome) }
	switch {
	case f.Sent == 0:
		return false
	case says(outcomeUnknown):
		return true
	case says(outcomeStored), says(outcomeNotDone):
		return false
	case says(outcomeRefused):
		return f.Sent != 1
	}
	// With no mark, the key may not have been looked at, so the status says nothing of an
	// earlier attempt. That attempt may even be its cause, as with AlreadyExists.
	switch f.Status.Code {
	case rpcreply.Unauthenticated, rpcreply.PermissionDenied, rpcreply.Unimplemented, rpcreply.Aborted:
		return f.Sent != 1
	default:
		// A library or a proxy can give the other codes after the handler has run.
		return f.Sent != 1 || !blamesCaller(f.Status)
	}
}
