package senders

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/test/harness"
)

// The upstream comes back after the signatures have grown old, in the middle of a rotation.
func TestDeliveryThatWaitedPassesTheLibrariesOwnCheck(t *testing.T) {
	const tolerance = 2 // seconds
	libs := startLibraries(t)
	var up atomic.Bool
	var passed sync.Map // the deliveries that their libraries accepted, by URL
	s := startSite(t, func(w http.ResponseWriter, d delivery) {
		d.Tolerance = tolerance
		if up.Load() && libs.refusal(d, oldSecret) == "" {
			passed.Store(d.URL, d)
			return
		}
		w.Header().Set("Retry-After", "1") // on a busy machine, even a fresh signature can need another try
		w.WriteHeader(http.StatusServiceUnavailable)
	}, "--inbox")

	sent := map[kind]delivery{}
	for _, k := range kinds {
		if k.name == "twilio-json" { // it is never queued
			continue
		}
		d := libs.sign(k.delivery("evt_1"), oldSecret)
		if a := s.post(d); a.Status != http.StatusOK {
			t.Fatalf("%s got %+v", k.name, a)
		}
		d.Tolerance = tolerance
		sent[k] = d
	}
	s.reload("are reloaded", newSecret, oldSecret)
	time.Sleep((tolerance + 1) * time.Second)
	up.Store(true)

	for k, d := range sent {
		harness.Eventually(t, k.name+" to pass", func() bool {
			_, ok := passed.Load(d.URL)
			return ok
		})
		stored, _ := passed.Load(d.URL)
		arrived := stored.(delivery)
		if arrived.Body != d.Body {
			t.Errorf("%s: %q arrived as %q", k.name, d.Body, arrived.Body)
		}
		hasTime := k.sender == "stripe" || k.sender == "slack" || k.sender == "standard"
		if refusal := libs.refusal(d, oldSecret); (refusal != "") != hasTime {
			t.Errorf("%s: of the original signature, the library says %q", k.name, refusal)
		}
		arrived.Tolerance = 300
		if refusal := libs.refusal(arrived, newSecret); refusal != "" && (k.sender == "stripe" || k.sender == "standard") {
			t.Errorf("%s, with the new secret: %s", k.name, refusal)
		}
	}
}
