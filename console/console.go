// Package console is a web page and a JSON API for the operators of a Guard: its keys, and the
// outboxes, flows and journals around it. Mount it under any path of a server of your own.
//
// Each change names the version of the record that its author saw, and is written to the
// audit trail in the Guard's store before it is made. Stored bodies, results and events
// are never served. The API is described at api/v1/openapi.json, under the mount point.
package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/audit"
	"github.com/onceward/onceward/internal/operator/host"
)

func init() {
	host.Option = func(h host.Hooks) any { return Option(func(c *config) { c.hooks = h }) }
	host.InDoubt = func(c any) (int, bool) { return c.(*Console).countInDoubt() }
}

// A Console is an [http.Handler] that can be mounted under any path, with or without
// [http.StripPrefix]. It reads the store only while someone asks.
type Console struct {
	config
	guard   *onceward.Guard
	trail   *audit.Trail
	api     http.Handler
	life    *life
	monitor *monitor
	slots   chan struct{} // one for each request that may be waiting for the store
}

// New returns the console of a Guard. It needs exactly one of [Authorize], [Tokens] and [AllowAnyone].
func New(g *onceward.Guard, opts ...Option) (*Console, error) {
	if g == nil {
		return nil, errors.New("console: the Guard is nil")
	}
	c := &Console{guard: g, trail: audit.Of(g), slots: make(chan struct{}, maxRequests)}
	for _, opt := range opts {
		opt(&c.config)
	}
	if err := c.check(); err != nil {
		return nil, fmt.Errorf("console: %w", err)
	}
	c.life = newLife()
	c.monitor = newMonitor(c)
	c.api = c.newAPI()
	return c, nil
}

// ServeHTTP implements [http.Handler].
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	if err := c.checkOrigin(r); err != nil {
		c.writeProblem(w, r, err)
		return
	}
	c.dispatch(w, r)
}

// Close stops the console's reads, and waits for the changes that are under way.
// The API then answers 503. It leaves the Guard open, and always returns nil.
func (c *Console) Close() error {
	c.life.end()
	return nil
}

// A life tracks all work that uses the Guard, so that Close can stop it and wait for it.
type life struct {
	ctx    context.Context
	cancel context.CancelFunc
	mu     sync.Mutex // orders additions to busy before the end
	busy   sync.WaitGroup
}

func newLife() *life {
	l := &life{}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// enter admits a caller, who must then call busy.Done.
func (l *life) enter() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil {
		return false
	}
	l.busy.Add(1)
	return true
}

func (l *life) end() {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	l.busy.Wait()
}
