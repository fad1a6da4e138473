package formats

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/test/harness"
)

// handovers are the keys of two requests whose handler ran the plain flow "pending". The first
// was answered while the flow was pending. The second lost its store, so its claim has lapsed.
var handovers = []string{"suspended", "lapsed"}

// send reports the status of a request, and whether its handler ran.
func (s *shop) send(g *onceward.Guard, key, body string, handle func(context.Context) error) (status int, ran bool) {
	once, err := oncehttp.Middleware(g, oncehttp.TTL(century))
	check(s.t, err)
	r := httptest.NewRequestWithContext(s.t.Context(), http.MethodPost, "http://shop.test/orders", strings.NewReader(body))
	r.Header.Set("Idempotency-Key", key)
	w := httptest.NewRecorder()
	once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ran = true
		if handle(r.Context()) != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})).ServeHTTP(w, r)
	return w.Code, ran
}

func runOrder(f *flow.Flow[event, receipt], key string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := f.Run(ctx, key, event{key, "tea"})
		return err
	}
}

func (s *shop) writeHandovers(reopen func() onceward.Store) {
	f := s.open("plain", flow.Paused())
	for _, key := range handovers {
		store := reopen()
		g, err := onceward.New(store, onceward.Logger(nil), onceward.Lease(time.Second))
		check(s.t, err)
		s.send(g, key, "tea", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
			defer cancel()
			err := runOrder(f, "pending")(ctx)
			if key == "lapsed" {
				check(s.t, store.(io.Closer).Close())
			}
			return err
		})
		check(s.t, store.(io.Closer).Close())
		harness.Eventually(s.t, "the claim to end", func() bool {
			e, err := s.guard("plain").Get(s.t.Context(), "http", key)
			return err == nil && e.State == onceward.StateAbsent
		})
	}
}

// checkHandoversAreBound wants each key kept for its own request, and for that request's own flow.
func (s *shop) checkHandoversAreBound() {
	g, f := s.guard("plain"), s.open("plain", flow.Paused())
	for _, key := range handovers {
		if status, ran := s.send(g, key, "coffee", runOrder(f, "done")); status != http.StatusUnprocessableEntity || ran {
			s.t.Errorf("%s with another body got %d, and ran: %t", key, status, ran)
		}
		if status, ran := s.send(g, key, "tea", runOrder(f, "done")); status == http.StatusOK || !ran {
			s.t.Errorf("%s with another flow got %d, and ran: %t", key, status, ran)
		}
	}
}

func (s *shop) resumeHandovers() {
	g, f := s.guard("plain"), s.open("plain", flow.Paused())
	for _, key := range handovers {
		for _, wantRun := range []bool{true, false} {
			if status, ran := s.send(g, key, "tea", runOrder(f, "pending")); status != http.StatusOK || ran != wantRun {
				s.t.Errorf("a retry of %s got %d, and ran: %t, want %t", key, status, ran, wantRun)
			}
		}
	}
}
