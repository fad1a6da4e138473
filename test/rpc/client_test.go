package rpc_test

import (
	"context"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testserver"
	"github.com/onceward/onceward/store/memstore"
)

// stateAfter orders a lamp inside a Do, and returns the state of that Do's key.
func stateAfter(t *testing.T, c client) onceward.State {
	g := newGuard(t, memstore.New())
	_, err := onceward.Do(t.Context(), g, "buy", "b", func(ctx context.Context) (int32, error) {
		a := c.call(ctx, create, lamp("k"), nil)
		return a.receipt.GetNumber(), a.err
	})
	t.Log("Do returned", err)
	return must(g.Get(t.Context(), "buy", "b")).State
}

func TestTheClientTellsDoWhatAFailureMeans(t *testing.T) {
	const notDone, inDoubt = onceward.StateAbsent, onceward.StateInDoubt
	answering := func(st *status.Status, o options) func(*shop) string {
		return func(s *shop) string {
			s.work = failFirst(s.fail(st))
			s.open(o)
			return s.addr
		}
	}
	unguarded := options{skip: create}
	for name, c := range map[string]struct {
		start func(*shop) (addr string)
		want  onceward.State
	}{
		"nobody listens":              {func(s *shop) string { return testserver.FreeAddr(s.t) }, notDone},
		"released":                    {answering(newStatus(codes.Unavailable, retrySoon), options{}), notDone},
		"declined":                    {answering(soldOut, options{}), notDone},
		"the handler timed out":       {answering(newStatus(codes.DeadlineExceeded), options{}), inDoubt},
		"unguarded Unavailable":       {answering(newStatus(codes.Unavailable), unguarded), inDoubt},
		"unguarded ResourceExhausted": {answering(newStatus(codes.ResourceExhausted), unguarded), inDoubt},
		"unguarded InvalidArgument":   {answering(newStatus(codes.InvalidArgument), unguarded), notDone},
		"the reply is lost": {func(s *shop) string {
			s.open(options{})
			return s.lossyLink(1)
		}, inDoubt},
		"the server's key is in doubt": {func(s *shop) string {
			addr := answering(newStatus(codes.Canceled), options{})(s)
			s.create(lamp("k"))
			return addr
		}, inDoubt},
		"the reply was not kept": {func(s *shop) string {
			s.open(options{maxResponse: 1})
			s.create(lamp("k"))
			return s.addr
		}, inDoubt},
	} {
		t.Run(name, func(t *testing.T) {
			eachLibrary(t, func(t *testing.T, s *shop) {
				if got := stateAfter(t, s.dial(t, c.start(s), true)); got != c.want {
					t.Errorf("the enclosing key is %s; want %s", got, c.want)
				}
			})
		})
	}
}

func TestAMarkedErrorKeepsItsStatus(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		late := newStatus(codes.DeadlineExceeded, retrySoon)
		s.work = failFirst(s.fail(late))
		s.open(options{skip: create})
		s.wantStatus(s.dial(t, s.addr, true).call(t.Context(), create, lamp("k"), nil), late, false)
	})
}

func TestTheClientSetsAKey(t *testing.T) {
	eachLibrary(t, func(t *testing.T, s *shop) {
		s.open(options{requireKey: true})
		c := s.dial(t, s.addr, true)
		order := lamp("")
		s.wantReceipt(c.call(t.Context(), create, order, nil), 1, false)
		s.wantReceipt(c.call(t.Context(), create, order, nil), 2, false)

		ctx := s.withKey(t.Context(), "chosen")
		s.wantReceipt(c.call(ctx, create, order, nil), 3, false)
		s.wantReceipt(c.call(ctx, create, order, nil), 3, true)

		s.wantReceipt(c.call(t.Context(), create, lamp("own"), nil), 4, false)
		s.wantReceipt(c.call(t.Context(), create, lamp("own"), nil), 4, true)
	})
}
