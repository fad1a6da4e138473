package proxy

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

func TestEmptyPostOnAReusedConnectionIsSentOnce(t *testing.T) {
	for name, header := range map[string][]string{
		"guarded":   {"Idempotency-Key", "k"},
		"unguarded": {"X-Idempotency-Key", "k"},
	} {
		t.Run(name, func(t *testing.T) {
			peers := make(chan string, 3)
			r := start(t, Config{UpstreamIdle: time.Hour}, func(w http.ResponseWriter, req *http.Request) {
				peers <- req.RemoteAddr
				if req.Method == http.MethodPost {
					if req.Header.Get(header[0]) != "k" {
						t.Error("the upstream did not get the key")
					}
					hangUp(w, req)
				}
			})
			r.do(http.MethodGet, "/", "").want(t, 200, "")
			r.do(http.MethodPost, "/", "", header...).wantProblem(t, 502, "outcome-unknown", false)
			r.wantRuns(2)
			if receive(t, peers) != receive(t, peers) { //nolint:staticcheck // two receives
				t.Error("the connection was not reused, so this shows nothing")
			}
		})
	}
}

func TestUpstreamThatOffersHTTP2IsSpokenToInHTTP1(t *testing.T) {
	r := prepare(t, func(w http.ResponseWriter, req *http.Request) { say(w, req.Proto) })
	r.upstream.EnableHTTP2 = true
	r.upstream.StartTLS()
	trusting, _ := r.upstream.Client().Transport.(*http.Transport)
	transport := new(Config).newTransport()
	transport.TLSClientConfig = trusting.TLSClientConfig.Clone()
	transport.TLSClientConfig.NextProtos = nil

	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, r.upstream.URL, nil)
	check(t, err)
	read(transport.RoundTrip(req)).want(t, 200, "HTTP/1.1")
}

func TestIdleConnectionIsDroppedBeforeTheUpstreamDropsIt(t *testing.T) {
	t.Parallel()
	closed := make(chan struct{}, 2)
	r := prepare(t, func(http.ResponseWriter, *http.Request) {})
	r.upstream.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			closed <- struct{}{}
		}
	}
	r.start(Config{})
	r.post("a").want(t, 200, "")
	receive(t, closed) // this upstream never closes one itself
	r.post("b").want(t, 200, "")
	if idle := new(Config).newTransport().IdleConnTimeout; idle >= 2*time.Second {
		t.Errorf("idle connections are kept for %v, and some servers keep theirs for 2s", idle)
	}
}

func TestRequestThatWasNeverSentReleasesItsKey(t *testing.T) {
	// The near end of a connection holds a port on which nobody can be listening.
	holder := start(t, Config{}, neverAnswer)
	conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", holder.upstream.Listener.Addr().String())
	check(t, err)
	defer conn.Close()

	for name, upstream := range map[string]*url.URL{
		"refused":          {Host: conn.LocalAddr().String()},
		"failed handshake": {Scheme: "https"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, Config{Upstream: upstream}, neverAnswer)
			r.post("k").wantProblem(t, 502, "upstream-unreachable", true)
			r.wantState("k", onceward.StateAbsent)
			r.do(http.MethodPost, "/", "no key").wantProblem(t, 502, "upstream-unreachable", true)
		})
	}
}

func TestRequestThatGotNoAnswerIsHeldInDoubt(t *testing.T) {
	r := start(t, Config{}, hangUp)
	r.post("k").wantProblem(t, 502, "outcome-unknown", false)
	r.post("k").wantProblem(t, 500, "outcome-unknown", false)
	r.wantRuns(1)
}

func TestDoubtIsRetryableOnlyUnderThePolicyThatApplies(t *testing.T) {
	hook := oncehttp.Webhook("/hook", oncehttp.FromHeader("Id"))
	r := start(t, Config{Options: []oncehttp.Option{hook}}, hangUp)
	r.post("k").wantProblem(t, 502, "outcome-unknown", false)
	r.do(http.MethodPost, "/hook", "", "Id", "1").wantProblem(t, 502, "outcome-unknown", true)
	r.do(http.MethodPost, "/hook", "", "Id", "1").wantProblem(t, 502, "outcome-unknown", true)
	r.wantRuns(3)
}

func TestUnguardedRequestWithNoAnswerIsRetryableOnlyIfSafe(t *testing.T) {
	r := start(t, Config{}, hangUp)
	r.do(http.MethodGet, "/", "").wantProblem(t, 502, "outcome-unknown", true)
	r.do(http.MethodPost, "/", "").wantProblem(t, 502, "outcome-unknown", false)
}

func TestTimeoutLeavesDoubt(t *testing.T) {
	t.Parallel()
	r := start(t, Config{Options: []oncehttp.Option{oncehttp.Timeout(2 * time.Second)}}, neverAnswer)
	r.post("k").wantProblem(t, 504, "outcome-unknown", false)
	r.wantState("k", onceward.StateInDoubt)
}

func TestHalfABodyIsNeverTakenForAWholeOne(t *testing.T) {
	for name, length := range map[string][]string{"chunked": nil, "with a length": {"8"}} {
		t.Run(name, func(t *testing.T) {
			r := start(t, Config{}, func(w http.ResponseWriter, req *http.Request) {
				w.Header()["Content-Length"] = length
				say(w, "half")
				flush(w)
				hangUp(w, req)
			})
			if first := r.post("k"); first.err == nil {
				first.wantProblem(t, 502, "outcome-unknown", false)
			}
			r.post("k").wantProblem(t, 500, "outcome-unknown", false)
			r.wantRuns(1)
		})
	}
}

func TestClientThatHangsUpGetsItsResponseOnRetry(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan struct{})
	r := start(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
		leave()
		<-left
		say(w, "done")
	})
	first := read(r.open(ctx, http.MethodPost, "/orders", "", "Idempotency-Key", "k"))
	if first.err == nil {
		t.Error("the client did not hang up")
	}
	// A round trip gives the proxy time to notice.
	r.do(http.MethodPost, "/other", "", "Idempotency-Key", "k").wantProblem(t, 422, "key-reused", false)
	close(left)
	r.post("k").want(t, 200, "done")
	r.wantRuns(1)
}

func TestUpstreamCanMarkItsAnswer(t *testing.T) {
	r := start(t, Config{}, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Onceward-Outcome", req.Header.Get("Idempotency-Key"))
		w.WriteHeader(http.StatusInternalServerError)
		say(w, "sorry")
	})
	for mark, state := range map[string]onceward.State{
		"not-done": onceward.StateAbsent, "in-doubt": onceward.StateInDoubt, "misspelt": onceward.StateDone,
	} {
		a := r.post(mark)
		a.want(t, 500, "sorry")
		r.wantState(mark, state)
		if a.header["Onceward-Outcome"] != nil {
			t.Errorf("the client saw the mark %s", mark)
		}
	}
}

func TestAnswerBeforeTheBodyIsReadIsNoDoubt(t *testing.T) {
	r := start(t, Config{}, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			t.Error(err)
			return
		}
		_, _ = conn.Write([]byte("HTTP/1.1 401 Unauthorized\r\nContent-Length: 2\r\n\r\nno"))
		conn.Close()
	})
	large := strings.Repeat("x", 8<<20)
	for range 15 {
		r.do(http.MethodPost, "/", large, "Idempotency-Key", "k").want(t, 401, "no")
	}
}
