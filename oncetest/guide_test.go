package oncetest_test

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/oncetest"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/sqlitestore"
	"github.com/onceward/onceward/store/sqlstore"
)

func TestTheGuidesSamplesAreInThisFile(t *testing.T) {
	guide, err := os.ReadFile("../docs/testing.md")
	must(t, err)
	source, err := os.ReadFile("guide_test.go")
	must(t, err)
	samples := regexp.MustCompile("(?s)```go(.*?)```").FindAllStringSubmatch(string(guide), -1)
	if len(samples) == 0 {
		t.Fatal("the guide has no samples")
	}
	for _, sample := range samples {
		if !strings.Contains(string(source), sample[1]) {
			t.Errorf("this sample is not run:%s", sample[1])
		}
	}
}

type (
	Order struct {
		ID    string
		Cents int64
	}
	Receipt struct{ ID string }
)

type fakeBank struct{ charges, refunds atomic.Int64 }

func (b *fakeBank) Charge(context.Context) (Receipt, error) {
	b.charges.Add(1)
	return Receipt{ID: "ch_1"}, nil
}

func (b *fakeBank) FindCharge(context.Context, onceward.Entry) (onceward.Verdict, error) {
	if b.charges.Load() == 0 {
		return onceward.DidNotHappen(), nil
	}
	return onceward.Happened(Receipt{ID: "ch_1"}), nil
}

func TestPaymentSurvivesCrashes(t *testing.T) {
	oncetest.EachCrash(t, func(t *testing.T, crash *oncetest.Crash) {
		// The store and the bank outlast the crash. They are new for each point.
		store, bank := memstore.New(), &fakeBank{}

		// This function is your process. After a crash it is called again, with a new Guard.
		receipt, err := oncetest.Run(crash, store, func(ctx context.Context, g *onceward.Guard) (Receipt, error) {
			return onceward.Do(ctx, g, "charge", "order-1", bank.Charge, onceward.OnDoubt(onceward.Reconcile(bank.FindCharge)))
		})

		if n := bank.charges.Load(); err != nil || receipt.ID != "ch_1" || n != 1 {
			t.Errorf("got %v and %v, after %d charges", receipt, err, n)
		}
	})
}

func (b *fakeBank) Refund(context.Context, Receipt) error {
	b.refunds.Add(1)
	return nil
}

func (b *fakeBank) FindRefund(context.Context, onceward.Entry) (onceward.Verdict, error) {
	if b.refunds.Load() == 0 {
		return onceward.DidNotHappen(), nil
	}
	return onceward.Happened(struct{}{}), nil
}

var errSoldOut = errors.New("sold out")

func soldOutCheckout(bank *fakeBank) func(context.Context, Order) (Receipt, error) {
	return func(ctx context.Context, _ Order) (Receipt, error) {
		receipt, err := flow.Step(ctx, "charge", bank.Charge,
			flow.OnDoubt(onceward.Reconcile(bank.FindCharge)),
			flow.Undo(bank.Refund, flow.OnDoubt(onceward.Reconcile(bank.FindRefund))))
		if err != nil {
			return Receipt{}, err
		}
		_, err = flow.Step(ctx, "reserve", func(context.Context) (bool, error) {
			return false, onceward.Permanent(errSoldOut)
		}, flow.InTx())
		return receipt, err
	}
}

func newTestStore(t *testing.T) *sqlitestore.Store {
	store, err := sqlitestore.Open(t.Context(), filepath.Join(t.TempDir(), "shop.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

func TestCheckoutIsRefunded(t *testing.T) {
	oncetest.EachCrash(t, func(t *testing.T, crash *oncetest.Crash) {
		bank := &fakeBank{}
		_, err := oncetest.Run(crash, newTestStore(t), func(ctx context.Context, g *onceward.Guard) (Receipt, error) {
			checkout, err := flow.Open(ctx, g, "checkout", soldOutCheckout(bank))
			if err != nil {
				return Receipt{}, err
			}
			defer checkout.Close()
			return checkout.Run(ctx, "order-1", Order{ID: "order-1", Cents: 500})
		})

		if charges, refunds := bank.charges.Load(), bank.refunds.Load(); !errors.Is(err, errSoldOut) || charges != 1 || refunds != 1 {
			t.Errorf("got %v, after %d charges and %d refunds", err, charges, refunds)
		}
	})
}

func TestDoubtIsNotChargedAgain(t *testing.T) {
	g, err := onceward.New(memstore.New())
	if err != nil {
		t.Fatal(err)
	}
	oncetest.SeedDoubt(t, g, "charge", "order-1")

	bank := &fakeBank{}
	_, err = onceward.Do(t.Context(), g, "charge", "order-1", bank.Charge)
	if n := bank.charges.Load(); !errors.Is(err, onceward.ErrInDoubt) || n != 0 {
		t.Errorf("got %v, after %d charges", err, n)
	}
}

func TestLostCommitIsReplayed(t *testing.T) {
	g, err := onceward.New(oncetest.LoseReply(t, newTestStore(t), "the commit of place"))
	if err != nil {
		t.Fatal(err)
	}
	runs := 0
	place := func(context.Context, *sql.Tx) (int, error) {
		runs++
		return runs, nil
	}

	if _, err := sqlstore.DoTx(t.Context(), g, "place", "order-1", place); !errors.Is(err, onceward.ErrCommit) {
		t.Fatalf("the first call gave %v", err)
	}
	if _, err := sqlstore.DoTx(t.Context(), g, "place", "order-1", place); err != nil || runs != 1 {
		t.Errorf("the retry gave %v, after %d runs", err, runs)
	}
}
