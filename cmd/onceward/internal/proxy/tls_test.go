package proxy

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/store/memstore"
)

// Under TLS 1.3 the refusal comes after our side of the handshake has ended, and
// so races with the request.
func TestUpstreamThatRefusesOurCertificateReleasesTheKey(t *testing.T) {
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("it ran") }))
	upstream.TLS = &tls.Config{MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAnyClientCert}
	upstream.Config.ErrorLog = log.New(io.Discard, "", 0)
	upstream.StartTLS()
	defer upstream.Close()
	target, err := url.Parse(upstream.URL)
	check(t, err)
	g, err := onceward.New(memstore.New(), onceward.Logger(nil))
	check(t, err)
	handler, err := New(g, Config{Upstream: target, TLS: upstream.Client().Transport.(*http.Transport).TLSClientConfig})
	check(t, err)

	var clients sync.WaitGroup
	defer clients.Wait()
	for i := range 21 {
		clients.Go(func() {
			key, body := fmt.Sprint(i), strings.Repeat("x", []int{0, 100, 1 << 20}[i%3])
			w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
			r.Header.Set("Idempotency-Key", key)
			handler.ServeHTTP(w, r)
			entry, err := g.Get(t.Context(), "http", key)
			if got := w.Header().Get(problem.Header); err != nil || got != "upstream-unreachable" || entry.State != onceward.StateAbsent {
				t.Errorf("a body of %d bytes got %s, and its key is %s (%v)", len(body), got, entry.State, err)
			}
		})
	}
}
