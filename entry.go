package onceward

import (
	"errors"
	"time"

	"github.com/onceward/onceward/internal/inside"
)

// A State is where a key stands.
type State string

// The states of a key.
const (
	StateAbsent  State = "absent"
	StateRunning State = "running"
	StateDone    State = "done"
	StateInDoubt State = "in-doubt"
	// StateDamaged is a record that is corrupt or of a newer format.
	StateDamaged State = "damaged"
)

// An Entry describes a key at the moment when it was read.
type Entry struct {
	Name, Key string
	State     State
	// Version names the record that was read. [Guard.Resolve] and [Guard.Forget]
	// act on that record and no later one.
	Version uint64
	// Attempt counts the claims since the key was last absent.
	Attempt int
	// Age is the time since the first of them, by the store's clock. It starts again
	// when the work runs after the verdict [DidNotHappen].
	Age time.Duration
	// ExpiresIn is what is left of the record's life, or zero for ever.
	ExpiresIn time.Duration
	// Fingerprint and Note are those of the call.
	Fingerprint []byte
	Note        string
	// Memo is what was given to [Memo], for a key that is running or in doubt.
	Memo []byte
	// Reason says why the key is in doubt.
	Reason string
	// JSON says that the result is, or will be, JSON: the call is a function's,
	// with the default codec.
	JSON bool
	// Resolved says that the state is the verdict of [Guard.Resolve], and so can be
	// changed by [Guard.Correct] if it is done. [Guard.Get] sets it on an absent key
	// for 30 days after the verdict [DidNotHappen], unless it has since run or been in doubt.
	Resolved bool
	// Result is the encoded result of a key that is done.
	Result []byte
	// Err is what a call would get in place of a result: a [*PermanentError], or
	// a [*RefusedError] for [ErrResultNotKept] or [ErrDamaged]. For a key that is
	// running or in doubt, it says why its memo cannot be read.
	Err error
}

// inspect derives a record's state. A lease is judged by the store's clock
// alone, so the clocks of hosts never matter.
func inspect(rec Record) (envelope, State, error) {
	if rec.Version == 0 {
		return envelope{}, StateAbsent, nil
	}
	env, err := decodeEnvelope(rec.Data)
	switch {
	case err != nil:
		return envelope{}, StateDamaged, err
	case env.kind == kindRunning && rec.Age <= env.lease:
		return env, StateRunning, nil
	case env.kind == kindReleased, env.kind == kindSuspended, env.flow != 0:
		return env, StateAbsent, nil
	case env.unfinished():
		return env, StateInDoubt, nil
	default:
		return env, StateDone, nil
	}
}

// doubtReason is never empty.
func (e *envelope) doubtReason() string {
	switch {
	case e.kind == kindRunning:
		return "its owner stopped renewing the lease"
	case e.reason == "":
		return "no reason was given"
	default:
		return e.reason
	}
}

// outcome returns what replays of a key that is done get.
func (g *Guard) outcome(i id, e *envelope, age time.Duration) ([]byte, error) {
	if err := e.unseal(i, g.keys); err != nil {
		return nil, i.refuse(ErrDamaged, age, err)
	}
	switch e.kind {
	case kindFailure:
		return nil, e.failure
	case kindNotKept:
		if e.reason == inside.Redacted {
			return nil, i.refuse(ErrResultNotKept, age, inside.ErrRedacted)
		}
		return nil, i.refuse(ErrResultNotKept, age, errors.New(e.reason))
	default:
		return e.result, nil
	}
}

func (g *Guard) newEntry(rec Record) Entry {
	i := id{rec.Name, rec.Key}
	env, state, err := inspect(rec)
	e := Entry{Name: rec.Name, Key: rec.Key, State: state}
	if state == StateAbsent {
		e.Resolved = env.kind == kindReleased && env.attempt > 0
		return e
	}
	e.Resolved = env.flags&flagResolved != 0
	e.Version, e.Attempt, e.Age = rec.Version, env.attempt, env.elapsed+rec.Age
	e.Fingerprint, e.Note, e.JSON = env.fingerprint, env.note, env.flags&flagJSON != 0
	if rec.TTL > 0 {
		e.ExpiresIn = max(rec.TTL-rec.Age, 1)
	}
	_, e.Memo, e.Err = g.openMemo(i, env.memo)
	switch state {
	case StateDamaged:
		e.Err = i.refuse(ErrDamaged, 0, err)
	case StateInDoubt:
		e.Reason = env.doubtReason()
	case StateDone:
		e.Result, e.Err = g.outcome(i, &env, e.Age)
	default:
	}
	return e
}
