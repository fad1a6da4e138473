package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"
	"time"

	"github.com/gofiber/fiber/v3"
	"github.com/gofiber/fiber/v3/middleware/idempotency"
	"github.com/gofiber/fiber/v3/middleware/session"
	"github.com/valyala/fasthttp"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/bench/internal/versus"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

var (
	orderBody   = []byte(`{"customer":"cus_4711","item":"tea","quantity":2,"amount":1250,"currency":"eur"}`)
	receiptBody = []byte(`{"id":"ord_000042","status":"created"}`)
)

// uuidOf returns a key as long and as scattered as a UUID.
func uuidOf(n uint64) string { return fmt.Sprintf("%016x%020d", n*0x9e3779b97f4a7c15, n) }

// A site serves one order with the given key, in this process, and reports whether it was created.
type site func(key string) bool

// reusedWriter is as cheap as Fiber's own reused response.
type reusedWriter struct {
	header http.Header
	status int
	body   []byte
}

func (w *reusedWriter) Header() http.Header    { return w.header }
func (w *reusedWriter) WriteHeader(status int) { w.status = status }
func (w *reusedWriter) Write(p []byte) (int, error) {
	w.body = append(w.body, p...)
	return len(p), nil
}

func ourSite(b *testing.B, guarded bool) site {
	var h http.Handler = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(receiptBody)
	})
	if guarded {
		g, err := onceward.New(memstore.New())
		check(b, err)
		once, err := oncehttp.Middleware(g)
		check(b, err)
		h = once(h)
	}
	body, w := bytes.NewReader(orderBody), &reusedWriter{header: http.Header{}}
	r := httptest.NewRequest(http.MethodPost, "/orders", io.NopCloser(body))
	r.ContentLength = int64(len(orderBody))
	r.Header.Set("Content-Type", "application/json")
	return func(key string) bool {
		body.Reset(orderBody)
		clear(w.header)
		w.body = w.body[:0]
		r.Header.Set("Idempotency-Key", key)
		h.ServeHTTP(w, r)
		return w.status == http.StatusCreated && bytes.Equal(w.body, receiptBody)
	}
}

func fiberSite(b *testing.B, guarded bool) site {
	app := fiber.New()
	if guarded {
		// This is the middleware's default store, which only the session package hands out. Closing it
		// ends its sweeper, which would keep it on the heap for the turns that follow.
		store := session.NewStore().Storage
		check(b, store.Close())
		app.Use(idempotency.New(idempotency.Config{Storage: store}))
	}
	app.Post("/orders", func(c fiber.Ctx) error {
		c.Set("Content-Type", "application/json")
		return c.Status(http.StatusCreated).Send(receiptBody)
	})
	h, c := app.Handler(), &fasthttp.RequestCtx{}
	c.Init(&fasthttp.Request{}, nil, nil)
	c.Request.SetRequestURI("/orders")
	c.Request.Header.SetMethod(http.MethodPost)
	c.Request.Header.SetContentType("application/json")
	c.Request.SetBody(orderBody)
	return func(key string) bool {
		c.Response.Reset()
		c.ResetUserValues()
		c.Request.Header.Set("X-Idempotency-Key", key)
		h(c)
		return c.Response.StatusCode() == http.StatusCreated && bytes.Equal(c.Response.Body(), receiptBody)
	}
}

// BenchmarkMiddleware compares the time that each middleware adds to its own framework's
// bare handler, for new keys and for their replays.
func BenchmarkMiddleware(b *testing.B) {
	keys := make([]string, 100_000)
	for i := range keys {
		keys[i] = uuidOf(uint64(i))
	}
	pass := func(s site) time.Duration {
		began := time.Now()
		for _, key := range keys {
			if !s(key) {
				b.Fatal("the order was not created")
			}
		}
		return time.Since(began)
	}
	sides := []func(*testing.B, bool) site{ourSite, fiberSite}
	var first, replay [2]time.Duration
	for b.Loop() {
		for _, side := range []int{0, 1, 1, 0} {
			runtime.GC() // neither side pays for the other's garbage
			bare, guarded := pass(sides[side](b, false)), sides[side](b, true)
			first[side] += pass(guarded) - bare
			replay[side] += pass(guarded) - bare
		}
	}
	reportTimes(b, 2*len(keys)*b.N, first, replay)
}

// reportTimes takes our total time and the peer's, for new calls and for replays.
func reportTimes(b *testing.B, calls int, first, replay [2]time.Duration) {
	for prefix, took := range map[string][2]time.Duration{"new-": first, "replay-": replay} {
		versus.Report(b, prefix, float64(calls)/took[0].Seconds(), float64(calls)/took[1].Seconds())
	}
}
