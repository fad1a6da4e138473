package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/store/memstore"
)

func TestTheOutermostMarkDecides(t *testing.T) {
	never := onceward.Permanent(errDown)
	for name, tc := range map[string]struct {
		err  error
		dead bool
		id   onceward.State
	}{
		"Permanent":                {never, true, onceward.StateAbsent},
		"NotDone around Permanent": {onceward.NotDone(never), false, onceward.StateAbsent},
		"InDoubt around Permanent": {onceward.InDoubt(never), false, onceward.StateInDoubt},
		"Permanent around NotDone": {onceward.Permanent(onceward.NotDone(errDown)), true, onceward.StateAbsent},
		"Permanent around timeout": {onceward.Permanent(context.DeadlineExceeded), true, onceward.StateInDoubt},
		"a refusal's cause":        {&onceward.RefusedError{Reason: onceward.ErrInDoubt, Cause: never}, false, onceward.StateAbsent},
	} {
		t.Run(name, func(t *testing.T) {
			g, dead := guard(t, memstore.New()), false
			d := newDesk(t, g, consumer.DeadLetter(func(context.Context, string, error) error { dead = true; return nil }))
			d.answer = failing("1", tc.err)
			ack, _ := d.Deliver(t.Context(), "1", 1)
			e, err := g.Get(t.Context(), "orders", "1")
			must(t, err)
			if ack != tc.dead || dead != tc.dead || e.State != tc.id {
				t.Errorf("acknowledged %v, dead-lettered %v, and the id is %v", ack, dead, e.State)
			}
		})
	}
}

func TestAProviderThatActsAndHangsUpLeavesTheIDInDoubt(t *testing.T) {
	var acts atomic.Int32
	provider := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		acts.Add(1)
		panic(http.ErrAbortHandler)
	}))
	defer provider.Close()
	d := newDesk(t, guard(t, memstore.New()), consumer.OnDoubt(onceward.Hold))
	d.answer = func(context.Context, string) error {
		resp, err := provider.Client().Post(provider.URL, "text/plain", strings.NewReader("charge"))
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}
	for range 2 {
		if err := d.Handle(t.Context(), "1"); !errors.Is(err, onceward.ErrInDoubt) || acts.Load() != 1 {
			t.Errorf("got %v, and the provider acted %d times", err, acts.Load())
		}
	}
}

func TestNoFunctionOfTheUsersEndsItsAdapter(t *testing.T) {
	for how, fault := range map[string]func(){"panic": func() { panic("a bug") }, "Goexit": runtime.Goexit} {
		for _, where := range []string{"id", "fingerprint", "reconcile", "handler", "dead letter"} {
			t.Run(fmt.Sprint(how, " in ", where), func(t *testing.T) {
				at := func(here string) {
					if here == where {
						fault()
					}
				}
				g := guard(t, memstore.New())
				earlier, err := g.Begin(t.Context(), "orders", "1")
				must(t, err)
				earlier.Doubt("a crash")
				c, err := consumer.New(g, "orders", func(id string) string { at("id"); return id },
					func(context.Context, string) error { at("handler"); return onceward.Permanent(errDown) },
					consumer.Fingerprint(func(string) []byte { at("fingerprint"); return nil }),
					consumer.OnDoubt(onceward.Reconcile(func(context.Context, onceward.Entry) (onceward.Verdict, error) {
						at("reconcile")
						return onceward.DidNotHappen(), nil
					})),
					consumer.DeadLetter(func(_ context.Context, _ string, cause error) error {
						at("dead letter")
						if !strings.HasPrefix(cause.Error(), "panic: ") {
							t.Errorf("the cause is %v", cause)
						}
						return nil
					}))
				must(t, err)
				if ack, _ := c.Deliver(t.Context(), "1", 1); ack != (where != "dead letter") {
					t.Errorf("acknowledged: %v", ack)
				}
			})
		}
	}
}

func TestAnIDFunctionIsAskedOnceForATry(t *testing.T) {
	ids := []string{"1"}
	next := func(string) (id string) { id, ids = ids[0], ids[1:]; return id }
	c, err := consumer.New(guard(t, memstore.New()), "orders", next, failing("1", errDown))
	must(t, err)
	if ack, _ := c.Deliver(t.Context(), "1", 1); ack {
		t.Error("a failure was acknowledged")
	}
}

func TestAnErrorThatIsANilPointerEndsNoAdapter(t *testing.T) {
	d := newDesk(t, guard(t, memstore.New()), consumer.SkipDuplicates(false))
	d.expect("1", "1", "+")
	d.answer = func(context.Context, string) error { return (*url.Error)(nil) }
	for _, id := range []string{"1", "2"} {
		if ack, _ := d.Deliver(t.Context(), id, 1); ack {
			t.Errorf("%s was acknowledged", id)
		}
	}
}

func TestTryTellsWaitingFromFailing(t *testing.T) {
	store := &link{Store: memstore.New()}
	g := guard(t, store)
	defer abandon(g)
	d := newDesk(t, g, consumer.OnDoubt(onceward.Hold))
	d.answer = failing("1", errDown)
	expect := func(when string, want bool) {
		t.Helper()
		if r := d.Try(t.Context(), "1", 1); r.Ack || r.Delay <= 0 || r.Waiting != want {
			t.Errorf("%s: %+v", when, r)
		}
	}
	expect("the handler fails", false)
	d.answer = failing("1", onceward.NotDone(onceward.ErrCommit))
	expect("a commit fails", false)
	elsewhere, err := g.Begin(t.Context(), "orders", "1")
	must(t, err)
	expect("a copy runs", true)
	elsewhere.Doubt("a crash")
	expect("the id is in doubt", true)
	store.cut.Store(true)
	expect("the store is down", true)
}
