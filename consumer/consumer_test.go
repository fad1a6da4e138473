package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/store/memstore"
)

var errDown = errors.New("the database is down")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func guard(t *testing.T, store onceward.Store, opts ...onceward.Option) *onceward.Guard {
	t.Helper()
	g, err := onceward.New(store, append(opts, onceward.Logger(nil))...)
	must(t, err)
	return g
}

// A link is one process's way to a store. Once it is cut, the process is as good as dead.
type link struct {
	onceward.Store
	cut atomic.Bool
}

func (l *link) Swap(ctx context.Context, old uint64, rec onceward.Record) (onceward.Record, error) {
	if l.cut.Load() {
		return onceward.Record{}, errDown
	}
	return l.Store.Swap(ctx, old, rec)
}

// abandon ends a Guard that may never be able to record its calls.
func abandon(g *onceward.Guard) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = g.Shutdown(ctx)
}

// A desk is a Consumer of messages that are their own ids. It notes what its handler saw.
type desk struct {
	*consumer.Consumer[string]
	t      *testing.T
	seen   string
	answer func(ctx context.Context, id string) error
}

func newDesk(t *testing.T, g *onceward.Guard, opts ...consumer.Option) *desk {
	t.Helper()
	d := &desk{t: t}
	var err error
	d.Consumer, err = consumer.New(g, "orders", func(id string) string { return id }, func(ctx context.Context, id string) error {
		d.seen += id
		if consumer.IsDuplicate(ctx) {
			d.seen += "*"
		}
		if d.answer == nil {
			return nil
		}
		return d.answer(ctx, id)
	}, opts...)
	must(t, err)
	return d
}

// expect delivers an id for each character, and checks what the handler has seen,
// and what was acknowledged (+), is to come back (-), or is a dead letter (!).
func (d *desk) expect(ids, seen, fates string) {
	d.t.Helper()
	got := ""
	for _, id := range ids {
		err := d.Handle(d.t.Context(), string(id))
		switch _, permanent := errors.AsType[*onceward.PermanentError](err); {
		case err == nil:
			got += "+"
		case permanent:
			got += "!"
		default:
			got += "-"
		}
	}
	if d.seen != seen || got != fates {
		d.t.Errorf("after %s the handler has seen %s, with fates %s; want %s and %s", ids, d.seen, got, seen, fates)
	}
}

func failing(bad string, err error) func(context.Context, string) error {
	return func(ctx context.Context, id string) error {
		if id == bad || (bad == "*" && consumer.IsDuplicate(ctx)) {
			return err
		}
		return nil
	}
}

func TestCamelsChoices(t *testing.T) {
	type options = []consumer.Option
	for name, tc := range map[string]struct {
		opts        options
		answer      func(context.Context, string) error
		seen, fates string
		duplicates  int64
	}{
		"duplicates are skipped":           {nil, nil, "123", "++++++", 3},
		"duplicates are marked":            {options{consumer.SkipDuplicates(false)}, nil, "121*2*1*3", "++++++", 3},
		"a marked failure frees nothing":   {options{consumer.SkipDuplicates(false)}, failing("*", errDown), "121*2*1*3", "++---+", 3},
		"a failure frees its id":           {nil, failing("2", errDown), "1223", "+-+-++", 2},
		"a timeout runs again":             {nil, failing("2", context.DeadlineExceeded), "1223", "+-+-++", 2},
		"a permanent failure is not done":  {nil, failing("2", onceward.Permanent(errDown)), "1223", "+!+!++", 2},
		"a kept failure is never acked":    {options{consumer.RemoveOnFailure(false)}, failing("2", errDown), "123", "+!+!++", 2},
		"a nested refusal is not kept":     {options{consumer.RemoveOnFailure(false)}, failing("2", &onceward.RefusedError{Reason: onceward.ErrInProgress}), "1223", "+-+-++", 2},
		"a timeout is not kept as failure": {options{consumer.RemoveOnFailure(false)}, failing("2", context.Canceled), "1223", "+-+-++", 2},
	} {
		for _, eager := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", eager ", eager), func(t *testing.T) {
				d := newDesk(t, guard(t, memstore.New()), append(tc.opts, consumer.Eager(eager))...)
				d.answer = tc.answer
				d.expect("121213", tc.seen, tc.fates)
				if d.Duplicates() != tc.duplicates {
					t.Errorf("%d duplicates", d.Duplicates())
				}
			})
		}
	}
}

func TestOnlyAnEagerHandlerFindsItsOwnID(t *testing.T) {
	for _, eager := range []bool{true, false} {
		g := guard(t, memstore.New())
		d, ids := newDesk(t, g, consumer.Eager(eager)), repository(t, g)
		d.answer = func(ctx context.Context, id string) error {
			is(t, eager)(ids.Contains(ctx, id))
			return nil
		}
		d.expect("1", "1", "+")
		is(t, true)(ids.Contains(t.Context(), "1"))
	}
}

func TestACopyOfARunningMessageIsNotAcknowledged(t *testing.T) {
	store := memstore.New()
	first, second := newDesk(t, guard(t, store)), newDesk(t, guard(t, store), consumer.SkipDuplicates(false))
	first.answer = func(context.Context, string) error {
		if err := second.Handle(t.Context(), "1"); !errors.Is(err, onceward.ErrInProgress) {
			t.Errorf("got %v", err)
		}
		return errDown
	}
	first.expect("1", "1", "-")
	second.expect("1", "1", "+")
}

func TestARedeliveryAfterACrashFollowsThePolicy(t *testing.T) {
	handled := onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) {
		return onceward.Happened(onceward.Encoded(nil)), nil
	})
	for _, tc := range []struct {
		opts        []consumer.Option
		seen, fates string
	}{
		{nil, "1", "++"},
		{[]consumer.Option{consumer.OnDoubt(onceward.Hold)}, "", "--"},
		{[]consumer.Option{consumer.OnDoubt(handled)}, "", "++"},
	} {
		synctest.Test(t, func(t *testing.T) {
			doomed := &link{Store: memstore.New()}
			g := guard(t, doomed)
			first, second := newDesk(t, g, tc.opts...), newDesk(t, guard(t, doomed.Store), tc.opts...)
			first.answer = func(context.Context, string) error { doomed.cut.Store(true); return errDown }
			first.expect("1", "1", "-")
			abandon(g)
			second.expect("1", "", "-")
			time.Sleep(time.Minute)
			second.expect("11", tc.seen, tc.fates)
		})
	}
}

func TestADeadLetterIsAcknowledgedOnlyOnceSafeAndRunsWhenSentBack(t *testing.T) {
	fault, letters := errDown, ""
	d := newDesk(t, guard(t, memstore.New()), consumer.DeadLetter(func(_ context.Context, id string, cause error) error {
		if fault == nil {
			letters += id + ": " + cause.Error()
		}
		return fault
	}))
	d.answer = failing("1", onceward.Permanent(errors.New("no such customer")))
	d.expect("1", "1", "!")
	fault = nil
	d.expect("1", "11", "+")
	if letters != "1: no such customer" {
		t.Errorf("got %q", letters)
	}
	d.answer = nil
	d.expect("11", "111", "++")
}

func TestMessagesWithNoUsableIDAreNeverMerged(t *testing.T) {
	d := newDesk(t, guard(t, memstore.New()))
	for id, want := range map[string]error{"": consumer.ErrNoID, strings.Repeat("x", 1025): onceward.ErrInvalidKey} {
		for range 2 {
			err := d.Handle(t.Context(), id)
			if _, permanent := errors.AsType[*onceward.PermanentError](err); !permanent || !errors.Is(err, want) || d.seen != "" {
				t.Errorf("got %v", err)
			}
		}
	}
}

func TestNamesShareNoIDsAndNoMarks(t *testing.T) {
	g := guard(t, memstore.New())
	inner := newDesk(t, g)
	outer, err := consumer.New(g, "audit", func(string) string { return "1" }, inner.Handle, consumer.SkipDuplicates(false))
	must(t, err)
	must(t, errors.Join(outer.Handle(t.Context(), "1"), outer.Handle(t.Context(), "2")))
	inner.expect("", "12", "")
}

func TestIDsLastAWeekWhateverTheGuardsDefault(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := guard(t, memstore.New(), onceward.TTL(time.Minute))
		d, ids := newDesk(t, g), repository(t, g, consumer.Eager(false))
		is(t, true)(ids.Add(t.Context(), "2"))
		d.expect("1", "1", "+")
		time.Sleep(6 * 24 * time.Hour)
		d.expect("1", "1", "+")
		time.Sleep(2 * 24 * time.Hour)
		d.expect("12", "11", "++")
	})
}

func TestDeliverSpacesRetriesAndContainsAPanic(t *testing.T) {
	d := newDesk(t, guard(t, memstore.New()))
	d.answer = failing("1", errDown)
	for attempt, most := range map[int]time.Duration{1: time.Second / 2, 3: 2 * time.Second, 99: 30 * time.Second} {
		if ack, delay := d.Deliver(t.Context(), "1", attempt); ack || delay < most/2 || delay > most {
			t.Errorf("attempt %d: %v, %v", attempt, ack, delay)
		}
	}
	d.answer = func(context.Context, string) error { panic("a bug") }
	if ack, delay := d.Deliver(t.Context(), "1", 1); ack || delay < 15*time.Second {
		t.Errorf("with nowhere to put it: %v, %v", ack, delay)
	}
	d.answer = nil
	d.expect("1", "11111", "+")
}

func TestAStopGivesTheHandlerItsGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDesk(t, guard(t, memstore.New()))
		ctx, stop := context.WithCancel(t.Context())
		d.answer = func(ctx context.Context, _ string) error {
			stop()
			<-ctx.Done()
			return ctx.Err()
		}
		began := time.Now()
		if ack, _ := d.Deliver(ctx, "1", 1); ack || time.Since(began) != 20*time.Second {
			t.Errorf("got %v after %v", ack, time.Since(began))
		}
	})
}

func TestNewNamesWhatIsWrong(t *testing.T) {
	for want, opts := range map[string][]consumer.Option{
		"transactions": {consumer.InTx()},
		"OnDoubt":      {consumer.Eager(false), consumer.OnDoubt(onceward.Hold)},
		"backoff":      {consumer.Backoff(0, 0)},
		"dead-letter":  {consumer.DeadLetter(func(context.Context, int, error) error { return nil })},
	} {
		_, err := consumer.New(guard(t, memstore.New()), "n", strings.ToLower, failing("", nil), opts...)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
