package deferral_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/memstore"
)

func TestEveryReplicaKnowsWhatIsPendingAndAnyDelivers(t *testing.T) {
	first := outboxRig(t).start()
	second := first.replica().start()
	first.expect("202", "/orders", `{"a":1,"b":2}`, "Content-Type", "application/json")
	second.expect("202", "/orders", `{ "b":2, "a":1 }`, "Content-Type", "application/json")
	second.expect("422 key-reused", "/orders", `{"a":2,"b":2}`, "Content-Type", "application/json")
	second.expect("422 key-reused", "/other", "")
	if a, b := first.stats().Accepted, second.stats().Accepted; a != 1 || b != 0 {
		t.Errorf("they count %d and %d as accepted", a, b)
	}
	first.stop()
	second.up()
	second.settle(0, 1)
	first.start().expect("201", "/orders", `{"a":1,"b":2}`, "Content-Type", "application/json")
}

func TestOfRivalsForAKeyOnlyTheOneThatIsDeliveredIsAccepted(t *testing.T) {
	const keys = 20
	first := outboxRig(t).start()
	replicas := []*rig{first, first.replica().start()}
	var accepted sync.Map
	for key := range keys {
		var rivals sync.WaitGroup
		for n := range 4 {
			rivals.Go(func() {
				body := fmt.Sprint(key, "/", n)
				if replicas[n%2].post("/orders", body, "Idempotency-Key", strconv.Itoa(key)).Code == http.StatusAccepted {
					accepted.Store("/orders "+body+"[] []", true)
				}
			})
		}
		rivals.Wait()
	}
	replicas[1].stop()
	first.up()
	first.settle(0, keys)
	for _, seen := range first.seen {
		if _, ok := accepted.LoadAndDelete(seen); !ok {
			t.Errorf("%s was refused, and delivered", seen)
		}
	}
	for lost := range accepted.Range {
		t.Errorf("%s was accepted, and not delivered", lost)
	}
}

func TestAnOperatorsWordOnAgeHoldsAtEveryReplica(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out a TTL")
	}
	first := outboxRig(t)
	first.config.TTL = 3 * time.Second
	first.start().expect("202", "/orders", "tea")
	first.check(first.Retry(t.Context(), first.wantFailure(0, deferral.TooOld).ID))
	first.stop()
	second := first.replica()
	second.up()
	second.start().settle(0, 1)
}

func TestTheLimitCountsWhatOtherReplicasAccepted(t *testing.T) {
	first := outboxRig(t)
	first.config.MaxBacklog = 1000
	second := first.replica().start()
	first.start().expect("202", "/orders", strings.Repeat("x", 500))
	second.expect("503 journal-full", "/orders", strings.Repeat("x", 500), "Idempotency-Key", "other")
	second.expect("202", "/orders", strings.Repeat("x", 500))
	first.up()
	first.settle(0, 1)
	second.eventually("room", func() bool {
		return second.post("/orders", strings.Repeat("x", 500), "Idempotency-Key", "other").Code == http.StatusAccepted
	})
}

func TestAProxyOfAnotherAPIDeliversNothing(t *testing.T) {
	for name, change := range map[string]func(*config){
		"with another name":  func(c *config) { c.Name = strings.Repeat("n", onceward.MaxName) },
		"with the same name": func(c *config) { c.Prefixes = []string{"/refunds"} },
	} {
		t.Run(name, func(t *testing.T) {
			r := outboxRig(t).start()
			r.expect("202", "/orders", "tea")
			r.stop()
			other := r.replica()
			change(&other.config)
			other.config.Backoff = backoff.Policy{First: time.Millisecond, Cap: time.Millisecond}
			other.up()
			other.start()
			time.Sleep(time.Second) // for it to find the request due
			other.stop()
			r.up()
			r.start().settle(0, 1)
			if len(other.seen) > 0 {
				t.Errorf("the other API got %q", other.seen)
			}
		})
	}
}

func TestAFailedRequestKeepsItsPlaceInTheOutbox(t *testing.T) {
	r := outboxRig(t).start()
	down := r.up(status(http.StatusUnauthorized))
	r.expect("202", "/orders", "tea", "Prefer", "respond-async")
	f := r.wantFailure(1, deferral.Refused)
	down()
	r.expect("502 upstream-unreachable", "/orders", "tea")
	r.check(r.Discard(t.Context(), f.ID))
	r.expect("202", "/orders", "tea")
}

func TestTheOutboxIsEncryptedAndNeedsItsKey(t *testing.T) {
	r := outboxRig(t)
	r.newGuard(onceward.Encrypt(bytes.Repeat([]byte{7}, 32)))
	r.start().expect("202", "/orders?secret", "secret", "Authorization", "secret")
	r.stop()
	files, _ := filepath.Glob(filepath.Join(r.storeDir, "*"))
	var stored []byte
	for _, name := range files {
		data, err := os.ReadFile(name)
		r.check(err)
		stored = append(stored, data...)
	}
	if bytes.Contains(stored, []byte("secret")) || !bytes.Contains(stored, []byte("deferred:http")) {
		t.Error("the request is readable, or is not in the store")
	}
	if _, err := r.replica().open(); !strings.Contains(fmt.Sprint(err), "encrypted") {
		t.Errorf("without the key: %v", err)
	}
	r.start().up()
	r.settle(0, 1)
}

func TestAnEventThatIsNoRequestIsSetAside(t *testing.T) {
	r := outboxRig(t)
	box, err := outbox.Open[[]byte](t.Context(), r.guard, "deferred:http", nil, outbox.Paused())
	r.check(err)
	_, err = box.Post(t.Context(), []byte("nonsense"))
	r.check(errors.Join(err, box.Close()))
	r.start().expect("202", "/orders", "tea")
	r.up()
	r.check(r.Discard(t.Context(), r.wantFailure(1, deferral.Unreadable).ID))
	r.settle(0, 1)
}

func TestAStoreWithNoSQLNeedsAJournal(t *testing.T) {
	r := outboxRig(t)
	r.guard, _ = onceward.New(memstore.New())
	if _, err := r.open(); !errors.Is(err, deferral.ErrNoSQL) {
		t.Errorf("got %v", err)
	}
}
