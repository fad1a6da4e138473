package proxy

import (
	"cmp"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/admit"
	"github.com/onceward/onceward/internal/tracing"
)

// rewrite turns the client's request into the upstream's.
func (c *Config) rewrite(r *httputil.ProxyRequest) {
	if !c.PreserveHost {
		r.Out.Host = c.Upstream.Host
	}
	r.Out.URL = c.target(r.In, cmp.Or(r.Out.Host, c.Upstream.Host))
	c.setForwarded(r)
	setCaller(r)
	r.Out.Header.Del(tracing.ParentHeader)
	r.Out.Header.Del(tracing.StateHeader)
	forbidResend(r.Out)
	sendInOneWrite(r)

	guarded := isGuarded(r.In.Context())
	if guarded {
		r.Out.Header.Del("Expect") // the body is here already
	}
	if guarded || carriesHTTP(r.Out.Header.Get("Upgrade")) {
		r.Out.Header.Del("Upgrade")
		r.Out.Header.Del("Connection")
	}
}

// sendInOneWrite shows the transport a small body that the middleware has read. With a body
// that might keep it waiting, it writes the header first, in a system call and a packet of its own.
func sendInOneWrite(r *httputil.ProxyRequest) {
	body, ok := r.In.Body.(admit.BodyInMemory)
	if ok && r.Out.ContentLength > 0 && r.Out.ContentLength <= writeBufferSize {
		r.Out.Body = io.NopCloser(body.InMemory())
	}
}

// target returns the upstream's URL for in, whose path and query it keeps byte
// for byte. ReverseProxy would drop some queries and re-encode some paths.
func (c *Config) target(in *http.Request, host string) *url.URL {
	u := &url.URL{
		Scheme:     c.Upstream.Scheme,
		Host:       c.Upstream.Host,
		Path:       strings.TrimSuffix(c.Upstream.Path, "/") + in.URL.Path,
		RawPath:    strings.TrimSuffix(c.Upstream.EscapedPath(), "/") + pathAsSent(in.URL),
		RawQuery:   in.URL.RawQuery,
		ForceQuery: in.URL.ForceQuery,
	}
	switch {
	case u.EscapedPath() == u.RawPath:
	case strings.HasPrefix(u.RawPath, "//"):
		// Opaque would read this as a host, so the target goes in absolute form.
		u.Opaque = "//" + host + u.RawPath
	default:
		u.Opaque = u.RawPath
	}
	return u
}

// pathAsSent relies on the parser setting RawPath whenever the default encoding
// of Path differs from what it read.
func pathAsSent(u *url.URL) string { return cmp.Or(u.RawPath, u.EscapedPath(), "/") }

// setForwarded tells the upstream who the client is. ReverseProxy has removed
// Forwarded, and the three headers that SetXForwarded sets.
func (c *Config) setForwarded(r *httputil.ProxyRequest) {
	if !c.TrustForwarded {
		for name := range r.Out.Header {
			if strings.HasPrefix(name, "X-Forwarded-") || name == "X-Real-Ip" {
				delete(r.Out.Header, name)
			}
		}
		r.SetXForwarded()
		return
	}
	r.Out.Header["X-Forwarded-For"] = r.In.Header["X-Forwarded-For"]
	r.SetXForwarded()
	for _, name := range []string{"Forwarded", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := r.In.Header[name]; len(values) > 0 {
			r.Out.Header[name] = slices.Clone(values)
		}
	}
}

// carriesHTTP reports whether an Upgrade header offers a protocol, such as h2c,
// in which later requests would reach the upstream unguarded. Some clients offer
// one by default, and carry on in HTTP/1.1 if it is ignored.
func carriesHTTP(upgrade string) bool {
	for protocol := range strings.SplitSeq(strings.ToLower(upgrade), ",") {
		switch name, _, _ := strings.Cut(strings.TrimSpace(protocol), "/"); name {
		case "h2c", "h2", "http", "tls":
			return true
		}
	}
	return false
}
