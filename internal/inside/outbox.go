package inside

import "context"

// RetryAfresh is Retry of an *outbox.Outbox[[]byte], after which the events count as posted now.
var RetryAfresh func(ctx context.Context, box any, ids []string) error
