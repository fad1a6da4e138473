package proxy

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/onceward/onceward"
)

func TestDrainCutsEndlessStreamsAndLetsTheRestFinish(t *testing.T) {
	t.Parallel()
	began, finish := make(chan struct{}, 3), make(chan struct{})
	r := start(t, Config{}, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/slow" {
			flush(w)
		}
		began <- struct{}{}
		if req.URL.Path == "/events" {
			neverAnswer(w, req)
		}
		receive(t, finish)
		say(w, "done")
	})
	endless, finite := make(chan answer, 1), make(chan answer, 2)
	go func() { endless <- r.do(http.MethodGet, "/events", "") }()
	go func() { finite <- r.do(http.MethodPost, "/slow", "") }()
	go func() { finite <- r.post("k") }()
	for range 3 {
		receive(t, began)
	}

	stopped := make(chan error, 1)
	go func() { stopped <- r.stop() }()
	if receive(t, endless).err == nil {
		t.Error("a stream that was cut looks whole")
	}
	close(finish)
	receive(t, finite).want(t, 200, "done")
	receive(t, finite).want(t, 200, "done")
	check(t, <-stopped)
	r.wantState("k", onceward.StateDone)
}

func TestDrainIsBoundedAndReportsWhatItCut(t *testing.T) {
	began := make(chan struct{})
	r := prepare(t, func(http.ResponseWriter, *http.Request) {
		close(began)
		<-t.Context().Done()
	})
	r.drain = time.Millisecond
	r.start(Config{})
	answered := make(chan answer, 1)
	go func() { answered <- r.post("k") }()
	receive(t, began)

	if err := r.stop(); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Serve returned %v, want a deadline error", err)
	}
	if receive(t, answered).err == nil {
		t.Error("the client got an answer")
	}
}
