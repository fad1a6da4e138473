package demo

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/backoff"
)

// The payments API is busy for a part of each cycle, so that a backlog comes and goes.
const cycle, busyFor = 50 * time.Second, 15 * time.Second

// withPayments adds an API that fails in the ways that need a person. The body of
// a request says how.
func withPayments(orders http.Handler) http.Handler {
	began := time.Now()
	var met sync.Map
	firstTime := func(key string) bool {
		_, again := met.LoadOrStore(key, true)
		return !again
	}
	mux := http.NewServeMux()
	mux.Handle("/", orders)
	pay := func(w http.ResponseWriter, r *http.Request) {
		fault, _ := io.ReadAll(io.LimitReader(r.Body, maxOrderBytes)) // a short read is no fault
		switch key := r.Header.Get("Idempotency-Key"); {
		case string(fault) == "hang up" && firstTime(key):
			panic(http.ErrAbortHandler)
		case string(fault) == "expired token" && firstTime(key):
			w.WriteHeader(http.StatusUnauthorized)
		case string(fault) == "later" && time.Since(began)%cycle > cycle-busyFor:
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			reply(w, http.StatusCreated, map[string]string{"status": "paid"})
		}
	}
	mux.HandleFunc("POST /payments", pay)
	mux.HandleFunc("POST /refunds", pay)
	return mux
}

// sendTraffic pays, retries and blunders until ctx ends, at up to 25 payments a second.
func sendTraffic(ctx context.Context, front *url.URL) {
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()
	send := func(path, key, body string, async bool) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, front.JoinPath(path).String(), strings.NewReader(body))
		if err != nil {
			return
		}
		req.Header.Set("Idempotency-Key", key)
		if async {
			req.Header.Set("Prefer", "respond-async")
		}
		if res, err := (&http.Client{Transport: transport}).Do(req); err == nil { // the console shows what came of it
			_, _ = io.Copy(io.Discard, res.Body)
			_ = res.Body.Close()
		}
	}
	began := time.Now()
	for n := 0; backoff.Sleep(ctx, time.Duration(float64(time.Second)/(17+8*math.Sin(time.Since(began).Seconds()/11)))); n++ {
		key := fmt.Sprintf("pay-%06d-%04x", n, rand.N(1<<16))
		switch {
		case n%1500 == 0:
			send("payments", key, "hang up", false)
		case n%4000 == 1:
			send("refunds", "refund"+key[3:], "expired token", true)
		case n%5 == 0:
			send("refunds", "refund"+key[3:], "later", true)
		default:
			send("payments", key, "100", false)
			if dice := rand.N(20); dice < 6 {
				send("payments", key, "100", false)
			} else if dice < 8 {
				send("payments", key, "200", false)
			}
		}
	}
}
