package adaptertest

import (
	"context"
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/onceward/onceward"
)

const outcomeUnknown = "urn:onceward:outcome-unknown"

// A Case is a handler, the reply that its client gets, and what becomes of a retry.
type Case[H any] struct {
	handler H
	want    Reply
	retry   fate
}

type fate int

const (
	replayed fate = iota
	runsAgain
	inDoubt
)

// Replayed is a case whose retry gets the same reply, from the store.
func Replayed[H any](handler H, status int, body string) Case[H] {
	return Case[H]{handler, Reply{Status: status, Body: body}, replayed}
}

// RunsAgain is a case whose retry reaches the handler.
func RunsAgain[H any](handler H, status int, body string) Case[H] {
	return Case[H]{handler, Reply{Status: status, Body: body}, runsAgain}
}

// InDoubt is a case whose retry is told that the outcome is unknown.
func InDoubt[H any](handler H, status int, body string) Case[H] {
	return Case[H]{handler, Reply{Status: status, Body: body}, inDoubt}
}

func (a Adapter[H]) storesWhatTheClientGot(t *testing.T) {
	failure := errors.New("failure")
	for _, cases := range []map[string]Case[H]{a.Cases, {
		"error":            {a.Fail(failure), a.Failed, replayed},
		"error, not done":  {a.Fail(onceward.NotDone(failure)), a.Failed, runsAgain},
		"error, in doubt":  {a.Fail(onceward.InDoubt(failure)), a.Failed, inDoubt},
		"timeout":          {a.Fail(context.DeadlineExceeded), a.Failed, inDoubt},
		"dropped call":     {a.Fail(&url.Error{Op: "Post", Err: io.EOF}), a.Failed, inDoubt},
		"answer cut short": {a.Fail(io.ErrUnexpectedEOF), a.Failed, inDoubt},
	}} {
		for name, c := range cases {
			t.Run(name, func(t *testing.T) { c.check(t, a.Serve(t, c.handler)) })
		}
	}
}

func (c Case[H]) check(t *testing.T, s *Server) {
	want := c.want
	s.Expect("k", "ann", want)
	if got := <-s.probe.logged; got != want.Status {
		t.Errorf("outer middleware saw status %d, want %d", got, want.Status)
	}
	got, runs := s.Post("k", "ann"), int32(1)
	switch c.retry {
	case replayed:
		want.Replayed = true
	case runsAgain:
		runs = 2
	case inDoubt:
		want = Reply{Status: 500, Body: got.Body}
		if !strings.Contains(got.Body, outcomeUnknown) {
			t.Errorf("retry: got %q, want outcome-unknown", got.Body)
		}
	}
	if logged := <-s.probe.logged; got != want || logged != want.Status || s.probe.runs.Load() != runs {
		t.Errorf("retry: got %+v, logged as %d, after %d runs; want %+v after %d", got, logged, s.probe.runs.Load(), want, runs)
	}
}
