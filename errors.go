package onceward

import (
	"errors"
	"fmt"
	"time"
)

// Reasons for which a call is refused. Each comes inside a [RefusedError].
var (
	// ErrInProgress means that the call is running elsewhere, and the wait for
	// it is over.
	ErrInProgress = errors.New("onceward: in progress")
	// ErrInDoubt means that nobody knows whether the action happened. It is also
	// matched by the error of the call that met the fault.
	ErrInDoubt = errors.New("onceward: in doubt")
	// ErrMismatch means that the key was first used with another fingerprint.
	ErrMismatch = errors.New("onceward: key reused")
	// ErrUnavailable means that the store could not be used.
	ErrUnavailable = errors.New("onceward: store unavailable")
	// ErrDamaged means that the stored record is corrupt, of a newer format, or
	// encrypted with a key that the Guard lacks.
	ErrDamaged = errors.New("onceward: unreadable record")
	// ErrShutdown means that [Guard.Shutdown] has been called.
	ErrShutdown = errors.New("onceward: shut down")
	// ErrResultNotKept means that the action happened, but its result cannot be
	// replayed faithfully.
	ErrResultNotKept = errors.New("onceward: result not kept")
)

var (
	// ErrLeaseLost is the [context.Cause] of a work's context when its claim
	// could not be renewed in time, or was taken over.
	ErrLeaseLost = errors.New("onceward: lease lost")
	// ErrInvalidKey means that a name or a key is empty or too long, or that an
	// argument gives no key.
	ErrInvalidKey = errors.New("onceward: invalid name or key")
	// ErrCommit means that a transaction under [InTx] did not confirm its commit.
	// It is safe to try again: either all of it happened, and is replayed, or none.
	ErrCommit = errors.New("onceward: commit failed")
	// ErrFilter means that [Include], [Exclude] or [NoteFields] was misused.
	ErrFilter = errors.New("onceward: bad filter")
	// ErrHashStrategy means that no [Hasher] has the given name.
	ErrHashStrategy = errors.New("onceward: unknown hash strategy")
	// ErrChanged means that the record is no longer the one that an [Entry]
	// describes, and was left alone.
	ErrChanged = errors.New("onceward: record changed")
)

var nextStep = map[error]string{
	ErrInProgress:    "try again later with the same key",
	ErrInDoubt:       "find out whether it happened, then use Guard.Resolve or `onceward keys resolve`",
	ErrMismatch:      "the key belongs to a different request, and each needs its own",
	ErrUnavailable:   "nothing ran, so try again with the same key",
	ErrDamaged:       "it may have run, so upgrade this program, supply the encryption key, or check and forget it",
	ErrResultNotKept: "it ran, and will not run again",
}

// A RefusedError says that the Guard neither ran a call nor replayed it. Work
// can return the refusal of a nested call; Name and Key tell the two apart.
type RefusedError struct {
	Name, Key string
	// Reason is ErrInProgress, ErrInDoubt, ErrMismatch, ErrUnavailable,
	// ErrDamaged, ErrShutdown or ErrResultNotKept.
	Reason error
	// Age is the time since the key was first claimed, or zero if unknown.
	Age time.Duration
	// Fingerprint is the stored one, if Reason is ErrMismatch.
	Fingerprint []byte
	// Cause is the error behind the refusal, if any.
	Cause error
}

func (e *RefusedError) Error() string {
	s := fmt.Sprintf("%v: %q key %q", e.Reason, e.Name, e.Key)
	if e.Age > 0 {
		s += fmt.Sprintf(", begun %v ago", e.Age.Round(time.Millisecond))
	}
	if e.Cause != nil {
		s += ": " + e.Cause.Error()
	}
	if step, ok := nextStep[e.Reason]; ok {
		s += "; " + step
	}
	return s
}

// Code names the reason in a form that suits a metric's label: in-progress, in-doubt,
// mismatch, unavailable, damaged, shutdown or result-not-kept.
func (e *RefusedError) Code() string { return reasonCodes[e.Reason] }

var reasonCodes = map[error]string{
	ErrInProgress: "in-progress", ErrInDoubt: "in-doubt", ErrMismatch: "mismatch", ErrUnavailable: "unavailable",
	ErrDamaged: "damaged", ErrShutdown: "shutdown", ErrResultNotKept: "result-not-kept",
}

// Is reports whether target is the reason.
func (e *RefusedError) Is(target error) bool { return target == e.Reason }

// Unwrap returns the cause.
func (e *RefusedError) Unwrap() error { return e.Cause }

// id identifies a call.
type id struct{ name, key string }

func (i id) check() error {
	if len(i.name) == 0 || len(i.name) > MaxName {
		return fmt.Errorf("%w: the name has %d bytes, and needs 1 to %d", ErrInvalidKey, len(i.name), MaxName)
	}
	if len(i.key) == 0 || len(i.key) > MaxKey {
		return fmt.Errorf("%w: the key of %q has %d bytes, and needs 1 to %d", ErrInvalidKey, i.name, len(i.key), MaxKey)
	}
	return nil
}

func (i id) refuse(reason error, age time.Duration, cause error) *RefusedError {
	return &RefusedError{Name: i.name, Key: i.key, Reason: reason, Age: age, Cause: cause}
}
