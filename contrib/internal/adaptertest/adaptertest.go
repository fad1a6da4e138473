// Package adaptertest holds the tests that the adapter of every web framework must pass.
package adaptertest

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

// An Adapter describes a framework, whose handlers have the type H, with its adapter.
type Adapter[H any] struct {
	// Route returns a router that serves POST / with the handler, behind the adapter. Outside the
	// adapter it recovers from panics, and stores the header User as authentication would.
	Route func(*onceward.Guard, *Probe, H, ...oncehttp.Option) (http.Handler, error)
	// ScopeByUser is the adapter's Scope option, set to read that user.
	ScopeByUser oncehttp.Option

	// Text answers 200 with the body.
	Text func(body string) H
	// Fail reports an error in the framework's way, and the client gets Failed.
	Fail   func(error) H
	Failed Reply

	Greet         H // answers with the user, a space and the request's body
	Hijack        H // calls TakeOver
	PanicInStream H // flushes the start of a response, then panics

	// Cases are the framework's own ways to answer.
	Cases map[string]Case[H]
}

// Run runs the suite.
func (a Adapter[H]) Run(t *testing.T) {
	t.Run("WhatTheClientGotIsWhatIsStored", a.storesWhatTheClientGot)
	t.Run("BadOptionIsAnError", func(t *testing.T) {
		if _, err := a.Route(newGuard(t), new(Probe), a.Greet, oncehttp.MaxBody(0)); err == nil {
			t.Error("no error")
		}
	})
	t.Run("ScopeReadsWhatAuthenticationStored", func(t *testing.T) {
		s := a.Serve(t, a.Greet, a.ScopeByUser)
		for i, user := range []string{"ann", "bob", "ann", "bob"} {
			s.Expect("k", user, Reply{200, user + " order", i >= 2})
		}
	})
	t.Run("WebhookWithNoIDKeepsItsBody", func(t *testing.T) {
		a.Serve(t, a.Greet, oncehttp.Webhook("/", oncehttp.FromJSON("id"))).Expect("", "ann", Reply{Status: 200, Body: "ann order"})
	})
	t.Run("UnguardedRequestCanHijack", func(t *testing.T) {
		a.Serve(t, a.Hijack).Expect("", "ann", Reply{Status: http.StatusTeapot})
	})
	t.Run("PanicInAStreamDoesNotLookWhole", a.panicInAStreamDoesNotLookWhole)
	t.Run("LargeResponseArrivesInsideTimeoutHandler", a.largeResponseArrivesInsideTimeoutHandler)
}

func (a Adapter[H]) panicInAStreamDoesNotLookWhole(t *testing.T) {
	s := a.Serve(t, a.PanicInStream)
	resp, err := s.Send("k", "ann")
	if err == nil {
		defer func() { _ = resp.Body.Close() }()
		_, err = io.ReadAll(resp.Body)
	}
	if err == nil {
		t.Error("the response looks whole")
	}
	if got := s.Post("k", "ann"); !strings.Contains(got.Body, outcomeUnknown) {
		t.Errorf("retry: got %+v", got)
	}
}

func (a Adapter[H]) largeResponseArrivesInsideTimeoutHandler(t *testing.T) {
	body := strings.Repeat("x", 40<<10)
	cannotFlush := func(router http.Handler) http.Handler { return http.TimeoutHandler(router, time.Minute, "") }
	s := a.serveInside(t, cannotFlush, a.Text(body))
	for _, replayed := range []bool{false, true} {
		if got := s.Post("k", "ann"); got != (Reply{200, body, replayed}) {
			t.Errorf("got %d with %d bytes, replayed %v", got.Status, len(got.Body), got.Replayed)
		}
	}
}
