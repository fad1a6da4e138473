package oncehttp_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

func TestStreamFlowsAsItIsWritten(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, s *site) {
		received := make(chan struct{}, 3)
		s.start(func(w http.ResponseWriter, _ *http.Request) {
			for _, part := range []string{"", "one", "two"} {
				writeAndFlush(w, part)
				<-received
			}
		})
		resp, err := s.open(t.Context(), "POST /", "order", keyK)
		s.must(err)
		defer resp.Body.Close()
		for _, size := range []int{0, 3, 3} {
			_, err = io.ReadFull(resp.Body, make([]byte, size))
			s.must(err)
			received <- struct{}{}
		}
		s.post().wantReplay(200, "onetwo")
	})
}

func TestEndIsSeenOnlyOnceStored(t *testing.T) {
	large := strings.Repeat("x", 100<<10)
	for name, c := range map[string]struct {
		status       int
		body, header string
	}{
		"chunked":      {200, "text", "A: b"},
		"with length":  {200, "text", "Content-Length: 4"},
		"large":        {200, large, fmt.Sprint("Content-Length: ", len(large))},
		"length of 0":  {200, "", "Content-Length: 0"},
		"no content":   {204, "", "A: b"},
		"not modified": {304, "", "A: b"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			overBothProtocols(t, func(t *testing.T, s *site) {
				var storing atomic.Bool
				s.Store = watchedStore{memstore.New(), func(old uint64) error {
					if old != 0 {
						time.Sleep(50 * time.Millisecond) // a slow store; a pass does not depend on how slow
						storing.Store(true)
					}
					return nil
				}}
				s.start(func(w http.ResponseWriter, r *http.Request) {
					answerWith(c.status, c.body, c.header)(w, r)
					w.(http.Flusher).Flush()
				})
				s.post().wantFresh(c.status, c.body)
				if !storing.Load() {
					t.Error("the client saw the end first")
				}
				s.post().wantReplay(c.status, c.body)
			})
		})
	}
}

func TestClientThatDoesNotReadHoldsUpNobody(t *testing.T) {
	body := strings.Repeat("x", 8<<20) // more than socket buffers and HTTP/2 windows hold
	overBothProtocols(t, func(t *testing.T, s *site) {
		s.start(answerWith(200, body))
		stalled, err := s.open(t.Context(), "POST /", "order", keyK)
		s.must(err)
		defer stalled.Body.Close()
		s.post().wantReplay(200, body)
	})
}

func TestResponseOverTheLimitReachesOnlyItsFirstCaller(t *testing.T) {
	for _, size := range []int{101, 1 << 20} {
		overBothProtocols(t, func(t *testing.T, s *site) {
			body := strings.Repeat("x", size)
			s.start(answerWith(201, body), oncehttp.MaxResponse(100))
			s.post().wantFresh(201, body)
			if retry := s.post().wantProblem(500, "response-not-kept", false); !strings.Contains(retry.body, `"original_status":201`) {
				t.Errorf("no original status in %s", retry.body)
			}
			s.wantRuns(1)
		})
	}
}

func TestEarlyHintsArePassedOnAndNotStored(t *testing.T) {
	overBothProtocols(t, func(t *testing.T, s *site) {
		s.start(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Link", "</a.css>")
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Del("Link")
			answerWith(201, "made")(w, r)
		})
		var hints string
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: func(status int, h textproto.MIMEHeader) error {
			hints += fmt.Sprint(status, h["Link"])
			return nil
		}})
		s.sendContext(ctx, "POST /", "order", keyK).wantFresh(201, "made").wantHeader("Link")
		s.sendContext(ctx, "POST /", "order", keyK).wantReplay(201, "made").wantHeader("Link")
		if hints != "103 [</a.css>]" {
			t.Errorf("got the hints %q", hints)
		}
	})
}

func TestTrailersAreSentAndReplayed(t *testing.T) {
	for _, flush := range []bool{false, true} {
		overBothProtocols(t, func(t *testing.T, s *site) {
			s.start(func(w http.ResponseWriter, r *http.Request) {
				answerWith(200, "text", "Trailer: Declared")(w, r)
				if flush {
					w.(http.Flusher).Flush()
				}
				w.Header().Set("Declared", "1")
				w.Header().Set(http.TrailerPrefix+"Late", "2")
			})
			for _, a := range []answer{s.post().wantFresh(200, "text"), s.post().wantReplay(200, "text")} {
				if got := fmt.Sprint(a.wantHeader("Declared").trailer); got != "map[Declared:[1] Late:[2]]" {
					t.Errorf("flush %v: the trailers are %s", flush, got)
				}
			}
		})
	}
}

func TestRetryThatDoesNotAcceptGzipCanReadItsAnswer(t *testing.T) {
	var zipped strings.Builder
	z := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(z, "plain")
	_ = z.Close()
	overBothProtocols(t, func(t *testing.T, s *site) {
		s.start(func(w http.ResponseWriter, r *http.Request) {
			if got := r.Header.Get("Accept-Encoding"); got != "gzip" {
				t.Errorf("the handler was offered %q, which cannot all be undone", got)
			}
			answerWith(200, zipped.String(), "Content-Encoding: gzip", fmt.Sprint("Content-Length: ", zipped.Len()))(w, r)
		})
		s.post("Accept-Encoding: br, gzip").wantFresh(200, zipped.String())
		s.post().wantReplay(200, "plain").wantHeader("Content-Encoding")
		s.post("Accept-Encoding: gzip;q=0").wantReplay(200, "plain")
		s.post("Accept-Encoding: gzip").wantReplay(200, zipped.String()).wantHeader("Content-Encoding", "gzip")
	})
}

func TestBrokenStreamNeverLooksWhole(t *testing.T) {
	for name, c := range map[string]struct {
		length []string
		panic  any
	}{
		"panic":                     {nil, "broken"},
		"abort":                     {nil, http.ErrAbortHandler},
		"panic after the last byte": {[]string{"4"}, "broken"},
		"recovery fills the length": {[]string{fmt.Sprint(len("halfrecovered"))}, "broken"},
		"short of its length":       {[]string{"9"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			overBothProtocols(t, func(t *testing.T, s *site) {
				begun := make(chan struct{})
				s.Outer = recoverTo500
				s.start(func(w http.ResponseWriter, _ *http.Request) {
					w.Header()["Content-Length"] = c.length
					writeAndFlush(w, "half")
					<-begun
					if c.panic != nil {
						panic(c.panic)
					}
				})
				resp, err := s.open(t.Context(), "POST /", "order", keyK)
				close(begun)
				s.must(err)
				defer resp.Body.Close()
				if body, err := io.ReadAll(resp.Body); err == nil {
					t.Errorf("%q looks whole", body)
				}
				s.post().wantProblem(500, "outcome-unknown", false)
				s.wantRuns(1)
			})
		})
	}
}
