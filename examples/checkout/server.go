package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/flow"
	"github.com/onceward/onceward/oncehttp"
	"github.com/onceward/onceward/store/sqlitestore"
)

// serve runs the shop until its listener is closed.
func serve(ctx context.Context, listener net.Listener, dbPath, providerURL string) error {
	store, err := sqlitestore.Open(ctx, dbPath)
	if err != nil {
		return err
	}
	defer func() { _ = store.Close() }()
	s := &shop{db: store.DB(), payments: newPayments(providerURL)}
	if _, err := s.db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS shipments (item TEXT PRIMARY KEY, order_id TEXT)"); err != nil {
		return err
	}

	// A dead process's flows wait for one lease. The default of 30 seconds suits a real shop better.
	g, err := onceward.New(store, onceward.Lease(2*time.Second))
	if err != nil {
		return err
	}
	defer func() { _ = g.Shutdown(ctx) }()

	// From here on, this process also works on the orders that others have left unfinished.
	s.orders, err = flow.Open(ctx, g, "checkout", s.checkout)
	if err != nil {
		return err
	}
	defer func() { _ = s.orders.Close() }()

	once, err := oncehttp.Middleware(g, oncehttp.RequireKey())
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", s.postOrder)
	mux.HandleFunc("GET /shipments/{item}", s.getShipment)
	server := &http.Server{Handler: once(mux), ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(listener)
}

// postOrder has no effect of its own, since a retry runs it again until it has the flow's outcome.
func (s *shop) postOrder(w http.ResponseWriter, r *http.Request) {
	var order Order
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second) // limits the wait, and not the flow
	defer cancel()

	receipt, err := s.orders.Run(ctx, onceward.CallFrom(ctx).ProviderKey(), order)
	switch {
	case err == nil:
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(receipt)
	case onceward.IsPermanent(err): // the order has been undone
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
	case errors.Is(err, onceward.ErrMismatch): // the flow remembers a key for longer than the middleware
		http.Error(w, "this key was used for another order", http.StatusUnprocessableEntity)
	default:
		w.Header().Set("Retry-After", "1")
		http.Error(w, "the order has no outcome yet; ask again with the same key", http.StatusServiceUnavailable)
	}
}

// getShipment answers with the id of the order that an item went to, or with nothing.
func (s *shop) getShipment(w http.ResponseWriter, r *http.Request) {
	const query = "SELECT coalesce(max(order_id), '') FROM shipments WHERE item = ?"
	var id string
	if err := s.db.QueryRowContext(r.Context(), query, r.PathValue("item")).Scan(&id); err != nil {
		http.Error(w, "the shipments cannot be read", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, id)
}
