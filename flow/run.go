package flow

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/outbox"
)

var (
	errRunInTx  = errors.New("Run would not be part of the running call's transaction; use Start")
	errExpiring = errors.New("an earlier flow with this key is just being forgotten; try again")
)

// Run stores the input, starts the run at once, and waits for its result. If the key has a run
// already, Run resumes or replays that; with another input it returns [onceward.ErrMismatch].
// A key has 1 to 960 bytes, and an input or a result up to 8 MiB of JSON.
//
// A run that was aborted gives its [*onceward.PermanentError], once it is undone. If ctx ends
// or the run is parked, the error matches [ErrPending]: ctx limits the wait, and not the run.
// After [onceward.ErrUnavailable] the run may or may not be stored, so call again with the same key.
//
// An HTTP handler or a consumer that calls Run is run again by a retry, until it has the run's
// outcome. It should have no effects of its own, and must make the key from its request.
func (f *Flow[In, Out]) Run(ctx context.Context, key string, input In) (out Out, err error) {
	if call := onceward.CallFrom(ctx); call != nil && (call.Tx() != nil || inside.UnderTx(call)) {
		return out, f.wrap(key, errRunInTx)
	}
	var h header
	err = f.submit(ctx, key, input, func(ev event) (err error) {
		h, err = f.runToEnd(ctx, key, ev)
		return err
	})
	if err != nil {
		return out, err
	}
	return f.outcome(key, h)
}

// Start is [Flow.Run] without the wait. If ctx is that of a call under [onceward.InTx], the run
// is part of that call's transaction, and exists only if that commits.
func (f *Flow[In, Out]) Start(ctx context.Context, key string, input In) error {
	return f.submit(ctx, key, input, func(ev event) error { return f.start(ctx, key, ev) })
}

// Result returns what [Flow.Run] would for a run that has ended. It starts nothing and does not
// wait: otherwise the error matches [ErrPending] or [ErrNotFound].
func (f *Flow[In, Out]) Result(ctx context.Context, key string) (out Out, err error) {
	s, err := f.look(ctx, key)
	switch {
	case err != nil:
		return out, f.wrap(key, err)
	case s.header.ended():
		return f.outcome(key, s.header)
	case !s.stored:
		return out, f.wrap(key, ErrNotFound)
	default:
		return out, f.pending(key, s, nil)
	}
}

// submit checks an input, and passes it to store. If ctx belongs to a call that can be resumed,
// such as an HTTP request, that call is first marked as depending on this run, so that its retry
// resumes the run and is not refused as in doubt. The mark is lifted once store has a final
// answer.
func (f *Flow[In, Out]) submit(ctx context.Context, key string, input In, store func(event) error) error {
	if err := checkKey(key); err != nil {
		return f.wrap(key, err)
	}
	ev, err := f.newEvent(input)
	if err != nil {
		return f.wrap(key, fmt.Errorf("its input cannot be stored: %w", err))
	}
	sum := sha256.Sum256(wire.AppendString(wire.AppendString(nil, f.name), key))
	ended, resumed, err := inside.Calls.HandOver(ctx, max(binary.LittleEndian.Uint64(sum[:]), 1))
	switch {
	case err != nil:
		return f.wrap(key, err)
	case isClosed(f.closing):
		return f.unavailable(key, ErrClosed)
	}
	err = store(ev)
	// A mismatch is not final for a resumed call: its earlier attempt started a run with another
	// input, and that run goes on.
	if err == nil || (errors.Is(err, onceward.ErrMismatch) && !resumed) || errors.Is(err, errExpired) {
		ended()
	}
	return err
}

func checkKey(key string) error {
	if key == "" || len(key) > maxKey {
		return fmt.Errorf("%w: the key has %d bytes, and needs 1 to %d", onceward.ErrInvalidKey, len(key), maxKey)
	}
	return nil
}

func (f *Flow[In, Out]) newEvent(input In) (event, error) {
	data, decoded, err := encode(input)
	if err != nil {
		return event{}, err
	}
	sum, err := f.inputs.Digest(nil, reflect.ValueOf(&decoded).Elem())
	return event{run: rand.Text()[:12], fingerprint: sum[:], input: data}, err
}

func (f *Flow[In, Out]) outcome(key string, h header) (Out, error) {
	var out, zero Out
	if err := h.failure(); err != nil {
		return zero, err
	}
	if err := json.Unmarshal(h.outcome, &out); err != nil {
		return zero, &onceward.RefusedError{Name: f.name, Key: key, Reason: onceward.ErrResultNotKept, Cause: err}
	}
	return out, nil
}

func (e *engine) wrap(key string, err error) error {
	return fmt.Errorf("flow: %q key %.100q: %w", e.name, key, err)
}

// match refuses an event whose input is not the one that the key was first used with.
func (e *engine) match(key string, ev event, stored []byte) error {
	if stored == nil || bytes.Equal(stored, ev.fingerprint) {
		return nil
	}
	return &onceward.RefusedError{Name: e.name, Key: key, Reason: onceward.ErrMismatch, Fingerprint: stored}
}

// matchHeader reads a key's header, and refuses an event that does not fit it.
func (e *engine) matchHeader(ctx context.Context, key string, ev event) (header, error) {
	h, err := e.header(ctx, key)
	if err != nil {
		return h, e.unavailable(key, err)
	}
	return h, e.match(key, ev, h.fingerprint)
}

// unavailable reports a failed post without its NotDone or InDoubt mark. Neither matters to the
// caller, since submitting again with the same key is always safe.
func (e *engine) unavailable(key string, err error) error {
	if errors.Is(err, outbox.ErrClosed) || errors.Is(err, ErrClosed) {
		return &onceward.RefusedError{Name: e.name, Key: key, Reason: onceward.ErrShutdown, Cause: ErrClosed}
	}
	if _, refused := errors.AsType[*onceward.RefusedError](err); refused {
		return err
	}
	return storeError{e.wrap(key, err).Error(), &onceward.RefusedError{Name: e.name, Key: key, Reason: onceward.ErrUnavailable}}
}

// A storeError matches [onceward.ErrUnavailable]. It has its own text, because that of a refusal
// says that nothing ran, and the run may have been stored.
type storeError struct {
	text    string
	refusal error
}

func (e storeError) Error() string { return e.text + "; try again with the same key" }
func (e storeError) Unwrap() error { return e.refusal }

func (e *engine) start(ctx context.Context, key string, ev event) error {
	call := onceward.CallFrom(ctx)
	for tries := 1; ; tries++ {
		err := e.tryStart(ctx, key, ev)
		if !errors.Is(err, errExpiring) || (call != nil && call.Tx() != nil) || !backoff.Sleep(ctx, polls.Delay(tries)) {
			return err
		}
	}
}

func (e *engine) tryStart(ctx context.Context, key string, ev event) error {
	if h, err := e.matchHeader(ctx, key, ev); err != nil || h.ended() {
		return err
	}
	if _, err := e.box.Post(ctx, ev.encode(), outbox.ID(key)); err != nil {
		return e.unavailable(key, err)
	}
	data, err := e.queue.Posted(ctx, key)
	if err != nil {
		return e.unavailable(key, err)
	}
	// A run can have ended before the post or since, and only its header shows that. So the header is
	// read after the event, and overrules it.
	if h, err := e.matchHeader(ctx, key, ev); err != nil || h.ended() || data == nil {
		return err
	}
	posted, err := decodeEvent(data)
	switch {
	case err != nil:
		return e.wrap(key, err)
	case posted.ended && posted.run != ev.run:
		return e.wrap(key, errExpiring)
	default:
		return e.match(key, ev, posted.fingerprint)
	}
}
