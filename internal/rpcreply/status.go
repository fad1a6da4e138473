package rpcreply

import "strconv"

// A Status is how a call ended. The zero Status is success.
type Status struct {
	Code    Code
	Text    string
	Details []Message
}

// A Code has the same number in gRPC and in Connect.
type Code uint32

// The codes of google.rpc.Code.
const (
	OK Code = iota
	Canceled
	Unknown
	InvalidArgument
	DeadlineExceeded
	NotFound
	AlreadyExists
	PermissionDenied
	ResourceExhausted
	FailedPrecondition
	Aborted
	OutOfRange
	Unimplemented
	Internal
	Unavailable
	DataLoss
	Unauthenticated
)

var codeNames = [...]string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
	"PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
	"UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

// String returns a name such as NOT_FOUND, or the number of a code that has none.
func (c Code) String() string {
	if c <= Unauthenticated {
		return codeNames[c]
	}
	return strconv.FormatUint(uint64(c), 10)
}
