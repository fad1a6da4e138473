// Package console is a web page and a JSON API for the operators of a Guard.
package console

import (
	"errors"
	"net/http"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/operator/host"
)

func init() {
	host.Option = func(h host.Hooks) any { return Option(func(c *config) { c.hooks = h }) }
	host.InDoubt = func(any) (int, bool) { return 0, false }
}

// A Console is an [http.Handler] that can be mounted under any path.
type Console struct{ config }

// New returns the console of a Guard. It needs one of [Authorize], [Tokens] and [AllowAnyone].
func New(g *onceward.Guard, opts ...Option) (*Console, error) {
	c := &Console{}
	for _, opt := range opts {
		opt(&c.config)
	}
	if g == nil || c.decisions != 1 {
		return nil, errors.New("console: give a Guard, and one of Authorize, Tokens and AllowAnyone")
	}
	return c, nil
}

// ServeHTTP implements [http.Handler].
func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) { http.NotFound(w, r) }

// Close stops the console's background work.
func (c *Console) Close() error { return nil }
