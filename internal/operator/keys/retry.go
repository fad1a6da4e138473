package keys

import (
	"errors"
	"fmt"

	"github.com/onceward/onceward"
)

// A Retry says what the next call with a key will get, if it has the same fingerprint.
type Retry struct {
	Kind RetryKind `json:"kind"`
	Text string    `json:"text"`
}

// A RetryKind is a sort of answer. Scripts rely on the values.
type RetryKind string

// The kinds.
const (
	RetryRuns       RetryKind = "runs"
	RetryInProgress RetryKind = "in-progress"
	RetryInDoubt    RetryKind = "in-doubt"
	RetryReplay     RetryKind = "replay"
	RetryFailure    RetryKind = "failure"
	RetryNotKept    RetryKind = "not-kept"
	RetryRedacted   RetryKind = "redacted"
	RetryEncrypted  RetryKind = "encrypted"
	RetryDamaged    RetryKind = "damaged"
)

// Retry says what a retry will get until r expires. After that, it runs.
func (r Record) Retry() Retry {
	switch r.State {
	case onceward.StateAbsent:
		if r.Resolved {
			return Retry{RetryRuns, "A retry will run: the key was resolved as not having happened."}
		}
		return Retry{RetryRuns, "A retry will run. The key was never used, or was released after a failure, or has expired or been forgotten."}
	case onceward.StateRunning:
		return Retry{RetryInProgress, "A retry will not run now. It gets the outcome of the call under way, or is told that the call is in progress."}
	case onceward.StateInDoubt:
		return Retry{RetryInDoubt, "A retry is told that the outcome is unknown until the key is resolved, unless the service is set to reconcile or rerun keys in doubt."}
	case onceward.StateDone:
		return r.replay()
	default:
		return Retry{RetryDamaged, "A retry is refused: the record is corrupt, or a newer release wrote it."}
	}
}

const wontRun = "A retry will not run. "

func (r Record) replay() Retry {
	what, answered := "result", ""
	if r.IsHTTP() {
		what = "response"
	}
	if r.IsRPC() {
		what = "reply"
	}
	if r.reply != nil {
		answered = fmt.Sprintf(", and that its code was %s", r.reply.Status.Code)
	}
	if r.Status != 0 {
		answered = fmt.Sprintf(", and that its status was %d", r.Status)
	}
	_, failed := errors.AsType[*onceward.PermanentError](r.Err)
	switch {
	case failed && r.Redacted:
		return Retry{RetryRedacted, wontRun + "It gets the permanent error, whose message was redacted."}
	case failed:
		return Retry{RetryFailure, wontRun + "It gets the stored permanent error."}
	case r.Redacted:
		return Retry{RetryRedacted, wontRun + "It gets an error, which says that the " + what + " was redacted" + answered + "."}
	case r.notKept:
		return Retry{RetryNotKept, wontRun + "It gets an error, which says that the " + what + " was not kept" + answered + "."}
	case errors.Is(r.Err, onceward.ErrDamaged):
		return Retry{RetryEncrypted, wontRun + "It gets the stored outcome if the service has its encryption key, which was not given here."}
	case r.IsRPC():
		return r.replyRetry()
	case r.IsHTTP() && r.Status == 0:
		return Retry{RetryDamaged, wontRun + "It gets an error, since the stored response cannot be read."}
	case r.IsHTTP():
		return Retry{RetryReplay, fmt.Sprintf("%sIt gets the stored response, with status %d.", wontRun, r.Status)}
	default:
		return Retry{RetryReplay, wontRun + "It gets the stored result."}
	}
}
