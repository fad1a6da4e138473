package onceconnect

import (
	"context"
	"database/sql"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/rpc"
)

// An Option configures [ServerInterceptor].
type Option interface{ apply(*config) }

// A ClientOption configures the client's interceptor. It is also an [Option], and must be the same
// on the client and the server.
type ClientOption func(*config)

func (o ClientOption) apply(c *config) { o(c) }

type option func(*config)

func (o option) apply(c *config) { o(c) }

type config struct {
	rpc.Options
	scope func(context.Context) string
}

// KeyField names the string field that holds a message's key, request_id by default.
// With "", only the header does: use that where request_id means something else.
func KeyField(name string) ClientOption { return func(c *config) { c.KeyField = name } }

// Scope gives each caller keys of its own. fn returns who the caller is, and must use
// only what has been authenticated: whoever presents a scope and a key gets that reply.
//
// Without a scope, or where fn returns "", a key is bound to the call's credentials.
func Scope(fn func(context.Context) string) Option { return option(func(c *config) { c.scope = fn }) }

// CredentialHeaders names more headers that say who the caller is, beside the
// well-known names. A key is bound to their values, under a [Scope] too. The name
// "Host" needs [Handler].
func CredentialHeaders(names ...string) Option {
	return option(func(c *config) { c.CredentialHeaders = append(c.CredentialHeaders, names...) })
}

// RequireKey refuses a call that has no key, unless its method is skipped or has no side effects.
func RequireKey() Option { return option(func(c *config) { c.RequireKey = true }) }

// Skip leaves methods unguarded: one, as "/shop.v1.Orders/Create", or all those of a
// service, as "/shop.v1.Orders/".
func Skip(methods ...string) Option {
	return option(func(c *config) { c.Skip = append(c.Skip, methods...) })
}

// Name sets the name that keys are stored under, "rpc" by default. Services that
// share a store, and should not share keys, each need their own.
func Name(name string) Option { return option(func(c *config) { c.Name = name }) }

// TTL sets how long a reply is replayed. Zero or less is for ever. The default is 24 hours.
func TTL(d time.Duration) Option { return option(func(c *config) { c.TTL = d }) }

// Wait sets how long a duplicate waits for a running call before it is refused.
// Zero answers at once. The default is 10 seconds.
func Wait(d time.Duration) Option { return option(func(c *config) { c.Wait = d }) }

// OnDoubt sets what a call does when its key is in doubt. The default is
// [onceward.Hold]. A reconcile function answers with [Happened] or [Failed].
func OnDoubt(p onceward.Policy) Option { return option(func(c *config) { c.Policy = p }) }

// ExpireDoubt forgets a key that has been in doubt for d, after which its call can
// run a second time. By default it is held for ever.
func ExpireDoubt(d time.Duration) Option { return option(func(c *config) { c.ExpireDoubt = d }) }

// Timeout gives the handler's context a deadline. By default it has none, or a
// minute under [InTx].
func Timeout(d time.Duration) Option { return option(func(c *config) { c.Timeout = d }) }

// InTx runs each guarded handler in a transaction of the Guard's SQL store, which it
// gets from sqlstore.TxFrom or pgxstore.TxFrom. Its writes, the key and the reply
// commit together, and any error rolls the writes back.
func InTx() Option { return option(func(c *config) { c.InTx = true }) }

// Isolation is [InTx] at a level of isolation; see [onceward.Isolation].
// Answer a serialization failure with Aborted, so that a retry runs again.
func Isolation(level sql.IsolationLevel) Option {
	return option(func(c *config) { c.InTx, c.Isolation = true, level })
}

// KeepCookies stores and replays Set-Cookie, which by default only the first reply has.
func KeepCookies() Option { return option(func(c *config) { c.KeepCookies = true }) }

// MaxResponse sets the largest reply that is kept for replay, with its metadata, up
// to 14 MiB. The default is 8 MiB. The first caller gets a larger one whole.
func MaxResponse(bytes int64) Option { return option(func(c *config) { c.MaxResponse = bytes }) }

// MaxMemory bounds the copies that are made to fingerprint messages and to store
// replies. Large ones take turns. The default is 256 MiB.
func MaxMemory(bytes int64) Option { return option(func(c *config) { c.MaxMemory = bytes }) }
