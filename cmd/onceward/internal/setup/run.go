package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync/atomic"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/admin"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
	"github.com/onceward/onceward/cmd/onceward/internal/storeurl"
	"github.com/onceward/onceward/cmd/onceward/internal/telemetry"
	"github.com/onceward/onceward/console"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/store/memstore"
)

// A server is a proxy that runs.
type server struct {
	source  *Source
	log     *slog.Logger
	keys    [][]byte
	tracer  *telemetry.Tracer // nil if tracing is off
	hangups <-chan os.Signal
	queues  *deferral.Set
	current atomic.Pointer[generation]
}

// Check returns what would keep a proxy from starting, short of opening its store or a listener.
func Check(ctx context.Context, source *Source, stderr io.Writer) error {
	p, err := source.load()
	if err != nil {
		return err
	}
	log := p.logger(stderr)
	if _, _, err := try(p, log); err != nil {
		return err
	}
	return checkTracing(ctx, log)
}

// Run serves until ctx ends, and reloads at each SIGHUP.
func Run(ctx context.Context, source *Source, stdout, stderr io.Writer) error {
	hangups, release := catchHangups()
	defer release()
	p, err := source.load()
	if err != nil {
		return err
	}
	log := p.logger(stderr)

	// A trial and the listeners come first, so that a proxy that cannot start leaves no store file behind.
	trial, keys, err := try(p, log)
	if err != nil {
		return err
	}
	tracer := startTracing(ctx, log)
	defer tracer.Stop(ctx)
	s := &server{source: source, log: log, keys: keys, tracer: tracer, hangups: hangups}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", p.listen)
	if err != nil {
		return err
	}
	defer func() { _ = ln.Close() }() // Serve closes it too

	port, err := trial.listenAdmin(ctx)
	if err != nil {
		return err
	}
	if port != nil {
		defer func() { _ = port.listener.Close() }()
	}
	store, err := storeurl.Open(ctx, p.store, true, s.log)
	if errors.Is(err, storeurl.ErrInvalid) {
		return p.Top.locate(mistake("store", "--store: %w", err))
	}
	if err != nil {
		return err
	}
	return errors.Join(s.serve(ctx, p, store, ln, port, stdout), store.Close())
}

// try assembles p with no real store, and reads its encryption keys.
func try(p *Proxy, log *slog.Logger) (_ *generation, keys [][]byte, err error) {
	if keys, err = p.encryptionKeys(); err != nil {
		return nil, nil, err
	}
	g, err := p.newGuard(memstore.New(), keys, log)
	if err != nil {
		return nil, nil, err
	}
	gen, err := newGeneration(p, g, nil)
	if err != nil {
		return nil, nil, err
	}
	gen.release(nil)
	return gen, keys, nil
}

// serve runs the proxy until ctx ends. The admin port is nil without --admin.
func (s *server) serve(ctx context.Context, p *Proxy, store onceward.Store, ln net.Listener, port *adminServer, stdout io.Writer) error {
	ln, scheme := s.secure(ln, p)
	addresses := fmt.Sprintf("listening on %s://%s\n", scheme, ln.Addr())
	var observers []onceward.Option
	if port != nil {
		observers = append(observers, onceward.Observe(port.Meter.Observe))
	}
	if s.tracer != nil {
		observers = append(observers, s.tracer.Option())
	}
	g, err := p.newGuard(store, s.keys, s.log, observers...)
	if err != nil {
		return err
	}
	if err := p.retention.apply(ctx, g); err != nil {
		return err
	}
	gen, err := newGeneration(p, g, nil)
	if err != nil {
		return err
	}
	s.current.Store(gen)
	defer func() { s.current.Load().release(nil) }()
	if s.queues, err = s.newQueues(p, g); err != nil {
		return err
	}
	if err := s.prepareQueues(ctx, gen); err != nil {
		return err
	}
	var queue admin.Queue
	if !s.queues.Empty() || s.source.File != "" { // a reload can open one
		queue = s.queues
	}
	gen.start(ctx)
	defer func() { s.current.Load().stop() }()
	defer s.keepReloading(ctx)()
	if port != nil {
		port.CurrentTokens = func() []console.Token { return s.current.Load().access.Tokens }
		defer port.start(ctx, g, queue)()
		addresses += fmt.Sprintf("console on http://%s\n", port.listener.Addr())
	}
	fmt.Fprint(stdout, addresses)
	return proxy.Serve(ctx, ln, g, s, s.planStop)
}

// route is a [deferral.Router].
func (s *server) route(host, path string) *deferral.Route {
	if a := s.current.Load().router.find(host, path); a != nil {
		return &a.queued
	}
	return nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	route := s.route(r.Host, r.URL.Path)
	if s.tracer == nil {
		s.answer(w, r, route)
		return
	}
	label := ""
	if route != nil {
		label = route.Label
	}
	s.tracer.Serve(w, r, label, func(w http.ResponseWriter, r *http.Request) { s.answer(w, r, route) })
}

func (s *server) answer(w http.ResponseWriter, r *http.Request, route *deferral.Route) {
	if route == nil {
		problem.NoRoute.Write(w)
		return
	}
	s.queues.Serve(w, r, route)
}

// StopDelivering and Shutdown are called by [proxy.Serve] as it drains.
func (s *server) StopDelivering()                    { s.queues.StopDelivering() }
func (s *server) Shutdown(ctx context.Context) error { return s.queues.Shutdown(ctx) }
