package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	orderCount = 12
	maxTries   = 5
)

// A round is what came of placing the orders once.
type round struct {
	retries int
	// copies is how many times the API has each order, by its own account.
	copies [orderCount]int
}

// placeOrders sends each order to front until it is answered, and then asks the
// API what it has.
func placeOrders(ctx context.Context, front, api *url.URL) (round, error) {
	client := &http.Client{Transport: newTransport(), Timeout: 30 * time.Second}
	var r round
	for n := range orderCount {
		err := place(ctx, client, front, n)
		for try := 1; err != nil && try < maxTries; try++ {
			r.retries++
			err = place(ctx, client, front, n)
		}
		if err != nil {
			return round{}, fmt.Errorf("placing order %d: %w", n+1, err)
		}
	}
	counts, err := countOrders(ctx, client, api)
	if err != nil {
		return round{}, fmt.Errorf("counting the orders: %w", err)
	}
	for n := range r.copies {
		r.copies[n] = counts[item(n)]
	}
	return r, nil
}

func item(n int) string { return fmt.Sprintf("book %d", n+1) }

func place(ctx context.Context, client *http.Client, front *url.URL, n int) error {
	body := strings.NewReader(fmt.Sprintf(`{"item":%q}`, item(n)))
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, front.JoinPath("orders").String(), body)
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", fmt.Sprintf("order-%d", n+1))
	return exchange(client, req, http.StatusCreated, new(order))
}

func countOrders(ctx context.Context, client *http.Client, api *url.URL) (map[string]int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, api.JoinPath("orders").String(), http.NoBody)
	if err != nil {
		return nil, err
	}
	var orders []order
	if err := exchange(client, req, http.StatusOK, &orders); err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, o := range orders {
		counts[o.Item]++
	}
	return counts, nil
}

func exchange(client *http.Client, req *http.Request, status int, answer any) error {
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != status {
		return fmt.Errorf("the answer was %s", resp.Status)
	}
	if answer == nil {
		return nil
	}
	return json.NewDecoder(resp.Body).Decode(answer)
}
