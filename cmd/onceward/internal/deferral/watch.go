package deferral

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/onceward/onceward/cmd/onceward/internal/proxy"
	"github.com/onceward/onceward/internal/admit"
)

const (
	// trustFor is how long one connection vouches for the upstream.
	trustFor    = 250 * time.Millisecond
	connectTime = 5 * time.Second
	// secondLook is how long a request waits to see whether an upstream that was down is back.
	secondLook = 100 * time.Millisecond
	// takenFor is how long a delivery that the upstream took shows that it works.
	takenFor = 10 * time.Second
)

// A watch knows whether the upstream takes connections. All who ask at once share one probe.
type watch struct {
	network, address string

	mu      sync.Mutex // owns the rest
	reached time.Time
	fault   error         // of the last probe
	probing chan struct{} // nil between probes
	taken   time.Time     // when it last took a delivery from the inbox
	ailing  bool          // the last answer to a queued request said that it is down
}

func newWatch(upstream *url.URL) *watch {
	network, address := proxy.Address(upstream)
	return &watch{network: network, address: address}
}

// check returns nil if a connection could be made just now.
func (w *watch) check(ctx context.Context) error {
	w.mu.Lock()
	if time.Since(w.reached) < trustFor {
		w.mu.Unlock()
		return nil
	}
	if w.probing == nil {
		w.probing = make(chan struct{})
		go w.probe() // it ends within connectTime
	}
	probing, fault := w.probing, w.fault
	w.mu.Unlock()

	var impatient <-chan time.Time
	if fault != nil {
		impatient = time.After(secondLook)
	}
	select {
	case <-probing:
	case <-impatient:
	case <-ctx.Done():
		return ctx.Err()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fault
}

func (w *watch) probe() {
	conn, err := net.DialTimeout(w.network, w.address, connectTime)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		_ = conn.Close() // nothing was sent
		w.reached = time.Now()
	}
	close(w.probing)
	w.fault, w.probing = err, nil
}

// doubt has the next check probe.
func (w *watch) doubt() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reached = time.Time{}
}

// noteAnswer is told what became of each queued request that was sent.
func (w *watch) noteAnswer(a answer) {
	if a.Outcome == admit.Refused || a.Outcome == admit.Replayed { // the answer is our own
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ailing = saysDown(a.Status) && a.Status != http.StatusTooManyRequests
}

// isDown is for the console. It probes only while requests wait or the last probe failed, and waits little for the result.
func (w *watch) isDown(ctx context.Context, waiting bool) bool {
	w.mu.Lock()
	due := waiting || w.fault != nil
	w.mu.Unlock()
	if due {
		ctx, cancel := context.WithTimeout(ctx, secondLook)
		defer cancel()
		_ = w.check(ctx) // its result is in fault
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fault != nil || (waiting && w.ailing && time.Since(w.taken) >= takenFor)
}

func (w *watch) noteTaken() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.taken = time.Now()
}

// takesOthers reports whether the upstream has taken a delivery lately.
func (w *watch) takesOthers() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return time.Since(w.taken) < takenFor
}
