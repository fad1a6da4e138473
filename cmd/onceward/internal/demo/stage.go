package demo

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/admin"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/sqlitestore"
)

const (
	patience = 10 * time.Second
	ttl      = time.Hour // so that a demo that is left running stays small
)

// A stage owns the servers and files of one demo.
type stage struct{ undo []func() error }

// withStage calls fn, and then stops and removes all that it set up.
func withStage(fn func(*stage) error) error {
	s := &stage{}
	err := fn(s)
	for _, undo := range slices.Backward(s.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// start runs serve on a free loopback port. It must return once its context ends.
func (s *stage) start(serve func(context.Context, net.Listener) error) (*url.URL, error) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- serve(ctx, ln) }()
	s.undo = append(s.undo, func() error {
		stop()
		return <-served
	})
	return &url.URL{Scheme: "http", Host: ln.Addr().String()}, nil
}

func (s *stage) startHandler(h http.Handler) (*url.URL, error) {
	return s.start(func(ctx context.Context, ln net.Listener) error {
		server := &http.Server{Handler: h, ReadHeaderTimeout: patience}
		context.AfterFunc(ctx, func() { _ = server.Close() }) // Serve reports what matters
		if err := server.Serve(ln); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
}

// startShop runs the APIs of "demo --serve" behind the proxy.
func (s *stage) startShop(ctx context.Context) (*billingAPI, front, error) {
	billing, err := newBillingAPI()
	if err != nil {
		return nil, front{}, err
	}
	mux := http.NewServeMux()
	mux.Handle("/", withPayments(newOrdersAPI()))
	mux.Handle(hookPath, billing)
	api, err := s.startHandler(mux)
	if err != nil {
		return nil, front{}, err
	}
	f, err := s.startProxy(ctx, api, oncehttp.Webhook(hookPath, oncehttp.FromSender(hookSender, billing.secret)))
	return billing, f, err
}

// A front is a running proxy.
type front struct {
	url, console *url.URL
	file         string
}

// startProxy runs the real proxy on a new SQLite file, with a journal and a console.
func (s *stage) startProxy(ctx context.Context, upstream *url.URL, options ...oncehttp.Option) (f front, err error) {
	dir, err := os.MkdirTemp("", "onceward-demo-")
	if err != nil {
		return f, err
	}
	s.undo = append(s.undo, func() error { return os.RemoveAll(dir) })
	f.file = filepath.Join(dir, "keys.db")
	store, err := sqlitestore.Open(ctx, f.file)
	if err != nil {
		return f, err
	}
	s.undo = append(s.undo, store.Close)
	meter := admin.NewMeter()
	g, err := onceward.New(store, onceward.Logger(nil), onceward.Observe(meter.Observe))
	if err != nil {
		return f, err
	}
	h, err := proxy.New(g, proxy.Config{Upstream: upstream, Options: append(options, oncehttp.TTL(ttl))})
	if err != nil {
		return f, err
	}
	deferrer, err := deferral.OpenSingle(ctx, g, deferral.Config{Dir: filepath.Join(dir, "journal"), MaxBacklog: 64 << 20},
		&deferral.Route{
			Proxy: h, Upstream: upstream, Prefixes: []string{"/refunds"}, TTL: ttl,
			Inbox: deferral.Inbox{Prefixes: []string{hookPath}, For: ttl},
		})
	if err != nil {
		return f, err
	}
	s.undo = append(s.undo, func() error { return deferrer.Shutdown(context.Background()) })
	plan := func() proxy.Stop { return proxy.Stop{Drain: patience} }
	f.url, err = s.start(func(ctx context.Context, ln net.Listener) error { return proxy.Serve(ctx, ln, g, deferrer, plan) })
	if err != nil {
		return f, err
	}
	f.console, err = s.start(func(ctx context.Context, ln net.Listener) error {
		return admin.Serve(ctx, ln, admin.Config{Guard: g, Meter: meter, Queue: deferrer})
	})
	return f, err
}
