package oncetest_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/oncetest"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/sqlstore"
)

func TestAProcessStopsAtItsPoint(t *testing.T) {
	got := map[string]string{}
	oncetest.EachCrash(t, func(t *testing.T, crash *oncetest.Crash) {
		var l ledger
		_, err := oncetest.Run(crash, memstore.New(), func(ctx context.Context, g *onceward.Guard) (string, error) {
			l.add("start")
			defer l.add("end")
			return onceward.Do(ctx, g, "charge", "order", l.act("charge"), onceward.Wait(0))
		})
		got[pointOf(t)] = fmt.Sprint(l.all(), " in doubt: ", errors.Is(err, onceward.ErrInDoubt))
	})
	want := map[string]string{
		"":                            "[start charge end] in doubt: false",
		"before the claim of charge":  "[start start charge end] in doubt: false",
		"after the claim of charge":   "[start start end] in doubt: true",
		"before the result of charge": "[start charge start end] in doubt: true",
		"after the result of charge":  "[start charge start end] in doubt: false",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheRestartCrashesToo(t *testing.T) {
	starts := map[string]int{}
	oncetest.EachCrashTwice(t, func(t *testing.T, crash *oncetest.Crash) {
		var l ledger
		_, err := oncetest.Run(crash, memstore.New(), func(ctx context.Context, g *onceward.Guard) (string, error) {
			starts[pointOf(t)]++
			return onceward.Do(ctx, g, "charge", "order", l.act("charge"), onceward.OnDoubt(l.reconcile("charge")))
		})
		must(t, err)
		l.want(t, "charge")
	})
	if got := starts["after the claim of charge/after the claim of charge #2"]; got != 3 {
		t.Errorf("two crashes made %d starts, want 3; all: %v", got, starts)
	}
}

func TestTheStoreIsLeftInDoubt(t *testing.T) {
	oncetest.CrashAt(t, "after the claim of charge", func(t *testing.T, crash *oncetest.Crash) {
		store := memstore.New()
		_, _ = oncetest.Run(crash, store, func(ctx context.Context, g *onceward.Guard) (string, error) {
			return onceward.Do(ctx, g, "charge", "order", new(ledger).act("charge"), onceward.Note("for Ann"))
		}, onceward.ExpireDoubt(10*time.Minute))
		e, err := newGuard(t, store).Get(t.Context(), "charge", "order")
		must(t, err)
		if e.State != onceward.StateInDoubt || e.Note != "for Ann" || e.ExpiresIn == 0 || e.ExpiresIn > 10*time.Minute {
			t.Errorf("the key is %+v", e)
		}
	})
}

func TestARestartWaitsForWorkUnderWay(t *testing.T) {
	oncetest.CrashAt(t, "before the claim of quick", func(t *testing.T, crash *oncetest.Crash) {
		var l ledger
		_, err := oncetest.Run(crash, memstore.New(), func(ctx context.Context, g *onceward.Guard) (string, error) {
			var slow sync.WaitGroup
			defer slow.Wait()
			begun := make(chan struct{})
			tell := sync.OnceFunc(func() { close(begun) })
			slow.Go(func() {
				defer tell()
				_, _ = onceward.Do(ctx, g, "slow", "order", func(ctx context.Context) (string, error) {
					tell()
					time.Sleep(50 * time.Millisecond)
					return l.act("slow")(ctx)
				}, onceward.OnDoubt(l.reconcile("slow")))
			})
			<-begun
			return onceward.Do(ctx, g, "quick", "order", l.act("quick"))
		})
		must(t, err)
		l.want(t, "slow", "quick")
	})
}

func TestTransactionsAndTheirEvents(t *testing.T) {
	var points []string
	oncetest.EachCrash(t, func(t *testing.T, crash *oncetest.Crash) {
		store := openShop(t)
		var l ledger
		_, err := oncetest.Run(crash, store, func(ctx context.Context, g *onceward.Guard) (string, error) {
			box, err := outbox.Open(ctx, g, "orders", func(_ context.Context, id string) error {
				l.add(id)
				return nil
			})
			if err != nil {
				return "", err
			}
			defer box.Close()
			_, err = sqlstore.DoTx(ctx, g, "place", "order", func(ctx context.Context, tx *sql.Tx) (string, error) {
				if _, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES ('order')`); err != nil {
					return "", err
				}
				return box.Post(ctx, "order")
			}, onceward.Isolation(sql.LevelSerializable))
			return "", errors.Join(err, box.Drain(ctx))
		})
		must(t, err)
		wantOrders(t, store, 1)
		overtaken := pointOf(t) == "after the commit of place" && len(l.all()) > 1 // the outbox can find the event before the commit's reply comes
		if overtaken || pointOf(t) == "before the removal of an event in orders" {
			l.want(t, "order", "order")
		} else {
			l.want(t, "order")
		}
		points = append(points, pointOf(t))
	})
	for _, want := range []string{"after the claim of place", "before the commit of place", "after the claim of an event in orders"} {
		if !slices.Contains(points, want) {
			t.Errorf("%q is not among %q", want, points)
		}
	}
}

func checkout(l *ledger, policy func(effect string) onceward.Policy) func(context.Context, string) (string, error) {
	return func(ctx context.Context, _ string) (string, error) {
		if _, err := flow.Step(ctx, "charge", l.act("charge"), flow.OnDoubt(policy("charge"))); err != nil {
			return "", err
		}
		return flow.Step(ctx, "save", func(ctx context.Context) (string, error) {
			_, err := sqlstore.TxFrom(ctx).ExecContext(ctx, `INSERT INTO orders VALUES ('order')`)
			return "saved", err
		}, flow.InTx())
	}
}

func TestAFlowBehindHTTP(t *testing.T) {
	oncetest.EachCrash(t, func(t *testing.T, crash *oncetest.Crash) {
		store := openShop(t)
		var l ledger
		answer, err := oncetest.Run(crash, store, func(ctx context.Context, g *onceward.Guard) (string, error) {
			once, err := oncehttp.Middleware(g, oncehttp.Name("shop"))
			if err != nil {
				return "", err
			}
			f, err := flow.Open(ctx, g, "checkout", checkout(&l, l.reconcile))
			if err != nil {
				return "", err
			}
			defer f.Close()
			request, w := httptest.NewRequestWithContext(ctx, http.MethodPost, "/orders", nil), httptest.NewRecorder()
			request.Header.Set("Idempotency-Key", "order")
			request.Header.Set("Authorization", "Bearer ann")
			once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				result, err := f.Run(r.Context(), "order", "")
				fmt.Fprint(w, result, " ", err)
			})).ServeHTTP(w, request)
			return w.Body.String(), f.Drain(ctx)
		})
		must(t, err)
		if point := pointOf(t); point == "after the claim of shop" || point == "before the handover of shop" {
			if !strings.Contains(answer, "outcome-unknown") { // nothing yet shows that the handler only runs a flow
				t.Errorf("the answer is %q", answer)
			}
			l.want(t)
			return
		}
		if answer != "saved <nil>" {
			t.Errorf("the answer is %q", answer)
		}
		l.want(t, "charge")
		wantOrders(t, store, 1)
	})
}

func TestCrashAtLeavesAStepInDoubt(t *testing.T) {
	for point, effects := range map[string][]string{"after the claim of step charge": nil, "before the result of step charge": {"charge"}} {
		oncetest.CrashAt(t, point, func(t *testing.T, crash *oncetest.Crash) {
			var l ledger
			_, err := oncetest.Run(crash, openShop(t), func(ctx context.Context, g *onceward.Guard) (string, error) {
				f, err := flow.Open(ctx, g, "checkout", checkout(&l, func(string) onceward.Policy { return onceward.Hold }))
				if err != nil {
					return "", err
				}
				defer f.Close()
				return f.Run(ctx, "order", "")
			})
			if !errors.Is(err, flow.ErrPending) || !errors.Is(err, onceward.ErrInDoubt) {
				t.Errorf("%s: the error is %v", point, err)
			}
			l.want(t, effects...)
		})
	}
}

func chargesTwice(t *testing.T) {
	oncetest.EachCrash(t, func(t *testing.T, crash *oncetest.Crash) {
		var l ledger
		_, err := oncetest.Run(crash, memstore.New(), func(ctx context.Context, g *onceward.Guard) (string, error) {
			return onceward.Do(ctx, g, "charge", "order", l.act("charge"), onceward.OnDoubt(onceward.Rerun))
		})
		must(t, err)
		l.want(t, "charge")
	})
}

func TestAFailureNamesItsPoint(t *testing.T) {
	out := wantFailure(t, chargesTwice, "", "--- FAIL: "+t.Name()+"/before_the_result_of_charge", `["charge" "charge"]`)
	if strings.Count(out, "--- FAIL: "+t.Name()+"/") != 1 {
		t.Errorf("other points failed too:\n%s", out)
	}
}

func TestOnePointCanBeRunAlone(t *testing.T) {
	wantFailure(t, chargesTwice, "/before_the_result_of_charge", `["charge" "charge"]`)
}

func TestAPointThatNeverComesFails(t *testing.T) {
	wantFailure(t, func(t *testing.T) {
		oncetest.CrashAt(t, "after the claim of chrage", func(_ *testing.T, crash *oncetest.Crash) {
			_, _ = oncetest.Run(crash, memstore.New(), func(ctx context.Context, g *onceward.Guard) (string, error) {
				return onceward.Do(ctx, g, "charge", "order", new(ledger).act("charge"))
			})
		})
	}, "", "nothing crashed", "after the claim of charge\n")
}

func TestATestWithNoPointFails(t *testing.T) {
	wantFailure(t, func(t *testing.T) { oncetest.EachCrash(t, func(*testing.T, *oncetest.Crash) {}) }, "", "there is no point to crash at")
}

func TestFatalInAProcessFails(t *testing.T) {
	wantFailure(t, func(t *testing.T) {
		oncetest.EachCrash(t, func(t *testing.T, crash *oncetest.Crash) {
			_, _ = oncetest.Run(crash, memstore.New(), func(context.Context, *onceward.Guard) (string, error) {
				must(t, errors.New("it broke"))
				return "", nil
			})
		})
	}, "", "it broke", "it must return its errors")
}
