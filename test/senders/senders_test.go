package senders

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/test/harness"
)

func TestDeliveriesSignedByTheLibraries(t *testing.T) {
	libs := startLibraries(t)
	var runs atomic.Int32
	s := startSite(t, func(w http.ResponseWriter, d delivery) {
		runs.Add(1)
		if refusal := libs.refusal(d, oldSecret); refusal != "" {
			t.Errorf("at the upstream, %s refuses %s: %s", d.Library, d.URL, refusal)
		}
		fmt.Fprint(w, "<Response/>")
	})
	wantRuns := func(t *testing.T, want int32) {
		t.Helper()
		if got := runs.Swap(0); got != want {
			t.Errorf("the upstream got %d requests, want %d", got, want)
		}
	}
	wantRefused := func(t *testing.T, what string, a harness.Answer) {
		t.Helper()
		if a.Status != http.StatusUnauthorized || a.Problem != "signature-invalid" {
			t.Errorf("%s: got %+v", what, a)
		}
	}
	for _, k := range kinds {
		t.Run(k.name, func(t *testing.T) {
			d := libs.sign(k.delivery("evt_1"), oldSecret)
			if first, second := s.post(d), s.post(d); first.Status != http.StatusOK || first.Replayed || !second.Replayed {
				t.Errorf("got %+v, and then %+v", first, second)
			}
			changed, respelled := d, k.delivery("evt_2")
			changed.Body = strings.Replace(d.Body, "100", "101", 1)
			wantRefused(t, "a changed byte", s.post(changed))
			wantRefused(t, "another secret", s.post(libs.sign(d, newSecret)))
			wantRefused(t, "no signature", s.post(k.delivery("evt_2")))
			wantRefused(t, "a copy as a GET", s.send(http.MethodGet, d))
			respelled.URL = publicURL + "/" + strings.ToUpper(k.name)
			wantRefused(t, "another spelling", s.post(respelled))
			wantRuns(t, 1)
		})
	}

	t.Run("TwiML is replayed", func(t *testing.T) {
		d := libs.sign(delivery{Library: "twilio", ID: "t1", URL: publicURL + "/twilio", Body: "Body=hello&SmsStatus=received"}, oldSecret)
		s.post(d)
		if a := s.post(d); !a.Replayed || a.Body != "<Response/>" {
			t.Errorf("got %+v", a)
		}
		wantRuns(t, 1)
	})
	t.Run("Twilio signs a GET, and the port", func(t *testing.T) {
		d := libs.sign(delivery{Library: "twilio", ID: "t2", URL: publicURL + ":443/twilio?CallSid=CA1"}, oldSecret)
		d.URL = publicURL + "/twilio?CallSid=CA1"
		if a := s.send(http.MethodGet, d); a.Body != "<Response/>" {
			t.Errorf("got %+v", a)
		}
		d.URL += "2"
		wantRefused(t, "another query", s.send(http.MethodGet, d))
		wantRuns(t, 1)
	})

	harness.Eventually(t, "the reasons in the log", func() bool {
		return strings.Contains(s.Log(), "signature is missing") && strings.Contains(s.Log(), "signature is wrong")
	})
	if strings.Contains(s.Log(), strings.TrimPrefix(oldSecret, "whsec_")) {
		t.Error("the log has the secret")
	}
}

func TestSecretIsRotatedUnderLoadWithNoneRefused(t *testing.T) {
	libs := startLibraries(t)
	var sent, arrived atomic.Int32
	s := startSite(t, func(http.ResponseWriter, delivery) { arrived.Add(1) })

	var switching sync.RWMutex // held for reading while a delivery that has been signed is on its way
	secret, stop := oldSecret, make(chan struct{})
	var load sync.WaitGroup
	for _, k := range kinds {
		load.Go(func() {
			for i := range 5000 {
				select {
				case <-stop:
					return
				default:
				}
				switching.RLock()
				a := s.post(libs.sign(k.delivery(fmt.Sprint("evt_", i)), secret))
				switching.RUnlock()
				if a.Status != http.StatusOK {
					t.Errorf("%s got %+v", k.name, a)
				}
				sent.Add(1)
			}
		})
	}
	end := sync.OnceFunc(func() {
		close(stop)
		load.Wait()
	})
	defer end()
	for _, step := range []func(){
		func() {},
		func() { s.reload("the old ones stay") }, // the file is empty, as while it is being written
		func() { s.reload("are reloaded", newSecret, oldSecret) },
		func() {
			switching.Lock()
			defer switching.Unlock()
			secret = newSecret
		},
		func() { s.reload("are reloaded", newSecret) },
	} {
		step()
		before := sent.Load()
		harness.Eventually(t, "more deliveries", func() bool { return sent.Load() > before+50 })
	}
	end()
	if sent.Load() != arrived.Load() {
		t.Errorf("%d were sent, and %d arrived", sent.Load(), arrived.Load())
	}
	if a := s.post(libs.sign(kinds[0].delivery("late"), oldSecret)); a.Problem != "signature-invalid" {
		t.Errorf("the old secret got %+v", a)
	}
}
