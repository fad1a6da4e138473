package proxy

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/backoff"
)

const (
	headerTimeout = 10 * time.Second
	// clientIdle outlasts the minute for which load balancers commonly reuse a
	// connection.
	clientIdle     = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// stalledHTTP2 drops a connection that takes no bytes, as one of its streams cannot be cut off alone then.
	stalledHTTP2 = 30 * time.Second
	// streamGrace is how long an unguarded response may flow during a drain.
	streamGrace = 2 * time.Second
)

// A deliverer is a handler that also sends requests by itself.
type deliverer interface {
	// StopDelivering lets no further delivery start. Requests are still accepted.
	StopDelivering()
	// Shutdown lets the deliveries under way finish, until ctx ends.
	Shutdown(ctx context.Context) error
}

// A Stop says how long each part of a stop takes.
type Stop struct {
	// Delay is the time for which requests are still taken, so that a load balancer can turn away.
	Delay time.Duration
	// Drain is the longest wait, after that, for running requests and deliveries to finish and be stored.
	Drain time.Duration
}

// Serve serves h, a [Proxy] or a handler that defers requests to one, until ctx ends.
// From then on it starts no delivery. It stops as plan then says, and shuts g down.
// It returns nil unless ln failed or a guarded request was cut short.
func Serve(ctx context.Context, ln net.Listener, g *onceward.Guard, h http.Handler, plan func() Stop) error {
	draining, startDrain := context.WithCancel(context.WithoutCancel(ctx))
	defer startDrain()
	// Ending base closes upgraded connections, which the server does not track.
	base, endRequests := context.WithCancel(context.WithValue(context.WithoutCancel(ctx), drainKey{}, draining))
	defer endRequests()

	log := g.Logger()
	// There is no read or write timeout, as it would cut uploads and streams.
	server := &http.Server{
		Handler:           partingAfter(ctx, h),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       clientIdle,
		MaxHeaderBytes:    maxHeaderBytes,
		HTTP2:             &http.HTTP2Config{WriteByteTimeout: stalledHTTP2},
		BaseContext:       func(net.Listener) context.Context { return base },
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	served := make(chan error, 1)
	go func() {
		defer startDrain()
		served <- server.Serve(ln)
	}()
	select {
	case <-ctx.Done():
	case <-draining.Done():
	}
	background, delivers := h.(deliverer)
	if delivers {
		background.StopDelivering()
	}
	stop := plan()
	if stop.Delay > 0 {
		log.InfoContext(base, "stopping, and still serving", "delay", stop.Delay, "drain", stop.Drain)
		backoff.Sleep(draining, stop.Delay)
	}

	startDrain()
	log.InfoContext(base, "draining", "limit", stop.Drain)
	limit, cancel := context.WithTimeout(base, stop.Drain)
	defer cancel()
	if server.Shutdown(limit) != nil {
		log.WarnContext(base, "closing the connections that outlasted the drain")
		_ = server.Close() // its error is the listener's, which is closed already
	}
	err := <-served
	if errors.Is(err, http.ErrServerClosed) {
		err = nil
	}
	if delivers {
		err = errors.Join(err, background.Shutdown(limit))
	}
	return errors.Join(err, g.Shutdown(limit))
}

// partingAfter asks clients to close their connections once ctx has ended. They then
// move to another replica between two requests, and are not cut off by the drain.
func partingAfter(ctx context.Context, h http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if ctx.Err() != nil && r.Header.Get("Upgrade") == "" {
			w.Header().Set("Connection", "close")
		}
		h.ServeHTTP(w, r)
	})
}

// drainKey finds, in a request's context, one that ends when the drain starts.
type drainKey struct{}

// cutOnDrain calls cut once a response has flowed for streamGrace during a drain,
// so that one with no end does not hold it up. ctx is the request's.
func cutOnDrain(ctx context.Context, cut func()) {
	draining, ok := ctx.Value(drainKey{}).(context.Context)
	if !ok {
		return
	}
	stop := context.AfterFunc(draining, func() {
		select {
		case <-time.After(streamGrace):
			cut()
		case <-ctx.Done():
		}
	})
	context.AfterFunc(ctx, func() { stop() })
}
