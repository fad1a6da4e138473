package setup

import (
	"net/http"
	"time"

	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
)

// A poolKey has all that a connection to an upstream depends on.
type poolKey struct {
	scheme, address string
	idle, maxAge    time.Duration
	files           upstreamTLSSettings
	readBy          *generation // if there are files, which may have changed by the next reload
}

// assemblePool gives routes with the same upstream settings one pool of connections.
func (r *Route) assemblePool(a *assembly) (err error) {
	_, address := proxy.Address(a.proxy.Upstream)
	key := poolKey{a.proxy.Upstream.Scheme, address, r.upstreamIdle, r.upstreamMaxAge, r.upstreamTLSSettings, nil}
	if key.files != (upstreamTLSSettings{}) {
		key.readBy = a.generation
	}
	a.proxy.Pool, err = share(a.generation, key, func() (http.RoundTripper, func(), error) {
		pool := a.proxy.UpstreamTransport()
		return pool, (&http.Client{Transport: pool}).CloseIdleConnections, nil
	})
	return err
}
