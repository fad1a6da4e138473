package oncetest_test

import (
	"context"
	"database/sql"
	"errors"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncetest"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/sqlstore"
)

func TestSeedDoubt(t *testing.T) {
	g, digest := newGuard(t, memstore.New()), onceward.Fingerprint([]byte("digest"))
	oncetest.SeedDoubt(t, g, "charge", "order", digest)
	var l ledger
	if _, err := onceward.Do(t.Context(), g, "charge", "order", l.act("charge"), digest); !errors.Is(err, onceward.ErrInDoubt) {
		t.Errorf("the call gave %v", err)
	}
	e, err := g.Get(t.Context(), "charge", "order")
	must(t, err)
	must(t, g.Resolve(t.Context(), e, onceward.Happened("by hand")))
	if got, err := onceward.Do(t.Context(), g, "charge", "order", l.act("charge"), digest); got != "by hand" || err != nil {
		t.Errorf("the call gave %q and %v", got, err)
	}
	l.want(t)
}

func TestSeedDoubtNeedsANewKey(t *testing.T) {
	wantFailure(t, func(t *testing.T) {
		g := newGuard(t, memstore.New())
		oncetest.SeedDoubt(t, g, "charge", "order")
		oncetest.SeedDoubt(t, g, "charge", "order")
	}, "", "is in-doubt already")
}

func TestSeedDoubtRefusesATransaction(t *testing.T) {
	wantFailure(t, func(t *testing.T) {
		oncetest.SeedDoubt(t, newGuard(t, openShop(t)), "place", "order", onceward.InTx())
	}, "", "is not in doubt")
}

func TestLoseReplyOfAClaim(t *testing.T) {
	g := newGuard(t, oncetest.LoseReply(t, memstore.New(), "the claim of charge"))
	var l ledger
	if _, err := onceward.Do(t.Context(), g, "charge", "order", l.act("charge")); !errors.Is(err, onceward.ErrUnavailable) || g.SupportsTx() {
		t.Errorf("the call gave %v; transactions: %v", err, g.SupportsTx())
	}
	_, err := onceward.Do(t.Context(), g, "charge", "order", l.act("charge"))
	must(t, err)
	l.want(t, "charge")
}

func TestLoseReplyInATransaction(t *testing.T) {
	for write, want := range map[string]struct {
		err    error
		orders int
	}{"the claim of place": {onceward.ErrUnavailable, 0}, "the commit of place": {onceward.ErrCommit, 1}} {
		store := openShop(t)
		g := newGuard(t, oncetest.LoseReply(t, store, write))
		place := func() error {
			_, err := sqlstore.DoTx(t.Context(), g, "place", "order", func(ctx context.Context, tx *sql.Tx) (string, error) {
				_, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES ('order')`)
				return "", err
			})
			return err
		}
		if err := place(); !errors.Is(err, want.err) {
			t.Errorf("%s: the call gave %v, want %v", write, err, want.err)
		}
		wantOrders(t, store, want.orders)
		must(t, place())
		wantOrders(t, store, 1)
	}
}

func TestLoseReplyOfAPost(t *testing.T) {
	g := newGuard(t, oncetest.LoseReply(t, openShop(t), "the post of an event in orders #2"))
	box, err := outbox.Open[string](t.Context(), g, "orders", nil, outbox.Paused())
	must(t, err)
	defer box.Close()
	_, err = box.Post(t.Context(), "first")
	must(t, err)
	id, err := box.Post(t.Context(), "second")
	if !errors.Is(err, onceward.ErrInDoubt) {
		t.Errorf("the post gave %v", err)
	}
	if e, err := box.Get(t.Context(), id); e.State != outbox.StatePending {
		t.Errorf("the event is not stored: %v", err)
	}
}

func TestAReplyThatIsNeverLostFails(t *testing.T) {
	wantFailure(t, func(t *testing.T) {
		g := newGuard(t, oncetest.LoseReply(t, memstore.New(), "the commit of charge"))
		_, _ = onceward.Do(t.Context(), g, "charge", "order", new(ledger).act("charge"))
	}, "", "no reply was lost", "the result of charge")
}
