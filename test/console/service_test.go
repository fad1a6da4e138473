package console

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/console"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/outbox"
	"github.com/onceward/onceward/test/connect"
)

// markup is in the service's keys and errors, and must stay text in every view.
const markup = `<img src=x onerror="document.title=1">`

// startService serves a shop's console under /ops/console/, to whoever the cookie "user" names.
// The shop has parked orders, a failed email, and calls of two functions in doubt.
func startService(t *testing.T, dsn string) (url string) {
	t.Helper()
	g, err := onceward.New(connect.PostgreSQL(t, dsn), onceward.Logger(slog.New(slog.DiscardHandler)))
	must(t, err)

	orders, err := flow.Open(t.Context(), g, "checkout", checkout, flow.Backoff(time.Hour, time.Hour))
	must(t, err)
	t.Cleanup(func() { must(t, orders.Close()) })
	for _, key := range []string{"order-1", "order-2", "order/3?" + markup} {
		must(t, orders.Start(t.Context(), key, key))
	}

	emails, err := outbox.Open(t.Context(), g, "emails", func(_ context.Context, to string) error {
		return onceward.Permanent(fmt.Errorf("no mailbox %s", to))
	})
	must(t, err)
	t.Cleanup(func() { must(t, emails.Close()) })
	_, err = emails.Post(t.Context(), markup, outbox.ID("welcome-1"))
	must(t, err)

	for _, name := range []string{"invoice", "refund"} {
		_, err = onceward.Do(t.Context(), g, name, "call-1", func(context.Context) (int, error) { return 0, context.DeadlineExceeded })
		if !errors.Is(err, onceward.ErrInDoubt) {
			t.Fatalf("%s is not in doubt: %v", name, err)
		}
	}

	ops, err := console.New(g, console.Authorize(func(r *http.Request) (console.User, bool) {
		cookie, err := r.Cookie("user")
		if err != nil {
			return console.User{}, false
		}
		return console.User{Name: cookie.Value, ReadOnly: cookie.Value == "viewer"}, true
	}))
	must(t, err)
	t.Cleanup(func() { must(t, ops.Close()) })
	mux := http.NewServeMux()
	mux.Handle("/ops/console/", ops)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server.URL + "/ops/console/"
}

// checkout stops at its second step, which is in doubt.
func checkout(ctx context.Context, order string) (string, error) {
	_, err := flow.Step(ctx, "reserve", func(context.Context) (string, error) { return order, nil })
	if err != nil {
		return "", err
	}
	charge, err := flow.Step(ctx, "charge", func(context.Context) (string, error) {
		return "", onceward.InDoubt(errors.New("the provider timed out"))
	})
	if err != nil {
		return "", err
	}
	return flow.Step(ctx, "ship", func(context.Context) (string, error) { return charge, nil })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
