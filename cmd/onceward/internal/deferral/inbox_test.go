package deferral_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/internal/signature"
	"github.com/onceward/onceward/oncehttp"
)

// eachInbox runs a test on rigs that have an inbox at /hooks, and are not started.
func eachInbox(t *testing.T, test func(*rig)) {
	eachQueue(t, func(r *rig) {
		r.config.Inbox = deferral.Inbox{Prefixes: []string{"/hooks"}, For: time.Hour}
		r.config.Backoff = backoff.Policy{First: 5 * time.Millisecond, Cap: 50 * time.Millisecond}
		test(r)
	})
}

func hook(settings ...oncehttp.Setting) oncehttp.Option {
	return oncehttp.Webhook("/hooks", oncehttp.FromHeader("Id"), settings...)
}

func (r *rig) receive(id string) { r.Helper(); r.expect("200", "/hooks", id, "Id", id) }

func (r *rig) saw(text string) (times int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range r.seen {
		if strings.Contains(line, text) {
			times++
		}
	}
	return times
}

func (r *rig) waiting() []deferral.Waiting {
	r.Helper()
	all, err := r.Pending(r.Context(), "", 100)
	r.check(err)
	return all
}

func always(h http.HandlerFunc) []http.HandlerFunc {
	return slices.Repeat([]http.HandlerFunc{h}, 100_000)
}

func TestADeliveryAndItsRepeatsRunOnceAtEachPath(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.config.TTL = time.Nanosecond // that of keyed requests plays no part
		r.start(hook())
		repeat := func() {
			var copies sync.WaitGroup
			for _, path := range slices.Repeat([]string{"/hooks", "/hooks/a", "/hooks/b"}, 4) {
				copies.Go(func() { r.expect("200", path, "x", "Id", "1") })
			}
			copies.Wait()
		}
		repeat()
		if n := len(r.waiting()); n != 3 {
			r.Fatalf("%d events wait, want 3", n)
		}
		r.start(hook()).up()
		r.settle(0, 3)
		repeat()
		if r.stats().Accepted != 0 {
			r.Error("a repeat of a delivery that is done was queued")
		}
		r.settle(0, 3)
	})
}

func TestReplicasDeliverOnceWhatEachHasTaken(t *testing.T) {
	eachInbox(t, func(r *rig) {
		other := r.replica()
		other.config.Upstream = r.config.Upstream
		if r.config.Dir != "" {
			other.config.Dir = r.TempDir()
		}
		r.start(hook()).up()
		other.start(hook())
		var copies sync.WaitGroup
		for i := range 20 {
			copies.Go(func() { r.receive(fmt.Sprint(i)) })
			copies.Go(func() { other.receive(fmt.Sprint(i)) })
		}
		copies.Wait()
		r.eventually("an empty queue", func() bool { return len(other.waiting()) == 0 })
		r.settle(0, 20)
	})
}

func TestADeliveryIsTriedUntilItGetsA2xx(t *testing.T) {
	eachInbox(t, func(r *rig) {
		hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
		r.start(hook()).up(status(400), status(302), hangUp, status(503))
		r.receive("1")
		r.settle(0, 5)
	})
}

func TestDeliveriesWithNoIDAreAllKept(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.start(hook())
		r.receive("")
		r.receive("")
		r.up()
		r.settle(0, 2)
	})
}

func TestRetryAfterPutsADeliveryOffAndItsAnswerIsShown(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.config.Inbox.For = 72 * time.Hour
		r.start(hook()).up(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7200")
			http.Error(w, "no\x1b"+strings.Repeat("!", 5000), http.StatusConflict)
		})
		r.receive("1")
		r.eventually("its answer", func() bool { return strings.Contains(r.waiting()[0].Last, `answered 409 "no\x1b!!`) })
		w := r.waiting()[0]
		if stamp, ok := strings.CutPrefix(w.Last, "next try at "); ok {
			w.Next, _ = time.Parse(time.RFC3339, stamp[:20])
		}
		if w.Attempts != 1 || time.Until(w.Next) < 90*time.Minute || len(w.Last) > 256 {
			r.Errorf("it waits as %+v", w)
		}
	})
}

func TestADeliveryFailsInTheEndAndCanBeSentAgain(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.config.Inbox.For = time.Nanosecond
		var refusals atomic.Int32
		refusals.Store(1)
		r.start(hook()).up(always(func(w http.ResponseWriter, _ *http.Request) {
			if refusals.Add(-1) >= 0 {
				http.Error(w, "no such order", http.StatusNotFound)
			}
		})...)
		r.receive("1")
		f := r.wantFailure(1, deferral.Undelivered)
		if !strings.Contains(f.Reason.Text, `404 "no such order"`) || f.Attempts != 1 {
			r.Errorf("it failed as %+v", f)
		}
		r.receive("1")
		r.settle(1, 1)

		r.config.Inbox.For = time.Hour
		refusals.Store(1)
		r.check(r.start(hook()).Retry(r.Context(), f.ID))
		r.settle(0, 3)
	})
}

func TestADeliveryOlderThanTheWebhooksTTLIsNotSent(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.config.Inbox.TTL = time.Nanosecond
		r.start(hook()).up()
		r.receive("1")
		r.wantFailure(0, deferral.TooOld)
	})
}

func TestADeliveryHeldInDoubtFollowsItsVerdict(t *testing.T) {
	for _, path := range []string{"/hooks", "/hooks/second"} {
		t.Run(path, func(t *testing.T) {
			eachInbox(t, func(r *rig) {
				hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
				r.start(hook(oncehttp.OnDoubt(onceward.Hold))).up(status(200), hangUp)
				id, key := "1", "1"
				if path == "/hooks" {
					id = "other"
				}
				r.expect("200", "/hooks/first", "x", "Id", id)
				r.settle(0, 1)
				r.expect("200", path, "x", "Id", "1")
				if f := r.wantFailure(2, deferral.InDoubt); path != "/hooks" {
					key = f.Key
				}
				e, err := r.guard.Get(r.Context(), "http:/hooks", key)
				r.check(err)
				r.check(r.guard.Resolve(r.Context(), e, onceward.DidNotHappen()))
				r.settle(0, 3)
			})
		})
	}
}

func TestDeliveriesThatAreAlwaysRefusedSlowNoOthers(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.config.Backoff = backoff.Policy{First: time.Hour, Cap: time.Hour}
		r.start(hook()).up(always(func(w http.ResponseWriter, req *http.Request) {
			if strings.HasPrefix(req.Header.Get("Id"), "bad") {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})...)
		const bad = 600 // at the pace for an upstream that is down, these would take too long
		var senders sync.WaitGroup
		for i := range bad {
			senders.Go(func() { r.receive(fmt.Sprint("bad", i)) })
		}
		senders.Wait()
		r.receive("good")
		r.expect("202", "/orders/1", "deferred", "Prefer", "respond-async")
		r.eventually("every first attempt", func() bool { return r.saw("good") == 1 && r.saw("deferred") == 1 && r.saw("bad") == bad })
	})
}

func TestAFullInboxRefusesOnlyWhatIsNew(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.config.MaxBacklog = 5000
		r.start(hook())
		body := strings.Repeat("x", 3000)
		r.expect("200", "/hooks", body, "Id", "1")
		r.expect("503 journal-full", "/hooks", body, "Id", "2")
		r.expect("503 journal-full", "/hooks", body+body, "Id", "3")
		r.expect("200", "/hooks", body, "Id", "1")
		r.up()
		r.settle(0, 1)
	})
}

func TestAnInboxWithNoStoreAnswers503(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.start(hook())
		r.check(r.store.Close())
		r.expect("503 store-unavailable", "/hooks", "x", "Id", "1")
	})
}

func signedBy(sender, secret string) oncehttp.Option {
	return oncehttp.Webhook("/hooks", oncehttp.FromSender(sender, secret))
}

func (r *rig) verifier(sender, secret string) *signature.Verifier {
	v, err := signature.New(signature.Named(sender), []string{secret})
	r.check(err)
	return v
}

func (r *rig) postSigned(v *signature.Verifier, body string) *httptest.ResponseRecorder {
	req := httptest.NewRequestWithContext(r.Context(), http.MethodPost, "/hooks", strings.NewReader(body))
	req.Header.Set("Content-Type", "application/json")
	v.Sign(req, []byte(body), time.Now())
	w := httptest.NewRecorder()
	r.ServeHTTP(w, req)
	return w
}

func TestADeliveryIsSignedWithTheSecretOfTheDay(t *testing.T) {
	eachInbox(t, func(r *rig) {
		const body = `{"id":"evt_1"}`
		r.start(signedBy("stripe", "whsec_old"))
		r.expect("401 signature-invalid", "/hooks", `{"id":"evt_forged"}`)
		if w := r.postSigned(r.verifier("stripe", "whsec_old"), body); w.Code != http.StatusOK {
			r.Fatalf("got %d", w.Code)
		}
		r.start(signedBy("stripe", "whsec_new")).up(func(_ http.ResponseWriter, req *http.Request) {
			if err := r.verifier("stripe", "whsec_new").Verify(req, []byte(body), time.Now()); err != nil {
				r.Error(err)
			}
		})
		r.settle(0, 1)
	})
}

func TestWhatWasKeptUncheckedIsSignedOnlyIfItWasGenuine(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.start(oncehttp.Webhook("/hooks", oncehttp.FromJSON("id")))
		r.expect("200", "/hooks", `{"id":"forged"}`)
		r.postSigned(r.verifier("stripe", "whsec_a"), `{"id":"genuine"}`)
		r.start(signedBy("stripe", "whsec_a")).up()
		r.wantFailure(1, deferral.SettingsChanged)
		if r.saw("genuine") != 1 {
			r.Error("the genuine one was not delivered")
		}
	})
}

func TestADeliveryThatNeedsAnAnswerIsNotQueued(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.start(signedBy("slack", "s")).up(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "abc") })
		w := r.postSigned(r.verifier("slack", "s"), `{"type":"url_verification","challenge":"abc"}`)
		if w.Body.String() != "abc" || r.stats().Accepted != 0 {
			r.Errorf("got %d %q, with %+v", w.Code, w.Body, r.stats())
		}
	})
}

func TestADeliveryWhoseWebhookIsGoneIsKept(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.start(hook()).receive("1")
		r.start().up()
		r.wantFailure(0, deferral.SettingsChanged)
	})
}

func TestAnEncryptedJournalKeepsNoBodyOfAnAnswer(t *testing.T) {
	r := journalRig(t)
	keys, err := seal.NewRing([][]byte{make([]byte, 32)})
	r.check(err)
	r.config.Keys, r.config.Inbox = keys, deferral.Inbox{Prefixes: []string{"/hooks"}, For: time.Nanosecond}
	r.start(hook()).up(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "card 4242", http.StatusBadRequest) })
	r.receive("1")
	if text := r.wantFailure(1, deferral.Undelivered).Reason.Text; !strings.HasSuffix(text, "answered 400") {
		t.Errorf("its reason is %q", text)
	}
}

func TestWhatWasKeptUncheckedDoesNotUseUpTheIDOfASignedDelivery(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.start(oncehttp.Webhook("/hooks", oncehttp.FromJSON("id")))
		r.expect("200", "/hooks", `{"id":"1","from":"anyone"}`)
		r.postSigned(r.verifier("stripe", "whsec_a"), `{"id":"2"}`)
		r.start(signedBy("stripe", "whsec_a"))
		for _, body := range slices.Repeat([]string{`{"id":"1","from":"stripe"}`, `{"id":"2"}`}, 2) {
			if w := r.postSigned(r.verifier("stripe", "whsec_a"), body); w.Code != http.StatusOK {
				r.Fatalf("got %d", w.Code)
			}
		}
		if n := r.stats().Accepted; n != 2 {
			r.Fatalf("%d signed deliveries were queued, want 2", n)
		}
		r.up()
		r.wantFailure(2, deferral.SettingsChanged)
		if r.saw("anyone") != 0 {
			r.Error("the unsigned one was delivered")
		}
	})
}

func TestABacklogThatLooksLikeAnOutageHoldsUpNoNewDelivery(t *testing.T) {
	eachInbox(t, func(r *rig) {
		r.config.Backoff = backoff.Policy{} // the default, whose trickle takes minutes over this backlog
		r.start(hook()).up(always(func(w http.ResponseWriter, req *http.Request) {
			if req.Header.Get("Id") != "good" {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		})...)
		var senders sync.WaitGroup
		for i := range 400 {
			senders.Go(func() { r.receive(fmt.Sprint("bad", i)) })
		}
		senders.Wait()
		r.receive("good")
		r.eventually("the new delivery", func() bool { return r.saw("good") == 1 })
	})
}
