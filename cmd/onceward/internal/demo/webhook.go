package demo

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/backoff"
	"github.com/onceward/onceward/internal/signature"
)

const (
	hookPath, hookSender = "/hooks/stripe", "stripe"
	// Outages recur, so that a visitor who comes late to the console still sees one.
	downFor, upFor = 20 * time.Second, 40 * time.Second
)

// A billingAPI takes Stripe's webhooks, unless it is down.
type billingAPI struct {
	secret   string
	verifier *signature.Verifier
	down     atomic.Bool
	received chan string // the ids of the events that it has taken
}

func newBillingAPI() (*billingAPI, error) {
	b := &billingAPI{secret: "whsec_" + rand.Text(), received: make(chan string)}
	var err error
	b.verifier, err = signature.New(signature.Named(hookSender), []string{b.secret})
	return b, err
}

func (b *billingAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxOrderBytes))
	switch {
	case b.down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case err != nil || b.verifier.Verify(r, body, time.Now()) != nil:
		w.WriteHeader(http.StatusBadRequest)
	default:
		select {
		case b.received <- b.verifier.ID(r, body):
		case <-r.Context().Done():
		case <-time.After(time.Second): // the demo is stopping
		}
	}
}

// showWebhooks has a webhook arrive in each outage of the billing API, until ctx ends. It prints
// only the first, so that the commands to try stay on the screen.
func showWebhooks(ctx context.Context, w io.Writer, b *billingAPI, front *url.URL) error {
	for n := 1; ; n, w = n+1, io.Discard {
		err := b.outage(ctx, w, front, fmt.Sprintf("evt_%d", n), func() { backoff.Sleep(ctx, downFor) })
		if ctx.Err() == nil && err != nil {
			return fmt.Errorf("the webhook: %w", err)
		}
		if !backoff.Sleep(ctx, upFor) {
			return nil
		}
	}
}

// outage takes the API down, sends the event, and brings the API back once wait returns.
func (b *billingAPI) outage(ctx context.Context, w io.Writer, front *url.URL, id string, wait func()) error {
	say := func(format string, args ...any) {
		_, _ = fmt.Fprintf(w, "  %s  %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...)) // the demo goes on unwatched
	}
	b.down.Store(true)
	say("The billing API is down, and answers 503.")
	if err := b.sendEvent(ctx, front, id); err != nil {
		return err
	}
	say("A signed webhook, %s, arrives. The proxy checks it, keeps it, and answers 200.", id)
	wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	b.down.Store(false)
	say("The billing API is back.")
	select {
	case got := <-b.received:
		say("The proxy has delivered %s, and the API has verified its signature.", got)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// sendEvent plays Stripe's part.
func (b *billingAPI) sendEvent(ctx context.Context, front *url.URL, id string) error {
	body := fmt.Appendf(nil, `{"id":%q,"type":"invoice.paid"}`, id)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, front.JoinPath(hookPath).String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	b.verifier.Sign(req, body, time.Now())
	return exchange(&http.Client{Transport: newTransport()}, req, http.StatusOK, nil)
}
