package setup

import (
	"net/url"
	"time"

	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
)

// upstreamSettings say where a route's requests go, and how.
type upstreamSettings struct {
	upstream                     string
	preserveHost, trustForwarded bool
	upstreamIdle, upstreamMaxAge time.Duration
}

func (r *Route) registerUpstream(f flags) {
	f.StringVar(&r.upstream, "upstream", "", "`URL` of the API to guard, or unix:PATH (required)")
	f.BoolVar(&r.preserveHost, "preserve-host", false, "send the client's Host header to the upstream")
	f.BoolVar(&r.trustForwarded, "trust-forwarded", false, "keep inbound X-Forwarded headers; only behind a proxy that sets them")
	f.duration(&r.upstreamIdle, "upstream-idle", proxy.DefaultUpstreamIdle, "how long to keep an unused upstream connection; less than the upstream does")
	f.duration(&r.upstreamMaxAge, "upstream-max-age", proxy.DefaultUpstreamMaxAge, "age past which an upstream connection gets no more requests; 0 is no limit")
}

func (r *Route) assembleUpstream(a *assembly) error {
	upstream, err := url.Parse(r.upstream)
	switch {
	case r.upstream == "":
		return mistake("upstream", "--upstream is required: the URL of the API to guard, such as http://127.0.0.1:3000")
	case err != nil: // it quotes the URL, and so any password
		return mistake("upstream", "--upstream is not a URL such as http://127.0.0.1:3000")
	case r.upstreamIdle == 0:
		return mistake("upstream-idle", "--upstream-idle must be above zero")
	}
	if err := proxy.CheckUpstream(upstream); err != nil {
		return mistake("upstream", "%w", err)
	}
	a.proxy.Upstream, a.proxy.UpstreamIdle, a.proxy.UpstreamMaxAge = upstream, r.upstreamIdle, r.upstreamMaxAge
	a.proxy.PreserveHost, a.proxy.TrustForwarded = r.preserveHost, r.trustForwarded
	return nil
}
