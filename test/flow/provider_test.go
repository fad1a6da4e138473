package flow_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"
)

// A request asks the provider for an effect, or whether there was one.
type request struct {
	Process string
	Order   order
	What    string
	// Key is the provider key. The provider only looks effects up by it, and would repeat one.
	Key string
	// Undoes is the receipt of the effect that this one takes back.
	Undoes string
	// Began is a time before the claim that this request is made under, and tells it from other claims.
	Began int64
}

// A reply has a receipt, a refusal or, for an effect that was not found, neither.
type reply struct {
	Receipt         string
	Declined, Later bool
}

// A report is what a caller was told of its order.
type report struct{ Process, Key, Outcome string }

// A provider takes the effects of all processes, and outlives them. It also hands out the orders, each only once.
type provider struct {
	scene
	url string
	// held passes a request to whoever is receiving, and it then waits for their word.
	held chan heldRequest
	// intake is locked to keep callers from their next orders.
	intake sync.RWMutex

	mu        sync.Mutex // owns the rest
	random    *rand.Rand
	closed    bool
	dismissed map[string]int // callers that have been told so, by process
	orders    []order
	outcomes  map[string]string // by order
	effects   []effect
	receipts  map[string]string // by provider key
	wasBusy   map[string]bool   // by provider key
	denials   map[string]denial // by provider key
	counts    struct{ found, notFound, late int }
}

type heldRequest struct {
	process string
	arrives chan<- bool
}

// A denial is the answer that an effect did not happen. That must stay true, even if a process
// that was paused wakes and sends its request, so the provider refuses all older claims but the asker's.
type denial struct{ at, asker int64 }

func (s scene) startProvider(random *rand.Rand) *provider {
	p := &provider{
		scene: s, held: make(chan heldRequest), random: random, dismissed: map[string]int{},
		outcomes: map[string]string{}, receipts: map[string]string{}, wasBusy: map[string]bool{}, denials: map[string]denial{},
	}
	mux := http.NewServeMux()
	mux.Handle("/next", overHTTP(p.next))
	mux.Handle("/act", overHTTP(p.act))
	mux.Handle("/find", overHTTP(p.find))
	server := httptest.NewServer(mux)
	s.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func overHTTP[In, Out any](fn func(In) Out) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		if json.NewDecoder(r.Body).Decode(&in) != nil {
			panic(http.ErrAbortHandler) // its sender has died
		}
		_ = json.NewEncoder(w).Encode(fn(in))
	}
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}

// ask takes no context, like a request that has left, so only a kill leaves its step in doubt.
func ask[Out any](url string, in any) (out Out, err error) {
	body, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	r, err := http.NewRequestWithContext(context.Background(), http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return out, err
	}
	res, err := client.Do(r)
	if err != nil {
		return out, err
	}
	defer res.Body.Close()
	return out, json.NewDecoder(res.Body).Decode(&out)
}

// next takes a caller's last outcome, and returns its next order, or nil once there are no more.
func (p *provider) next(last report) *order {
	p.intake.RLock()
	defer p.intake.RUnlock()
	p.mu.Lock()
	defer p.mu.Unlock()
	if last.Outcome != unknown {
		p.outcomes[last.Key] = last.Outcome
	}
	if p.closed {
		p.dismissed[last.Process]++
		return nil
	}
	o := newOrder(p.random, len(p.orders))
	p.orders = append(p.orders, o)
	return &o
}

// closeOrders reports whether all callers of these processes have finished.
func (p *provider) closeOrders(processes []string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	return !slices.ContainsFunc(processes, func(process string) bool { return p.dismissed[process] < callers })
}

// stored counts the orders whose callers know them to be stored.
func (p *provider) stored() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.outcomes)
}

var undoes = map[string]string{"release": "reserve", "refund": "charge"}

func receipt(o order, what string) string { return fmt.Sprint(what, " of ", o.Key) }

func (p *provider) act(r request) reply {
	arrives := make(chan bool)
	select {
	case p.held <- heldRequest{r.Process, arrives}:
		if !<-arrives {
			return reply{Later: true}
		}
	default:
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch d := p.denials[r.Key]; {
	case r.Began < d.at && r.Began != d.asker:
		p.counts.late++
		return reply{Later: true}
	case r.What == r.Order.Busy && !p.wasBusy[r.Key]:
		p.wasBusy[r.Key] = true
		return reply{Later: true}
	case r.What == r.Order.Declined:
		return reply{Declined: true}
	}
	if step, isUndo := undoes[r.What]; isUndo && r.Undoes != receipt(r.Order, step) {
		p.Errorf("the %s was given the result %q", receipt(r.Order, r.What), r.Undoes)
	}
	p.effects = append(p.effects, effect{r.Order.Key, r.What, time.Now().UnixNano()})
	p.receipts[r.Key] = receipt(r.Order, r.What)
	return reply{Receipt: p.receipts[r.Key]}
}

func (p *provider) find(r request) reply {
	p.mu.Lock()
	defer p.mu.Unlock()
	if found, ok := p.receipts[r.Key]; ok {
		p.counts.found++
		return reply{Receipt: found}
	}
	p.counts.notFound++
	p.denials[r.Key] = denial{time.Now().UnixNano(), r.Began}
	return reply{}
}
