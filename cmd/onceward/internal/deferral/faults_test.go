package deferral_test

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/cmd/onceward/internal/deferral"
	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/inside"
	"github.com/onceward/onceward/journal"
)

// damage changes the journal's files wherever they hold text.
func (r *rig) damage(text string) {
	files, err := filepath.Glob(filepath.Join(r.config.Dir, "*.log"))
	r.check(err)
	for _, name := range files {
		data, err := os.ReadFile(name)
		r.check(err)
		if at := bytes.Index(data, []byte(text)); at >= 0 {
			f, err := os.OpenFile(name, os.O_WRONLY, 0)
			r.check(err)
			_, err = f.WriteAt([]byte("?"), int64(at))
			r.check(errors.Join(err, f.Close()))
		}
	}
}

func TestTheRetryOfADamagedRequestIsAcceptedAnew(t *testing.T) {
	r := journalRig(t).start()
	r.expect("202", "/orders", "green tea")
	r.damage("green tea")
	r.expect("202", "/orders", "green tea")
	r.up()
	r.settle(0, 1)
	r.expect("201", "/orders", "green tea")
}

func TestADamagedFailureLeavesTheList(t *testing.T) {
	r := journalRig(t).start()
	r.up(status(http.StatusUnauthorized))
	r.expect("202", "/orders", "green tea", "Prefer", "respond-async")
	f := r.wantFailure(1, deferral.Refused)
	r.damage("green tea")
	if err := r.Discard(t.Context(), f.ID); !errors.Is(err, deferral.ErrNotFailed) || len(r.failures()) > 0 {
		t.Errorf("got %v, and %+v", err, r.failures())
	}
}

// After a rollback, the release knows a request in doubt only by these very words.
func TestAJournalSpellsDoubtAsTheReleaseDoes(t *testing.T) {
	r := journalRig(t).start()
	r.up(hangUp)
	r.expect("202", "/orders", "tea", "Prefer", "respond-async")
	f := r.wantFailure(1, deferral.InDoubt)
	r.stop()
	j, err := journal.Open(t.Context(), r.config.Dir, func(context.Context, []byte) error { return nil }, journal.Paused())
	r.check(err)
	defer j.Close()
	if found, err := inside.FindInJournal[journal.Entry](t.Context(), j, f.ID); err != nil || len(found) != 1 || found[0].Reason != "in doubt: it may or may not have taken effect" {
		t.Errorf("got %+v, %v", found, err)
	}
}

// forget does to the key what a store does that comes back empty.
func (r *rig) forget() {
	e, err := r.guard.Get(r.Context(), "http", "k")
	r.check(errors.Join(err, r.guard.Forget(r.Context(), e)))
}

func TestDoubtOutlivesAStoreThatComesBackEmpty(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.config.Backoff = backoff.Policy{First: time.Hour, Cap: time.Hour} // the first attempt must settle it
		r.start().up(hangUp)
		r.expect("202", "/orders", "tea", "Prefer", "respond-async")
		r.wantFailure(1, deferral.InDoubt)
		r.forget()
		r.check(r.start().Resolved(r.Context(), "http", "k"))
		r.expect("500 outcome-unknown", "/orders", "tea")
		f := r.wantFailure(1, deferral.InDoubt)
		r.eventually("a review to find the key gone", func() bool { return r.failures()[0].Forgotten })
		r.check(r.Retry(r.Context(), f.ID))
		r.settle(0, 2)
	})
}

func TestAVerdictFromElsewhereOverrulesARequestsAge(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out a TTL")
	}
	eachQueue(t, func(r *rig) {
		r.start()
		r.up(hangUp)
		r.expect("202", "/orders", "tea", "Prefer", "respond-async")
		r.wantFailure(1, deferral.InDoubt)
		r.stop()
		r.config.TTL = 2 * time.Second
		time.Sleep(r.config.TTL)
		e, err := r.guard.Get(r.Context(), "http", "k")
		r.check(errors.Join(err, r.guard.Resolve(r.Context(), e, onceward.DidNotHappen())))
		r.start().settle(0, 2)
	})
}

func TestARunOfServerErrorsSlowsDelivery(t *testing.T) {
	const backlog = 200
	eachQueue(t, func(r *rig) {
		r.start()
		for i := range backlog {
			r.expect("202", "/orders", "tea", "Idempotency-Key", strconv.Itoa(i))
		}
		r.stop()
		recovers := time.Now().Add(time.Second)
		r.up(slices.Repeat([]http.HandlerFunc{func(w http.ResponseWriter, _ *http.Request) {
			if time.Now().Before(recovers) {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}}, backlog)...)
		r.start()
		for deadline := time.Now().Add(30 * time.Second); r.stats().Pending > 0 && time.Now().Before(deadline); {
			time.Sleep(5 * time.Millisecond)
		}
		if s := r.stats(); s.Pending > 0 || s.Failed > 48 {
			r.Errorf("got %+v", s)
		}
	})
}

func TestDeliveryWaitsAsLongAsTheUpstreamAsks(t *testing.T) {
	for name, until := range map[string]func() (string, time.Time){
		"in seconds": func() (string, time.Time) { return "1", time.Now().Add(time.Second) },
		"by a date": func() (string, time.Time) {
			date := time.Now().Add(1500 * time.Millisecond).Truncate(time.Second)
			return date.UTC().Format(http.TimeFormat), date
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachQueue(t, func(r *rig) {
				earliest := make(chan time.Time, 1)
				r.start()
				r.up(func(w http.ResponseWriter, _ *http.Request) {
					value, at := until()
					earliest <- at
					w.Header().Set("Retry-After", value)
					w.WriteHeader(http.StatusTooManyRequests)
				}, func(http.ResponseWriter, *http.Request) {
					if early := time.Until(<-earliest); early > 0 {
						r.Errorf("it came %v early", early)
					}
				})
				r.expect("202", "/orders", "tea", "Prefer", "respond-async")
				r.settle(0, 2)
			})
		})
	}
}

func TestDoubtIsNoticedWhileTheUpstreamIsDown(t *testing.T) {
	eachQueue(t, func(r *rig) {
		r.start()
		r.expect("202", "/orders", "tea")
		r.stop()
		call, err := r.guard.Begin(r.Context(), "http", "k")
		r.check(err)
		call.Doubt("its proxy was killed")
		r.start().wantFailure(0, deferral.InDoubt)
	})
}
