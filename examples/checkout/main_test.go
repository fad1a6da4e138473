package main

import (
	"context"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/store/memstore"
)

func TestMain(m *testing.M) {
	if isShop() {
		main()
	}
	m.Run()
}

func TestItPrintsWhatTheGuideShows(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for a lease and a timeout")
	}
	guide, err := os.ReadFile("../../docs/flows.md")
	if err != nil {
		t.Fatal(err)
	}
	_, want, _ := strings.Cut(string(guide), "```text\n")
	want, _, _ = strings.Cut(want, "```")

	var out strings.Builder
	if err := run(log.New(&out, "", 0)); err != nil {
		t.Fatal(err)
	}
	// A busy machine can repeat a look-up or a refund. A second charge would have another id.
	got := strings.Join(slices.Compact(slices.Collect(strings.Lines(out.String()))), "")
	if got != want {
		t.Errorf("it printed\n%s\nand the guide has\n%s", got, want)
	}
}

func TestAChargeThatIsStillOnItsWay(t *testing.T) {
	for name, c := range map[string]struct {
		age     time.Duration
		want    func(error) bool
		charges int
	}{
		"is waited for":        {time.Second, func(err error) bool { return errors.Is(err, onceward.ErrInDoubt) }, 1},
		"is cancelled at last": {time.Hour, onceward.IsPermanent, 0},
	} {
		t.Run(name, func(t *testing.T) {
			provider := newProvider(log.New(io.Discard, "", 0))
			server := httptest.NewServer(provider.handler())
			defer server.Close()
			s := &shop{payments: &payments{url: server.URL, client: server.Client()}}
			g, err := onceward.New(memstore.New())
			if err != nil {
				t.Fatal(err)
			}
			defer g.Shutdown(t.Context())

			// charge gives up as soon as its request is in the provider's queue.
			charge := func(ctx context.Context) (Charge, error) {
				ctx, giveUp := context.WithCancel(ctx)
				defer giveUp()
				go func() {
					provider.queue <- <-provider.queue
					giveUp()
				}()
				return s.payments.charge(ctx, onceward.CallFrom(ctx).ProviderKey(), Order{ID: "order-1"})
			}
			policy := onceward.Reconcile(func(ctx context.Context, doubted onceward.Entry) (onceward.Verdict, error) {
				doubted.Age = c.age
				return s.findCharge(ctx, doubted)
			})
			for range 2 {
				_, err = onceward.Do(t.Context(), g, "charge", "order-1", charge, onceward.OnDoubt(policy))
			}
			provider.printLedger()
			if !c.want(err) || len(provider.ledger) != c.charges {
				t.Errorf("the call gave %v, and the ledger has %v", err, provider.ledger)
			}
		})
	}
}
