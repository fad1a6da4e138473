package oncehttp_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

func TestMissingOrMalformedKeyIsRefused(t *testing.T) {
	overBothProtocols(t, func(_ *testing.T, s *site) {
		s.start(echoBody, oncehttp.RequireKey())
		s.send("POST /", "").wantProblem(400, "key-missing", false)
		for _, key := range []string{"", `""`, `"a`, `"a"b"`, "é", "a\tb", strings.Repeat("k", 256)} {
			s.send("POST /", "", "Idempotency-Key: "+key).wantProblem(400, "key-invalid", false)
		}
		s.post("Idempotency-Key: other").wantProblem(400, "key-invalid", false)
		s.wantRuns(0)
		s.post(`Idempotency-Key: "k"`).wantFresh(200, "order")
		s.send("POST /", "", "Idempotency-Key: "+strings.Repeat("k", 255)).wantFresh(200, "")
	})
}

func TestBodyOverTheLimitIsRefusedAndLeavesTheKeyFree(t *testing.T) {
	overBothProtocols(t, func(_ *testing.T, s *site) {
		s.Outer = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.URL.Path == "/unknown-length" {
				r.ContentLength = -1
			}
			next.ServeHTTP(w, r)
		}
		s.start(echoBody, oncehttp.MaxBody(5))
		s.send("POST /", "orders", keyK).wantProblem(413, "body-too-large", false)
		s.send("POST /unknown-length", "orders", keyK).wantProblem(413, "body-too-large", false)
		s.send("POST /", "orders").wantFresh(200, "orders")
		s.post().wantFresh(200, "order")
	})
}

func TestKeyOnAnotherRequestIsRefused(t *testing.T) {
	const json, body = "Content-Type: application/json", `{"n":9007199254740992}`
	overBothProtocols(t, func(_ *testing.T, s *site) {
		s.start(echoBody)
		s.send("POST /a?to=ann", body, json, keyK).wantFresh(200, body)
		for _, c := range [][3]string{
			{"POST /b?to=ann", body, json},
			{"POST /a?to=bob", body, json},
			{"PATCH /a?to=ann", body, json},
			{"POST /a?to=ann", body, "Content-Type: text/plain"},
			{"POST /a?to=ann", `{"n":9007199254740993}`, json},
		} {
			s.send(c[0], c[1], c[2], keyK).wantProblem(422, "key-reused", false)
		}
		s.wantRuns(1)
	})
}

func TestBodyReadByOuterMiddlewareDoesNotMergeRequests(t *testing.T) {
	const form = "Content-Type: application/x-www-form-urlencoded"
	s := &site{t: t, Outer: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		_ = r.ParseForm()
		_, _ = io.Copy(io.Discard, r.Body)
		next.ServeHTTP(w, r)
	}}
	s.start(answerWith(200, "ok"))
	s.send("POST /", "to=ann", form, keyK).wantFresh(200, "ok")
	s.send("POST /", "to=bob", form, keyK).wantProblem(422, "key-reused", false)
	s.send("POST /", "text", "Idempotency-Key: other").wantHeader("Content-Type", "application/problem+json")
	s.wantRuns(1)
}

func TestDuplicateOfARunningRequestIsToldToRetry(t *testing.T) {
	for _, wait := range []time.Duration{0, time.Millisecond} {
		overBothProtocols(t, func(t *testing.T, s *site) {
			s.start(func(http.ResponseWriter, *http.Request) {
				if s.post().wantProblem(409, "in-progress", true).header.Get("Retry-After") == "" {
					t.Error("no Retry-After")
				}
				s.send("POST /other", "", keyK).wantProblem(422, "key-reused", false)
			}, oncehttp.Wait(wait))
			s.post().wantFresh(200, "")
			s.post().wantReplay(200, "")
		})
	}
}

func TestFaultLeavesTheKeyInDoubtUntilItIsResolved(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		timeout time.Duration
		status  int
		body    string // or none, for a problem
	}{
		"panic": {func(http.ResponseWriter, *http.Request) { panic("broken") }, 0, 500, "recovered"},
		"abort": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 0, 502, ""},
		"short": {answerWith(200, "half", "Content-Length: 9"), 0, 502, ""},
		"slow":  {func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, time.Millisecond, 504, ""},
		"marked": {func(w http.ResponseWriter, r *http.Request) {
			oncehttp.MarkInDoubt(r.Context())
			oncehttp.MarkNotDone(r.Context())
			answerWith(429, "unsure")(w, r)
		}, 0, 429, "unsure"},
	} {
		t.Run(name, func(t *testing.T) {
			overBothProtocols(t, func(t *testing.T, s *site) {
				s.Outer = recoverTo500
				s.start(c.handler, oncehttp.Timeout(c.timeout))
				if first := s.post(); c.body == "" {
					first.wantProblem(c.status, "outcome-unknown", false)
				} else {
					first.wantFresh(c.status, c.body)
				}
				s.post().wantProblem(500, "outcome-unknown", false)

				entry, err := s.guard.Get(t.Context(), "http", "k")
				s.must(err)
				verdict, err := oncehttp.Happened(201, nil, []byte("found"))
				s.must(err)
				s.must(s.guard.Resolve(t.Context(), entry, verdict))
				s.post().wantReplay(201, "found")
				s.wantRuns(1)
			})
		})
	}
}

func TestRerunMakesDoubtRetryable(t *testing.T) {
	s := startSite(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, oncehttp.OnDoubt(onceward.Rerun))
	s.post().wantProblem(502, "outcome-unknown", true)
	s.post()
	s.wantRuns(2)
}

func TestNothingRunsWhileTheStoreIsDown(t *testing.T) {
	var up atomic.Bool
	s := &site{t: t, Store: watchedStore{memstore.New(), func(uint64) error {
		if !up.Load() {
			return errors.New("internal detail")
		}
		return nil
	}}}
	s.start(echoBody)
	refused := s.post().wantProblem(503, "store-unavailable", true)
	if refused.header.Get("Retry-After") == "" || strings.Contains(refused.body, "internal detail") {
		t.Errorf("got %v %s", refused.header, refused.body)
	}
	s.wantRuns(0)
	up.Store(true)
	s.post().wantFresh(200, "order")
}

func TestAnswerIsSentThoughTheStoreFailsAfterTheWork(t *testing.T) {
	s := &site{t: t, Store: watchedStore{memstore.New(), func(old uint64) error {
		if old != 0 {
			return errors.New("down")
		}
		return nil
	}}}
	s.start(echoBody, oncehttp.Wait(0))
	s.post().wantFresh(200, "order")
	s.post()
	s.wantRuns(1)
}
