package deferral_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/internal/seal"
	"github.com/onceward/onceward/oncehttp"
)

func TestARequestWaitsThroughARestartAndThenHasItsResponse(t *testing.T) {
	const target = "/orders/a%2Fb?x=%zz"
	eachQueue(t, func(r *rig) {
		r.start()
		var clients sync.WaitGroup
		for range 20 {
			clients.Go(func() { r.expect("202", target, "tea", "Authorization", "ann") })
		}
		clients.Wait()
		r.start()
		time.Sleep(300 * time.Millisecond) // for a delivery or two to be tried
		r.expect("202", target, "tea", "Authorization", "ann")
		r.expect("422 key-reused", target, "gin", "Authorization", "ann")
		r.expect("422 key-reused", "/other", "tea", "Authorization", "ann")
		r.expect("422 caller-changed", target, "tea", "Authorization", "bob")
		if n, writes := r.stats().Pending, r.store.writes.Load(); n != 1 || writes != 0 {
			r.Errorf("%d events are pending, and %d claims were made that a kill could leave in doubt", n, writes)
		}
		r.expect("502 upstream-unreachable", "/ordersheet", "", "Idempotency-Key", "other")

		down := r.up()
		r.settle(0, 1)
		if r.seen[0] != target+" tea[ann] []" {
			r.Errorf("the upstream saw %q", r.seen)
		}
		r.expect("201", "/orders", "", "Idempotency-Key", "direct")
		down()
		r.expect("201", target, "tea", "Authorization", "ann")
		r.expect("202", "/orders", "", "Idempotency-Key", "just as it went down")
	})
}

func TestAClientCanAskNotToWait(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.start()
		r.up()
		if h := r.expect("202", "/orders", "tea", "Prefer", "return=minimal, Respond-Async"); h.Get("Preference-Applied") != "respond-async" {
			r.Errorf("got %v", h)
		}
		r.settle(0, 1)
		if r.seen[0] != "/orders tea[] [return=minimal]" {
			r.Errorf("the upstream saw %q", r.seen)
		}
		r.expect("201", "/orders", "tea", "Prefer", "respond-async")
	})
}

func TestARetryAtAnotherReplicaIsTheOnlyRun(t *testing.T) {
	r := journalRig(t).start()
	r.expect("202", "/orders", "tea")
	r.stop()
	r.up()
	dir := r.config.Dir
	r.config.Dir = t.TempDir()
	r.start().expect("201", "/orders", "tea")
	r.config.Dir = dir
	r.start().settle(0, 1)
}

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func breakOff(w http.ResponseWriter, r *http.Request) {
	_, _ = io.WriteString(w, "half")
	_ = http.NewResponseController(w).Flush()
	hangUp(w, r)
}

func TestDoubtIsHeldUntilItIsResolved(t *testing.T) {
	happened, _ := oncehttp.Happened(http.StatusCreated, nil, nil)
	for name, tc := range map[string]struct {
		fault   http.HandlerFunc
		verdict onceward.Verdict
		runs    int
	}{"no answer": {hangUp, onceward.DidNotHappen(), 2}, "half an answer": {breakOff, happened, 1}} {
		t.Run(name, func(t *testing.T) {
			eachQueue(t, func(r *rig) {
				r.start()
				r.expect("202", "/orders", "tea")
				r.up(tc.fault)
				r.check(r.Retry(r.Context(), r.wantFailure(1, deferral.InDoubt).ID))
				r.wantFailure(1, deferral.InDoubt)
				r.start().expect("500 outcome-unknown", "/orders", "tea")

				e, err := r.guard.Get(r.Context(), "http", "k")
				r.check(err)
				r.check(r.guard.Resolve(r.Context(), e, tc.verdict))
				r.settle(0, tc.runs)
				r.expect("201", "/orders", "tea")
			})
		})
	}
}

func TestWhatPassesIsSentAgainAndAnAnswerIsFinal(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.start(oncehttp.OnDoubt(onceward.Rerun))
		r.expect("202", "/orders", "tea")
		r.up(hangUp, status(http.StatusTooManyRequests), status(http.StatusPaymentRequired))
		r.settle(0, 3)
		r.expect("402", "/orders", "tea")
	})
}

func TestARefusalIsKeptUntilRetriedOrDiscarded(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.start()
		r.up(status(http.StatusUnauthorized), status(http.StatusForbidden))
		r.expect("202", "http://ann:secret@shop/orders?token=secret", "tea", "Prefer", "respond-async")
		f := r.wantFailure(1, deferral.Refused)
		r.check(r.Retry(r.Context(), f.ID))
		r.check(r.Discard(r.Context(), r.wantFailure(2, deferral.Refused).ID))
		r.start().settle(0, 2)
		if f.Path != "/orders" || !strings.Contains(f.Reason.Text, "401") || !errors.Is(r.Retry(r.Context(), f.ID), deferral.ErrNotFailed) {
			r.Errorf("got %+v", f)
		}
	})
}

func TestARequestPastItsTTLIsSentOnlyOnAnOperatorsWord(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.start().expect("202", "/orders", "tea")
		r.stop()
		r.config.TTL = 2 * time.Second
		time.Sleep(r.config.TTL)
		r.up()
		r.start()
		r.check(r.Retry(r.Context(), r.wantFailure(0, deferral.TooOld).ID))
		r.settle(0, 1)
	})
}

func TestChangedSettingsNeverSendUnguarded(t *testing.T) {
	for _, change := range []oncehttp.Option{oncehttp.Skip("/orders"), oncehttp.Name("other"), oncehttp.Header("Other-Key")} {
		t.Run("", func(t *testing.T) {
			eachQueue(t, func(r *rig) {
				r.start()
				r.expect("202", "/orders", "tea")
				r.start(change).up()
				r.wantFailure(0, deferral.SettingsChanged)
			})
		})
	}
}

func TestAFullQueueRefuses(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.config.MaxBacklog = 1000
		r.start().expect("413 body-too-large", "/orders", strings.Repeat("x", 1000))
		r.expect("202", "/orders", strings.Repeat("x", 500))
		r.expect("503 journal-full", "/orders", strings.Repeat("x", 500), "Idempotency-Key", "other")
	})
}

func TestCredentialsAreKeptPrivateAndEncrypted(t *testing.T) {
	r := journalRig(t)
	keys, err := seal.NewRing([][]byte{bytes.Repeat([]byte{7}, seal.KeySize)})
	r.check(err)
	r.config.Keys = keys
	r.start().expect("202", "/orders?secret", "secret", "Authorization", "secret")
	r.stop()
	files, _ := filepath.Glob(filepath.Join(r.config.Dir, "*.log"))
	data, err := os.ReadFile(files[0])
	r.check(err)
	if info, _ := os.Stat(files[0]); bytes.Contains(data, []byte("secret")) || (runtime.GOOS != "windows" && info.Mode().Perm() != 0o600) {
		t.Errorf("mode %v, and bytes %q", info.Mode(), data)
	}
	r.config.Keys = nil
	if _, err := r.open(); !strings.Contains(fmt.Sprint(err), "encrypted") {
		t.Errorf("without the key: %v", err)
	}
	r.config.Keys = keys
	r.start().up()
	r.settle(0, 1)
}

func TestAServerErrorIsKeptAndCanBeSentAgain(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.start()
		r.expect("202", "/orders", "tea")
		r.up(status(http.StatusServiceUnavailable))
		f := r.wantFailure(1, deferral.ServerError)
		r.check(r.Resolved(r.Context(), "http", "k")) // a review must not take it for done
		r.expect("503", "/orders", "tea")
		r.check(r.Retry(r.Context(), f.ID))
		r.settle(0, 2)
		r.expect("201", "/orders", "tea")
	})
}

func TestAClientThatAsksAgainHearsOfARefusal(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.start()
		r.up(status(http.StatusUnauthorized), status(http.StatusUnauthorized))
		r.expect("202", "/orders", "tea", "Prefer", "respond-async", "Authorization", "old")
		r.wantFailure(1, deferral.Refused)
		r.expect("401", "/orders", "tea", "Prefer", "respond-async", "Authorization", "old")
		r.expect("201", "/orders", "tea", "Prefer", "respond-async", "Authorization", "new")
		r.check(r.Resolved(r.Context(), "http", "k"))
		r.wantFailure(3, deferral.KeyUsed)
	})
}
