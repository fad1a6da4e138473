// Package proxy puts the idempotency middleware in front of an HTTP server
// written in any language.
package proxy

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/logging"
	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/internal/unanswered"
	"github.com/onceward/onceward/oncehttp"
)

// outcomeHeader lets the upstream say that a request was not done or is in doubt, as a Go handler
// does with oncehttp.MarkNotDone and oncehttp.MarkInDoubt.
const outcomeHeader = "Onceward-Outcome"

// A Proxy forwards requests to the upstream, and guarded ones only once.
type Proxy struct {
	cors    *corsPolicy
	guard   func(http.Handler) http.Handler
	forward *forwarder
}

// New returns a Proxy that logs to the Guard's logger.
func New(g *onceward.Guard, cfg Config) (*Proxy, error) {
	if err := CheckUpstream(cfg.Upstream); err != nil {
		return nil, err
	}
	guard, err := oncehttp.Middleware(g, cfg.Options...)
	if err != nil {
		return nil, err
	}
	cors, err := newCORSPolicy(cfg.CORSOrigins, cfg.KeyHeader)
	if err != nil {
		return nil, err
	}
	f := &forwarder{log: g.Logger(), doubtStatuses: cfg.DoubtStatuses}
	transport := cfg.UpstreamTransport()
	if cfg.Handshake {
		transport = &handshaker{next: transport, log: f.log}
	}
	cfg.Upstream = baseURL(cfg.Upstream)
	f.proxy = httputil.ReverseProxy{
		Rewrite:        cfg.rewrite,
		Transport:      transport,
		BufferPool:     &bufferPool{},
		ModifyResponse: f.answered,
		ErrorHandler:   f.failed,
	}
	return &Proxy{cors: cors, guard: guard, forward: f}, nil
}

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) { p.ServeThrough(w, r, nil) }

// ServeThrough implements [admit.Handler]. The gate may be nil.
func (p *Proxy) ServeThrough(w http.ResponseWriter, r *http.Request, gate admit.Gate) {
	w = p.cors.wrap(w, r)
	if r.Method == http.MethodConnect || r.URL.Opaque != "" || r.URL.Path == "*" {
		problem.TargetInvalid.Write(w)
		return
	}
	w.Header()["Content-Type"] = nil // if the upstream names none, do not guess one
	p.guard(&trip{forwarder: p.forward, gate: gate}).(admit.Handler).ServeThrough(w, r, gate)
}

// A forwarder is what all trips share.
type forwarder struct {
	proxy         httputil.ReverseProxy
	log           *slog.Logger
	doubtStatuses []int
}

// A trip is one request's way to the upstream and back. It is the handler inside the middleware.
type trip struct {
	*forwarder
	gate    admit.Gate               // or nil
	sent    atomic.Bool              // some of the request may have reached the upstream
	tls     atomic.Pointer[tls.Conn] // its connection, to an https upstream
	cancel  context.CancelFunc
	hasBody bool

	own      httputil.ReverseProxy // a copy of the forwarder's, whose ErrorLog knows the request
	errorLog logging.ErrorLog
}

func (t *trip) gotConn(info httptrace.GotConnInfo) {
	conn, _ := info.Conn.(*tls.Conn)
	t.tls.Store(conn)
	t.sent.Store(true)
}

// cause returns the upstream's refusal of the TLS handshake if there was one, and
// otherwise err. The transport may report the write that failed in its place, but
// the connection, which it has given up, keeps the error of its last read.
func (t *trip) cause(err error) error {
	conn := t.tls.Load()
	if conn == nil {
		return err
	}
	_ = conn.NetConn().Close() // so that the read cannot wait
	if _, last := conn.Read(make([]byte, 1)); unanswered.NeverSent(last) {
		return last
	}
	return err
}

type tripKey struct{}

func tripOf(ctx context.Context) *trip {
	t, _ := ctx.Value(tripKey{}).(*trip)
	return t
}

func (t *trip) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Given a context that cannot be cancelled, ReverseProxy would watch the
	// client's connection in its place.
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()

	t.cancel, t.hasBody = cancel, r.ContentLength != 0 && r.Body != http.NoBody
	trace := &httptrace.ClientTrace{GotConn: t.gotConn}
	if !isSafe(r.Method) {
		// The transport asks for a second connection only if it wrote nothing to
		// the first.
		trace.GetConn = func(string) {
			t.sent.Store(false)
			t.tls.Store(nil)
		}
	}
	ctx = httptrace.WithClientTrace(context.WithValue(ctx, tripKey{}, t), trace)
	t.own = t.proxy
	t.own.ErrorLog = t.errorLog.Bind(ctx, t.log)
	t.own.ServeHTTP(w, r.WithContext(ctx))
}

// answered sees the upstream's header before the client does.
func (f *forwarder) answered(res *http.Response) error {
	ctx := res.Request.Context()
	doubtful := slices.Contains(f.doubtStatuses, res.StatusCode)
	for _, outcome := range res.Header.Values(outcomeHeader) {
		switch strings.ToLower(outcome) {
		case "not-done":
			oncehttp.MarkNotDone(ctx)
			doubtful = false
		case "in-doubt":
			oncehttp.MarkInDoubt(ctx)
		default:
			f.log.WarnContext(ctx, "ignoring "+outcomeHeader+": it must be not-done or in-doubt", "value", outcome)
		}
	}
	if doubtful {
		oncehttp.MarkInDoubt(ctx)
	}
	res.Header.Del(outcomeHeader)
	res.Header.Del(problem.Header)
	res.Header.Del(problem.DeferredHeader)
	if !isGuarded(ctx) {
		cutOnDrain(ctx, tripOf(ctx).cancel)
	}
	return nil
}

// failed answers a request to which the upstream gave no response.
func (f *forwarder) failed(w http.ResponseWriter, r *http.Request, err error) {
	ctx := r.Context()
	guarded, sent := isGuarded(ctx), tripOf(ctx).sent.Load()
	if !isSafe(r.Method) { // a safe one may have been sent before the try that failed
		err = tripOf(ctx).cause(err)
		sent = sent && !unanswered.NeverSent(err)
	}
	if guarded || ctx.Err() == nil { // otherwise the client has merely left
		// What net/http quotes in an error is bytes from the wire.
		cause, _, _ := strings.Cut(err.Error(), ` "`)
		f.log.WarnContext(ctx, "no answer from the upstream",
			"method", r.Method, "path", r.URL.EscapedPath(), "sent", sent, "error", cause)
	}
	switch {
	case guarded && sent:
		oncehttp.MarkInDoubt(ctx) // the middleware answers, as it knows whether a retry can help
	case guarded:
		oncehttp.MarkNotDone(ctx)
		gate := tripOf(ctx).gate
		answered := gate != nil && gate.Unsent(w)
		if !answered {
			problem.UpstreamUnreachable.Write(w)
		}
	case sent:
		unguardedUnanswered(r.Method).Write(w)
	default:
		unguardedUnsent().Write(w)
	}
}

func isGuarded(ctx context.Context) bool { return onceward.CallFrom(ctx) != nil }

// isSafe reports whether net/http may repeat a request with this method. The
// middleware refuses to guard these.
func isSafe(method string) bool {
	switch method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return true
	default:
		return false
	}
}
