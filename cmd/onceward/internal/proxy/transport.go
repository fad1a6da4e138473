package proxy

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	connectTimeout = 10 * time.Second
	// idleConnections is enough that a busy proxy does not dial for each request.
	idleConnections = 1024
	copyBufferSize  = 32 << 10
	writeBufferSize = 4 << 10
)

// Transport returns a transport that dials the host of each request's URL, with c's
// TLS settings and limits on connections.
func (c *Config) Transport() http.RoundTripper {
	return withMaxAge(c.newTransport(), c.UpstreamMaxAge)
}

// UpstreamTransport is like Transport, but if the upstream is a Unix socket it dials
// that, whatever host a URL names.
func (c *Config) UpstreamTransport() http.RoundTripper {
	if c.Pool != nil {
		return c.Pool
	}
	network, address := Address(c.Upstream)
	t := c.newTransport()
	if network == "unix" {
		t.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, network, address) }
	}
	return withMaxAge(t, c.UpstreamMaxAge)
}

// newTransport returns a transport that, with forbidResend, sends a request at
// most once unless its method is safe. It uses no proxy from the environment.
func (c *Config) newTransport() *http.Transport {
	// Over HTTP/2, net/http resends requests that have no body.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Protocols:              &protocols,
		DialContext:            dial,
		TLSClientConfig:        c.TLS.Clone(),
		TLSHandshakeTimeout:    connectTimeout,
		ExpectContinueTimeout:  time.Second,
		IdleConnTimeout:        cmp.Or(c.UpstreamIdle, DefaultUpstreamIdle),
		MaxIdleConnsPerHost:    idleConnections,
		MaxResponseHeaderBytes: 512 << 10, // fits in a stored result beside the largest body
		WriteBufferSize:        writeBufferSize,
		DisableCompression:     true,
	}
}

func dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &upstreamConn{Conn: conn, closed: make(chan struct{})}, nil
}

// An upstreamConn holds back a failed write until the transport has read what it
// can. An upstream may answer early, with 401 say, and close with the body
// unread. If the write's error won that race, a clear answer would become doubt.
type upstreamConn struct {
	net.Conn
	closed  chan struct{}
	closing sync.Once
}

func (c *upstreamConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		select {
		case <-c.closed:
		case <-time.After(time.Second):
		}
	}
	return n, err
}

func (c *upstreamConn) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

// CloseWrite lets ReverseProxy pass on the half-close of a tunnel.
func (c *upstreamConn) CloseWrite() error {
	return c.Conn.(interface{ CloseWrite() error }).CloseWrite()
}

// forbidResend hides the signs by which the transport takes a request to be safe
// to send again. It looks for the headers under their canonical names only.
func forbidResend(r *http.Request) {
	r.GetBody = nil
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := r.Header[name]; ok {
			delete(r.Header, name)
			r.Header[strings.ToLower(name)] = values
		}
	}
}

// A bufferPool holds pointers to arrays, which go into an interface without
// allocating.
type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if buf, ok := p.pool.Get().(*[copyBufferSize]byte); ok {
		return buf[:]
	}
	return make([]byte, copyBufferSize)
}

func (p *bufferPool) Put(buf []byte) { p.pool.Put((*[copyBufferSize]byte)(buf)) }
