package oncehttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/problem"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

func dropConnection(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func refuseWith(p problem.Problem) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { p.Write(w) }
}

// serveInTurn gives each connection the next answer, and refuses those that come after the last.
func serveInTurn(t *testing.T, answers ...http.HandlerFunc) *pipeServer {
	var dials atomic.Int64
	s := servePipes(t, func(w http.ResponseWriter, r *http.Request) { answers[dials.Load()-1](w, r) })
	dial := s.DialContext
	s.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if dials.Add(1) > int64(len(answers)) {
			return nil, &net.OpError{Op: "dial", Net: network, Err: syscall.ECONNREFUSED}
		}
		return dial(ctx, network, address)
	}
	return s
}

// leftInDoubt runs work that fails, and reports whether its key is then kept from running again.
func leftInDoubt(t *testing.T, work func(context.Context) error) bool {
	t.Helper()
	g, err := onceward.New(memstore.New())
	if err != nil {
		t.Fatal(err)
	}
	_, _ = onceward.Do(t.Context(), g, "charge", "k", func(ctx context.Context) (int, error) { return 0, work(ctx) })
	again, err := onceward.Do(t.Context(), g, "charge", "k", func(context.Context) (int, error) { return 1, nil })
	if again != 1 && !errors.Is(err, onceward.ErrInDoubt) {
		t.Fatalf("the work was to fail, and its retry got %v", err)
	}
	return again != 1
}

func TestWorkIsInDoubtIfItsRequestMayHaveRun(t *testing.T) {
	type answers = []http.HandlerFunc
	seeOther := answerWith(303, "", "Location: /receipt")
	for name, tc := range map[string]struct {
		answers answers
		doubt   bool
	}{
		"dropped each time":                  {answers{dropConnection, dropConnection}, true},
		"dropped, then refused":              {answers{dropConnection}, true},
		"dropped, then unavailable":          {answers{dropConnection, unavailable}, true},
		"dropped, then unreachable":          {answers{dropConnection, refuseWith(problem.UpstreamUnreachable)}, true},
		"dropped, then the token expired":    {answers{dropConnection, answerWith(401, "")}, true},
		"dropped, then redirected":           {answers{dropConnection, answerWith(307, "", "Location: /new")}, true},
		"a gateway's timeout, then refused":  {answers{answerWith(504, "")}, true},
		"a gateway's error, replayed":        {answers{answerWith(502, "", "Idempotent-Replayed: true")}, true},
		"outcome unknown":                    {answers{refuseWith(problem.OutcomeUnknown(500, false))}, true},
		"ran, and the response is not kept":  {answers{refuseWith(problem.ResponseNotKept(201))}, true},
		"still in progress":                  {answers{refuseWith(problem.InProgress), refuseWith(problem.InProgress)}, true},
		"in progress elsewhere":              {answers{answerWith(409, "", "Retry-After: 1")}, true},
		"an unconfirmed commit":              {answers{refuseWith(problem.NotCommitted)}, true},
		"sent before with other credentials": {answers{refuseWith(problem.CallerChanged)}, true},
		"sent before in another form":        {answers{refuseWith(problem.KeyReused)}, true},
		"deferred":                           {answers{answerWith(202, "", "Onceward-Deferred: true")}, true},
		"ran, and its receipt is refused":    {answers{seeOther}, true},
		"ran, and its receipt is not found":  {answers{seeOther, http.NotFound}, true},

		"refused each time":                {nil, false},
		"unavailable, then refused":        {answers{unavailable}, false},
		"unreachable":                      {answers{refuseWith(problem.UpstreamUnreachable)}, false},
		"not authorised":                   {answers{answerWith(401, "")}, false},
		"dropped, then declined":           {answers{dropConnection, answerWith(402, "")}, false},
		"dropped, then a replayed failure": {answers{dropConnection, answerWith(500, "", "Idempotent-Replayed: true")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				transport := &oncehttp.Transport{Base: serveInTurn(t, tc.answers...), MaxAttempts: 2}
				doubt := leftInDoubt(t, func(ctx context.Context) error {
					status, _, err := order(ctx, transport)
					if err != nil {
						return err
					}
					return fmt.Errorf("the provider answered %d", status)
				})
				if doubt != tc.doubt {
					t.Errorf("in doubt: %v", doubt)
				}
			})
		})
	}
}

func TestARefusedRetryDoesNotPassForARefusedRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, _, err := order(t.Context(), &oncehttp.Transport{Base: serveInTurn(t, dropConnection)})
		if errors.Is(err, syscall.ECONNREFUSED) || onceward.Classify(t.Context(), err) != onceward.StateInDoubt {
			t.Errorf("got %v", err)
		}
	})
}

func TestWorkIsInDoubtWhenNetHTTPsOwnResendIsRefused(t *testing.T) {
	var requests atomic.Int64
	provider := httptest.NewUnstartedServer(nil)
	provider.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if requests.Add(1) > 1 {
			provider.Listener.Close()
			dropConnection(w, r)
		}
	})
	provider.Start()
	defer provider.Close()

	transport := &oncehttp.Transport{Base: provider.Client().Transport, MaxAttempts: 1}
	post := func(ctx context.Context) error {
		_, _, err := order(ctx, transport, func(r *http.Request) { r.URL.Host = provider.Listener.Addr().String() })
		return err
	}
	if err := post(t.Context()); err != nil { // leaves a connection to reuse
		t.Fatal(err)
	}
	if !leftInDoubt(t, post) || requests.Load() != 2 {
		t.Errorf("the key was released after %d requests", requests.Load())
	}
}

func TestARequestThatTheTransportRefusesCausesNoDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := &oncehttp.Transport{Base: serveInTurn(t)}
		doubt := leftInDoubt(t, func(ctx context.Context) error {
			_, _, err := order(oncehttp.WithKey(ctx, "a\nb"), transport)
			return err
		})
		if doubt {
			t.Error("the key is in doubt")
		}
	})
}
