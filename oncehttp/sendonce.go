package oncehttp

import (
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/onceward/onceward/internal/unanswered"
)

// SendOnce wraps the transport of a handler that forwards its request, key and
// all, to a server that does not deduplicate. A nil base is [http.DefaultTransport].
//
// When a reused connection drops, net/http takes an Idempotency-Key header as
// leave to send the request again. SendOnce hides the header from it, by writing
// the name in lower case. [Middleware] does this by itself where it directly wraps
// an [httputil.ReverseProxy] whose Transport is nil or an [*http.Transport].
func SendOnce(base http.RoundTripper) http.RoundTripper { return sendOnce{base} }

type sendOnce struct{ base http.RoundTripper }

func (s sendOnce) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body == nil || r.Body == http.NoBody || r.GetBody != nil { // no other can be sent again
		r = r.Clone(r.Context())
		for _, name := range []string{defaultHeader, "X-" + defaultHeader} {
			if values, ok := r.Header[name]; ok {
				delete(r.Header, name)
				r.Header[strings.ToLower(name)] = values
			}
		}
	}
	base := s.base
	if base == nil {
		base = http.DefaultTransport
	}
	res, err := base.RoundTrip(r)
	if err != nil && !unanswered.NeverSent(err) {
		unanswered.Note(r.Context())
	}
	return res, err
}

// sendingOnce returns next, or a copy with SendOnce if it is a stock reverse proxy.
// A transport of the user's own is left alone, since it may look for the header.
func sendingOnce(next http.Handler) http.Handler {
	proxy, ok := next.(*httputil.ReverseProxy)
	if !ok {
		return next
	}
	if _, stock := proxy.Transport.(*http.Transport); !stock && proxy.Transport != nil {
		return next
	}
	once := *proxy
	once.Transport = SendOnce(proxy.Transport)
	return &once
}
