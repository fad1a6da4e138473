package oncehttp_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

var hooks = oncehttp.Webhook("/hooks", oncehttp.FromHeader("Delivery"))

func (s *site) deliver(path string) answer { return s.send("POST "+path, "event", "Delivery: 1") }

func (s *site) forgetID() {
	s.t.Helper()
	e, err := s.guard.Get(s.t.Context(), "http:/hooks", "1")
	s.must(err)
	s.must(s.guard.Forget(s.t.Context(), e))
}

func TestOneWebhookIDRunsOnceAtEachPath(t *testing.T) {
	for _, paths := range [][]string{{"/hooks/ci", "/hooks/chat", "/hooks"}, {"/hooks", "/hooks/ci"}} {
		for _, id := range []string{"Delivery: 1", "Delivery: " + strings.Repeat("x", 1024)} {
			s := startSite(t, echoBody, hooks)
			for _, path := range paths {
				s.send("POST "+path, "event", id).wantFresh(200, "event")
			}
			for _, path := range paths {
				s.send("POST "+path+"/", "event", id).wantReplay(200, "")
			}
		}
	}
}

func TestDeliveryIsStillKnownWhenAnotherPathsRecordHasGone(t *testing.T) {
	s := startSite(t, echoBody, hooks)
	s.deliver("/hooks/ci").wantFresh(200, "event")
	s.deliver("/hooks/chat").wantFresh(200, "event")
	s.forgetID()
	s.deliver("/hooks/chat").wantReplay(200, "")
	s.deliver("/hooks/ci").wantFresh(200, "event")
}

func TestCopiesThatClaimOneKeyEachRunOnce(t *testing.T) {
	var s *site
	var claims atomic.Int32
	s = &site{t: t, Store: watchedStore{memstore.New(), func(old uint64) error {
		if old == 0 && claims.Add(1) == 3 { // the first copy has met /hooks/ci's record, and is about to claim its path's key
			s.forgetID()
			s.deliver("/hooks/chat").wantFresh(200, "event")
		}
		return nil
	}}}
	s.start(echoBody, hooks)
	s.deliver("/hooks/ci").wantFresh(200, "event")
	s.deliver("/hooks/chat").wantProblem(409, "in-progress", true)
	s.deliver("/hooks/chat").wantReplay(200, "")
	s.wantRuns(2)
}

func TestRecordWithNoFingerprintStandsForThePathInItsNote(t *testing.T) {
	for note, chatRuns := range map[string]int32{"POST /hooks/c%69": 1, "": 0} {
		s := startSite(t, echoBody, hooks)
		call, err := s.guard.Begin(t.Context(), "http:/hooks", "1", onceward.Note(note))
		s.must(err)
		call.Doubt("its proxy was killed")
		e, err := s.guard.Get(t.Context(), "http:/hooks", "1")
		s.must(err)
		verdict, err := oncehttp.Happened(200, nil, nil)
		s.must(err)
		s.must(s.guard.Resolve(t.Context(), e, verdict))

		s.deliver("/hooks/ci").wantReplay(200, "")
		s.deliver("/hooks/chat")
		s.wantRuns(chatRuns)
	}
}

func TestIgnorePathRunsAnIDOnceForItsPrefix(t *testing.T) {
	before := startSite(t, echoBody, hooks)
	before.deliver("/hooks/a").wantFresh(200, "event")
	s := (&site{t: t, Store: before.Store}).start(echoBody, oncehttp.Webhook("/hooks", oncehttp.FromHeader("Delivery"), oncehttp.IgnorePath()))
	s.deliver("/hooks/b").wantReplay(200, "")
	s.send("POST /hooks/a", "event", "Delivery: 2").wantFresh(200, "event")
	s.send("POST /hooks/b", "event", "Delivery: 2").wantReplay(200, "")
}

func TestWebhookMountedTwiceRunsAtEachPath(t *testing.T) {
	var s *site
	s = &site{t: t, Outer: func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		outer, _ := oncehttp.Middleware(s.guard, hooks)
		outer(next).ServeHTTP(w, r)
	}}
	s.start(echoBody, hooks)
	s.deliver("/hooks/ci").wantFresh(200, "event")
	s.deliver("/hooks/chat").wantFresh(200, "event")
}

func TestProviderKeyOfADeliveryDependsOnItsPathAlone(t *testing.T) {
	var fail atomic.Bool
	s := startSite(t, func(w http.ResponseWriter, r *http.Request) {
		if fail.Swap(false) {
			w.WriteHeader(http.StatusInternalServerError)
		}
		_, _ = w.Write([]byte(onceward.CallFrom(r.Context()).ProviderKey()))
	}, hooks)
	fail.Store(true)
	first, chat, retry := s.deliver("/hooks/ci"), s.deliver("/hooks/chat"), s.deliver("/hooks/ci")
	if first.body != retry.body || first.body == chat.body {
		t.Errorf("one path had the keys %s and %s, and the other %s", first.body, retry.body, chat.body)
	}
}
