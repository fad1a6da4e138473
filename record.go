package onceward

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"
)

const (
	// releasedTTL is how late a copy of a released claim can reach the store and
	// still do no harm.
	releasedTTL = 2 * time.Minute
	// verdictTTL is how long "it did not happen" can be told from a record that was lost.
	verdictTTL = 30 * 24 * time.Hour
)

// newVersion draws from the runtime's ChaCha8, which the operating system seeds.
func newVersion() uint64 { return max(rand.Uint64(), 1) }

// newRecord wraps env, with the lifetime that its kind has under s.
func (g *Guard) newRecord(i id, env *envelope, s *settings) Record {
	rec := Record{Name: i.name, Key: i.key, Version: newVersion(), Unfinished: env.unfinished()}
	switch env.kind {
	case kindRunning:
		afterLapse := s.expireDoubt
		if env.flow != 0 {
			afterLapse = s.ttl
		}
		if afterLapse > 0 {
			rec.TTL = env.lease + min(afterLapse, math.MaxInt64-env.lease)
		}
	case kindDoubt:
		rec.TTL = s.expireDoubt
		if !env.expires.IsZero() {
			rec.TTL = min(rec.TTL, max(time.Until(env.expires), time.Millisecond))
		}
	case kindReleased:
		if env.flags&flagResolved == 0 {
			rec.TTL, env = releasedTTL, &envelope{kind: kindReleased}
		} else { // without the flag, for which an older release would refuse the key
			rec.TTL, env = verdictTTL, &envelope{kind: kindReleased, attempt: max(env.attempt, 1)}
		}
	default:
		rec.TTL = s.ttl
	}
	env.ttl = s.ttl
	env.seal(i, g.keys)
	rec.Data = env.encode()
	return rec
}

// now is time.Now at about half the cost, as it reads only the monotonic clock.
func (c *Call) now() time.Time { return c.start.Add(time.Since(c.start)) }

// record returns c's write, made at the given time, of an envelope.
func (c *Call) record(env envelope, now time.Time) Record {
	env.attempt, env.elapsed = c.attempt, now.Sub(c.origin)
	env.flags, env.fingerprint, env.note = env.flags|c.flags, c.settings.fingerprint, c.settings.note
	if env.unfinished() {
		env.memo = c.memo
	}
	return c.guard.newRecord(c.id, &env, &c.settings)
}

// A closing is the write that ends a claim. It can be tried any number of times.
type closing struct {
	rec     Record
	kind    kind
	owner   uint64
	old     uint64 // the version that the claim is believed to have
	attempt int
	retry   bool // an earlier try may have landed

	refusals     int // tries in a row that failed while the store took a small write
	firstRefusal time.Time
}

func (c *Call) closing(env envelope) closing {
	return closing{rec: c.record(env, c.now()), kind: env.kind, owner: c.owner, old: c.version, attempt: c.attempt}
}

func (w *closing) id() id { return id{w.rec.Name, w.rec.Key} }

func (w *closing) isOutcome() bool { return (&envelope{kind: w.kind}).done() }

// withoutResult returns a write that ends the claim as done, with nothing to replay.
// It keeps w's version, so that it finds w if that has landed after all.
func (w closing) withoutResult(reason string) closing {
	env, _ := decodeEnvelope(w.rec.Data) // it was encoded here
	env.kind, env.flags, env.reason, env.result = kindNotKept, env.flags&^flagSealed, reason, nil
	w.kind, w.rec.Data = env.kind, env.encode()
	return w
}

var errNotOurs = errors.New("the key had passed to another call, so the action may have happened twice")

// write returns an error only if the store failed, and another try is due.
func (w closing) write(ctx context.Context, g *Guard) error {
	for {
		stored, err := g.store.swap(ctx, w.old, w.rec)
		if err != nil {
			return err
		}
		// An outcome holds its own timing, so equal data is an earlier try that landed.
		if stored.Version == w.rec.Version || (w.kind != kindReleased && bytes.Equal(stored.Data, w.rec.Data)) {
			g.waiters.wake(w.id())
			return nil
		}
		if !w.replaces(stored) {
			if w.isOutcome() {
				g.emit(ctx, time.Time{}, w.id().event(KindRecordLost, w.attempt, errNotOurs))
			}
			return nil
		}
		// A version that came back could let in a late write that expects it.
		w.old, w.rec.Version = stored.Version, newVersion()
	}
}

// replaces reports whether w may overwrite a record that it did not expect.
func (w *closing) replaces(stored Record) bool {
	if claimedBy(stored, w.owner) {
		return true // a renewal landed, and its reply was lost
	}
	env, state, err := inspect(stored)
	if err != nil || state != StateAbsent {
		return false
	}
	if env.flow != 0 {
		return false // the key is still bound to the request that wrote this
	}
	// Nobody holds the key. A release still writes, to shut out a claim that is on
	// its way. A result is the truth, and saves a second run, unless an earlier
	// try landed and has since expired or been forgotten.
	return w.kind == kindReleased || (w.isOutcome() && !w.retry)
}
