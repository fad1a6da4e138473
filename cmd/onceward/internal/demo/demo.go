// Package demo shows what retries do to an API, without the proxy and with it.
package demo

import (
	"context"
	"fmt"
	"io"
	"sync"
)

// Run places the same orders over a lossy link, without the proxy and then with
// it, and prints what the API counted. It fails if an order was doubled or lost
// behind the proxy.
func Run(ctx context.Context, w io.Writer) error {
	bare, err := play(ctx, false)
	if err != nil {
		return fmt.Errorf("without the proxy: %w", err)
	}
	guarded, err := play(ctx, true)
	if err != nil {
		return fmt.Errorf("with the proxy: %w", err)
	}
	return report(w, bare, guarded)
}

// play runs one round against a new API.
func play(ctx context.Context, guarded bool) (r round, err error) {
	err = withStage(func(s *stage) error {
		api, err := s.startHandler(newOrdersAPI())
		if err != nil {
			return err
		}
		target := api
		if guarded {
			front, err := s.startProxy(ctx, api)
			if err != nil {
				return err
			}
			target = front.url
		}
		link, err := s.startHandler(newLossyLink(target))
		if err != nil {
			return err
		}
		r, err = placeOrders(ctx, link, api)
		return err
	})
	return r, err
}

// Serve runs a new API behind the proxy until ctx ends, prints commands to try on it,
// and shows a webhook that outlasts an outage. program is how the user starts this program.
func Serve(ctx context.Context, w io.Writer, program string) error {
	return withStage(func(s *stage) error {
		billing, front, err := s.startShop(ctx)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintf(w, `
Your turn: an empty orders API is behind the proxy at %[1]s.
Run this twice. The second answer is the same order, with Idempotent-Replayed: true.

  curl -i %[1]s/orders -H 'Idempotency-Key: my-order' -H 'Content-Type: application/json' -d '{"item":"tea"}'

See the API's orders, and the keys that the proxy remembers:

  curl %[1]s/orders
  %[2]s keys list --store "sqlite:%[3]s"

Watch live traffic, and settle what goes wrong, in the console: %[4]s

Ctrl-C stops the demo and removes its files.

Meanwhile, a webhook comes at a bad time. Search the console for evt_ to follow it, or the one of each later minute.

`, front.url, program, front.file, front.console)
		if err != nil {
			return err
		}
		ctx, stop := context.WithCancel(ctx)
		var traffic sync.WaitGroup
		defer traffic.Wait()
		defer stop()
		traffic.Go(func() { sendTraffic(ctx, front.url) })
		return showWebhooks(ctx, w, billing, front.url)
	})
}
