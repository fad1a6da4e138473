package onceotel_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/outbox"
)

type shop struct {
	process
	receipts *outbox.Outbox[string]
	checkout *flow.Flow[string, string]
	bank     func(context.Context) error
}

func openShop(t *testing.T, p process, bank func(context.Context) error) *shop {
	s := &shop{process: p, bank: bank}
	s.receipts = must(outbox.Open(t.Context(), p.guard, "receipts", func(ctx context.Context, _ string) error {
		p.work(ctx, "send mail")
		return nil
	}))
	t.Cleanup(func() { s.receipts.Close() })
	s.checkout = must(flow.Open(t.Context(), p.guard, "checkout", s.run))
	t.Cleanup(func() { s.checkout.Close() })
	return s
}

func (s *shop) run(ctx context.Context, order string) (string, error) {
	_, err := flow.Step(ctx, "reserve", func(ctx context.Context) (bool, error) {
		s.work(ctx, "take stock")
		return true, nil
	}, flow.Undo(func(ctx context.Context, _ bool) error {
		s.work(ctx, "return stock")
		return nil
	}))
	if err != nil {
		return "", err
	}
	_, err = flow.Step(ctx, "charge", func(ctx context.Context) (bool, error) {
		s.work(ctx, "call bank")
		return true, s.bank(ctx)
	})
	if err != nil {
		return "", err
	}
	return flow.Step(ctx, "confirm", func(ctx context.Context) (string, error) { return s.receipts.Post(ctx, order) }, flow.InTx())
}

// order sends one request, through a layer that makes a span as otelhttp does.
func (s *shop) order(t *testing.T) {
	guarded := must(oncehttp.Middleware(s.guard))(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.checkout.Start(r.Context(), "order-1", "tea"); err != nil {
			t.Error(err)
		}
		w.WriteHeader(http.StatusAccepted)
	}))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, span := s.tracer.Start(r.Context(), "POST /orders")
		defer span.End()
		guarded.ServeHTTP(w, r.WithContext(ctx))
	}))
	defer server.Close()
	req := must(http.NewRequest(http.MethodPost, "http://shop.example/orders", nil))
	req.URL.Host = server.Listener.Addr().String()
	req.Header.Set("Idempotency-Key", "4f0c2a6e-order-1")
	resp := must(server.Client().Do(req))
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusAccepted {
		t.Fatal(resp.Status)
	}
}

func (s *shop) finish(t *testing.T) {
	check(t, s.checkout.Drain(t.Context()))
	check(t, s.receipts.Drain(t.Context()))
}

func TestTheWholeTreeOfACheckoutAcrossARestart(t *testing.T) {
	file, exporter := filepath.Join(t.TempDir(), "shop.db"), tracetest.NewInMemoryExporter()
	charging := make(chan struct{})
	first := openShop(t, startProcess(t, file, exporter), func(ctx context.Context) error {
		close(charging)
		<-ctx.Done()
		return onceward.NotDone(ctx.Err())
	})
	first.order(t)
	<-charging
	now, cancel := context.WithCancel(t.Context())
	cancel()
	first.checkout.Shutdown(now)
	check(t, errors.Join(first.receipts.Close(), first.store.Close()))

	second := openShop(t, startProcess(t, file, exporter), func(context.Context) error { return nil })
	second.finish(t)
	second.order(t)
	wantTree(t, exporter, `
POST /orders
  onceward http attempt=1 outcome=ran
    <- onceward flow:checkout attempt=1 outcome=later ERROR
         onceward step:reserve attempt=1 outcome=ran
           take stock
         onceward step:charge attempt=1 outcome=released ERROR
           call bank
    <- onceward flow:checkout attempt=2 outcome=done
         onceward step:reserve attempt=0 outcome=replayed
         onceward step:charge attempt=1 outcome=ran
           call bank
         onceward step:confirm attempt=1 outcome=ran
           <- onceward outbox:receipts attempt=1 outcome=done
                send mail
POST /orders
  onceward http attempt=0 outcome=replayed
`)
}

func TestUndosNestUnderTheAttemptOfARun(t *testing.T) {
	exporter := tracetest.NewInMemoryExporter()
	p := startProcess(t, filepath.Join(t.TempDir(), "shop.db"), exporter)
	s := openShop(t, p, func(context.Context) error { return onceward.Permanent(errors.New("declined")) })
	ctx, span := p.tracer.Start(t.Context(), "buy")
	if _, err := s.checkout.Run(ctx, "order-1", "tea"); !onceward.IsPermanent(err) {
		t.Fatal(err)
	}
	span.End()
	s.finish(t)
	wantTree(t, exporter, `
buy
  <- onceward flow:checkout attempt=1 outcome=done
       onceward step:reserve attempt=1 outcome=ran
         take stock
       onceward step:charge attempt=1 outcome=ran ERROR
         call bank
       onceward abort attempt=1 outcome=ran
       onceward undo:reserve attempt=1 outcome=ran
         return stock
`)
}
