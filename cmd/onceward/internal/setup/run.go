package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/admin"
	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
	"github.com/onceward/onceward/cmd/onceward/internal/storeurl"
	"github.com/onceward/onceward/store/memstore"
)

// A server is a proxy that runs.
type server struct {
	log     *slog.Logger
	keys    [][]byte
	current atomic.Pointer[generation]
}

// Run serves until ctx ends. The flags that p registered in set must have their values.
func Run(ctx context.Context, p *Proxy, set *pflag.FlagSet, stdout, stderr io.Writer) (err error) {
	p.Top.origins = origins{}
	set.Visit(func(flag *pflag.Flag) { p.Top.origins[flag.Name] = "" })
	s := &server{log: p.logger(stderr)}
	defer surviveHangups(s.log)()
	if s.keys, err = p.encryptionKeys(); err != nil {
		return err
	}

	// A trial and the listeners come first, so that a proxy that cannot start leaves no store file behind.
	trial, err := s.try(p)
	if err != nil {
		return err
	}
	ln, err := new(net.ListenConfig).Listen(ctx, "tcp", p.listen)
	if err != nil {
		return err
	}
	defer func() { _ = ln.Close() }() // Serve closes it too

	console, err := trial.listenAdmin(ctx)
	if err != nil {
		return err
	}
	if console != nil {
		defer func() { _ = console.listener.Close() }()
	}
	store, err := storeurl.Open(ctx, p.store, true, s.log)
	if errors.Is(err, storeurl.ErrInvalid) {
		return p.Top.locate(mistake("store", "--store: %w", err))
	}
	if err != nil {
		return err
	}
	return errors.Join(s.serve(ctx, p, store, ln, console, stdout), store.Close())
}

// try assembles p with no real store.
func (s *server) try(p *Proxy) (*generation, error) {
	g, err := p.newGuard(memstore.New(), s.keys, s.log)
	if err != nil {
		return nil, err
	}
	gen, err := newGeneration(p, g, nil)
	if err != nil {
		return nil, err
	}
	gen.release(nil)
	return gen, nil
}

// serve takes a console that is nil without --admin.
func (s *server) serve(ctx context.Context, p *Proxy, store onceward.Store, ln net.Listener, console *console, stdout io.Writer) error {
	ln, scheme := s.secure(ln, p)
	addresses := fmt.Sprintf("listening on %s://%s\n", scheme, ln.Addr())
	var observers []onceward.Option
	if console != nil {
		observers = append(observers, onceward.Observe(console.Meter.Observe))
	}
	g, err := p.newGuard(store, s.keys, s.log, observers...)
	if err != nil {
		return err
	}
	gen, err := newGeneration(p, g, nil)
	if err != nil {
		return err
	}
	s.current.Store(gen)
	defer func() { s.current.Load().release(nil) }()
	deferrer, err := gen.openDeferrer(ctx, s.keys)
	if err != nil {
		return err
	}
	gen.start(ctx)
	defer gen.stop()
	var handler http.Handler = s
	var queue admin.Queue
	if deferrer != nil {
		handler, queue = deferrer, deferrer
	}
	if console != nil {
		defer console.start(ctx, g, queue)()
		addresses += fmt.Sprintf("console on http://%s\n", console.listener.Addr())
	}
	fmt.Fprint(stdout, addresses)
	return proxy.Serve(ctx, ln, g, handler, s.planStop)
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.current.Load().routes[0].handler.ServeThrough(w, r, nil)
}
