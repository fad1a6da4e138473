package onceward

import (
	"context"
	"database/sql"
	"log/slog"
	"time"
)

// An Option configures a Guard.
type Option interface{ applyGuard(*Guard) }

// A CallOption configures one call of [Do] or [Guard.Begin].
type CallOption interface{ applyCall(*settings) }

// A Setting is an option of [Do] or [Wrap], or, given to [New], their default.
// A call's own setting wins, an explicit zero too. Other adapters, such as the HTTP
// middleware, have options of their own and ignore these defaults.
type Setting interface {
	Option
	CallOption
	WrapOption
}

// settings are the choices for one call. The zero value holds the defaults.
type settings struct {
	ttl         time.Duration
	wait        time.Duration
	limitWait   bool
	policy      Policy
	expireDoubt time.Duration
	codec       Codec
	fingerprint []byte
	note        string
	memo        []byte
	stableKey   string // if set, provider keys are made from it
	strict      bool   // a result with a field that its type lacks is not replayed
	resumable   bool   // see handover.go
	detach      bool
	inTx        bool
	isolation   sql.IsolationLevel
}

type guardOption func(*Guard)

func (o guardOption) applyGuard(g *Guard) { o(g) }

type callOption func(*settings)

func (o callOption) applyCall(s *settings) { o(s) }

type setting func(*settings)

func (o setting) applyGuard(g *Guard)   { o(&g.defaults) }
func (o setting) applyCall(s *settings) { o(s) }
func (o setting) applyWrap(w *wrapping) { o(&w.settings) }

// TTL sets how long a key is remembered after its work ends. Zero or less, the
// default, is for ever.
func TTL(d time.Duration) Setting {
	return setting(func(s *settings) { s.ttl = max(d, 0) })
}

// Wait sets how long a duplicate of a running call waits for its result before
// it gets [ErrInProgress]. Zero or less does not wait. The default is as long as
// the context allows.
func Wait(d time.Duration) Setting {
	return setting(func(s *settings) { s.wait, s.limitWait = d, true })
}

// OnDoubt sets what a call does when it finds its key in doubt. The default is
// [Hold].
func OnDoubt(p Policy) Setting {
	return setting(func(s *settings) { s.policy = p })
}

// ExpireDoubt forgets a key that has been in doubt for d, after which its action
// can happen a second time. Zero or less, the default, holds it for ever.
func ExpireDoubt(d time.Duration) Setting {
	return setting(func(s *settings) { s.expireDoubt = max(d, 0) })
}

// Encoding sets the codec of results. The default, and nil, is encoding/json.
func Encoding(c Codec) Setting {
	return setting(func(s *settings) { s.codec = c })
}

// Fingerprint ties the key to a digest, of up to 255 bytes, of what the call
// asks for. The same key with another fingerprint, or with none, gets
// [ErrMismatch].
func Fingerprint(digest []byte) CallOption {
	return callOption(func(s *settings) { s.fingerprint = digest })
}

// Note stores a line of text with the key, cut to 1 KiB, to tell an operator
// what the call was.
func Note(text string) CallOption {
	return callOption(func(s *settings) { s.note = clip(text, maxText) })
}

// Detach lets the work go on when the caller's context ends. That context then
// limits only the wait for the key, and the work's context keeps its values.
func Detach() CallOption {
	return callOption(func(s *settings) { s.detach = true })
}

// Lease sets how long a claim outlives its last renewal, and so how soon a dead
// owner's key turns to doubt. It is renewed every third of that time. The
// default is 30 seconds, and the least is 10 milliseconds.
func Lease(d time.Duration) Option {
	return guardOption(func(g *Guard) { g.lease = d })
}

// StoreTimeout limits each store operation. The default is 5 seconds.
func StoreTimeout(d time.Duration) Option {
	return guardOption(func(g *Guard) { g.store.timeout = d })
}

// FailOpen runs work unguarded when the store cannot be reached, in place of
// [ErrUnavailable]. Such a run is not recorded, and may be a second one.
func FailOpen() Option {
	return guardOption(func(g *Guard) { g.failOpen = true })
}

// PlainNetworkErrors takes a dropped connection for a plain error, which releases
// its key, and not for doubt. The action can then happen twice. It is for work
// whose every request is safe to repeat; for one such request, use [NotDone].
func PlainNetworkErrors() Option {
	return guardOption(func(g *Guard) { g.plainNetworkErrors = true })
}

// Logger sets where events are logged: trouble as warnings, and the rest at
// debug level. The default is [slog.Default], and nil logs nothing.
func Logger(l *slog.Logger) Option {
	if l == nil {
		l = slog.New(slog.DiscardHandler)
	}
	return guardOption(func(g *Guard) { g.logger = l })
}

// LogCalls raises the routine events from debug level to info: each call's
// name and key, and whether it ran or was replayed. Arguments are never logged.
func LogCalls(on bool) Option {
	return guardOption(func(g *Guard) { g.logCalls = on })
}

// Observe adds a function that is told of each [Event]. It is called
// concurrently and on the caller's path, so it must be quick.
func Observe(fn func(context.Context, Event)) Option {
	return guardOption(func(g *Guard) { g.observers = append(g.observers, fn) })
}
