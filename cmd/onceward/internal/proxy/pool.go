package proxy

import (
	"net/http"
	"sync"
	"time"
)

// A pool sends no request on a connection that is older than maxAge. A server that
// is stopping may go on serving its open connections, as Node's does, and would never
// finish while we kept them busy.
//
// net/http has no such limit, and to close a connection behind its back could cut a
// request. So the pool replaces the whole transport, which closes only idle connections.
type pool struct {
	maxAge time.Duration

	mu      sync.Mutex // owns the rest
	current *http.Transport
	since   time.Time
}

// withMaxAge returns t itself if maxAge is zero.
func withMaxAge(t *http.Transport, maxAge time.Duration) http.RoundTripper {
	if maxAge == 0 {
		return t
	}
	return &pool{maxAge: maxAge, current: t, since: time.Now()}
}

func (p *pool) RoundTrip(r *http.Request) (*http.Response, error) { return p.transport().RoundTrip(r) }

// CloseIdleConnections is for a pool that gets no more requests.
func (p *pool) CloseIdleConnections() { p.transport().CloseIdleConnections() }

func (p *pool) transport() *http.Transport {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.since) > p.maxAge {
		// This also closes the busy ones as their requests end. Over TLS it can block.
		go p.current.CloseIdleConnections()
		p.current, p.since = p.current.Clone(), time.Now()
	}
	return p.current
}
