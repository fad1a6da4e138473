package formats

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/consumer"
	"github.com/onceward/onceward/oncehttp"
)

// century stands in for a lease or a TTL, so that nothing kept runs out.
const century = 100 * 365 * 24 * time.Hour

// A call makes one record in an empty store, and meets it in a kept one.
type call struct {
	name string
	send func(ctx context.Context, c *caller) (any, error)
	// A kept record answers with replay, or with an error that matches err.
	replay string
	err    error
}

var errDeclined = errors.New("card declined")

var calls = []call{
	{name: "result", send: do("order-1", nil), replay: "{7 paid}"},
	{name: "result with a TTL", send: do("order-2", nil, onceward.TTL(century), onceward.Note("a note")), replay: "{7 paid}"},
	{name: "key of any bytes", send: do("a:b %\x00\xff{é}", nil), replay: "{7 paid}"},
	{name: "permanent error", send: do("declined", onceward.PermanentCode("declined", errDeclined)), err: errDeclined},
	{name: "in doubt", send: do("timed-out", onceward.InDoubt(errors.New("no answer"))), err: onceward.ErrInDoubt},
	{name: "running", send: begin, err: onceward.ErrInProgress},
	{name: "encrypted result", send: encrypted(do("sealed", nil)), replay: "{7 paid}"},
	{name: "encrypted error", send: encrypted(do("sealed-error", onceward.Permanent(errDeclined))), err: errDeclined},

	{name: "Wrap", send: wrap("whole"), replay: "{7 paid}"},
	{name: "Wrap with ToString", send: wrap("printed", onceward.Hash(onceward.ToString)), replay: "{7 paid}"},
	{name: "Wrap with a filter", send: wrap("filtered", onceward.Include("ID", "Buyer.Name"), onceward.CheckRest()), replay: "{7 paid}"},

	{name: "JSON", send: post("json", "application/json", `{"b": [1.50, null, "\u00e9"], "a": {"z": true}}`), replay: created},
	{name: "form", send: post("form", "application/x-www-form-urlencoded", "b=2&a=x+y&b=%31"), replay: created},
	{name: "multipart", send: post("multipart", "multipart/form-data; boundary=cut", upload), replay: created},
	{name: "other body", send: post("bytes", "text/plain; charset=UTF-8", "tea"), replay: created},
	{name: "credentials", send: post("bearer", "application/json", "{}", "Authorization", "Bearer a", "X-Api-Key", "b"), replay: created},
	{name: "cookie", send: post("cookie", "application/json", "{}", "Cookie", "session=c"), replay: created},
	{name: "scope", send: post("json", "application/json", "{}", "Tenant", "north"), replay: created},
	{name: "webhook", send: post("", "application/json", `{"id":"evt_1"}`), replay: "200 true"},

	{name: "consumer", send: consume, replay: "1 duplicate"},
}

// A caller counts how often any work runs.
type caller struct {
	guard, encrypting *onceward.Guard
	runs              *int
}

type receipt struct {
	ID     int
	Status string
}

func (c *caller) charge() receipt {
	*c.runs++
	return receipt{7, "paid"}
}

func do(key string, failure error, opts ...onceward.CallOption) func(context.Context, *caller) (any, error) {
	return func(ctx context.Context, c *caller) (any, error) {
		return onceward.Do(ctx, c.guard, "charge", key, func(context.Context) (receipt, error) { return c.charge(), failure }, opts...)
	}
}

func encrypted(call func(context.Context, *caller) (any, error)) func(context.Context, *caller) (any, error) {
	return func(ctx context.Context, c *caller) (any, error) {
		return call(ctx, &caller{guard: c.encrypting, runs: c.runs})
	}
}

// begin makes a claim, and never ends it.
func begin(ctx context.Context, c *caller) (any, error) {
	return c.guard.Begin(context.WithoutCancel(ctx), "charge", "running", onceward.Wait(0))
}

// An order has a field of each sort that a key is made from.
type order struct {
	ID     int64
	Buyer  *buyer
	Items  []string
	Prices map[string]float64
	Placed time.Time
	Wait   time.Duration
	Token  []byte
	Code   [2]uint8
	Extra  any
	Absent *buyer
	gift   bool
}

type buyer struct{ Name, City string }

func (b buyer) String() string { return b.Name }

func wrap(name string, opts ...onceward.WrapOption) func(context.Context, *caller) (any, error) {
	return func(ctx context.Context, c *caller) (any, error) {
		charge, err := onceward.Wrap(c.guard, name, func(context.Context, order) (receipt, error) { return c.charge(), nil }, opts...)
		if err != nil {
			return nil, err
		}
		return charge(ctx, order{
			ID: -42, Buyer: &buyer{"shop", "Århus"}, Items: []string{"tea", ""}, Prices: map[string]float64{"tea": 2.5, "cup": 4},
			Placed: time.Date(2020, 2, 29, 12, 0, 0, 1, time.FixedZone("", 3600)), Wait: time.Minute,
			Token: []byte{0, 255}, Code: [2]uint8{1, 2}, Extra: "wrapped", gift: true,
		})
	}
}

const (
	upload = "--cut\r\nContent-Disposition: form-data; name=\"item\"\r\n\r\ntea\r\n" +
		"--cut\r\nContent-Disposition: form-data; name=\"label\"; filename=\"a.txt\"\r\nContent-Type: text/plain\r\n\r\ngreen\r\n--cut--\r\n"
	created = `201 true [</a> </b>] {"order":7} [abc]`
)

// post sends a webhook if key is empty. header holds names and values in turn.
func post(key, contentType, body string, header ...string) func(context.Context, *caller) (any, error) {
	return func(ctx context.Context, c *caller) (any, error) {
		once, err := oncehttp.Middleware(c.guard, oncehttp.TTL(century),
			oncehttp.Scope(func(r *http.Request) string { return r.Header.Get("Tenant") }),
			oncehttp.Webhook("/hooks", oncehttp.FromJSON("id"), oncehttp.TTL(century)))
		if err != nil {
			return nil, err
		}
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://shop.test/hooks", strings.NewReader(body))
		if key != "" {
			r = httptest.NewRequestWithContext(ctx, http.MethodPost, "http://shop.test/orders?b=2&a=%31", strings.NewReader(body))
			r.Header.Set("Idempotency-Key", key)
		}
		r.Header.Set("Content-Type", contentType)
		for i := 0; i < len(header); i += 2 {
			r.Header.Set(header[i], header[i+1])
		}
		w := httptest.NewRecorder()
		once(http.HandlerFunc(c.serve)).ServeHTTP(w, r)
		res := w.Result()
		answer := fmt.Sprint(res.StatusCode, " ", res.Header.Get("Idempotent-Replayed"))
		if key != "" {
			answer += fmt.Sprintf(" %v %s %v", res.Header["Link"], w.Body, res.Trailer["Checksum"])
		}
		return answer, nil
	}
}

func (c *caller) serve(w http.ResponseWriter, r *http.Request) {
	c.charge()
	if r.URL.Path == "/hooks" {
		return
	}
	w.Header()["Link"] = []string{"</a>", "</b>"}
	w.Header().Set("Trailer", "Checksum")
	w.WriteHeader(http.StatusCreated)
	_, _ = io.WriteString(w, `{"order":7}`)
	w.Header().Set("Checksum", "abc")
}

func consume(ctx context.Context, c *caller) (any, error) {
	orders, err := consumer.New(c.guard, "orders", func(id string) string { return id },
		func(context.Context, string) error { c.charge(); return nil }, consumer.TTL(century))
	if err != nil {
		return nil, err
	}
	err = orders.Handle(ctx, "message-1")
	return fmt.Sprint(orders.Duplicates(), " duplicate"), err
}
