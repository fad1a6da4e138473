package flow_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/test/connect"
	"github.com/onceward/onceward/test/harness"
)

// The second replica has the flow and is yet to claim the next step, so only the lease is in the first one's way.
func aCutOffReplicaStartsNoStep(s scene) {
	var ran trail
	stale := make(chan error, 1)
	twoSteps := func(name string, between gate) func(context.Context, string) (string, error) {
		return func(ctx context.Context, _ string) (string, error) {
			if _, err := ran.step(ctx, "reserve"); err != nil {
				return "", err
			}
			between.pass()
			// Without its cancellation, the context tells the step nothing of the lease.
			result, err := flow.Step(context.WithoutCancel(ctx), "charge", func(context.Context) (string, error) {
				ran.add("charge on the " + name)
				return "paid", nil
			})
			if name == "first" {
				stale <- err
			}
			return result, err
		}
	}
	linked, relay := s.behindRelay()
	r, first, second := linked.replica(onceward.Lease(shortLease)), s.gate(), s.gate()
	s.must(s.open(r, twoSteps("first", first)).Start(s.Context(), "order", "tea"))
	first.await()
	relay.BlackHole()
	f := s.open(s.replica(), twoSteps("second", second))
	second.await()

	r.reconnect(relay)
	first.open()
	s.wantError(receive(s, stale), onceward.ErrLeaseLost)
	second.open()
	s.drain(f)
	s.wantState(f, "order", flow.StateDone)
	s.want(&ran, "reserve", "charge on the second")
}

// bookAndStall is a flow whose only step writes in a transaction, and then calls stall.
func (r replica) bookAndStall(stall func()) func(context.Context, string) (string, error) {
	return func(ctx context.Context, key string) (string, error) {
		return flow.Step(context.WithoutCancel(ctx), "book", func(ctx context.Context) (string, error) {
			err := r.book(ctx, key, "book")
			stall()
			return key, err
		}, flow.InTx(), flow.Undo(func(ctx context.Context, key string) error { return r.book(ctx, key, "unbook") }, flow.InTx()))
	}
}

// A post is what a child needs to take part in a rule's test.
type post struct {
	Database connect.Database
	// Dir has the files by which it and its parent signal.
	Dir string
}

func takePost(ctx context.Context, text []byte, lease time.Duration) (p post, r replica, err error) {
	if err := json.Unmarshal(text, &p); err != nil {
		return p, r, err
	}
	r, err = dial(ctx, p.Database, onceward.Lease(lease), onceward.StoreTimeout(patience))
	return p, r, err
}

func (p post) signal(name string) { _ = os.WriteFile(filepath.Join(p.Dir, name), nil, 0o600) }

func (p post) signalled(name string) bool {
	_, err := os.Stat(filepath.Join(p.Dir, name))
	return err == nil
}

func stallInTx(ctx context.Context, text []byte) error {
	p, r, err := takePost(ctx, text, shortLease)
	if err != nil {
		return err
	}
	f, err := flow.Open(ctx, r.Guard, flowName, r.bookAndStall(func() {
		p.signal("stalled")
		for !p.signalled("go on") {
			time.Sleep(10 * time.Millisecond)
		}
	}), quickBackoff)
	if err != nil {
		return err
	}
	return errors.Join(f.Drain(ctx), f.Shutdown(ctx))
}

// A process is frozen with a step's transaction open, which no other can see. It commits
// when it wakes, so the abort must not have ended without it.
func aPausedTransactionIsUndoneToo(s scene) {
	r := s.replica(onceward.Lease(shortLease))
	s.makeBooks(r)
	s.must(s.open(r, nil).Start(s.Context(), "order", "order"))
	p := post{s.database, s.TempDir()}
	child := harness.StartChild(s, "stalled", p)
	s.eventually("the step has written", func() bool { return p.signalled("stalled") })
	resume := child.Pause()

	s.must(s.open(r, nil).Abort(s.Context(), "order"))
	f := s.open(r, r.bookAndStall(func() {}))
	s.eventually("this replica has tried to undo the flow", func() bool {
		e := s.get(f, "order")
		return e.State == flow.StateUndone || strings.Contains(e.Reason, "may still be under way")
	})
	p.signal("go on")
	resume()
	receive(s, child.Exited)
	s.drain(f)
	s.wantState(f, "order", flow.StateUndone)
	if got := byFlow(s.readBooks(r))["order"]; !slices.Equal(got, []string{"book", "unbook"}) {
		s.Errorf("the books have %q", got)
	}
}
