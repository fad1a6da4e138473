package oncehttp

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/caller"
	"github.com/onceward/onceward/internal/txqueue"
)

// An Option configures [Middleware].
type Option interface{ apply(*config) }

// A Setting is an option of [Middleware], or of one [Webhook]. Given to
// Middleware, it does not apply to webhooks, which have defaults of their own.
type Setting func(*terms)

func (s Setting) apply(c *config) { s(&c.terms) }

type option func(*config)

func (o option) apply(c *config) { o(c) }

// terms say how long keys last, and what duplicates get.
type terms struct {
	ttl, wait, expireDoubt time.Duration
	policy                 onceward.Policy
	webhookTerms
}

type config struct {
	terms
	callerRules
	name        string
	header      string
	keySource   *keySource // if set, header is not used
	methods     []string
	skip        []string
	requireKey  bool
	scope       admit.Scope
	release     func(status int, h http.Header) bool
	keepCookies bool
	inTx        bool
	isolation   sql.IsolationLevel
	maxBody     int64
	maxResponse int64
	maxMemory   int64
	timeout     time.Duration
	bodyTimeout time.Duration
	requestLog  *slog.Logger
	webhooks    []webhook

	records       bool // whether requests have a memo
	recordHeaders []string

	sharedBudget *budget // stands in for maxMemory, unless nil
}

const (
	defaultHeader = "Idempotency-Key"
	defaultWait   = 10 * time.Second
	// largestResponse leaves room for headers in a stored result.
	largestResponse = onceward.MaxResult - 1<<20
)

func newConfig(opts []Option) (config, error) {
	c := config{
		terms:       terms{ttl: 24 * time.Hour, wait: defaultWait},
		callerRules: callerRules{format: latestFingerprint},
		name:        "http",
		header:      defaultHeader,
		methods:     []string{http.MethodPost, http.MethodPatch},
		release:     saysNotDone,
		maxBody:     10 << 20,
		maxResponse: 8 << 20,
		maxMemory:   256 << 20,
	}
	for _, opt := range opts {
		opt.apply(&c)
	}
	err := cmp.Or(c.check(), txqueue.CheckIsolation(c.isolation), c.prepare())
	return c, err
}

func (c *config) check() error {
	switch {
	case c.name == "" || len(c.name) > onceward.MaxName:
		return fmt.Errorf("the name has %d bytes, and needs 1 to %d", len(c.name), onceward.MaxName)
	case !caller.IsToken(c.header):
		return fmt.Errorf("%q is not a header name", c.header)
	case len(c.methods) == 0:
		return errors.New("no method is guarded")
	case c.maxBody <= 0:
		return fmt.Errorf("the body limit is %d bytes, and must be above zero", c.maxBody)
	case c.maxResponse <= 0 || c.maxResponse > largestResponse:
		return fmt.Errorf("the response limit is %d bytes, and must be 1 to %d (14 MiB)", c.maxResponse, largestResponse)
	case c.maxMemory <= 0:
		return fmt.Errorf("the memory limit is %d bytes, and must be above zero", c.maxMemory)
	case c.release == nil:
		return errors.New("the function given to ReleaseIf is nil")
	}
	for _, method := range c.methods {
		switch {
		case !caller.IsToken(method):
			return fmt.Errorf("%q is not a method", method)
		case slices.Contains(unguardable, method):
			return fmt.Errorf("%s cannot be guarded: clients and proxies repeat it freely", method)
		}
	}
	for _, name := range c.recordHeaders {
		if !caller.IsToken(name) {
			return fmt.Errorf("the header to record, %q, is not a header name", name)
		}
	}
	for _, prefix := range c.skip {
		if !strings.HasPrefix(prefix, "/") {
			return fmt.Errorf("the path to skip, %q, must start with /", prefix)
		}
	}
	if c.keySource != nil {
		return cmp.Or(c.keySource.check(), c.checkWebhooks())
	}
	return c.checkWebhooks()
}

var unguardable = []string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodConnect}

// TTL sets how long a response is replayed. Zero or less is for ever. The
// default is 24 hours, and 30 days for a webhook.
func TTL(d time.Duration) Setting { return func(t *terms) { t.ttl = d } }

// Wait sets how long a duplicate waits for a running request before it gets 409.
// Zero answers at once. The default is 10 seconds.
func Wait(d time.Duration) Setting { return func(t *terms) { t.wait = d } }

// OnDoubt sets what a request does when its key is in doubt. The default is
// [onceward.Hold], and [onceward.Rerun] for a webhook. A reconcile function
// gives its response with [Happened].
func OnDoubt(p onceward.Policy) Setting { return func(t *terms) { t.policy = p } }

// ExpireDoubt forgets a key that has been in doubt for d, after which its request
// can run a second time. By default it is held for ever.
func ExpireDoubt(d time.Duration) Setting { return func(t *terms) { t.expireDoubt = d } }

// Name sets the name that keys are stored under, "http" by default. Services
// that share a store, and should not share keys, each need their own.
func Name(name string) Option { return option(func(c *config) { c.name = name }) }

// Header sets the header that holds the key, Idempotency-Key by default.
func Header(name string) Option {
	return option(func(c *config) { c.header = http.CanonicalHeaderKey(name) })
}

// Methods sets the methods that are guarded, POST and PATCH by default.
func Methods(methods ...string) Option {
	return option(func(c *config) {
		c.methods = nil
		for _, method := range methods {
			c.methods = append(c.methods, strings.ToUpper(method))
		}
	})
}

// Skip leaves requests under these paths unguarded. A prefix matches whole
// segments: /a covers /a and /a/b, and not /ab.
func Skip(prefixes ...string) Option {
	return option(func(c *config) { c.skip = append(c.skip, prefixes...) })
}

// RequireKey answers 400 to a request with a guarded method and no key.
func RequireKey() Option { return option(func(c *config) { c.requireKey = true }) }

// ReleaseIf sets which answers say that nothing was done. They are not stored,
// and their key can run again. The default is 401, 403, 408, 425, 429, and 503
// with Retry-After.
func ReleaseIf(fn func(status int, h http.Header) bool) Option {
	return option(func(c *config) { c.release = fn })
}

func saysNotDone(status int, h http.Header) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusRequestTimeout,
		http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	default:
		return status == http.StatusServiceUnavailable && h.Get("Retry-After") != ""
	}
}

// InTx runs each guarded handler in a transaction of the Guard's SQL store, which
// it gets from sqlstore.TxFrom or pgxstore.TxFrom. The response is held back, whatever its
// size, and the handler's writes, the key and the response commit together.
//
// A 4xx is stored with the writes rolled back. A 5xx, a panic, a timeout or an
// answer that releases the key rolls back everything, so a retry runs again. A gRPC
// or gRPC-Web error counts as the HTTP status that its code stands for.
func InTx() Option { return option(func(c *config) { c.inTx = true }) }

// Isolation is [InTx] at a level of isolation; see [onceward.Isolation].
// Answer a serialization failure with a 5xx, so that a retry runs again.
func Isolation(level sql.IsolationLevel) Option {
	return option(func(c *config) { c.inTx, c.isolation = true, level })
}

// KeepCookies stores and replays Set-Cookie, which by default only the first
// response has.
func KeepCookies() Option { return option(func(c *config) { c.keepCookies = true }) }

// MaxBody sets the largest guarded request body. The default is 10 MiB.
func MaxBody(bytes int64) Option { return option(func(c *config) { c.maxBody = bytes }) }

// MaxResponse sets the largest response body that is kept for replay, up to 14
// MiB. The default is 8 MiB. The first caller gets a larger one whole.
func MaxResponse(bytes int64) Option { return option(func(c *config) { c.maxResponse = bytes }) }

// MaxMemory sets how much memory all guarded requests together may hold for their
// bodies and responses. The default is 256 MiB. What does not fit waits its turn,
// or goes to files in [os.TempDir], of up to 32 times this size in all. Past that, a
// request that has not run gets a retryable 503.
func MaxMemory(bytes int64) Option { return option(func(c *config) { c.maxMemory = bytes }) }

// Timeout gives the handler's context a deadline. By default it has only one
// that outer middleware set, since a client that hangs up does not cancel it.
// Under [InTx] the default is a minute.
func Timeout(d time.Duration) Option { return option(func(c *config) { c.timeout = d }) }

// BodyTimeout limits the time that a client has to send a guarded body. By
// default only the server's ReadTimeout does.
func BodyTimeout(d time.Duration) Option { return option(func(c *config) { c.bodyTimeout = d }) }

// RequestLog logs one line for each guarded request: its method, path, key,
// status, outcome and duration, and never its query, credentials or body.
func RequestLog(l *slog.Logger) Option { return option(func(c *config) { c.requestLog = l }) }
