package inside

import (
	"context"
	"errors"
)

// ListPage reads one page of the store of an *onceward.Guard, for an onceward.Query. It returns
// an []onceward.Entry with every record that was read, even those that count as absent.
var ListPage func(ctx context.Context, guard, query any, cursor string) (entries any, next string, err error)

// Redact erases the outcome that an onceward.Entry describes, and leaves its key done. Replays
// get stub as the result, or if that is nil an error.
var Redact func(ctx context.Context, guard, entry any, stub []byte) error

// Redacted is stored in place of a result, or of a permanent error's message. It is part of the
// stored format, and is also what a release that knows no redaction shows.
const Redacted = "an operator redacted it"

// ErrRedacted is the cause of the refusal that a replay gets for a redacted result.
var ErrRedacted = errors.New(Redacted)

// RedactedResponse returns the stub for an HTTP response. Package oncehttp fills it in.
var RedactedResponse func(status int) []byte
