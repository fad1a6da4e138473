package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"slices"
	"sync"
)

// A provider stands in for a slow payment service. It does not drop duplicates, so a charge
// that was sent twice would be in its ledger twice.
type provider struct {
	out    *log.Logger
	queue  chan func()   // the charges that have arrived; calling one makes it
	missed chan struct{} // gets a value, if it has room, when a look-up finds nothing

	mu        sync.Mutex // owns the rest
	ledger    []Charge
	cancelled []string
}

func newProvider(out *log.Logger) *provider {
	return &provider{out: out, queue: make(chan func(), 16), missed: make(chan struct{}, 1)}
}

func (p *provider) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /charges/{reference}", p.charge)
	mux.HandleFunc("GET /charges/{reference}", p.find)
	mux.HandleFunc("POST /charges/{reference}/cancel", p.cancel)
	mux.HandleFunc("POST /charges/{reference}/refund", p.refund)
	return mux
}

func (p *provider) charge(w http.ResponseWriter, r *http.Request) {
	c := Charge{Reference: r.PathValue("reference")}
	if err := json.NewDecoder(r.Body).Decode(&c.Order); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	made := make(chan Charge, 1)
	p.queue <- func() { made <- p.book(c) }
	select {
	case <-r.Context().Done(): // the caller has gone, and its charge stays in the queue
	case c := <-made:
		if c.ID == "" {
			w.WriteHeader(http.StatusPaymentRequired)
		}
		_ = json.NewEncoder(w).Encode(c)
	}
}

// book gives the charge an id and enters it in the ledger, unless it has been cancelled.
func (p *provider) book(c Charge) Charge {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !slices.Contains(p.cancelled, c.Reference) {
		c.ID = fmt.Sprint("ch_", len(p.ledger)+1)
		p.ledger = append(p.ledger, c)
		p.out.Printf("provider: makes the charge %s for %s", c.ID, c.Order.ID)
	}
	return c
}

func (p *provider) find(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.chargeOf(r); c != nil {
		p.out.Printf("provider: is asked about a charge, and finds %s", c.ID)
		_ = json.NewEncoder(w).Encode(c)
		return
	}
	p.out.Print("provider: is asked about a charge, and finds none")
	w.WriteHeader(http.StatusNotFound)
	select {
	case p.missed <- struct{}{}:
	default:
	}
}

func (p *provider) cancel(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.chargeOf(r) != nil {
		w.WriteHeader(http.StatusConflict)
		return
	}
	p.cancelled = append(p.cancelled, r.PathValue("reference"))
	_ = json.NewEncoder(w).Encode(Charge{})
}

func (p *provider) refund(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.chargeOf(r)
	if c == nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	c.Refunded = true
	p.out.Printf("provider: refunds %s", c.ID)
	_ = json.NewEncoder(w).Encode(c)
}

func (p *provider) chargeOf(r *http.Request) *Charge {
	i := slices.IndexFunc(p.ledger, func(c Charge) bool { return c.Reference == r.PathValue("reference") })
	if i < 0 {
		return nil
	}
	return &p.ledger[i]
}

// printLedger first makes any charge that is still in the queue.
func (p *provider) printLedger() {
	for len(p.queue) > 0 {
		(<-p.queue)()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.ledger {
		p.out.Printf("%s  %s  %d cents  refunded: %t", c.ID, c.Order.ID, c.Order.Cents, c.Refunded)
	}
}
