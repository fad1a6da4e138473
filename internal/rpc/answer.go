package rpc

import (
	"maps"

	"github.com/onceward/onceward/internal/rpcreply"
)

type (
	// A Status is how a call ended.
	Status = rpcreply.Status
	// Metadata is a call's headers or trailers.
	Metadata = rpcreply.Metadata
)

// An Answer is what a handler gave, or what its client is to get.
type Answer struct {
	Message any
	Status  Status
	// Err is the handler's error, with its marks. Status is what a client would see of it.
	Err             error
	Header, Trailer Metadata
	// Own is set by Serve for the handler's answer, of which only Trailer has changed.
	// A replay or a refusal has no Err, and is made from Message or Status.
	Own bool
}

// Our marks are trailers, since gRPC does not retry a call that has had a header.
const (
	// ReplayedTrailer is "true" on a replay.
	ReplayedTrailer = "idempotent-replayed"
	// outcomeTrailer says what an error means for its key. Without it, a client
	// cannot tell a handler's error from one that the network made.
	outcomeTrailer = "onceward-outcome"
	// pushbackTrailer is the wait before gRPC's next attempt, in milliseconds, or -1 for no attempt.
	pushbackTrailer = "grpc-retry-pushback-ms"
)

// The values of outcomeTrailer.
const (
	outcomeStored  = "stored"   // this is the result
	outcomeNotDone = "not-done" // no attempt has had an effect
	outcomeRefused = "refused"  // this attempt has had none
	outcomeUnknown = "unknown"  // an attempt may have had one
)

// withoutMarks returns a copy that lacks the marks of another server, whose
// trailers a handler has passed on.
func withoutMarks(md Metadata) Metadata {
	kept := Metadata{}
	maps.Copy(kept, md)
	delete(kept, ReplayedTrailer)
	delete(kept, outcomeTrailer)
	return kept
}

// marked tells the client of an error its outcome, and whether a retry can get further.
func (a Answer) marked(outcome string, retryable bool) Answer {
	if a.Status.Code == rpcreply.OK {
		return a
	}
	a.Trailer[outcomeTrailer] = []string{outcome}
	if !retryable {
		a.Trailer[pushbackTrailer] = []string{"-1"}
	}
	return a
}
