package oncehttp_test

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/unanswered"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

// innerLayer guards h a second time, in a store of its own.
func innerLayer(t *testing.T, h http.Handler, opts ...oncehttp.Option) http.Handler {
	t.Helper()
	g, err := onceward.New(memstore.New(), onceward.Logger(nil))
	if err != nil {
		t.Fatal(err)
	}
	once, err := oncehttp.Middleware(g, append(opts, oncehttp.Name("inner"))...)
	if err != nil {
		t.Fatal(err)
	}
	return once(h)
}

func (s *site) wantState(want onceward.State) {
	s.t.Helper()
	if entry, err := s.guard.Get(s.t.Context(), "http", "k"); err != nil || entry.State != want {
		s.t.Errorf("the key is %s (%v), want %s", entry.State, err, want)
	}
}

func TestWhatAnInnerLayerKnowsReachesTheOuterOne(t *testing.T) {
	for name, c := range map[string]struct {
		work func(*http.Request)
		opts []oncehttp.Option
		want onceward.State
	}{
		"nothing":  {func(*http.Request) {}, nil, onceward.StateDone},
		"not done": {func(r *http.Request) { oncehttp.MarkNotDone(r.Context()) }, nil, onceward.StateAbsent},
		"in doubt": {func(r *http.Request) { oncehttp.MarkInDoubt(r.Context()) }, nil, onceward.StateInDoubt},
		"cut off":  {func(*http.Request) { panic(http.ErrAbortHandler) }, nil, onceward.StateInDoubt},
		"panic":    {func(*http.Request) { panic("broken") }, nil, onceward.StateInDoubt},
		"released": {func(*http.Request) {}, []oncehttp.Option{oncehttp.ReleaseIf(func(int, http.Header) bool { return true })}, onceward.StateAbsent},
	} {
		t.Run(name, func(t *testing.T) {
			inner := innerLayer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				c.work(r)
				w.WriteHeader(http.StatusBadGateway)
			}), c.opts...)
			s := startSite(t, func(w http.ResponseWriter, r *http.Request) { recoverTo500(w, r, inner) })
			s.post()
			s.wantState(c.want)
		})
	}
}

func TestInnerInProgressIsNotStored(t *testing.T) {
	running, finish := make(chan struct{}), make(chan struct{})
	inner := innerLayer(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		close(running)
		<-finish
	}), oncehttp.Wait(0))
	first, second := startSite(t, inner.ServeHTTP), startSite(t, func(w http.ResponseWriter, r *http.Request) {
		r.Host = "shop.test"
		inner.ServeHTTP(w, r)
	})
	first.Outer = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Host = "shop.test"
		next.ServeHTTP(w, r)
	}
	answered := make(chan answer)
	go func() { answered <- first.post() }()
	<-running
	second.post().wantProblem(409, "in-progress", true)
	close(finish)
	(<-answered).wantFresh(200, "")
	second.post().wantReplay(200, "")
}

func TestHandlerThatGoesOnAfterAnInnerReleaseIsStored(t *testing.T) {
	inner := innerLayer(t, answerWith(429, "later"))
	s := startSite(t, func(w http.ResponseWriter, r *http.Request) {
		inner.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusConflict)
	})
	s.post()
	s.wantState(onceward.StateDone)
}

func TestUnknownOutcomeOfTheHandlersOwnRequestStopsARelease(t *testing.T) {
	for status, want := range map[int]onceward.State{429: onceward.StateInDoubt, 201: onceward.StateDone} {
		s := startSite(t, func(w http.ResponseWriter, r *http.Request) {
			unanswered.Note(r.Context())
			w.WriteHeader(status)
		})
		s.post().wantFresh(status, "")
		s.wantState(want)
	}
}

func TestReverseProxySendsAnEmptyPostOnce(t *testing.T) {
	for _, direct := range []bool{true, false} {
		var runs atomic.Int32
		upstream := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Idempotency-Key") == "k" {
				runs.Add(1)
				panic(http.ErrAbortHandler)
			}
		}))
		defer upstream.Close()
		target, _ := url.Parse(upstream.URL)
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.ErrorLog = log.New(io.Discard, "", 0)
		var next http.Handler = proxy
		if !direct {
			proxy.Transport = oncehttp.SendOnce(nil)
			next = http.HandlerFunc(proxy.ServeHTTP)
		}
		guarded := innerLayer(t, next)
		for _, key := range []string{"opens the connection", "k", "k"} {
			r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil)
			r.Header.Set("Idempotency-Key", key)
			guarded.ServeHTTP(httptest.NewRecorder(), r)
		}
		if got := runs.Load(); got != 1 {
			t.Errorf("mounted directly %v: the upstream ran %d times", direct, got)
		}
	}
}
