package demo

import (
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
)

// loseEvery is fixed, not random, so that both rounds meet the same faults.
const loseEvery = 3

// newLossyLink returns a bad network to target. It delivers every request, but
// hangs up in place of every third response.
func newLossyLink(target *url.URL) http.Handler {
	var responses atomic.Int64
	return &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: newTransport(),
		ModifyResponse: func(resp *http.Response) error {
			if responses.Add(1)%loseEvery != 0 {
				return nil
			}
			_, err := io.Copy(io.Discard, resp.Body)
			return errors.Join(err, errors.New("response lost"))
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
}

// newTransport uses each connection once. On a reused one, net/http itself
// resends a request with an Idempotency-Key, and that retry would go uncounted.
func newTransport() http.RoundTripper { return &http.Transport{DisableKeepAlives: true} }
