package demo

import (
	"encoding/json"
	"net/http"
	"sync"
)

const maxOrderBytes = 1 << 10

type order struct {
	ID   int    `json:"id"`
	Item string `json:"item"`
}

// An ordersAPI is an ordinary API that knows nothing of idempotency keys: each
// POST makes an order.
type ordersAPI struct {
	mu     sync.Mutex
	orders []order // owned by mu; only ever appended to
}

func newOrdersAPI() http.Handler {
	api := &ordersAPI{orders: []order{}}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", api.create)
	mux.HandleFunc("GET /orders", api.list)
	return mux
}

func (a *ordersAPI) create(w http.ResponseWriter, r *http.Request) {
	var o order
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxOrderBytes)).Decode(&o); err != nil || o.Item == "" {
		reply(w, http.StatusBadRequest, map[string]string{"error": "send JSON of up to 1 KiB with an item"})
		return
	}
	a.mu.Lock()
	o.ID = len(a.orders) + 1
	a.orders = append(a.orders, o)
	a.mu.Unlock()
	reply(w, http.StatusCreated, o)
}

func (a *ordersAPI) list(w http.ResponseWriter, _ *http.Request) {
	a.mu.Lock()
	orders := a.orders
	a.mu.Unlock()
	reply(w, http.StatusOK, orders)
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // fails only if the client has gone
}
