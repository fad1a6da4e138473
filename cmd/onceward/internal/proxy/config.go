package proxy

import (
	"crypto/tls"
	"errors"
	"net/url"
	"strconv"
	"time"

	"github.com/onceward/onceward/oncehttp"
)

// DefaultUpstreamIdle is below the keep-alive time of common servers.
const DefaultUpstreamIdle = time.Second

// Config describes a proxy. Only Upstream is required.
type Config struct {
	// Upstream is the server to guard. Its path goes before each request's.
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

	tls *tls.Config // lets a test trust its own upstream
}

// checkUpstream never quotes u, which may hold a password.
func checkUpstream(u *url.URL) error {
	switch {
	case u == nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return errors.New("the upstream must be an http or https URL, such as http://127.0.0.1:3000")
	case u.User != nil:
		return errors.New("the upstream URL cannot hold credentials: clients send their own")
	case u.RawQuery != "" || u.Fragment != "":
		return errors.New("the upstream URL cannot have a query or a fragment")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return errors.New("the upstream's port must be 1 to 65535")
	}
	return nil
}
