// Package admin serves the admin address: health, metrics, and package console.
package admin

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/console"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/host"
	"github.com/onceward/onceward/internal/operator/queue"
)

// versioned starts the paths of the console's API.
const versioned = "/api/v1/"

// A Queue is where the proxy's deferred requests wait.
type Queue interface {
	Ready(context.Context) error
	// Stats returns the last counts that it knows, even with an error.
	Stats(context.Context) (deferral.Stats, error)
	// Queues are what the console shows. The methods below serve the unversioned routes.
	Queues() []queue.Named
	Failure(ctx context.Context, id string) (deferral.Failure, error)
	Pending(ctx context.Context, keyPrefix string, limit int) ([]deferral.Waiting, error)
	Failures(ctx context.Context, keyPrefix string, limit int) ([]deferral.Failure, error)
	Retry(ctx context.Context, ids ...string) error
	Discard(ctx context.Context, ids ...string) error
	// Resolved is told that an operator has just resolved a key.
	Resolved(ctx context.Context, name, key string) error
}

// Config says what is shown, and to whom.
type Config struct {
	Access
	// CurrentTokens, unless nil, returns those that have since taken the place of Tokens.
	CurrentTokens func() []console.Token
	Guard         *onceward.Guard
	// Meter is one of the Guard's observers, or nil if there is no proxy.
	Meter *Meter
	// Queue is nil if the proxy defers nothing.
	Queue Queue
	// Stopping is closed once the proxy has been told to stop.
	Stopping <-chan struct{}
}

type server struct {
	Config
	log       *slog.Logger
	console   *console.Console
	readiness readiness
}

// Serve serves on ln until ctx ends.
func Serve(ctx context.Context, ln net.Listener, c Config) (err error) {
	if err := c.Check(ln.Addr()); err != nil {
		return err
	}
	pages, err := console.New(c.Guard, console.Authorize(c.identify), host.Option(c.hooks()).(console.Option))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pages.Close()) }()
	s := &server{Config: c, log: c.Guard.Logger(), console: pages}
	web := &http.Server{
		Handler:           c.protect(ln.Addr(), s.routes()),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, WriteTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
	}
	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if c.Meter != nil {
		background.Go(func() { c.Meter.sample(ctx) })
	}
	background.Go(func() {
		<-ctx.Done()
		_ = web.Close() // Serve reports what matters
	})
	if err := web.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (c Config) hooks() host.Hooks {
	h := host.Hooks{AsksForToken: len(c.Tokens) > 0}
	if c.Meter != nil {
		h.Calls = c.Meter.chart
	}
	if c.Queue != nil {
		h.Queues = c.Queue.Queues
	}
	return h
}

func (s *server) routes() http.Handler {
	private := http.NewServeMux()
	private.Handle("GET /metrics", s.metrics())
	if s.Meter != nil { // only a proxy has ever had these
		private.Handle("GET /api/status", answer(s.status))
		private.Handle("GET /api/keys", answer(s.search))
		private.Handle("POST /api/resolve", act(s, s.resolve))
		private.Handle("POST /api/retry", act(s, s.settle(audit.Retry, Queue.Retry)))
		private.Handle("POST /api/discard", act(s, s.settle(audit.Discard, Queue.Discard)))
	}

	mux := http.NewServeMux()
	mux.Handle("/", s.console)
	mux.Handle(versioned, s.console)
	mux.Handle("/metrics", s.authorize(private))
	mux.Handle("/api/", s.authorize(private))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	return mux
}
