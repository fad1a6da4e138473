package flow_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/test/harness"
)

// refuseSteps has the server refuse the records of steps that meet a condition, while all else works.
func (s scene) refuseSteps(r replica, condition string) (mend func()) {
	alter := fmt.Sprintf("ALTER TABLE %s %%s CONSTRAINT %[1]s_refusal ", s.database.Table)
	s.sql(r, fmt.Sprintf(alter+"CHECK (NOT (name = 'flow-step:%s' AND %s))", "ADD", flowName, condition))
	return func() { s.sql(r, fmt.Sprintf(alter, "DROP")) }
}

func (s scene) awaitRetries(f *checkout, key string) {
	s.Helper()
	s.eventually("the flow has been tried again, or has ended", func() bool {
		e := s.get(f, key)
		return e.Attempts > 2 || e.State != flow.StatePending
	})
}

func failOpenRunsNoStepUnguarded(s scene) {
	var ran trail
	r := s.replica(onceward.FailOpen())
	mend := s.refuseSteps(r, "TRUE")
	f := s.open(r, ran.echo)
	s.must(f.Start(s.Context(), "order", "charge"))
	s.awaitRetries(f, "order")
	s.want(&ran)
	if e := s.get(f, "order"); e.State != flow.StatePending {
		s.Errorf("the flow is %+v", e)
	}
	mend()
	s.drain(f)
	s.want(&ran, "charge")
}

func anUnrecordedOutcomeHoldsTheFlowBack(s scene) {
	var ran trail
	r := s.replica()
	mend := s.refuseSteps(r, "NOT unfinished AND length(data) > 0") // on MySQL, a claim begins with an empty row
	f := s.open(r, func(ctx context.Context, _ string) (string, error) {
		if _, err := ran.step(ctx, "charge"); err != nil {
			return "", err
		}
		return ran.step(ctx, "ship")
	})
	s.must(f.Start(s.Context(), "order", "tea"))
	s.awaitRetries(f, "order")
	s.want(&ran, "charge")
	mend()
	s.drain(f)
	s.wantState(f, "order", flow.StateDone)
	s.want(&ran, "charge", "ship")
}

const exitPoisoned = 3

// bookTwice is a flow of two steps, which calls between after the first.
func (r replica) bookTwice(between func(key string)) func(context.Context, string) (string, error) {
	return func(ctx context.Context, key string) (string, error) {
		book := func(what string) (string, error) {
			return flow.Step(ctx, what, func(ctx context.Context) (string, error) { return what, r.book(ctx, key, what) }, flow.InTx())
		}
		if _, err := book("first"); err != nil {
			return "", err
		}
		between(key)
		return book("second")
	}
}

// drainWithPoison ends once no flow is pending.
func drainWithPoison(ctx context.Context, text []byte) error {
	_, r, err := takePost(ctx, text, shortLease/2)
	if err != nil {
		return err
	}
	f, err := flow.Open(ctx, r.Guard, flowName, r.bookTwice(func(key string) {
		if key == "poison" {
			os.Exit(exitPoisoned)
		}
	}), quickBackoff)
	for pending := true; pending && err == nil; time.Sleep(20 * time.Millisecond) {
		pending = false
		for _, listErr := range f.List(ctx, flow.StatePending) {
			pending, err = true, errors.Join(err, listErr)
		}
	}
	return err
}

func aFlowThatKillsItsProcessIsSetAside(s scene) {
	r := s.replica()
	s.makeBooks(r)
	paused, keys := s.open(r, nil), []string{"before", "poison", "after"}
	for _, key := range keys {
		s.must(paused.Start(s.Context(), key, key))
	}
	for deaths := 0; ; deaths++ {
		code := harness.StartChild(s, "poisoned", post{Database: s.database}).ExitCode()
		if code == 0 {
			break
		}
		if code != exitPoisoned || deaths == 10 {
			s.Fatalf("after %d deaths, the process exited with %d", deaths, code)
		}
	}
	f := s.open(r, r.bookTwice(func(string) {}))
	_, err := f.Run(s.Context(), "poison", "poison")
	s.wantError(err, flow.ErrPending)
	if e := s.get(f, "poison"); e.State != flow.StateParked || !strings.Contains(e.Reason, "died") {
		s.Fatalf("the flow is %+v", e)
	}

	s.must(f.Retry(s.Context(), "poison"))
	s.drain(f)
	books := byFlow(s.readBooks(r))
	for _, key := range keys {
		s.wantState(f, key, flow.StateDone)
		if !slices.Equal(books[key], []string{"first", "second"}) {
			s.Errorf("%s booked %q", key, books[key])
		}
	}
}

// A flow stops being parked as its next step begins. On SQLite, that step's transaction is the only writer.
func aResolvedFlowGoesOnInATransaction(s scene) {
	var tries trail
	r := s.replica()
	s.makeBooks(r)
	paused := s.open(r, nil)
	f := s.open(r, func(ctx context.Context, key string) (string, error) {
		unanswered := func(context.Context) (string, error) { return "", onceward.InDoubt(errors.New("no answer")) }
		if _, err := flow.Step(ctx, "charge", unanswered); err != nil {
			return "", err
		}
		tries.add("book")
		return r.bookTwice(func(string) { s.wantState(paused, key, flow.StatePending) })(ctx, key)
	})
	_, err := f.Run(s.Context(), "order", "order")
	s.wantError(err, onceward.ErrInDoubt)
	s.must(f.Resolve(s.Context(), s.get(f, "order").Steps[0].Record, onceward.Happened("paid")))
	s.drain(f)
	s.want(&tries, "book")
	s.wantState(f, "order", flow.StateDone)
	if got := byFlow(s.readBooks(r))["order"]; !slices.Equal(got, []string{"first", "second"}) {
		s.Errorf("the books have %q", got)
	}
}
