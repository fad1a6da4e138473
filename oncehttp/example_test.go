package oncehttp_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/memstore"
)

// postTwice guards a handler that counts its runs, and sends it one request twice.
func postTwice(body string, header http.Header, opts ...oncehttp.Option) {
	g, err := onceward.New(memstore.New())
	if err != nil {
		log.Fatal(err)
	}
	once, err := oncehttp.Middleware(g, opts...)
	if err != nil {
		log.Fatal(err)
	}
	runs := 0
	handler := once(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		runs++
		fmt.Fprint(w, "run ", runs)
	}))
	for range 2 {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/events", strings.NewReader(body))
		r.Header = header
		handler.ServeHTTP(w, r)
		fmt.Printf("%d %q replayed=%s\n", w.Code, w.Body, w.Header().Get("Idempotent-Replayed"))
	}
}

func ExampleMiddleware() {
	postTwice(`{"item":"tea"}`, http.Header{"Idempotency-Key": {"order-42"}}, oncehttp.RequireKey())
	// Output:
	// 200 "run 1" replayed=
	// 200 "run 1" replayed=true
}

func ExampleWebhook() {
	postTwice(`{"id":"evt_1"}`, http.Header{}, oncehttp.Webhook("/events", oncehttp.FromJSON("id")))
	// Output:
	// 200 "run 1" replayed=
	// 200 "" replayed=true
}
