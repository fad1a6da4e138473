package proxy

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/onceward/onceward/internal/problem"
)

// exposed are the headers by which clients decide whether to retry.
const exposed = "Idempotent-Replayed, Retry-After, Stripe-Should-Retry, Date, " + problem.Header + ", " + problem.DeferredHeader

// A corsPolicy lets pages of some origins use keys, and read the proxy's own
// answers. Whether they can reach the upstream's is still for the upstream to say.
type corsPolicy struct {
	origins   []string
	keyHeader string
}

func newCORSPolicy(origins []string, keyHeader string) (*corsPolicy, error) {
	p := &corsPolicy{keyHeader: keyHeader}
	for _, origin := range origins {
		plain := strings.ToLower(strings.TrimSuffix(origin, "/"))
		u, err := url.Parse(plain)
		if origin != "*" && (err != nil || u.Host == "" || plain != u.Scheme+"://"+u.Host || strings.Contains(plain, "*")) {
			return nil, fmt.Errorf("%q is not an origin, such as https://shop.example.com, or *", origin)
		}
		if origin != "*" { // browsers leave out a default port
			plain = strings.TrimSuffix(plain, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
		}
		p.origins = append(p.origins, plain)
	}
	return p, nil
}

func (p *corsPolicy) wrap(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
	if len(p.origins) == 0 {
		return w
	}
	origin := r.Header.Get("Origin")
	switch {
	case origin == "":
		return w
	case slices.Contains(p.origins, origin):
	case slices.Contains(p.origins, "*"):
		origin = "*"
	default:
		return w
	}
	return &corsWriter{ResponseWriter: w, policy: p, origin: origin, request: r}
}

// A corsWriter is outside the middleware, so what it adds is not stored. All that
// writes to it calls WriteHeader.
type corsWriter struct {
	http.ResponseWriter
	policy  *corsPolicy
	origin  string
	request *http.Request
}

func (w *corsWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *corsWriter) WriteHeader(status int) {
	h, method := w.Header(), w.request.Header.Get("Access-Control-Request-Method")
	preflight := w.request.Method == http.MethodOptions && method != ""
	if h.Get(problem.Header) != "" || h.Get(problem.DeferredHeader) != "" { // no cache keeps these, so they need no Vary
		h.Set("Access-Control-Allow-Origin", w.origin)
		if w.origin != "*" {
			h.Set("Access-Control-Allow-Credentials", "true")
		}
		if preflight { // the upstream is away, and the page must get as far as to hear that
			status = http.StatusOK
			h.Set("Access-Control-Allow-Methods", method)
			h.Set("Access-Control-Allow-Headers", w.request.Header.Get("Access-Control-Request-Headers"))
			h.Set("Access-Control-Max-Age", "0")
		}
	}
	if h.Get("Access-Control-Allow-Origin") != "" {
		name, value := "Access-Control-Expose-Headers", exposed
		if preflight {
			name, value = "Access-Control-Allow-Headers", w.policy.keyHeader
		}
		h[name] = append(slices.Clip(h[name]), value)
	}
	w.ResponseWriter.WriteHeader(status)
}
