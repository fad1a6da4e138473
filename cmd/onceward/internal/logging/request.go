// Package logging makes each line of the log say which request it is about.
package logging

import (
	"context"
	"log/slog"
	"net/http"
	"sync/atomic"

	"github.com/onceward/onceward/internal/admit"
)

// longestID bounds an id that a client chooses. A traceparent has 55 bytes.
const longestID = 128

// A request is a context that knows what its lines should say. Nothing is formatted until one is logged.
type request struct {
	context.Context
	route, traceparent, id string
	key                    atomic.Pointer[string] // nil unless the request is guarded
}

// WithRequest returns a context for a request with this header, on this route.
// The middleware adds the key, wherever in the request it finds it.
func WithRequest(ctx context.Context, route string, header http.Header) context.Context {
	return &request{Context: ctx, route: route, traceparent: header.Get("Traceparent"), id: header.Get("X-Request-Id")}
}

func (r *request) Value(key any) any {
	if key == (admit.KeyWatcher{}) {
		return r
	}
	return r.Context.Value(key)
}

// WatchKey is called by [admit.ShareKey].
func (r *request) WatchKey(key *string) { r.key.Store(key) }

// requestOf returns nil for a context that is not a request's.
func requestOf(ctx context.Context) *request {
	r, _ := ctx.Value(admit.KeyWatcher{}).(*request)
	return r
}

func (r *request) clientKey() string {
	if key := r.key.Load(); key != nil {
		return *key
	}
	return ""
}

// attrs has an empty value for what the request lacks.
func (r *request) attrs() []slog.Attr {
	return []slog.Attr{
		slog.String("key", r.clientKey()),
		slog.String("route", r.route),
		slog.String("traceparent", shorten(r.traceparent, longestID)),
		slog.String("request_id", shorten(r.id, longestID)),
	}
}
