package onceconnect

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/rpc"
)

type peerKey struct{}

type peer struct {
	host        string
	certificate []byte
}

// Handler shows the server's interceptor the client's TLS certificate and the
// request's host, which Connect hides from it. Without it, a guarded call that has
// no [Scope] is refused.
func Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p := peer{host: r.Host}
		if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
			p.certificate = r.TLS.PeerCertificates[0].Raw
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), peerKey{}, p)))
	})
}

// addPeer fails if [Handler] is missing where one caller could then get another's reply.
// TLS may be set up on the listener, so nothing in ctx shows that there is no certificate.
func (s *server) addPeer(ctx context.Context, r *rpc.Request) error {
	p, ok := ctx.Value(peerKey{}).(peer)
	switch {
	case ok:
		r.Header["host"], r.Certificate = []string{p.host}, p.certificate
	case slices.ContainsFunc(s.CredentialHeaders, func(name string) bool { return strings.EqualFold(name, "Host") }):
		return errors.New("the host is a credential header, so the service must be wrapped in onceconnect.Handler")
	case r.Scope == nil || r.Scope() == "":
		return errors.New("the call has no scope, so the service must be wrapped in onceconnect.Handler")
	}
	return nil
}
