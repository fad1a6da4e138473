package oncehttp_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/oncehttp"
)

func TestRetryGetsTheStatusHeadersAndBody(t *testing.T) {
	const date = "Mon, 02 Jan 2006 15:04:05 GMT"
	overBothProtocols(t, func(t *testing.T, s *site) {
		s.start(answerWith(201, "made", "Location: /orders/7", "Link: a", "Link: b", "Set-Cookie: s=1", "Date: "+date))
		s.post().wantFresh(201, "made").wantHeader("Set-Cookie", "s=1")
		retry := s.post().wantReplay(201, "made").wantHeader("Location", "/orders/7").wantHeader("Link", "a", "b").wantHeader("Set-Cookie")
		if retry.header.Get("Date") == date {
			t.Error("Date was replayed")
		}
		s.wantRuns(1)
	})
}

func TestCookiesCanBeKeptAndHopByHopHeadersCannot(t *testing.T) {
	s := startSite(t, answerWith(200, "", "Set-Cookie: s=1", "Connection: X-Hop", "X-Hop: 1", "Keep-Alive: timeout=5"), oncehttp.KeepCookies())
	s.post()
	s.post().wantReplay(200, "").wantHeader("Set-Cookie", "s=1").wantHeader("X-Hop").wantHeader("Keep-Alive")
}

func TestOuterHeadersAreNeitherStoredNorDoubled(t *testing.T) {
	overBothProtocols(t, func(_ *testing.T, s *site) {
		var requests atomic.Int32
		s.Outer = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			w.Header().Set("Request-Id", fmt.Sprint(requests.Add(1)))
			w.Header().Add("Vary", "Origin")
			next.ServeHTTP(w, r)
		}
		s.start(answerWith(200, "ok", "Vary: Accept"))
		s.post().wantHeader("Request-Id", "1").wantHeader("Vary", "Origin", "Accept")
		s.post().wantReplay(200, "ok").wantHeader("Request-Id", "2").wantHeader("Vary", "Origin", "Accept")
	})
}

func TestWhichRequestsAreGuarded(t *testing.T) {
	for _, c := range []struct {
		line, header string
		option       oncehttp.Option
		runs         int32
	}{
		{"POST /", keyK, oncehttp.Name("shop"), 1},
		{"PATCH /", keyK, oncehttp.RequireKey(), 1},
		{"POST /", "Other: k", oncehttp.Name("shop"), 2},
		{"PUT /", keyK, oncehttp.RequireKey(), 2},
		{"GET /", "Other: k", oncehttp.RequireKey(), 2},
		{"DELETE /", keyK, oncehttp.Methods("delete"), 1},
		{"POST /", keyK, oncehttp.Methods("delete"), 2},
		{"POST /a/b", keyK, oncehttp.Skip("/a"), 2},
		{"POST /ab", keyK, oncehttp.Skip("/a"), 1},
		{"POST /", "Other: k", oncehttp.Header("other"), 1},
		{"POST /", keyK, oncehttp.Header("other"), 2},
	} {
		t.Run(c.line+" "+c.header, func(t *testing.T) {
			s := startSite(t, func(w http.ResponseWriter, r *http.Request) {
				if _, untouched := w.(http.Hijacker); untouched != (c.runs == 2) {
					t.Errorf("the handler got a %T", w)
				}
				echoBody(w, r)
			}, c.option)
			s.send(c.line, "body", c.header).wantFresh(200, "body")
			s.send(c.line, "body", c.header)
			s.wantRuns(c.runs)
		})
	}
}

func TestOnlyAnswersThatSayNothingWasDoneReleaseTheKey(t *testing.T) {
	for runs, statuses := range map[int32][]int{1: {200, 400, 404, 409, 422, 500, 502, 503, 504}, 2: {401, 403, 408, 425, 429}} {
		for _, status := range statuses {
			t.Run(strconv.Itoa(status), func(t *testing.T) {
				s := startSite(t, answerWith(status, "text"))
				s.post().wantFresh(status, "text")
				s.post()
				s.wantRuns(runs)
			})
		}
	}
	for _, s := range []*site{
		startSite(t, answerWith(503, "text", "Retry-After: 1")),
		startSite(t, answerWith(503, "text"), oncehttp.ReleaseIf(func(status int, _ http.Header) bool { return status >= 500 })),
		startSite(t, func(w http.ResponseWriter, r *http.Request) {
			oncehttp.MarkNotDone(r.Context())
			answerWith(503, "text")(w, r)
		}),
	} {
		s.post().wantFresh(503, "text")
		s.post().wantFresh(503, "text")
	}
}

func TestSameRequestInOtherWordsIsReplayed(t *testing.T) {
	const json, form, parts = "application/json", "application/x-www-form-urlencoded", "multipart/form-data; boundary="
	s := startSite(t, echoBody)
	for i, c := range [][4]string{
		{json, `{"a":1,"b":2}`, json + "; charset=utf-8", `{ "b":2, "a":1 }`},
		{form, "a=1&b=2", form, "b=2&a=1"},
		{parts + "x", "--x\r\n\r\nfile\r\n--x--", parts + "y", "--y\r\n\r\nfile\r\n--y--"},
	} {
		s.send("POST /", c[1], "Content-Type: "+c[0], fmt.Sprintf(`Idempotency-Key: %d`, i)).wantFresh(200, c[1])
		s.send("POST /", c[3], "Content-Type: "+c[2], fmt.Sprintf(`Idempotency-Key: "%d"`, i)).wantReplay(200, c[1])
	}
}

func TestConcurrentDuplicatesShareOneRun(t *testing.T) {
	const clients = 16
	overBothProtocols(t, func(_ *testing.T, s *site) {
		var arrived, answered sync.WaitGroup
		arrived.Add(clients)
		s.Outer = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			arrived.Done()
			next.ServeHTTP(w, r)
		}
		s.start(func(w http.ResponseWriter, r *http.Request) {
			arrived.Wait()
			echoBody(w, r)
		})
		for range clients {
			answered.Go(func() {
				a := s.post()
				a.want(200, "order", a.header.Get("Idempotent-Replayed"))
			})
		}
		answered.Wait()
		s.wantRuns(1)
	})
}

func TestWorkOutlivesAClientThatHangsUp(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, s *site) {
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		clients := make(chan context.Context, 2)
		s.Outer = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			clients <- r.Context()
			next.ServeHTTP(w, r)
		}
		s.start(func(w http.ResponseWriter, r *http.Request) {
			hangUp()
			<-(<-clients).Done()
			writeAndFlush(w, fmt.Sprint(r.Context().Err(), " "))
			echoBody(w, r)
		})
		s.sendContext(ctx, "POST /", "order", keyK)
		s.post().wantReplay(200, "<nil> order")
		s.wantRuns(1)
	})
}

func TestServerShutdownLetsARunningRequestBeStored(t *testing.T) {
	begun, closing := make(chan struct{}), make(chan struct{})
	s := startSite(t, func(w http.ResponseWriter, r *http.Request) {
		close(begun)
		<-closing
		echoBody(w, r)
	})
	s.server.Config.RegisterOnShutdown(sync.OnceFunc(func() { close(closing) }))
	first := make(chan answer)
	go func() { first <- s.post() }()
	<-begun
	s.must(s.server.Config.Shutdown(t.Context()))
	s.must(s.guard.Shutdown(t.Context()))
	(<-first).wantFresh(200, "order")

	successor := (&site{t: t, Store: s.Store, Outer: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		r.Host = s.server.Listener.Addr().String()
		next.ServeHTTP(w, r)
	}}).start(echoBody)
	successor.post().wantReplay(200, "order")
}
