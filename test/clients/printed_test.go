package clients_test

// These functions are the ones in docs/clients.md, letter for letter.

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
)

func chargeAndPayOut(ctx context.Context, provider, body string) (Receipt, error) {
	client := &http.Client{Transport: &oncehttp.Transport{}}
	call := onceward.CallFrom(ctx)
	for _, path := range []string{"/charges", "/payouts"} {
		keyed := oncehttp.WithKey(ctx, call.ProviderKey(path))
		req, err := http.NewRequestWithContext(keyed, http.MethodPost, provider+path, strings.NewReader(body))
		if err != nil {
			return Receipt{}, err
		}
		res, err := client.Do(req)
		if err != nil {
			return Receipt{}, err
		}
		_ = res.Body.Close()
		if res.StatusCode != http.StatusCreated {
			return Receipt{}, fmt.Errorf("%s: %s", path, res.Status)
		}
	}
	return Receipt{ID: call.ProviderKey()}, nil
}

func postWithRetries(ctx context.Context, url, key string, body []byte) (*http.Response, error) {
	client := retryablehttp.NewClient()
	client.HTTPClient.Transport = &oncehttp.Transport{MaxAttempts: 1}
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, url, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Idempotency-Key", key) // the order's id, a ProviderKey, or rand.Text()
	return client.Do(req)
}
