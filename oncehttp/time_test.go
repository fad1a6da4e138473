package oncehttp_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

// direct returns a function that posts to a guarded handler with no network, so
// that time can be faked.
func direct(t *testing.T, h http.HandlerFunc, opts ...oncehttp.Option) func(context.Context) *httptest.ResponseRecorder {
	t.Helper()
	g, err := onceward.New(memstore.New(), onceward.Logger(nil), onceward.TTL(time.Second))
	if err != nil {
		t.Fatal(err)
	}
	once, err := oncehttp.Middleware(g, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return func(ctx context.Context) *httptest.ResponseRecorder {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil)
		r.Header.Set("Idempotency-Key", "k")
		once(h).ServeHTTP(w, r)
		return w
	}
}

func TestResponseIsKeptForADayWhateverTheGuardsDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		post := direct(t, answerWith(201, "made"))
		for _, want := range []string{"", "true", ""} {
			if got := post(t.Context()).Header().Get("Idempotent-Replayed"); got != want {
				t.Errorf("replayed %q, want %q", got, want)
			}
			time.Sleep(23 * time.Hour)
		}
	})
}

func TestLateSuccessIsKeptWhateverItsSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		large := strings.Repeat("x", 100<<10)
		post := direct(t, func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			answerWith(201, large)(w, r)
		}, oncehttp.Timeout(time.Second))
		for range 2 {
			if w := post(t.Context()); w.Code != 201 || w.Body.String() != large {
				t.Errorf("got %d with %d bytes", w.Code, w.Body.Len())
			}
		}
	})
}

func TestTimedOutRequestIsReconciled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		post := direct(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
			oncehttp.OnDoubt(onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) {
				return oncehttp.Happened(201, http.Header{"location": {"/1"}}, []byte("found"))
			})))
		outer, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if w := post(outer); w.Code != 504 {
			t.Errorf("got %d", w.Code)
		}
		if w := post(t.Context()); w.Code != 201 || w.Body.String() != "found" || w.Header().Get("Location") != "/1" {
			t.Errorf("got %+v", w)
		}
	})
}

func TestPanicInAnOptionLeavesDoubt(t *testing.T) {
	s := &site{t: t, Outer: recoverTo500}
	s.start(answerWith(200, "ok"), oncehttp.Wait(0), oncehttp.ReleaseIf(func(int, http.Header) bool { panic("oops") }))
	s.post()
	s.post().wantProblem(500, "outcome-unknown", false)
}

// exchangeRaw sends a request as it is, and reads until the server closes.
func (s *site) exchangeRaw(request string) string {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", s.server.Listener.Addr().String())
	s.must(err)
	defer conn.Close()
	_, err = io.WriteString(conn, request)
	s.must(err)
	reply, _ := io.ReadAll(conn)
	return string(reply)
}

func TestCutStreamDoesNotLookWholeInHTTP10(t *testing.T) {
	s := startSite(t, func(w http.ResponseWriter, _ *http.Request) {
		writeAndFlush(w, "half")
		panic(http.ErrAbortHandler)
	})
	if reply := s.exchangeRaw("POST / HTTP/1.0\r\nContent-Length: 0\r\nIdempotency-Key: k\r\n\r\n"); !strings.Contains(reply, "outcome-unknown") {
		t.Errorf("got %q", reply)
	}
}

func TestStalledBodyTimesOut(t *testing.T) {
	s := startSite(t, echoBody, oncehttp.BodyTimeout(20*time.Millisecond))
	if reply := s.exchangeRaw("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\nIdempotency-Key: k\r\n\r\nhalf"); !strings.Contains(reply, "body-unreadable") {
		t.Errorf("got %q", reply)
	}
	s.wantRuns(0)
}
