package onceward

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
)

// A PermanentError is a failure that is final, such as a declined card. It is
// stored like a result, and the first caller and every replay see the same one.
//
// What is stored is the code, the message, and a digest of the type and text of
// each error at the bottom of the chain. So [errors.Is] finds a sentinel error
// in it, in any process, but [errors.As] finds no other type: put what callers
// branch on into the code.
type PermanentError struct {
	// Code is the one given to [PermanentCode], or empty.
	Code string
	// Message is the text of the error that the work returned.
	Message string

	cause error    // set until the error is stored
	roots []uint64 // set from then on
}

// Permanent marks err as final: the key is done, and replays get the error.
// Permanent(nil) is nil.
func Permanent(err error) error {
	code := ""
	if inner, ok := errors.AsType[*PermanentError](err); ok {
		code = inner.Code
	}
	return PermanentCode(code, err)
}

// PermanentCode is [Permanent] with a code for callers to branch on.
func PermanentCode(code string, err error) error {
	if err == nil {
		return nil
	}
	return &PermanentError{Code: code, Message: err.Error(), cause: err}
}

func (e *PermanentError) Error() string { return e.Message }

// Unwrap returns the error that was marked, or nil once it has been stored.
func (e *PermanentError) Unwrap() error { return e.cause }

// Is reports whether a stored error had target at the bottom of its chain.
func (e *PermanentError) Is(target error) bool {
	return len(e.roots) > 0 && slices.Contains(e.roots, digest(target))
}

// maxRoots bounds the digests kept for a tree of joined errors.
const maxRoots = 16

// freeze reduces an error with a PermanentError in its chain to what is stored.
func freeze(err error) *PermanentError {
	marked, _ := errors.AsType[*PermanentError](err)
	roots := appendRoots(nil, err)
	return &PermanentError{
		Code:    clip(marked.Code, maxText),
		Message: clip(err.Error(), maxMessage),
		roots:   roots[:min(len(roots), maxRoots)],
	}
}

//nolint:errorlint // walks the chain one link at a time
func appendRoots(roots []uint64, err error) []uint64 {
	if e, ok := err.(*PermanentError); ok && e.roots != nil {
		return append(roots, e.roots...)
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			roots = appendRoots(roots, inner)
		}
		return roots
	}
	if inner := errors.Unwrap(err); inner != nil {
		return appendRoots(roots, inner)
	}
	return append(roots, digest(err))
}

func digest(err error) uint64 {
	h := fnv.New64a()
	_, _ = fmt.Fprintf(h, "%T\x00%v", err, err)
	return h.Sum64()
}
