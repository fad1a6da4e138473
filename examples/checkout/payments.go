package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/onceward/onceward"
)

// A Charge is the provider's record of a payment.
type Charge struct {
	ID, Reference string
	Order         Order
	Refunded      bool
}

var errNoCharge = errors.New("the provider has no such charge")

// payments is the shop's client for the provider.
type payments struct {
	url    string
	client *http.Client
}

func newPayments(url string) *payments {
	return &payments{url: url, client: &http.Client{Timeout: 2 * time.Second}}
}

func (p *payments) charge(ctx context.Context, reference string, o Order) (Charge, error) {
	return p.call(ctx, http.MethodPost, "/charges/"+reference, o)
}

func (p *payments) find(ctx context.Context, reference string) (Charge, error) {
	return p.call(ctx, http.MethodGet, "/charges/"+reference, nil)
}

// cancel has the provider refuse this reference from now on. It fails if the charge has been made.
func (p *payments) cancel(ctx context.Context, reference string) error {
	_, err := p.call(ctx, http.MethodPost, "/charges/"+reference+"/cancel", nil)
	return err
}

func (p *payments) refund(ctx context.Context, c Charge) error {
	_, err := p.call(ctx, http.MethodPost, "/charges/"+c.Reference+"/refund", nil)
	return err
}

func (p *payments) call(ctx context.Context, method, path string, body any) (c Charge, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return c, err
	}
	req, err := http.NewRequestWithContext(ctx, method, p.url+path, bytes.NewReader(data))
	if err != nil {
		return c, err
	}
	resp, err := p.client.Do(req)
	if err != nil {
		return c, err // Onceward takes a timeout or a dropped connection for doubt
	}
	defer func() { _ = resp.Body.Close() }()

	switch resp.StatusCode {
	case http.StatusOK:
		err = json.NewDecoder(resp.Body).Decode(&c)
		return c, onceward.InDoubt(err) // an answer that cannot be read may be that of a success
	case http.StatusNotFound:
		return c, errNoCharge
	case http.StatusPaymentRequired:
		return c, onceward.Permanent(errors.New("the payment was declined"))
	default: // a plain error would say that nothing happened, which a gateway's 502 does not prove
		return c, onceward.InDoubt(fmt.Errorf("the provider answered %s", resp.Status))
	}
}
