// Package inside shows this module's other packages the parts of a Guard that users
// have no need of. The root package imports it, and so fills in its functions;
// their arguments are that package's types.
package inside

import (
	"context"
	"time"

	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/internal/tracing"
)

// Settings are what an outbox takes from its Guard.
type Settings struct {
	Store               any
	Lease, StoreTimeout time.Duration
	Keys                seal.Ring      // nil without Encrypt
	Tracer              tracing.Tracer // nil unless the Guard is traced
}

// SettingsOf returns those of an *onceward.Guard.
var SettingsOf func(guard any) Settings

// Traced returns an onceward.Option that sets the Tracer of Settings, and applies an []onceward.Option.
var Traced func(tracer tracing.Tracer, opts any) any

// ProviderKeyOf returns an onceward.CallOption under which provider keys are made
// from key, for a call that is not always stored under the same one.
var ProviderKeyOf func(key string) any

// Unguarded reports whether an *onceward.Call runs with no claim, under FailOpen.
var Unguarded func(call any) bool

// UnderTx reports whether an *onceward.Call is made by the work of one whose transaction is open.
var UnderTx func(call any) bool

// WithoutCall returns a context that has the values of ctx, but belongs to no call.
var WithoutCall func(ctx context.Context) context.Context
