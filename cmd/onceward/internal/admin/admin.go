// Package admin serves a proxy's health, its metrics, and a console for operators.
package admin

import (
	"context"
	"embed"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
)

//go:embed console
var files embed.FS

// A Queue is where the proxy's deferred requests wait.
type Queue interface {
	Ready(context.Context) error
	// Stats returns the last counts that it knows, even with an error.
	Stats(context.Context) (deferral.Stats, error)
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
	// CurrentToken, unless nil, returns the token that has since taken the place of Token.
	CurrentToken func() string
	Guard        *onceward.Guard
	// Meter is one of the Guard's observers.
	Meter *Meter
	// Queue is nil if the proxy defers nothing.
	Queue Queue
	// Stopping is closed once the proxy has been told to stop.
	Stopping <-chan struct{}
}

type server struct {
	Config
	log       *slog.Logger
	doubts    *doubts
	readiness readiness
}

// Serve serves on ln until ctx ends.
func Serve(ctx context.Context, ln net.Listener, c Config) error {
	if err := c.Check(ln.Addr()); err != nil {
		return err
	}
	s := &server{Config: c, log: c.Guard.Logger(), doubts: newDoubts(c.Guard)}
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
	background.Go(func() { c.Meter.sample(ctx) })
	background.Go(func() { s.doubts.serve(ctx) })
	background.Go(func() {
		<-ctx.Done()
		_ = web.Close() // Serve reports what matters
	})
	if err := web.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *server) routes() http.Handler {
	private := http.NewServeMux()
	private.Handle("GET /metrics", s.metrics())
	private.Handle("GET /api/status", answer(s.status))
	private.Handle("GET /api/keys", answer(s.search))
	private.Handle("POST /api/resolve", act(s, s.resolve))
	private.Handle("POST /api/retry", act(s, s.settle("retry", Queue.Retry)))
	private.Handle("POST /api/discard", act(s, s.settle("discard", Queue.Discard)))

	console, _ := fs.Sub(files, "console") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("/", http.FileServerFS(console)) // it holds no data, and asks for the token
	mux.Handle("/metrics", s.authorize(private))
	mux.Handle("/api/", s.authorize(private))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	return mux
}
