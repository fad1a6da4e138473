package proxy

import (
	"cmp"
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
)

// newTransport returns a transport that, with forbidResend, sends a request at
// most once unless its method is safe. It uses no proxy from the environment.
func newTransport(idle time.Duration) *http.Transport {
	// Over HTTP/2, net/http resends requests that have no body.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	return &http.Transport{
		Protocols:              &protocols,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:    connectTimeout,
		ExpectContinueTimeout:  time.Second,
		IdleConnTimeout:        cmp.Or(idle, DefaultUpstreamIdle),
		MaxIdleConnsPerHost:    idleConnections,
		MaxResponseHeaderBytes: 512 << 10, // fits in a stored result beside the largest body
		DisableCompression:     true,
	}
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
