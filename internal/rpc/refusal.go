package rpc

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/internal/rpcreply"
)

// The details are written by hand, so that this module needs none of Google's API types.
const (
	errorInfoType = "google.rpc.ErrorInfo"
	retryInfoType = "google.rpc.RetryInfo"
	errorDomain   = "onceward"
)

// A refusal is a problem, with what it takes to tell it over RPC.
type refusal struct {
	problem.Problem
	code rpcreply.Code
	// hides says that it stands in for the result of a call that ran, or may have.
	hides bool
}

// Whatever can be retried is UNAVAILABLE, the one code that every retry policy lists.
var (
	keyReused = reworded(refusal{problem.KeyReused, rpcreply.FailedPrecondition, true},
		"This key was first used with another message or method, and that call may have run. If this is a retry, "+
			"a new key could run it twice: send it exactly as it was first sent, or check what became of it.")
	callerChanged    = refusal{problem.CallerChanged, rpcreply.FailedPrecondition, true}
	inProgress       = refusal{problem.InProgress, rpcreply.Unavailable, true}
	notCommitted     = refusal{problem.NotCommitted, rpcreply.Unavailable, true}
	storeUnavailable = refusal{problem.StoreUnavailable, rpcreply.Unavailable, false}
	overloaded       = refusal{problem.Overloaded, rpcreply.Unavailable, false}
	misconfigured    = refusal{problem.Misconfigured, rpcreply.Internal, false}
	tooDeep          = reworded(refusal{problem.BodyTooLarge(0), rpcreply.InvalidArgument, false},
		fmt.Sprintf("The message is nested over %d levels deep, and the call did not run. Send a flatter one.", maxDepth))
	unfitting = reworded(notKept(0),
		"This call ran, but its stored reply does not fit the method's schema. Do not send it with a new key: "+
			"tell the operator, who can mend a verdict with `onceward keys resolve --correct`.")
	unreadable = reworded(inDoubt(false),
		"The record of this key cannot be read, and the call may have run. A new key could run it twice: "+
			"tell the operator, whose log has the cause.")
)

func reworded(r refusal, text string) refusal {
	r.Detail = text
	return r
}

func keyInvalid(why error) refusal {
	return refusal{problem.KeyInvalid(why.Error()), rpcreply.InvalidArgument, false}
}

func keyMissing(places string) refusal {
	return refusal{problem.KeyMissingFrom(places), rpcreply.InvalidArgument, false}
}

func inDoubt(retryable bool) refusal {
	r := refusal{problem.OutcomeUnknown(0, retryable), rpcreply.Unknown, true}
	if retryable {
		r.code = rpcreply.Unavailable
	}
	return r
}

// notKept is for a call that ran. The zero Omission is for a cause that is not known.
func notKept(why rpcreply.Omission) refusal {
	r := refusal{problem.ResponseNotKept(0), rpcreply.FailedPrecondition, true}
	switch why {
	case rpcreply.TooLarge:
		return r
	case rpcreply.Redacted:
		return reworded(r, problem.ResponseRedacted(0).Detail)
	default:
		return reworded(r, "This request ran, but its response was not kept. Do not send it again: read the result from the service.")
	}
}

// answer takes pairs of a name and a value for the ErrorInfo's metadata.
func (r refusal) answer(facts ...string) Answer {
	info := appendText(appendText(nil, 1, r.Name()), 2, errorDomain)
	for fact := range slices.Chunk(facts, 2) {
		info = appendText(info, 3, string(appendText(appendText(nil, 1, fact[0]), 2, fact[1])))
	}
	a := Answer{
		Status:  Status{Code: r.code, Text: r.Detail, Details: []rpcreply.Message{{Type: errorInfoType, Value: info}}},
		Trailer: Metadata{},
	}
	if r.Retryable {
		oneSecond := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), 1)
		a.Status.Details = append(a.Status.Details, rpcreply.Message{Type: retryInfoType, Value: appendText(nil, 1, string(oneSecond))})
		a.Trailer[pushbackTrailer] = []string{"1000"}
	}
	if r.hides {
		return a.marked(outcomeUnknown, r.Retryable)
	}
	return a.marked(outcomeRefused, r.Retryable)
}

func appendText(b []byte, field protowire.Number, text string) []byte {
	return protowire.AppendString(protowire.AppendTag(b, field, protowire.BytesType), text)
}
