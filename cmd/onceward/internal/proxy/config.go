package proxy

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"time"

	"github.com/onceward/onceward/oncehttp"
)

// DefaultUpstreamIdle is below the keep-alive time of common servers.
const DefaultUpstreamIdle = time.Second

// DefaultUpstreamMaxAge is below the time that common supervisors give a server to stop.
const DefaultUpstreamMaxAge = 5 * time.Second

// Config describes a proxy. Only Upstream is required.
type Config struct {
	// Upstream is the server to guard: unix:PATH, or a URL whose path goes before each request's.
	Upstream *url.URL
	// Options configure the middleware.
	Options []oncehttp.Option
	// PreserveHost sends the client's Host header in place of the upstream's.
	PreserveHost bool
	// TrustForwarded keeps the X-Forwarded headers that clients send.
	TrustForwarded bool
	// CORSOrigins can send KeyHeader, and read the proxy's own answers. "*" is any.
	CORSOrigins []string
	KeyHeader   string
	// UpstreamIdle is how long an unused connection is kept, or zero for the
	// default. It must be shorter than the upstream keeps one: a request that
	// crosses the upstream's close ends in doubt.
	UpstreamIdle time.Duration
	// UpstreamMaxAge is the age past which a connection gets no more requests, or zero for none.
	UpstreamMaxAge time.Duration
	// TLS holds the authorities that an https upstream is verified with, and our
	// certificate. With nil, the system's authorities are used.
	TLS *tls.Config
	// Pool, unless nil, is the UpstreamTransport of a Config like this one, whose connections are then shared.
	Pool http.RoundTripper
	// Handshake holds a guarded body back until the upstream asks for it. It needs
	// handlers that read a body before they act.
	Handshake bool
	// DoubtStatuses leave a guarded key in doubt, unless the upstream says not-done.
	DoubtStatuses []int
}
